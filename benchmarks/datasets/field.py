"""Pairs of rooms, streets and survey stations, as bare arrays."""

import csv
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import geoscale as gs
from benchmarks.datasets.scans import random_motion
from geoscale._types import Floats
from geoscale.surface.transforms import apply


@cache
def read_points(path: Path) -> Floats:
    return gs.read(path).points


@dataclass(frozen=True, eq=False)
class FieldPair:
    """Two clouds, the first of which is moved at random before it is registered."""

    kind: str  #: rooms, rooms-low, vehicle, terrestrial or unrelated
    source: Path
    target: Path
    motion: Floats
    overlap: float = 0.0
    reach: float = 0.0
    tolerance: float = 1.0
    truth: Floats | None = None  #: target from unmoved source

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple(sorted({self.source.parent.name, self.target.parent.name}))

    def read(self) -> tuple[Floats, Floats]:
        return apply(self.motion, read_points(self.source)), read_points(self.target)

    @cached_property
    def _shared(self) -> Floats:
        """The source's points that lie within `reach` of the target under the truth."""
        points = read_points(self.source)
        points = points[:: 1 + len(points) // 5000]
        tree = KDTree(read_points(self.target), balanced_tree=False)
        gaps = tree.query(apply(self.truth, points), distance_upper_bound=self.reach)[0]
        return points[np.isfinite(gaps)]

    def error(self, target_from_source: Floats) -> float:
        """The RMS displacement of the shared points, in tolerances."""
        if self.truth is None:
            return np.inf
        found = apply(target_from_source @ self.motion, self._shared)
        offsets = found - apply(self.truth, self._shared)
        return float(np.sqrt(np.square(offsets).sum(axis=1).mean()) / self.tolerance)


def field_pairs(data: Path, seed: int = 0) -> list[FieldPair]:
    """The pairs of `range/field_pairs.csv`."""
    random, folder = np.random.default_rng(seed), data / "range"
    rows = list(csv.reader((folder / "field_pairs.csv").read_text().splitlines()))[1:]
    return [
        FieldPair(
            kind,
            folder / source,
            folder / target,
            random_motion(random),
            *map(float, numbers[:3]),
            np.vstack([np.array(numbers[3:], float).reshape(3, 4), (0, 0, 0, 1)]),
        )
        for kind, source, target, *numbers in rows
    ]


def different_buildings(data: Path, count: int, seed: int = 0) -> list[FieldPair]:
    """Fragments of two different rooms, drawn at random."""
    random = np.random.default_rng(seed)
    rooms = [sorted(room.glob("*.laz")) for room in sorted((data / "range/3dmatch").glob("*/"))]
    pairs = []
    for _ in range(count):
        first, second = (rooms[each] for each in random.choice(len(rooms), 2, replace=False))
        scans = first[random.integers(len(first))], second[random.integers(len(second))]
        pairs.append(FieldPair("unrelated", *scans, random_motion(random)))
    return pairs
