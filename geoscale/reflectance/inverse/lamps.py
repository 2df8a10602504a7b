"""The few distant lamps that light each of some photographs."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from geoscale._types import Floats
from geoscale.reflectance.inverse.appearance import (
    Appearance,
    Material,
    MaterialRegion,
    fit_appearance,
)
from geoscale.reflectance.inverse.prior import Prior
from geoscale.reflectance.inverse.reflectance_map import Photo, Pixels, binned, paired
from geoscale.reflectance.rendering.lights import Light, PointLights, texel_directions
from geoscale.reflectance.rendering.pictures import VIEW
from geoscale.reflectance.rendering.tables import by_entry_of_lamp
from geoscale.surface.transforms import normalised

#: How far apart the pixels of a pair are, as a share of the object's width.
_REACH = 0.01
#: The pairs that are drawn from all photographs together.
_PAIRS = 8000
#: A highlight is that of a lamp if its normal lies within this many radians of the half vector.
_MIRRORED = np.radians(8)


def fit_lamps(
    photos: Sequence[Photo], first: list[Light], guess: Material, prior: Prior
) -> tuple[Material, list[Light]]:
    """Lamps together with one material, and then their directions again.

    Paint, interreflection and a lamp's uneven beam all change brightness slowly over the object,
    and turn a lamp by degrees. They cancel in the ratio of nearby pixels, which is fitted last.
    """
    regions = [
        MaterialRegion(binned(photo.pixels), 0, number) for number, photo in enumerate(photos)
    ]
    whole = fit_appearance(regions, Appearance([guess], first), prior, move_lamps=True)
    pairs = [
        MaterialRegion(paired(photo, _REACH, _PAIRS // len(photos) + 500), 0, n)
        for n, photo in enumerate(photos)
    ]
    if min(len(region.pixels.weights) for region in pairs) < 200:
        return whole.materials[0], whole.lights
    turned = fit_appearance(pairs, whole, prior, move_lamps=True, paired=True)
    lamps = zip(turned.lights, whole.lights, strict=True)
    return whole.materials[0], [PointLights(new.directions, old.intensities) for new, old in lamps]  # type: ignore[union-attr]


def turned_to_highlights(lamps: PointLights, mirrors: Floats) -> PointLights:
    """Shading gives a lamp within some degrees, and a sharp highlight needs it more exactly."""
    halves = normalised(lamps.directions + VIEW)
    gaps = np.linalg.norm(halves[:, None] - normalised(mirrors), axis=2)
    halves = normalised((gaps < _MIRRORED) @ mirrors + 1e-9 * np.abs(mirrors).sum() * halves)
    return PointLights(2 * (halves @ VIEW)[:, None] * halves - VIEW, lamps.intensities)


def initial_lamps(pixels: Pixels, table: Floats, most: int) -> list[Light]:
    """One lamp, two, and so on to `most`.

    Light is spread over many directions by non-negative least squares, and the nearest are merged.
    """
    directions = texel_directions(18, 36).reshape(-1, 3)
    directions = directions[directions[:, 2] < 0.7]
    columns = [by_entry_of_lamp(pixels.normals, way) @ table.mean(axis=0) for way in directions]
    grey = pixels.values.mean(axis=1)
    weights = 1 / (grey + 0.3 * grey.mean())
    powers = (
        nnls(np.array(columns).T * weights[:, None], grey * weights, maxiter=50 * len(columns))[0]
        + 1e-6 * grey.mean()
    )
    kept = np.argsort(-powers)[: max(most, int(np.count_nonzero(powers > 0.01 * powers.max())))]
    lamps = list(directions[kept] * powers[kept, None])
    guesses: list[Light] = []
    while True:
        lengths = np.linalg.norm(lamps, axis=1)
        guesses.append(PointLights(lamps, lengths[:, None].repeat(3, axis=1)))
        if len(lamps) == 1:
            return guesses[::-1][:most]
        # What merging two lamps loses of their summed length grows with their powers and their
        # angle.
        losses = (
            lengths[:, None] + lengths - np.linalg.norm(np.array(lamps)[:, None] + lamps, axis=2)
        )
        i, j = sorted(
            np.unravel_index(np.argmin(losses + np.diag(np.full(len(lamps), np.inf))), losses.shape)
        )
        lamps[i] = lamps[i] + lamps.pop(j)
