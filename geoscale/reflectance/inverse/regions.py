"""Which parts of an object are of which material."""

import warnings
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.ndimage import gaussian_filter

from geoscale._images import (
    neighbour_pairs,
    numbered,
)
from geoscale._types import Booleans, Floats, Integers
from geoscale.reflectance.inverse.reflectance_map import Photo

#: The most materials of one object.
MOST_MATERIALS = 6
#: Brightness also changes with gloss and shadow, so it counts this much against hue.
_BRIGHTNESS = 0.35
#: Two materials differ by at least this in ln colour.
_DISTINCT = 0.25
#: The least share of the pixels that a material has.
_LEAST_SHARE = 0.03
#: Labels are smoothed over this share of the object's width.
_REACH = 0.025
#: The cost of a label that differs from those around.
_POTTS = 6.0
#: The rounds of that smoothing.
_SWEEPS = 8
#: The most pixels that are clustered.
_MOST_PIXELS = 20_000
#: A darker region may be a shadow if each channel drops by this share of the greatest drop.
_EVEN = 0.3
#: A shadow has under this share of the pixels.
_SHADOWED = 0.3
#: Unasked, regions are looked for in a picture of so many pixels across.
_PROBED = 48
#: Regions are plain if they leave under this share of its variation.
_PLAIN = 0.35


def plain_regions(photo: Photo) -> Integers | None:
    """A material for each used pixel, if no light on a single material could give the same look.

    That is so if the regions are each of one colour, and every border raises one channel while it
    lowers another. A highlight raises all three, and a shadow lowers them.
    """
    coarse = photo.coarse(_PROBED)[0]
    logs = unshaded(coarse)
    labels = initial_labels(coarse, logs, None)
    within = logs - colors_of(logs, labels)[labels]
    if not labels.any() or np.abs(within).mean() > _PLAIN * np.abs(logs - logs.mean(axis=0)).mean():
        return None
    steps = np.array(list(_border_steps(labels, logs, coarse.used).values())).reshape(-1, 3)
    if not len(steps) or np.minimum(steps.max(axis=1), -steps.min(axis=1)).min() < _DISTINCT / 2:
        return None
    return initial_labels(photo, unshaded(photo), int(labels.max()) + 1)


def colors_of(logs: Floats, labels: Integers) -> Floats:
    """(labels, 3) each region's median."""
    return np.array([np.median(logs[labels == k], axis=0) for k in range(labels.max() + 1)])


def initial_labels(photo: Photo, logs: Floats, count: int | None) -> Integers:
    """A material for each used pixel, by clustering its `unshaded` ln colour."""
    colors = _weighted(logs)
    few = colors[np.random.default_rng(0).permutation(len(colors))[:_MOST_PIXELS]]
    centres = few.mean(axis=0, keepdims=True)
    for number in [count] if count else range(2, MOST_MATERIALS + 1):
        tried, labels = _clusters(few, number)
        gaps = np.linalg.norm(tried[:, None] - tried, axis=2) + np.diag(np.full(number, np.inf))
        if not count and (
            gaps.min() < _DISTINCT or np.bincount(labels).min() < _LEAST_SHARE * len(few)
        ):
            break
        centres = tried
    labels = labels_of(colors[:, None] - centres, photo.used)
    return labels if count else merged(labels, logs, photo.used)


def merged(labels: Integers, logs: Floats, used: Booleans) -> Integers:
    """Join regions that shading, a highlight or a cast shadow parted, and not paint."""
    while steps := _border_steps(labels, logs, used):
        shares = np.bincount(labels) / len(labels)
        sizes = {}
        for (a, b), step in steps.items():
            darker = a if step.mean() < 0 else b
            drops = step * np.sign(step.mean())
            grey = drops.min() > _EVEN * drops.max()
            sizes[a, b] = 0.0 if grey and shares[darker] < _SHADOWED else np.linalg.norm(step)
        a, b = min(sizes, key=sizes.__getitem__)
        if sizes[a, b] > _DISTINCT:
            break
        labels = _ranked(np.where(labels == b, a, labels))
    return labels


