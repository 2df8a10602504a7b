"""The scale ambiguity: a gain on the material and its inverse on the light look alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.photos import linear
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.rendering.lights import Light
from geoscale.reflectance.rendering.pictures import VIEW, shade
from geoscale.reflectance.rendering.tables import ALBEDO
from geoscale.surface.checks import as_finite, as_floats

#: The albedo of a photographer's grey card.
_GREY_CARD = 0.18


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
