"""OpenCV's point-pair features and ICP, with the help that a careful user would give them."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

import geoscale as gs
from benchmarks.simulators.part_scans import diagonal
from geoscale._types import Floats
from geoscale.alignment.models.background import Background
from geoscale.queries.nearest import all_points
from geoscale.scalespace.space import CELL
from geoscale.surface.transforms import apply

#: The scene keeps at most so many points, the nearest first, since the time grows as their square.
_MOST_POINTS = 2500
#: One in so many of them votes.
_VOTERS = 5
#: The poses that are fitted, for each copy.
_FITTED = 10


class Trained(NamedTuple):
    detector: "cv2.ppf_match_3d.PPF3DDetector"
    points: Floats  #: (n, 6), with their normals
    spacing: float
    size: float


@cache
def trained(model: gs.Surface, step: float) -> Trained:
    """`step` is the spacing of its points, as a share of its diagonal."""
    points, normals, _ = gs.describe(model).original_points(3000)
    table = np.hstack([points, normals]).astype(np.float32)
    detector = cv2.ppf_match_3d.PPF3DDetector(1.5 * step, step)
    detector.trainModel(table)
    return Trained(detector, table[::6].copy(), step * diagonal(model), diagonal(model))


def detected(model: Trained, scan: gs.Surface, copies: int) -> list[Floats]:
    """The scene is given smooth normals, and cleared of its tables and walls."""
    features = gs.describe(scan)

    def cells(spacing: float) -> Floats:
        level = round(features.space.level_of(spacing / CELL))
        points, normals, _ = all_points(features.space.cells(level).samples)
        kept = ~Background.of(features).cells(level, model.size)
        return np.hstack([points, normals])[kept].astype(np.float32)

    sparse, dense = cells(model.spacing), cells(model.spacing / 3)
    sparse = sparse[np.argsort(sparse[:, 2])[:_MOST_POINTS]]
    if len(sparse) < _FITTED:
        return []
    poses = model.detector.match(sparse, 1 / _VOTERS, 0.005)[: _FITTED * copies]
    tree, icp, scored = KDTree(dense[:, :3]), cv2.ppf_match_3d.ICP(30, 0.005, 2.5, 2), []
    for rough in (np.array(each.pose) for each in poses):
        placed = cv2.ppf_match_3d.transformPCPose(model.points, rough)
        facing = placed[np.vecdot(placed[:, :3], placed[:, 3:]) < 0]
        near = dense[tree.query_ball_point(placed[:, :3].mean(axis=0), 0.7 * model.size)]
        fitted = (
            [icp.registerModelToScene(facing, near)[2] @ rough]
            if len(near) > 20 and len(facing) > 20
            else []
        )
        for pose in (each for each in (rough, *fitted) if np.isfinite(each).all()):
            gaps = tree.query(apply(pose, model.points[:, :3].astype(float)))[0]
            scored.append((np.mean(gaps < model.spacing / 2), pose))
    kept, centre = [], model.points[:, :3].mean(axis=0, dtype=float)
    for _, pose in sorted(scored, key=lambda each: -each[0]):
        apart = [np.linalg.norm(apply(pose, centre) - apply(each, centre)) for each in kept]
        if len(kept) < copies and min(apart, default=np.inf) > model.size / 4:
            kept.append(pose)
    return kept