def _border_steps(labels: Integers, logs: Floats, used: Booleans) -> dict[tuple[int, int], Floats]:
    """For regions a and b that meet, the median of a's ln colour less b's across their border."""
    first, second = _neighbours(used, max(int(np.sqrt(len(labels)) / 50), 2))
    steps = {}
    for a, b in combinations(range(labels.max() + 1), 2):
        forth, back = ((labels[first] == i) & (labels[second] == k) for i, k in ((a, b), (b, a)))
        across = np.vstack(
            [logs[first[forth]] - logs[second[forth]], logs[second[back]] - logs[first[back]]]
        )
        if len(across) > 10:
            steps[a, b] = np.median(across, axis=0)
    return steps


def _ranked(labels: Integers) -> Integers:
    """Numbered from the commonest."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _neighbours(used: Booleans, step: int) -> Integers:
    """Pairs of used pixels that are neighbours in a grid of some step."""
    places = numbered(used)[::step, ::step][used[::step, ::step]]
    return places[neighbour_pairs(used[::step, ::step])]


def relabelled(photo: Photo, predicted: Floats) -> Integers:
    """The material whose rendering (n, materials, 3) is most like each pixel and its neighbours."""
    floor = 0.02 * photo.pixels.values.mean()
    return labels_of(
        _weighted(np.log((photo.pixels.values[:, None] + floor) / (predicted + floor))), photo.used
    )


def labels_of(errors: Floats, used: Booleans) -> Integers:
    """The mean-field labels of a Potts model, from each pixel's errors (n, labels, 3)."""
    squares = np.square(errors).sum(axis=2)
    scale = np.median(squares.min(axis=1)) + 0.03**2
    costs = np.log1p(squares / scale)
    shares = np.zeros((*used.shape, errors.shape[1]), np.float32)
    around = np.zeros(costs.shape)
    width = _REACH * np.sqrt(used.sum())
    for _ in range(_SWEEPS):
        odds = np.exp(_POTTS * around - costs)
        shares[used] = odds / odds.sum(axis=1, keepdims=True)
        around = gaussian_filter(shares, width, axes=(0, 1), truncate=2.5)[used]
        around /= around.sum(axis=1, keepdims=True)
    labels = shares[used].argmax(axis=1)
    kept = np.bincount(labels, minlength=costs.shape[1]) >= min(0.01 * len(labels), 2000) + 30
    return _ranked(shares[used][:, kept].argmax(axis=1))


def _weighted(logs: Floats) -> Floats:
    return logs - (1 - _BRIGHTNESS) * logs.mean(axis=-1, keepdims=True)


def _clusters(colors: Floats, count: int) -> tuple[Floats, Integers]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of empty clusters, which the caller counts as too small
        jittered = colors + np.random.default_rng(0).normal(0, 1e-4, colors.shape)
        tries = [kmeans2(jittered, count, minit="++", seed=seed) for seed in range(4)]
    return min(tries, key=lambda each: np.linalg.norm(colors - each[0][each[1]], axis=1).sum())


def unshaded(photo: Photo) -> Floats:
    """Fit a smooth function of the normal to the small differences between nearby pixels.

    The large ones, at the borders of materials, are outliers, and so stay in what is left.
    """
    normals, values = photo.pixels.normals, photo.pixels.values
    # With a floor of the object's own colour, a deep shadow keeps its hue.
    logs = np.log(values + 0.02 * values.mean(axis=0) + 0.001 * values.mean())
    first, second = _neighbours(photo.used, max(int(np.sqrt(len(logs)) / 60), 1))
    powers = [each for degree in (3, 4) for each in combinations_with_replacement(range(3), degree)]
    terms = np.stack([normals[:, each].prod(axis=1) for each in powers], axis=1)
    design = terms[first] - terms[second]
    wanted = logs[first] - logs[second]
    weights = np.ones(len(first))
    for _ in range(8):
        normal = design.T @ (design * weights[:, None])
        fit = np.linalg.solve(
            normal + (1e-6 * normal.trace() + 1e-12) * np.eye(len(powers)),
            design.T @ (wanted * weights[:, None]),
        )
        squares = np.square(design @ fit - wanted).sum(axis=1)
        weights = 1 / (1 + squares / (2 * np.median(squares) + 1e-6)) ** 2
    return logs - terms @ fit
