"""Dividing a surface's cells among shapes: the proposal that holds the most goes first."""

import heapq
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geoscale._tables import GOLDEN
from geoscale._types import Booleans, Floats, Integers
from geoscale.features.planes import find_planes
from geoscale.features.primitives.shapes import UnboundedShape, round_shapes
from geoscale.surface.graph.samples import Cells, restricted

#: A patch has at least this many cells.
_FEWEST = 20
#: The planes that a round proposes.
_PLANES = 24
#: The cells from which a round proposes cylinders and spheres.
_SEEDS = 60
#: The sizes of the neighbourhoods of a seed that each give such proposals.
_NEIGHBOURS = 16, 64, 256
#: The cells on which proposals are compared.
_VOTERS = 2000
#: The most rounds of proposals.
_MOST_ROUNDS = 10
#: How often a shape is fitted again to its patch.
_REFITS = 3
#: A round ends when this many proposals in a row have given no patch, as on a free form.
_PATIENCE = 100
#: A cell of a patch faces its shape within this cosine.
_FACING = np.cos(np.radians(20))
#: A cell beside the patch does so within this one.
_LOOSELY = np.cos(np.radians(35))
#: The factor by which a patch may grow in a thicker band. A true face ends at a crease or a border,
#: while a piece of a free form ends where that drifts off its shape.
_MOST_GROWTH = 1.25
#: How many times as thick that band is.
_THICKER = 3.0
#: Sensors bend faces, so a patch is tried in bands of these multiples of the thickness.
_BANDS = 1.0, 2.5
#: The least RMS distance of normals from their mean to propose a round shape from.
_PROPOSED_SPREAD = 0.05
#: The same for a round patch. An arc of 45° has this.
_LEAST_SPREAD = 0.22
#: The least mean number of links within a patch for each cell. A scanned edge, which is a row of
#: cells with blended normals, has fewer.
_LEAST_LINKS = 3.5
#: The least radius of a round patch, in cells.
_LEAST_RADIUS = 1.5
#: A proposal is dropped if this share of its cells were in patches of its kind that failed.
_TRIED = 0.7


class ShapePatch(NamedTuple):
    shape: UnboundedShape
    members: Integers  #: its cells, which are connected
    thickness: float  #: on either side


