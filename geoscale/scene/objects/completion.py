"""The parts of an object that no sensor saw: behind it, behind others, or outside the picture.

This measures how far each side could go on unseen, and `kinds` says how far it is likely to.
Lengths are in metres.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.scene.objects.contents import Cluster, RoomContents
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.kinds import REACHES, STEP, End, SeenShape, likeliest_reaches
from geoscale.surface.transforms import normalised

#: An object whose lowest seen point is below this stands on the floor, even if it is seen through
#: below that, as between thin legs.
_LEGS = 0.8
#: Otherwise it does so if less than this share of the space under it was seen to be empty.
_EMPTY = 0.08
#: The heights that a seat may have.
_SEATS = np.array([0.38, 0.43, 0.48, 0.53])
#: The height of a seat's arms and pillows.
_ARMS = 0.72
#: Nothing higher than this is a table or a seat.
_TALL = 1.15
#: An end of an object is its last so many cells.
_END = 2.0
#: An end was seen if this share of its cells face outward.
_FACED = 0.4
#: The places across a side at which it is probed.
_ACROSS = 7
#: How far those keep from its corners, which are round.
_INSET = 0.04
#: They keep further by this share of their reach, since headings are uncertain.
_TAPER = 0.03
#: The mean gap between a wall and a back that stands against it.
_GAP = 0.09
#: The length of the range within which any other back lies.
_ROOM = 3.0
#: The odds of an unseen wall beyond all that was seen.
_BEYOND = 1.5
#: The odds of an unseen wall short of that, as round a corner.
_ROUND_CORNER = 0.2
#: The chance that an object goes on into another's box, as a chair does under a table.
_OVERLAP = 0.1
#: Nothing stands within this of a sensor's place on the floor.
_SENSOR_CLEARANCE = 0.3
#: At most so much of the space beside an edge is put down to a sensor's blur.
_MOST_BLUR = 0.25
#: How far a back may rise above what was seen.
_RISES = REACHES[:16]


def may_stand(contents: RoomContents, seen: Cuboid) -> bool:
    """Whether an object could reach down to the floor."""
    below = seen.spanning(2, 0, seen.low[2])
    return bool(seen.low[2] < _LEGS or contents.seen_empty(below.lattice()).mean() < _EMPTY)


def completed(
    contents: RoomContents, cluster: Cluster, others: Sequence[Cuboid], stands: bool
) -> tuple[Cuboid, float]:
    """The likeliest box round the whole of an object, and the chance that its centre is right."""
    bottom = min(cluster.box.low[2], 0) if stands else cluster.box.low[2]
    box = cluster.box.spanning(2, bottom, max(cluster.box.high[2], bottom + contents.spacing))
    low, high, chance = likeliest_reaches(
        _Probe(contents, cluster.members, box, others).shape(stands)
    )
    return Cuboid(box.axes, box.low - low, box.high + high), chance


class _Probe:
    """Tries the space round a box. Places are along its axes, from its low corner."""

    def __init__(
        self, contents: RoomContents, members: Integers, box: Cuboid, others: Sequence[Cuboid]
    ) -> None:
        self.contents, self.box, self.others, self.extents = contents, box, others, box.extents
        self.places = contents.points[members] @ box.axes.T - box.low
        self.normals, self.areas = contents.normals[members] @ box.axes.T, contents.areas[members]
        self.eye = contents.eyes[members[0]]

    def shape(self, stands: bool) -> SeenShape:
        level, height = self._level(), self.extents[2]
        is_open = self._is_open(min(level or height, _LEGS))
        # Just under the top of a block, and of a seat. Of several heights, any may be the true one.
        tops = np.array([level]) if level else height - STEP * np.arange(2)
        seats = np.array([level]) if level and level < _SEATS[-1] + STEP else _SEATS
        slabs = [each - STEP / 2 for each in (tops, seats.clip(max=height))]
        is_closed = is_open is False or height > _TALL
        ends = [self._end(*each, slabs, is_closed) for each in product((0, 1), (-1, 1))]
        is_high = self.places[:, 2] > _ARMS
        return SeenShape(
            self.extents,
            ends,
            self._headroom(),
            level,
            (self._hole(slabs[0]), self._hole(slabs[1])),
            self.places[is_high],
            self.areas[is_high],
            is_open,
            stands,
        )

    def _points(self, places: Floats) -> Floats:
        return (self.box.low + places) @ self.box.axes

    def _level(self) -> float | None:
        """The height of its level faces, if they are a tenth of it. The lower ones count more."""
        is_level = self.normals[:, 2] > 0.8
        if self.areas[is_level].sum() < 0.1 * self.areas.sum():
            return None
        heights, areas = self.places[is_level, 2], self.areas[is_level]
        return max(float(np.quantile(heights, 1 / 3, weights=areas, method="inverted_cdf")), STEP)

    def _seen_through(self, heights: Floats) -> Floats:
        """At each height, the share of its footprint that was seen to be empty."""
        xs, ys = (self._across(axis, np.zeros(1))[0] for axis in (0, 1))
        places = np.stack(np.meshgrid(xs, ys, heights), axis=-1)
        return self.contents.seen_empty(self._points(places)).mean(axis=(0, 1))

    def _hole(self, heights: Floats) -> float:
        return float(self._seen_through(heights).min() * self.extents[:2].prod())

    def _is_open(self, top: float) -> bool | None:
        is_side = np.abs(self.places[:, 2] - top / 2) < top / 4
        if self.areas[is_side].sum() > top / 4 * self.extents[:2].max():
            return False
        return True if self._seen_through(np.array([top / 2]))[0] > 0.2 else None

    def _across(self, axis: int, reaches: Floats) -> Floats:
        """(reaches, `_ACROSS`) places along an axis."""
        insets = np.minimum(_INSET + _TAPER * reaches.clip(0), 0.4 * self.extents[axis])
        return np.linspace(insets, self.extents[axis] - insets, _ACROSS, axis=1)

    def _beyond(self, axis: int, sign: int, reaches: Floats, heights: Floats) -> Floats:
        """(reaches, `_ACROSS`, heights, 3) the points that one side would pass through."""
        places = np.empty((len(reaches), _ACROSS, len(heights), 3))
        places[..., axis] = (sign * reaches + self.extents[axis] * (sign > 0))[:, None, None]
        places[..., 1 - axis] = self._across(1 - axis, reaches)[..., None]
        places[..., 2] = heights
        return self._points(places)

    def _is_faced(self, axis: int, sign: int, below: float = np.inf) -> bool:
        short = self.extents[axis] * (sign > 0) - sign * self.places[:, axis]
        is_last = (short < _END * self.contents.spacing) & (self.places[:, 2] < below)
        return bool(
            is_last.sum() > 2 and np.mean(sign * self.normals[is_last, axis] > 0.7) > _FACED
        )

    def _unseen_steps(self, probes: Floats, way: Floats) -> Integers:
        """For each line of probes (reaches, ..., 3), how many come before it is seen through."""
        is_seen = self.contents.seen_empty(probes)
        first = is_seen.argmax(axis=0)
        rays = np.take_along_axis(probes, first[None, ..., None], axis=0)[0] - self.eye
        turning = np.sqrt((1 - (normalised(rays) @ way) ** 2).clip(1e-4) / np.vecdot(rays, rays))
        # An edge hides a probe for a little way beyond it.
        blur = np.minimum(self.contents.blur / turning, _MOST_BLUR) / STEP
        return np.where(is_seen.any(axis=0), first - blur + 0.5, len(probes)).clip(1).astype(int)

    def _headroom(self) -> int:
        """Through how many of `REACHES` its highest cells could be drawn up unseen."""
        if self._is_faced(2, 1):
            return 1
        last = self.places[
            self.places[:, 2] > self.places[:, 2].max() - _END * self.contents.spacing
        ]
        last = last[:: 1 + len(last) // 24] * (1, 1, 0) + (0, 0, self.extents[2])
        probes = self._points(last + REACHES[:, None, None] * (0, 0, 1))
        steps = np.quantile(self._unseen_steps(probes, self.box.axes[2]), 0.1, method="lower")
        return int(max(min(steps, (self.contents.ceiling - self.box.high[2]) / STEP), 1))

    def _end(self, axis: int, sign: int, slabs: list[Floats], is_closed: bool) -> End:
        way = sign * self.box.axes[axis]
        wall = self.contents.to_wall(self.box.centre, way) - self.extents[axis] / 2
        reaches, counts = REACHES[: np.searchsorted(REACHES, max(wall, 0), "right")], []
        inside = -self.extents[axis] * np.linspace(0.1, 0.9, 5)
        for heights in slabs:
            lower = heights.min() * np.linspace(0.3, 0.9, 4 * is_closed)
            probes = self._beyond(axis, sign, reaches, np.append(heights, lower))
            own, under = np.split(self._unseen_steps(probes, way), [len(heights)], axis=1)
            is_hollow = self.contents.seen_empty(self._beyond(axis, sign, inside, lower)).any(
                axis=0
            )
            count = under[~is_hollow].min(initial=own.min(axis=0).max())
            counts.append(1 if self._is_faced(axis, sign, heights.min() + 2 * STEP) else count)
        reaches = reaches[: max(counts)]
        chances = self._passable(self._beyond(axis, sign, reaches, slabs[1][:1])[:, :, 0])
        of_block, of_seat = (chances * (np.arange(len(reaches)) < count) for count in counts)
        headroom = np.ones(len(reaches), int)
        if self.extents[2] < _ARMS:
            # Space next to a wall is never seen to be empty, so a back is sought before that.
            before = np.minimum(reaches, wall - _GAP - 2 * self.contents.thickness)
            above = self._beyond(axis, sign, before, self.extents[2] + _RISES)
            is_seen = self.contents.seen_empty(above).mean(axis=1) > 0.3
            headroom = (~np.logical_or.accumulate(is_seen, axis=1)).sum(axis=1).clip(1)
        return End(of_block, of_seat, self._wall_odds(way, wall, reaches), headroom)

    def _passable(self, probes: Floats) -> Floats:
        """The chance of going on through each row of probes, past other objects and the sensors."""
        is_taken = np.zeros(probes.shape[:2], bool)
        for other in self.others:
            is_taken |= other.covers(probes) & (other.low[2] < self.box.high[2] - STEP)
        is_blocked = is_taken.mean(axis=1) > 0.3
        for sensor in self.contents.sensors:
            gaps = np.linalg.norm(probes[..., :2] - sensor[:2], axis=2)
            is_blocked |= gaps.min(axis=1) < _SENSOR_CLEARANCE
        is_blocked[0] = False
        return np.where(np.logical_or.accumulate(is_blocked), _OVERLAP, 1.0)

    def _wall_odds(self, way: Floats, wall: float, reaches: Floats) -> Floats:
        """How much likelier a back is at each reach if it is against a wall."""
        gap = _GAP + self.contents.thickness * (len(reaches) == 1)
        odds = _ROOM / gap * np.exp((reaches - max(wall, 0)) / gap)
        if len(reaches) == len(REACHES):
            # Nothing was seen that way, so there may be a wall that the layout lacks.
            seen = np.vstack([self.contents.points[::40], self.contents.sensors])
            furthest = (seen @ way).max() - self.box.furthest(way)
            odds += np.where(reaches + 2 * _GAP > furthest, _BEYOND, _ROUND_CORNER)
        return odds
