"""The scale ambiguity: a gain on the material and its inverse on the light look alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.photos import linear
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.inverse.statistics import CHROMA
from geoscale.reflectance.rendering.lights import Light
from geoscale.reflectance.rendering.pictures import VIEW, shade
from geoscale.reflectance.rendering.tables import ALBEDO
from geoscale.surface.checks import as_finite, as_floats

#: The albedo of a photographer's grey card.
_GREY_CARD = 0.18
#: That of white paint, which the rule lets no paint exceed.
WHITE = 0.9
#: The range of ln colour from blue to orange that lights have: from twilight to a candle.
_WARMTH = -0.8, 2.0
#: The most from purple to green, either way. A fluorescent tube has 0.25.
_GREENNESS = 0.4


class Reference(NamedTuple):
    """What is known of an albedo: the object's own or, if there is one, a card's."""

    albedo: Floats  #: (3,)
    card: Floats | None  #: (3,) the card's radiance


def reference_of(
    image: ArrayLike, albedo: ArrayLike | None, card: ArrayLike | None
) -> Reference | None:
    if albedo is None and card is None:
        return None
    known = _GREY_CARD if albedo is None else albedo
    known = as_finite(np.full(3, known) if np.ndim(known) == 0 else known, "albedo", (3,))
    if not ((known > 0) & (known <= 1)).all():
        raise InputError("an albedo must lie above 0, and not above 1")
    if card is None:
        return Reference(known, None)
    values, clipped = linear(image)
    inside = (as_floats(card, "grey_card", values.shape[:2]) != 0) & np.isfinite(values).all(axis=2)
    if not inside.any() or clipped[inside].any(axis=1).mean() > 0.5:
        raise InputError("the grey card's mask is empty, or the card is overexposed")
    if not ((radiance := np.median(values[inside], axis=0)) > 0).all():
        raise InputError("the grey card is black in the photograph")
    return Reference(known, radiance)


def is_usual_light(color: Floats) -> bool:
    """Any other colour that highlights seem to have is more likely that of some paint."""
    warmth, greenness = CHROMA @ np.log(color + 1e-300)
    return bool(_WARMTH[0] < warmth < _WARMTH[1] and abs(greenness) < _GREENNESS)


def gains_by_rule(albedos: Floats, color_gains: Floats) -> Floats:
    """Factors on albedos (materials, 3) in some proportion, which make the greatest `ALBEDO`."""
    return color_gains * ALBEDO / (color_gains * albedos).max()


def gains_by_reference(reference: Reference, albedo: Floats, light: Light) -> Floats:
    """Factors on a material's albedo, and off the light. The card is taken to face the camera."""
    if reference.card is None:
        return reference.albedo / albedo
    radiance = shade(VIEW[None].copy(), DSBRDF.matte(reference.albedo), light)[0]
    if not radiance.all():
        raise InputError("no light falls on a card that faces the camera")
    return radiance / reference.card
