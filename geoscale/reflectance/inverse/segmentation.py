"""Which pixels a factorisation gets, and as what: one material, several, or one under paint."""

from dataclasses import replace

import numpy as np

from geoscale._types import Integers
from geoscale.reflectance.inverse.albedo_removal import remove_albedo
from geoscale.reflectance.inverse.factorisation import Factorisation
from geoscale.reflectance.inverse.regions import (
    initial_labels,
    merged,
    plain_regions,
    relabelled,
    unshaded,
)
from geoscale.reflectance.inverse.verdict import fitted_mask
from geoscale.reflectance.rendering.lights import Light
from geoscale.reflectance.rendering.pictures import shade
from geoscale.reflectance.rendering.tables import Tabulated


def select_albedo_model(
    method: Factorisation, varying: int | None, lights: list[Light] | None
) -> Factorisation:
    """With the object parted into materials, or else with its paint taken off."""
    if varying:
        count = None if varying is True else varying
        if (labels := _labels(method, count, lights)).any():
            return replace(method, labels=labels)
    elif varying is not None:
        return method
    single = varying is None and method.table is None and len(method.photos) == 1
    if single and (plain := plain_regions(method.photos[0])) is not None:
        return replace(method, labels=plain)
    return replace(
        method, photos=[remove_albedo(each, fitted_mask(each)) for each in method.photos]
    )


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
