"""The measurements that only a whole model in a scan can give."""

from math import atanh, log, log1p
from typing import NamedTuple

import numpy as np

from geoscale._tables import middle, rows_of
from geoscale._types import Floats, Integers
from geoscale.alignment.contacts import contacts
from geoscale.alignment.evidence.free_space import NO_FREE_SPACE
from geoscale.alignment.evidence.silhouette import Silhouette, silhouette_of
from geoscale.alignment.models.background import Background
from geoscale.alignment.models.whole import Whole, level_with
from geoscale.alignment.pairing import Pairing
from geoscale.features.described import Features
from geoscale.queries.nearest import SamplePoints
from geoscale.surface.graph.samples import Samples, links_from
from geoscale.surface.transforms import apply, inverted, scale_of

#: The least share of a model's area that must be visible in a scene.
LEAST_VISIBLE = 0.04
#: A model claims the scan within a cell of it, or within this many times the noise...
_PER_NOISE = 6.0
#: ...or within this many times the median gap.
_PER_GAP = 4.0
#: The scan is near the model within this share of its width.
_NEAR = 0.03
#: Two cells whose normals are within 25° (this cosine) are parts of one smooth surface.
_SMOOTH = 0.9
#: The cells around a patch, over the root of the cells in it, for real scenes' ragged patches.
_OUTLINE = 8.0
#: The points of a model that are checked against the background.
_POINTS = 1000
_NO_POINTS = SamplePoints(np.empty((0, 3)), np.empty((0, 3)), np.empty(0, int))


class Outline(NamedTuple):
    """A pair of scans has these defaults."""

    claimed: SamplePoints = _NO_POINTS  #: the scan's cells that the model explains
    reach: float = 0.0  #: how far from the model, in cells, a part of the scan is still claimed
    visible: float = 0.0  #: the claimed area, as a share of the model's
    overrun: float = 0.0  #: the share of its border past which the scan goes on smoothly
    sunk: float = 0.0  #: the share of the model that lies behind a table or a wall
    alone: float = 0.0  #: the share that it explains of the connected things that it touches
    waviness: float = 0.0  #: the scan's smooth error, in cells
    coarseness: float = 0.0  #: the same, over the model's width
    symmetries: int = 0  #: the motions that leave the model as it is
    is_plain: bool = False  #: whether it is made of planes or turned on a lathe
    silhouette: Silhouette = Silhouette()

    def measurements(self) -> dict[str, float]:
        seen, blank = self.silhouette, Silhouette()
        return {
            "overrun": log(self.overrun + 0.01),
            "missing": log(seen.missing + 0.03),
            "sunk": log(self.sunk + 0.02),
            "plain": float(self.is_plain),
            "whole": float(self.reach > 0),
            "coarseness": log1p(self.coarseness / 0.002),
            "alone": -log1p(-0.98 * self.alone),
            "filled": -log1p(-0.95 * seen.filled),
            "pierced": log1p(seen.pierced / 0.005),
            "outliers": log1p(seen.outliers / 0.005),
            "edges": -log1p(-0.9 * seen.edges),
            "spill": log1p(seen.spill / 0.02),
            "closeness": log((blank.gap + 0.001) / (seen.gap + 0.001)),
            "depth_relief": log1p(seen.relief / (seen.gap + 0.001)),
            "normal_relief": atanh(min(max(seen.normals, 0.0), 0.98)),
        }