class Search:
    """`thickness` is how far a cell may lie from its shape, on either side. Only the `free`
    cells are divided.
    """

    def __init__(self, cells: Cells, thickness: float, free: Booleans) -> None:
        self.cells, self.thickness = cells, thickness
        self.points, self.normals, _, offsets, neighbours = cells.samples
        size = len(self.points)
        self.links = csr_array((np.ones(len(neighbours)), neighbours, offsets), shape=(size, size))
        self.free = free.copy()
        self.untried = {kind: np.ones(size, bool) for kind in ("plane", "cylinder", "sphere")}

    def patches(self) -> list[ShapePatch]:
        found = list[ShapePatch]()
        for number in range(_MOST_ROUNDS):
            if np.count_nonzero(self.free) < _FEWEST:
                break
            more = self._take(self._planes() + self._round_shapes(number))
            if number and not more:
                break
            found += more
        return found

    def _planes(self) -> list[UnboundedShape]:
        left = self.free & self.untried["plane"]
        if np.count_nonzero(left) < _FEWEST:
            return []
        cells = restricted(self.cells, left).samples
        least_share = _FEWEST / len(cells.points)
        planes = find_planes(cells, self.thickness, least_share, _PLANES).planes
        return [UnboundedShape(plane.point, plane.normal, np.inf) for plane in planes]

    def _round_shapes(self, number: int) -> list[UnboundedShape]:
        points, normals = self.points[self.free], self.normals[self.free]
        places = (np.arange(_SEEDS) + number * _SEEDS) * GOLDEN % 1
        # Lifted along their normals, the two sides of a thin wall are not neighbours.
        lifted = points + self.cells.spacing * normals
        seeds = lifted[(places * len(points)).astype(int)]
        tree = KDTree(lifted)
        shapes = []
        for neighbours in _NEIGHBOURS:
            near = tree.query(seeds, min(neighbours, len(points)))[1]
            shapes += round_shapes(points[near], normals[near], _PROPOSED_SPREAD)
        return shapes

    def _take(self, shapes: list[UnboundedShape]) -> list[ShapePatch]:
        """Take patches, largest first. A count is renewed only when it comes to the top."""
        voters: Integers = np.flatnonzero(self.free)
        stride = 1 + len(voters) // _VOTERS
        voters, order = voters[::stride], count()
        queue = list[tuple[int, int, UnboundedShape, Integers, ShapePatch | None]]()
        for shape in shapes:
            votes = voters[self._holds(shape, voters, self.thickness)]
            queue.append((-stride * len(votes), next(order), shape, votes, None))
        heapq.heapify(queue)
        taken, patience = list[ShapePatch](), _PATIENCE
        while queue and patience and -queue[0][0] >= _FEWEST:
            _, _, shape, votes, patch = heapq.heappop(queue)
            left = self.free[votes] & self.untried[shape.kind][votes]
            if np.mean(left) < 1 - _TRIED:
                continue
            if patch is None or not self.free[votes].all():
                patience -= 1
                patch = self._grown(shape, self.thickness)
                entry = patch.shape, patch.members, patch
                heapq.heappush(queue, (-len(patch.members), next(order), *entry))
                continue
            whole = self._whole(patch)
            if whole is None:
                self.untried[shape.kind][patch.members] = False
                continue
            taken.append(whole)
            patience = _PATIENCE
            self.free[whole.members] = False
            rest = np.flatnonzero(self.free)
            rest = rest[self._holds(whole.shape, rest, self.thickness)]
            heapq.heappush(queue, (-len(rest), next(order), whole.shape, rest, None))
        return taken

    def _holds(
        self, shape: UnboundedShape, cells: Integers, thickness: float, facing: float = _FACING
    ) -> Booleans:
        heights, normals = shape.offsets(self.points[cells])
        return (np.abs(heights) < thickness) & (np.vecdot(normals, self.normals[cells]) > facing)

    def _pieces(self, cells: Integers) -> Integers:
        return connected_components(self.links[cells][:, cells], directed=False)[1]

    def _grown(
        self, shape: UnboundedShape, thickness: float, start: Integers | None = None
    ) -> ShapePatch:
        """The largest connected patch of a shape, or the one that has most of `start`."""
        free, members = np.flatnonzero(self.free), start
        for _ in range(_REFITS):
            held = free[self._holds(shape, free, thickness)]
            if len(held) < _FEWEST / 2:
                return ShapePatch(shape, held, thickness)
            pieces = self._pieces(held)
            weights = self.untried[shape.kind][held] if members is None else np.isin(held, members)
            before = members
            members = held[pieces == np.bincount(pieces, weights).argmax()]
            if len(members) < _FEWEST / 2 or np.array_equal(before, members):  # type: ignore[arg-type]
                break
            shape = shape.fitted(self.points[members])
        assert members is not None
        return ShapePatch(shape, members, thickness)

    def _whole(self, patch: ShapePatch) -> ShapePatch | None:
        """The patch in the thinnest band in which it is a whole face; None if it is in none."""
        for band in _BANDS:
            patch = self._grown(patch.shape, band * self.thickness, patch.members)
            if len(patch.members) < _FEWEST or not self._is_distinct(patch):
                return None
            if self._growth(patch) < _MOST_GROWTH:
                return patch
        return None

    def _growth(self, patch: ShapePatch) -> float:
        cells = np.flatnonzero(self.free)
        held = cells[self._holds(patch.shape, cells, _THICKER * patch.thickness, _LOOSELY)]
        pieces = self._pieces(held)
        joined = np.isin(pieces, pieces[np.isin(held, patch.members)])
        return np.count_nonzero(joined) / len(patch.members)

    def _is_distinct(self, patch: ShapePatch) -> bool:
        """Whether a patch is wide enough, and curved enough, to tell its shape from others."""
        links = self.links[patch.members][:, patch.members].nnz
        if links < _LEAST_LINKS * len(patch.members):
            return False
        if patch.shape.kind == "plane":
            return True
        if abs(patch.shape.radius) < _LEAST_RADIUS * self.cells.spacing:
            return False
        normals: Floats = patch.shape.offsets(self.points[patch.members])[1]
        variances = np.linalg.eigvalsh(np.cov(normals.T))
        if patch.shape.kind == "cylinder":
            return bool(variances.sum() > _LEAST_SPREAD**2)
        # A ring of a cone lies on a sphere too, but its normals hardly vary along its axis.
        return bool(variances[0] > variances[2] ** 2 / 4 and variances[1] > _LEAST_SPREAD**2 / 2)
