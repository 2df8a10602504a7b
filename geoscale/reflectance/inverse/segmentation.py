"""Which pixels a factorisation gets, and as what: one material, several, or one under paint."""

from dataclasses import replace

import numpy as np

from geoscale._types import Integers
from geoscale.reflectance.inverse.albedo_removal import remove_albedo
from geoscale.reflectance.inverse.factorisation import Factorisation
from geoscale.reflectance.inverse.key_light import hues_of
from geoscale.reflectance.inverse.reflectance_map import Photo, thinned
from geoscale.reflectance.inverse.regions import (
    initial_labels,
    merged,
    plain_regions,
    relabelled,
    unshaded,
)
from geoscale.reflectance.inverse.separation import Separation, separate, without_paint
from geoscale.reflectance.inverse.verdict import fitted_mask
from geoscale.reflectance.rendering.lights import Light
from geoscale.reflectance.rendering.pictures import shade
from geoscale.reflectance.rendering.tables import Tabulated

#: A paint counts if it covers this share of the object.
_PAINTED = 0.1
#: Lights hardly differ from green to purple. So an object that is both by this much in ln colour
#: has two paints, even a round one, on which any shading is a function of the normal.
_GREEN = 0.2
#: Paint is coloured if its hue differs from the usual one by this much.
_COLOURED = 0.2


def select_albedo_model(
    method: Factorisation,
    separations: list[Separation | None],
    varying: int | None,
    lights: list[Light] | None,
) -> tuple[Factorisation, list[Separation | None]]:
    """With the object parted into materials, or else with its paint taken off.

    A photograph whose paint is taken off gets a separation, if it has none yet.
    """
    if varying:
        count = None if varying is True else varying
        if (labels := _labels(method, count, lights)).any():
            return replace(method, labels=labels), separations
    elif varying is not None:
        return method, separations
    single = varying is None and method.table is None and len(method.photos) == 1
    if single and (plain := plain_regions(method.photos[0])) is not None:
        return replace(method, labels=plain), separations
    photos, own = zip(*map(_unpainted, method.photos, separations), strict=True)
    return replace(method, photos=photos), list(own)


def _unpainted(photo: Photo, separation: Separation | None) -> tuple[Photo, Separation | None]:
    """Grey paint shows only against a function of the normal. Coloured paint shows by its hue."""
    if separation is None:
        bare, hues = remove_albedo(photo, fitted_mask(photo)), hues_of(thinned(photo.pixels).values)
        purple, green = np.quantile(hues[:, 1], [_PAINTED, 1 - _PAINTED])
        if bare is photo and min(-purple, green) < _GREEN:
            return photo, None
        separation = separate(photo)
        spread = np.quantile(np.linalg.norm(hues - np.median(hues, axis=0), axis=1), 1 - _PAINTED)
        if spread < _COLOURED:
            return bare, separation._replace(is_used=False)
    return without_paint(photo, separation), separation


def _labels(method: Factorisation, count: int | None, lights: list[Light] | None) -> Integers:
    """Label by colour, solve roughly, and label by what each material would look like."""
    logs = unshaded(photo := method.photos[0])
    if not (labels := initial_labels(photo, logs, count)).any():
        return labels
    method = replace(method, labels=labels)
    tables, (light,) = (
        method.under(lights)
        if lights
        else method.with_environments(method.tables_in_environments(), 2)
    )
    renderings = [shade(photo.pixels.normals, Tabulated(table), light) for table in tables]
    labels = relabelled(photo, np.stack(renderings, axis=1))
    return labels if count else merged(labels, logs, photo.used)


def without_held_out(method: Factorisation) -> Factorisation:
    """With only the pixels that a trial may be fitted to."""
    masks = [fitted_mask(photo) for photo in method.photos]
    photos = [photo.within(mask) for photo, mask in zip(method.photos, masks, strict=True)]
    if method.labels is None:
        return replace(method, photos=photos)
    labels = method.labels[masks[0][method.photos[0].used]]
    # A material that lies wholly in one held-out square has nothing else to be fitted to.
    whole = len(np.unique(labels)) <= method.labels.max()
    return method if whole else replace(method, photos=photos, labels=labels)
