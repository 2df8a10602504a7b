"""Telling apart the things in a room.

What touches is one lump. Things that stand on a top are lifted off it, a lump is cut where one box
would take in much empty space, and the fragments that occlusion leaves are joined again.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.bounds import Storey
from geoscale.scene.cuboids import Cuboid, seen_empty
from geoscale.scene.survey import Survey

#: In cells: how near two are that touch, and how near at most on a surface that is seen edge-on.
_TOUCH, _FURTHEST = 1.5, 6.0
#: The fewest cells of a top, of a thing that stands on one, and of any other thing.
_FEWEST_OF_TOP, _FEWEST_ON_TOP, _FEWEST = 12, 6, 12
#: Cosines: a top's cells face up within 25°, and two cells are of one face within 20°.
_UPWARD, _ALIKE = 0.9, 0.94
#: What rises from the edge of a top, along this share of it, is its back, its arm or a neighbour.
_SPANS = 0.75
#: Above a ledge, a lump has less than this share of its width.
_NARROWS = 0.8
#: Over the room's height: the thickest back of a seat, and the widest gap that occlusion leaves.
_BACK, _OCCLUDED = 0.11, 0.2
#: A box may take in this share of space that was seen to be empty, beyond what its parts' boxes do.
_EMPTY = 0.12
#: A fragment belongs to a thing if this share of it lies within that thing's footprint.
_WITHIN = 0.6


class Objects:
    """Each thing is the numbers of its cells in a survey."""

    def __init__(self, survey: Survey, storey: Storey) -> None:
        self.survey, self.storey = survey, storey
        self.points, self.normals = survey.cells.points, survey.cells.normals
        self.touch = _TOUCH * survey.spacing

    def among(self, is_left: Booleans) -> list[Integers]:
        riders, standing = list[Integers](), list[Integers]()
        for lump in self._lumps(np.flatnonzero(is_left)):
            lifted = list(self._riders(lump))
            riders += lifted
            for rest in (
                self._lumps(np.setdiff1d(lump, np.concatenate(lifted))) if lifted else [lump]
            ):
                standing += self._cut(rest)
        return [each for each in self._joined(standing) if len(each) >= _FEWEST] + riders

    def absorbed(self, things: list[Integers], whole: list[Cuboid]) -> list[Integers]:
        """With small things joined to a larger one whose completed box they are mostly inside."""
        kept: dict[int, Integers] = {}
        for number in np.argsort([-len(each) for each in things], kind="stable").tolist():
            points = self.points[things[number]]
            for host in kept:
                is_inside = whole[host].covers(points, self.touch).mean() > _WITHIN
                is_sunk = points[:, 2].min() < whole[host].high[2] - 2 * self.touch
                if is_inside and is_sunk and len(points) < len(things[host]) * _SPANS:
                    kept[host] = np.append(kept[host], things[number])
                    break
            else:
                kept[number] = things[number]
        return list(kept.values())

    def box(self, members: Integers) -> Cuboid:
        return Cuboid.around(self.points[members], self.normals[members])

    def _lumps(self, members: Integers, scales: tuple[float, ...] = (1, 1, 1)) -> list[Integers]:
        """Cells that touch, once their coordinates are scaled. Lone ones are dropped."""
        points, normals, spacing = (
            self.points[members] * scales,
            self.normals[members],
            self.survey.spacing,
        )
        # A cell that is seen edge-on is long, and its neighbours are that far away.
        reaches = (_TOUCH * self.survey.cells.areas[members] / spacing).clip(
            self.touch, _FURTHEST * spacing
        )
        tree, wide = KDTree(points), np.flatnonzero(reaches > self.touch)
        far = KDTree(points[wide]).sparse_distance_matrix(
            tree, _FURTHEST * spacing, output_type="ndarray"
        )
        ours, theirs = wide[far["i"]], far["j"]
        rises = np.abs(np.vecdot(points[ours] - points[theirs], normals[ours]))
        is_joined = (far["v"] < reaches[ours]) & (rises < self.survey.thickness)
        is_joined &= np.vecdot(normals[ours], normals[theirs]) > _ALIKE
        near = tree.query_pairs(self.touch, output_type="ndarray").T
        links = np.hstack([near, [ours[is_joined], theirs[is_joined]]])
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), (len(members),) * 2)
        labels = connected_components(graph, directed=False)[1]
        return [members[labels == k] for k in np.flatnonzero(np.bincount(labels) > 2)]

    def _riders(self, lump: Integers) -> Iterator[Integers]:
        """The things that stand on a lump's tops, from the highest top down."""
        for top, margin in sorted(
            [*self._tops(lump), *self._ledges(lump)], key=lambda each: -each[0].high[2]
        ):
            above = lump[self.points[lump, 2] > top.high[2] + self.survey.thickness]
            for part in self._lumps(above[top.covers(self.points[above], margin)], (1, 1, 0.5)):
                if len(part) >= _FEWEST_ON_TOP and self._stands_on(part, top, above):
                    lump = np.setdiff1d(lump, part)
                    yield part

    def _tops(self, lump: Integers) -> Iterator[tuple[Cuboid, float]]:
        """Each level face, and how far it may go on unseen."""
        for members in self._lumps(lump[self.normals[lump, 2] > _UPWARD], (1, 1, 2)):
            if len(members) >= _FEWEST_OF_TOP:
                level = float(np.median(self.points[members, 2]))
                yield self.box(members).spanning(2, level, level), 2 * self.touch

    def _ledges(self, lump: Integers) -> Iterator[tuple[Cuboid, float]]:
        """The same for tops that are seen edge-on: the heights at which a lump narrows at once."""
        box, spacing = self.box(lump), self.survey.spacing
        places = self.points[lump] @ box.axes.T
        columns = ((places - places.min(axis=0))[:, box.extents[:2].argmax()] / spacing).astype(int)
        levels = np.arange(box.low[2] + spacing, box.high[2] - 2 * spacing, spacing / 3)
        rises = (places[:, 2] - levels[:, None]) / spacing
        is_under, is_over = (rises > -1.5) & (rises < 0.3), (rises > 0.3) & (rises < 2.1)
        under, over = (
            np.array([len(set(columns[row])) for row in each]) for each in (is_under, is_over)
        )
        if len(levels) and (over < _NARROWS * under - 1).any():
            best = np.argmax(_NARROWS * under - over)
            members = lump[is_under[best]]
            level = float(np.quantile(self.points[members, 2], 0.9))
            yield self.box(members).spanning(2, level, level), _OCCLUDED * self.storey.scale

    def _stands_on(self, part: Integers, top: Cuboid, above: Integers) -> bool:
        places = self.points[part] @ top.axes.T
        low, high = places.min(axis=0), places.max(axis=0)
        # A back, an arm or a side panel rises along an edge, and is thin or spans the top.
        is_deep = top.extents[:2] > min(_BACK * self.storey.scale, top.extents[:2].max() / 2)
        inward = np.minimum(places - top.low, top.high - places)[:, :2]
        at_edge = ((low < top.low + self.touch) | (high > top.high - self.touch))[:2]
        is_back = (high - low > _SPANS * top.extents)[:2] & at_edge[::-1] & is_deep.all()
        is_back |= is_deep & (np.quantile(inward, 0.8, axis=0) < self.touch)
        others = self.points[np.setdiff1d(above, part)]
        gaps = KDTree(self.points[part]).query(others, distance_upper_bound=self.touch)[0]
        goes_on = np.isfinite(gaps).sum() > len(part) / 10
        return bool(low[2] < top.high[2] + 2 * self.touch and not is_back.any() and not goes_on)

    def _cut(self, lump: Integers) -> list[Integers]:
        """A lump in parts, by upright cuts along its box's sides."""
        if len(lump) < 2 * _FEWEST:
            return [lump]
        axes = self.box(lump).axes
        places = self.points[lump] @ axes.T
        best, most = None, _EMPTY
        for axis in (0, 1):
            is_first = self._best_cut(places, axis)
            if (
                is_first is not None
                and (added := self._emptiness(places, is_first, axes, axis)) > most
            ):
                best, most = is_first, added
        if best is None:
            return [lump]
        return [*self._cut(lump[best]), *self._cut(lump[~best])]

    def _best_cut(self, places: Floats, axis: int) -> Booleans | None:
        """The cells before the cut that leaves the least volume in two boxes on the floor."""
        ordered, volumes = places[np.argsort(places[:, axis])], []
        for way in (1, -1):
            high, low = np.maximum.accumulate(ordered[::way]), np.minimum.accumulate(ordered[::way])
            low[:, 2] = self.storey.bottom
            is_thick = (high - low)[:, axis] > _BACK * self.storey.scale
            is_thick[:_FEWEST] = False
            volumes.append(
                np.where(is_thick, (high - low + self.touch).prod(axis=1), np.inf)[::way]
            )
        sums = volumes[0][:-1] + volumes[1][1:]
        return places[:, axis] <= ordered[sums.argmin(), axis] if sums.min() < np.inf else None

    def _emptiness(self, places: Floats, is_first: Booleans, axes: Floats, axis: int) -> float:
        """The share of a box round two parts that is outside theirs, and was seen to be empty."""
        parts = places[is_first], places[~is_first]
        boxes = [Cuboid(axes, each.min(axis=0), each.max(axis=0)) for each in (places, *parts)]
        lower, higher = sorted(box.high[2] for box in boxes[1:])
        rises = places[places[:, 2] > lower + self.touch, axis]
        if not len(rises) or np.ptp(rises) < _BACK * self.storey.scale:
            # Only a back or a headboard is higher.
            boxes = [box.spanning(2, box.low[2], higher) for box in boxes]
        probes = boxes[0].spanning(2, self.storey.bottom, higher).lattice()
        is_added = seen_empty(self.survey, probes)
        for box in boxes[1:]:
            is_added &= ~box.covers(probes) | (probes[:, 2] > box.high[2])
        return float(is_added.mean())

    def _joined(self, parts: list[Integers]) -> list[Integers]:
        """Each part joins the first larger one that it is a fragment of."""
        things = list[tuple[Integers, Cuboid]]()
        for part in sorted(parts, key=len, reverse=True):
            for number, (members, box) in enumerate(things):
                if self._belongs(part, members, box):
                    members = np.append(members, part)
                    things[number] = members, self.box(members)
                    break
            else:
                things.append((part, self.box(part)))
        if len(things) == len(parts):
            return parts
        return self._joined([members for members, _ in things])

    def _belongs(self, part: Integers, members: Integers, box: Cuboid) -> bool:
        points = self.points[part]
        if not box.covers(points, _OCCLUDED * self.storey.scale).any():
            return False
        low, high = points[:, 2].min() - box.high[2], points[:, 2].max() - box.high[2]
        foot = points[points[:, 2] < points[:, 2].min() + self.touch] @ box.axes[:2].T
        is_narrow = np.ptp(foot, axis=0).max() < _SPANS * box.extents[:2].max()
        if low > self.touch or (low > -self.touch and high > 2 * self.touch and is_narrow):
            return False
        if box.covers(points, self.touch).mean() > _WITHIN:
            return True
        # Two pieces of one face, with nothing seen between them.
        gaps, nearest = KDTree(self.points[members]).query(points)
        closest = np.argsort(gaps)[:_FEWEST]
        ours, theirs = part[closest], members[nearest[closest]]
        steps = self.points[theirs] - self.points[ours]
        is_alike = np.abs(np.vecdot(steps, self.normals[theirs])) < 2 * self.survey.thickness
        is_alike &= np.vecdot(self.normals[ours], self.normals[theirs]) > _UPWARD
        between = self.points[ours] + steps / 2
        if is_alike.mean() < 0.5 or seen_empty(self.survey, between).mean() > 0.25:
            return False
        places = self.points[np.append(members, part)] @ box.axes.T
        is_first = np.arange(len(places)) < len(members)
        axis = int(np.abs(box.axes[:2] @ steps.mean(axis=0)).argmax())
        return self._emptiness(places, is_first, box.axes, axis) < _EMPTY / 2
