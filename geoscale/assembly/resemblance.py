"""Which pairs of a pile are worth registering first."""

import numpy as np
from scipy.spatial.distance import cdist

from geoscale._tables import rows_of
from geoscale._threads import parallel_map
from geoscale._types import Floats, Integers
from geoscale.features.described import Features
from geoscale.features.polar import RADIUS, PolarGrids, sample_grids
from geoscale.features.search import best_scores, outlines_of, spectra_of
from geoscale.surface.transforms import apply, normalised, scale_of

#: The level whose descriptors are compared: that of the search's first turntable, which needs them
#: anyway.
_LEVEL = 3
#: The number of descriptors that stand for a scan.
_KEYPOINTS = 12
#: They are chosen by their relief from this many times as many.
_SPARE = 3
#: The scans on which one keypoint is sought.
_SOUGHT = 24
#: Keypoints are described at radii that lie this many to the octave, to serve scans of like size.
_STEPS = 6
#: Scans whose sizes differ by more octaves than this are not compared here, and so rank last.
_OCTAVES = 1.7


def resemblance(features: list[Features], scale: bool) -> Floats:
    """(n, n), symmetric: how well a few descriptors of each scan match on each other one."""
    sigmas = np.array([each.space.sigma(_LEVEL) for each in features])
    # At unknown scale, scans are taken to be of one size.
    units = sigmas if scale else np.full(len(features), np.median(sigmas))
    steps = np.round(_STEPS * np.log2(sigmas / units)).astype(int)
    spectra = parallel_map(lambda each: each.spectra(_LEVEL), features)
    # Outlines are quick to compare, and choose the scans on which each keypoint is sought properly.
    keypoints, rough = {}, np.full((len(features), len(features) * _KEYPOINTS), -np.inf, np.float32)
    for step in np.unique(steps):
        askers = np.flatnonzero(np.abs(steps - step) <= _OCTAVES * _STEPS)
        asking = [(features[index], units[index] * 2 ** (step / _STEPS)) for index in askers]
        parts = parallel_map(lambda pair: _keypoints(*pair), asking)
        grids = PolarGrids(*map(np.concatenate, zip(*parts, strict=True)))
        numbers, outlines = (
            (askers[:, None] * _KEYPOINTS + np.arange(_KEYPOINTS)).ravel(),
            outlines_of(spectra_of(grids)),
        )
        keypoints[step] = grids, numbers
        for index in np.flatnonzero(steps == step):
            rough[index, numbers] = (outlines @ outlines_of(spectra[index]).T).max(axis=1)
            rough[index, index * _KEYPOINTS : (index + 1) * _KEYPOINTS] = -np.inf
    sought = (rough >= np.sort(rough, axis=0)[-min(_SOUGHT, len(features))]) & np.isfinite(rough)

    def scores_on(index: int) -> Floats:
        (grids, numbers), scores = keypoints[steps[index]], np.zeros(rough.shape[1])
        chosen = spectra_of(rows_of(grids, sought[index, numbers]))
        scores[sought[index]] = best_scores(
            chosen, spectra[index], features[index].space.cells(_LEVEL).samples
        )
        return scores.reshape(-1, _KEYPOINTS)

    scores = np.stack(parallel_map(scores_on, range(len(features))), axis=2)
    # Each keypoint has one vote, which it shares by score: a keypoint that matches everywhere says
    # little.
    votes = (scores / np.maximum(scores.sum(axis=2, keepdims=True), 1e-300)).sum(axis=1)
    return votes + votes.T


def prepare_for_ranking(features: Features) -> None:
    """Work out the parts of a scan that `resemblance` needs, wherever the scan is described."""
    features.spectra(_LEVEL)


def _keypoints(features: Features, sigma: float) -> PolarGrids:
    level = max(round(features.space.level_of(sigma)), 0)
    cells: Integers = features.sample_points(level, _KEYPOINTS * _SPARE).indices
    grids = sample_grids(features.space.level(level), cells, RADIUS * sigma)
    coverage, relief = grids.bins[..., 3], np.square(grids.bins[..., :3]).sum(axis=2)
    merits = (coverage.sum(axis=1) * np.sqrt((coverage * relief).sum(axis=1))).reshape(
        _KEYPOINTS, _SPARE
    )
    return rows_of(grids, np.arange(_KEYPOINTS) * _SPARE + merits.argmax(axis=1))


def closeness(features: list[Features], poses: dict[int, Floats]) -> Floats:
    """(n, n): how nearly rough poses put scans in one place, facing one way; 0 without a pose."""
    marks, sizes = np.zeros((len(features), 6)), np.ones(len(features))
    for index, pose in poses.items():
        sample_points = features[index].sample_points(_LEVEL, 200)
        sizes[index] = features[index].space.size * scale_of(pose)
        facing = normalised(sample_points.normals @ pose[:3, :3].T).mean(axis=0)
        marks[index] = *apply(pose, sample_points.points.mean(axis=0)), *(facing * sizes[index] / 2)
    posed = np.isin(np.arange(len(features)), list(poses))
    return np.outer(posed, posed) / (1 + cdist(marks, marks) / np.minimum.outer(sizes, sizes))
