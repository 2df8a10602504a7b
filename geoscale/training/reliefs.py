"""Pictures of made-up reliefs: figures, bosses, carvings and waves on a plate."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import distance_transform_edt, gaussian_filter, shift, zoom
from scipy.optimize import brentq

from geoscale._types import Booleans, Floats
from geoscale.normals.framing import OBJECT_SIDE, OBJECT_SPAN
from geoscale.surface.transforms import normalised
from geoscale.training.figurines import figure_heights, photographed
from geoscale.training.rooms import Labelled, edges_of

#: The side of a relief that fills its picture, in pixels.
_WHOLE_SIDE = 336
#: The least and the greatest mean slope, in radians.
_SLOPES = np.radians([4, 28])
#: The width of a labelled edge, in pixels.
_BAND = 5


def relief(seed: int, *, fills_picture: bool) -> Labelled:
    """One that fills its picture; or a plaque, a medal or a cut-out figure, on black."""
    random = np.random.default_rng([seed, fills_picture])
    side = _WHOLE_SIDE if fills_picture else OBJECT_SIDE
    patterns = _figure, _bosses, _carving, _waves
    chosen = random.choice(4, random.choice([1, 1, 2, 3]), p=(0.4, 0.25, 0.2, 0.15))
    layers = [patterns[each](side, random) for each in chosen]
    if fills_picture:
        mask = np.ones((side, side), bool)
    else:
        is_cut_out = chosen[0] == 0 and random.random() < 0.4
        mask = layers[0] > 0.01 * layers[0].max() if is_cut_out else _plate(side, random)
    heights = np.sum([random.uniform(0.4, 1) * each / _slopes(each).mean() for each in layers], 0)
    heights = _scaled(heights, mask, np.exp(random.uniform(*np.log(_SLOPES))))
    lean = random.normal(0, 0.2, 2) * (random.random() < 0.25)
    heights += np.indices(mask.shape).T.dot(lean).T
    down, across = np.gradient(heights)
    normals = normalised(-np.dstack([across, down, np.ones(mask.shape)])) * mask[..., None]
    lamps = normalised(random.normal((0, -0.35, -0.8), random.choice([0.25, 0.45]), (2, 3)))
    lamps[:, 2] = np.minimum(lamps[:, 2], -0.25)
    lit = np.dstack([_sunlit(heights, lamps[0]), _openness(heights)])
    photo = photographed(normals, mask, normalised(lamps), lit, random)
    return Labelled(photo, normals, edges_of(normals, np.zeros_like(mask), _BAND))


def _figure(side: int, random: Generator) -> Floats:
    """A figurine, with its steps flattened more than its slopes, as a sculptor does."""
    heights = figure_heights(side, random)
    rim = np.tanh(distance_transform_edt(heights > 0) / random.uniform(2, 14))
    broad = gaussian_filter(heights, side / 16)
    flattened = np.maximum(heights - random.uniform(0, 0.7) * broad, 0.02) * rim
    return gaussian_filter(flattened, random.uniform(0.8, 2))


def _bosses(side: int, random: Generator) -> Floats:
    """Hills or domes of several sizes, mostly raised."""
    places = np.indices((side, side)).T / side
    heights = np.zeros((side, side))
    size = random.uniform(0.025, 0.12)
    are_domes = random.random() < 0.3
    sunken = random.choice([0, 0.2, 0.5])
    for _ in range(min(int(random.uniform(0.04, 0.2) / size**2) + 2, 90)):
        radius = size * np.exp(random.normal(0, 0.4))
        warp = np.eye(2) + random.normal(0, 0.2, (2, 2))
        squares = np.square((places - random.random(2)) @ warp / radius) @ np.ones(2)
        bump = np.sqrt(np.maximum(1 - squares / 2, 0)) if are_domes else np.exp(-squares / 2)
        heights += radius * random.uniform(0.4, 1) * bump * (-1 if random.random() < sunken else 1)
    return gaussian_filter(heights, 1)


def _carving(side: int, random: Generator) -> Floats:
    """Bevelled patches or strokes, raised or cut in."""
    field = _field(side, random.integers(4, 14), random)
    inside = field > random.uniform(0, 0.8) if random.random() < 0.5 else np.abs(field) < 0.25
    bevelled = np.tanh(distance_transform_edt(inside) / random.uniform(2, 12))
    return gaussian_filter(bevelled, 1.2) * random.choice([1, 1, -1])


def _waves(side: int, random: Generator) -> Floats:
    """Rolling ground, or folds."""
    field = _field(side, random.integers(4, 22), random)
    if random.random() < 0.6:
        return field
    phases = np.indices((side, side)).T @ random.normal(0, 25, 2) / side
    return np.sin(phases + random.uniform(0, 4) * _field(side, 4, random))


def _field(side: int, cells: int | np.integer, random: Generator) -> Floats:
    return zoom(random.normal(size=(cells, cells)), side / cells)


def _plate(side: int, random: Generator) -> Booleans:
    """An ellipse or a rectangle that spans the picture as an object does."""
    halves = OBJECT_SPAN / 2 * random.permutation([1, min(random.uniform(0.6, 1.3), 1)])
    places = (np.indices((side, side)).T / side - 0.5) / halves
    return np.linalg.norm(places, random.choice([2, np.inf]), axis=2) < 1


def _slopes(heights: Floats) -> Floats:
    return np.hypot(*np.gradient(heights)) + 1e-12


def _scaled(heights: Floats, mask: Booleans, mean_angle: float) -> Floats:
    """So that the mean slope in the mask is an angle; as far as its flat parts allow."""
    slopes = _slopes(heights)[mask][::7]
    most = 2.5 / np.quantile(slopes, 0.99)
    if np.arctan(most * slopes).mean() < mean_angle:
        return most * heights
    return heights * brentq(lambda factor: np.arctan(factor * slopes).mean() - mean_angle, 0, most)


def _sunlit(heights: Floats, lamp: Floats) -> Booleans:
    """Whether nothing rises above the way to a lamp.

    These heights are exact, unlike those of a `HeightField`, so the shadow is hard.
    """
    lit, level = np.ones(heights.shape, bool), np.hypot(*lamp[:2])
    for reach in (2, 4, 7, 11, 16):
        step = np.round(reach * lamp[1::-1] / level)
        further = shift(heights, -step, order=0, mode="nearest")
        lit &= further < heights - lamp[2] / level * np.hypot(*step)
    return lit


def _openness(heights: Floats) -> Floats:
    """About the share of ambient light that reaches into the hollows."""
    return np.clip(1 + (heights - gaussian_filter(heights, 8)) / 12, 0.3, 1)
