"""How firmly the overlaps of a group hold its poses.

The covariance of the poses is the inverse of the joint ICP's normal matrix, Σ (n / σ²) S over the
overlapping pairs, for a pair's stiffness S and residual σ. A sensor's error is smooth, so n is not
the number of points but that of the patches whose errors are independent.
"""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array
from scipy.sparse.linalg import splu

from geoscale._types import Booleans, Floats, Integers
from geoscale.assembly.joint import Overlaps, Refined
from geoscale.assembly.layout import size_in_group
from geoscale.assembly.links import Link
from geoscale.assembly.normal_equations import normal_matrix, point_rows
from geoscale.assembly.relaxation import Loop, residual
from geoscale.features.described import Features
from geoscale.surface.transforms import apply, scale_of

#: The independent errors in a whole scan: about as many as a smooth warp of it has terms. A link's
#: true error is then a median 0.8 to 0.9 of its uncertainty in four rooms
#: (`benchmarks.assembly.joins`).
_PATCHES = 10
#: No pair is taken to fit better than this share of its source's spacing, although copies do.
_LEAST_RESIDUAL = 0.01
#: A link is weak if its uncertainty is more than this share of its source's size. Of the joins of
#: three 3DMatch rooms, this and the next mark a fifth, with twice the error of the rest.
_WEAK = 0.02
#: The same for a link that no loop checks.
_WEAK_BRIDGE = 0.015
#: The level of the cells that stand for a scan.
_LEVEL = 6
#: The number of those cells.
_CELLS = 150


class Uncertainty(NamedTuple):
    """The standard deviations of a scan's pose, against the first scan of its group."""

    position: float  #: of its centre, in the group's units
    rotation: float  #: in radians


class Assessed(NamedTuple):
    uncertainties: dict[int, Uncertainty]
    links: list[Link]  #: each with its `residual`, `uncertainty`, `is_bridge` and `weak`


def assess(
    features: list[Features], refined: Refined, links: list[Link], loops: list[Loop]
) -> Assessed:
    """How sure the scans of a group are, and the links that hold it together."""
    poses, _, overlaps, is_fixed = refined
    places = {scan: place for place, scan in enumerate(poses)}
    ends = np.array([(places[link.source], places[link.target]) for link in links], int)
    spacings = [features[i].space.spacing * scale_of(pose) for i, pose in poses.items()]
    own, relative = _covariances(overlaps, np.array(spacings), is_fixed, ends.reshape(-1, 2).T)
    arms = {scan: _arms(features[scan], pose, overlaps) for scan, pose in poses.items()}
    looped = {frozenset(pair) for loop in loops for pair in pairwise((*loop.scans, loop.scans[0]))}
    assessed, ratios = [], []
    for link, covariance in zip(links, relative, strict=True):
        # What the group moved a pair from its own best fit is an error of one of them.
        moved, predicted = (
            residual(features, poses, link),
            _deviation(covariance, arms[link.source]),
        )
        uncertainty = math.hypot(predicted, moved)
        ratios.append(uncertainty / predicted)
        is_bridge = frozenset((link.source, link.target)) not in looped
        size = size_in_group(features[link.source], poses[link.source])
        weak = bool(uncertainty > (_WEAK_BRIDGE if is_bridge else _WEAK) * size)
        assessed.append(
            replace(link, residual=moved, uncertainty=uncertainty, is_bridge=is_bridge, weak=weak)
        )
    # As in any adjustment, the covariance is scaled by the variance factor that the residuals show.
    own *= np.mean(np.square(ratios)) if ratios else 1.0
    uncertainties = {
        scan: Uncertainty(
            _deviation(covariance, arms[scan].mean(axis=0, keepdims=True)),
            math.sqrt(covariance[:3, :3].trace()) / overlaps.lever,
        )
        for scan, covariance in zip(poses, own, strict=True)
    }
    return Assessed(uncertainties, assessed)


def _arms(scan: Features, pose: Floats, overlaps: Overlaps) -> Floats:
    """From the pivot to points of a scan, in levers."""
    points = apply(pose, scan.sample_points(_LEVEL, _CELLS).points)
    return (points - overlaps.pivot) / overlaps.lever


def _information(overlaps: Overlaps, spacings: Floats) -> Floats:
    """Each pair's inverse covariance. A patch counts once, however many scans it lies on."""
    sources = overlaps.pairs[0]
    layers = np.bincount(sources, overlaps.shares).clip(min=1)[sources]
    residuals = np.maximum(overlaps.residuals, _LEAST_RESIDUAL * spacings[sources])
    values, vectors = np.linalg.eigh(overlaps.stiffnesses)
    stiffnesses = vectors * values.clip(min=0)[:, None] @ vectors.mT
    # An overlap is listed from both its scans, and each has half of it.
    return stiffnesses * (_PATCHES / 2 / layers / residuals**2)[:, None, None]


def _covariances(
    overlaps: Overlaps, spacings: Floats, is_fixed: Booleans, ends: Integers
) -> tuple[Floats, Floats]:
    """Of each pose's motion, and of the first's less the second's for each of `ends` (2, k).

    A motion that nothing holds has a deviation of about the lever.
    """
    count, free = len(spacings), overlaps.stiffnesses.shape[1]
    prior = eye_array(count * free) / overlaps.lever**2
    system = normal_matrix(count, overlaps.pairs, _information(overlaps, spacings)) + prior
    own, mutual = np.zeros((count, free, free)), np.zeros((ends.shape[1], free, free))
    if is_fixed.all():
        return own, mutual
    unknown = np.flatnonzero(~is_fixed.repeat(free))
    factors = splu(system.tocsc()[unknown][:, unknown])
    for place in np.flatnonzero(~is_fixed):
        columns = np.zeros((count, free, free))
        columns[place] = np.eye(free)
        solved = factors.solve(columns[~is_fixed].reshape(-1, free))
        columns[~is_fixed] = solved.reshape(-1, free, free)
        own[place] = columns[place]
        is_second = ends[1] == place
        mutual[is_second] = columns[ends[0, is_second]]
    return own, own[ends[0]] + own[ends[1]] - mutual - mutual.mT


def _deviation(covariance: Floats, arms: Floats) -> float:
    """The RMS distance by which motions of some covariance move the points at `arms` (n, 3)."""
    rows = point_rows(arms)[..., : len(covariance)]
    return float(np.sqrt(max(np.sum(rows @ covariance * rows), 0.0) / len(arms)))