def outline_of(pairing: Pairing, pose: Floats) -> Outline | None:
    """None if the model explains too little of the scan to be worth measuring."""
    if pairing.model is None:
        return Outline()
    model, scan, scan_from_model = pairing.model, pairing.scan, pairing.scan_from_model(pose)
    background, scale = Background.of(scan), scale_of(scan_from_model)
    width, (model_level, level) = model.width * scale, pairing.model_and_scan_levels
    unit = pairing.unit * (1.0 if scan is pairing.large else scale)
    cells = scan.space.cells(level).samples
    around = samples_around(model, scan, cells, scan_from_model)
    around = rows_of(around, ~background.cells(level, width)[around.indices])
    found = pairing.on_model(pose, around)
    gaps = np.abs(found.heights)
    near = gaps[gaps < max(_NEAR * width / unit, 1.0)]
    if not len(near):
        return None
    noise = pairing.noise(pairing.fine_level) / pairing.unit
    reach = max(1.0, _PER_NOISE * noise, min(_PER_GAP * middle(near), _NEAR * width / unit))
    is_claimed = gaps < reach
    claimed = rows_of(around, is_claimed)
    visible = float(cells.areas[claimed.indices].sum() / (model.space.size * scale) ** 2)
    if pairing.of_model and visible < LEAST_VISIBLE:
        return None
    inside = claimed.indices[~model.borders(model_level)[found.nearest[is_claimed]]]
    beyond = np.setdiff1d(_continuing(cells, inside), claimed.indices)
    overrun = np.count_nonzero(~background.cells(level, width)[beyond])
    placed = apply(scan_from_model, model.features.sample_points(model_level, _POINTS).points)
    return Outline(
        claimed,
        reach,
        visible,
        overrun=overrun / _OUTLINE / len(claimed.points) ** 0.5,
        sunk=float(background.behind(placed, claimed.points.mean(axis=0), width).mean()),
        alone=_share_of_things(model, scan, scan_from_model),
        waviness=background.waviness / unit,
        coarseness=background.waviness / width,
        symmetries=model.free_motions,
        is_plain=model.is_plain,
        silhouette=silhouette_of(model, scan, scan_from_model),
    )


def points_around(
    model: Whole, scan: Features, points: SamplePoints | Samples, scan_from_model: Floats
) -> Integers:
    """Which of some points that a scan keeps are in or near the sphere round a model."""

    def along_x() -> tuple[Integers, Floats]:
        order = np.argsort(points.points[:, 0], kind="stable")
        return order, np.ascontiguousarray(points.points[order].T)

    order, coordinates = scan.cached(("along x", id(points.points)), along_x)
    radius = (model.radius + 2 * _NEAR * model.width) * scale_of(scan_from_model)
    centre = apply(scan_from_model, model.centre)
    slab = slice(*np.searchsorted(coordinates[0], (centre[0] - radius, centre[0] + radius)))
    arms = coordinates[:, slab] - centre[:, None]
    return np.sort(order[slab][np.einsum("ij,ij->j", arms, arms) < radius**2])


def samples_around(
    model: Whole, scan: Features, samples: Samples, scan_from_model: Floats
) -> SamplePoints:
    indices = points_around(model, scan, samples, scan_from_model)
    return SamplePoints(samples.points[indices], samples.normals[indices], indices)


def _continuing(cells: Samples, members: Integers) -> Integers:
    """The cells that join some others smoothly."""
    starts, ends = links_from(cells, members)
    return ends[np.einsum("ij,ij->i", cells.normals[starts], cells.normals[ends]) > _SMOOTH]


def _share_of_things(model: Whole, scan: Features, scan_from_model: Floats) -> float:
    """Each connected thing counts by how much of the model lies on it."""
    near, scale = _NEAR * model.width, scale_of(scan_from_model)
    level = level_with(scan, near * scale)
    cells, pieces = (
        scan.space.cells(level).samples,
        Background.of(scan).pieces(level, model.width * scale),
    )
    around = samples_around(model, scan, cells, scan_from_model)
    index = model.features.index(level_with(model.features, near))
    found = contacts(inverted(scan_from_model), around, index, NO_FREE_SPACE, np.inf)
    on = around.indices[np.minimum(np.abs(found.heights), found.distances) < near]
    areas = np.bincount(pieces + 1, cells.areas)[1:]
    explained = np.bincount(pieces[on] + 1, cells.areas[on], len(areas) + 1)[1:]
    return float(explained @ (explained / (areas + 1e-300)) / (explained.sum() + 1e-300))
