"""The kinds of furniture, and the box that they make likeliest round what was seen of an object.

A piece is a block with a level top, or a seat with a back. Each of its sides lies between the last
of it that was seen and the first space seen to be empty. Lengths are in metres.
"""

from typing import NamedTuple

import numpy as np

from geoscale._types import Floats, Integers

#: The step between the places that are tried for a side.
STEP = 0.04
#: How far a side may lie beyond what was seen.
REACHES = np.arange(0, 2.4, STEP)
#: The greatest height of a seat or a bed.
HIGHEST_SEAT = 0.68
#: The greatest height of its back.
HIGHEST_BACK = 1.25
#: The greatest thickness of a back.
THICKEST_BACK = 0.36
#: The least length of a back.
SHORTEST_BACK = 0.32
#: The least breadth of a piece.
NARROWEST = 0.25
#: A size's logarithm has Student's distribution with so many degrees of freedom: some are odd.
_FREEDOM = 20
#: What is higher than a seat and its arms is within this share of the depth from the back.
_BACK = 0.45
#: So many high cells are a back.
_FEWEST_HIGH = 5
#: The loss of log chance for each square metre that contradicts a kind.
_PER_MISFIT = 100.0
#: The most that is lost so.
_MOST_LOST = 12.0
#: The boxes that are drawn from the posterior.
_DRAWS = 400
#: Boxes whose centres are about this near count as alike.
_ALIKE = 0.14


class FurnitureKind(NamedTuple):
    """Each size is a median and the spread of its logarithm, about as such furniture is sold."""

    share: float  #: how many a room has
    width: tuple[float, float]
    depth: tuple[float, float]  #: from its front to its back
    height: tuple[float, float]
    at_wall: float  #: the chance that its back is against a wall
    open: float  #: the chance that one sees through it, as between legs
    flat: float = 0.98  #: the chance that its largest level face is its top
    seat: tuple[float, float] = (np.nan, np.nan)  #: the height of all but its back, if it has one
    stands: float = 1.0  #: the chance that it is on the floor


_KINDS = {
    "single bed": FurnitureKind(
        0.2, (1.0, 0.12), (2.03, 0.04), (0.95, 0.2), 0.95, 0.03, 0, (0.53, 0.14)
    ),
    "double bed": FurnitureKind(
        0.3, (1.5, 0.12), (2.03, 0.04), (0.95, 0.2), 0.95, 0.03, 0, (0.53, 0.14)
    ),
    "divan": FurnitureKind(0.15, (1.35, 0.25), (2.0, 0.05), (0.55, 0.18), 0.9, 0.03, 0.6),
    "sofa": FurnitureKind(0.4, (1.85, 0.2), (0.92, 0.09), (0.85, 0.1), 0.8, 0.03, 0, (0.44, 0.09)),
    "armchair": FurnitureKind(
        0.15, (0.8, 0.15), (0.82, 0.12), (0.85, 0.1), 0.3, 0.3, 0, (0.44, 0.09)
    ),
    "chair": FurnitureKind(1.2, (0.46, 0.12), (0.5, 0.12), (0.87, 0.1), 0.2, 0.9, 0, (0.45, 0.07)),
    "table": FurnitureKind(0.6, (1.3, 0.25), (0.75, 0.2), (0.74, 0.05), 0.5, 0.9),
    "low table": FurnitureKind(0.4, (1.05, 0.3), (0.6, 0.22), (0.48, 0.18), 0.3, 0.9),
    "bedside table": FurnitureKind(0.3, (0.48, 0.2), (0.4, 0.15), (0.56, 0.18), 0.9, 0.3),
    "sideboard": FurnitureKind(0.7, (1.1, 0.35), (0.45, 0.15), (0.8, 0.25), 0.9, 0.03),
    "counter": FurnitureKind(0.1, (2.0, 0.4), (0.62, 0.06), (0.9, 0.04), 0.9, 0.03),
    "wardrobe": FurnitureKind(0.4, (1.2, 0.32), (0.58, 0.1), (1.98, 0.1), 0.95, 0.03, 0.5),
    "bookcase": FurnitureKind(0.4, (0.85, 0.3), (0.33, 0.2), (1.6, 0.3), 0.95, 0.3, 0.3),
    "stool or box": FurnitureKind(0.6, (0.45, 0.3), (0.4, 0.3), (0.42, 0.3), 0.3, 0.2),
    "wall cupboard": FurnitureKind(
        0.2, (0.8, 0.5), (0.33, 0.15), (0.7, 0.3), 0.98, 0.1, 0.5, stands=0
    ),
    "small thing": FurnitureKind(
        2.0, (0.3, 0.5), (0.2, 0.5), (0.3, 0.6), 0.1, 0.3, 0.7, stands=0.05
    ),
    "other furniture": FurnitureKind(1.0, (1.1, 0.45), (0.65, 0.4), (0.8, 0.55), 0.7, 0.2, 0.8),
    "anything": FurnitureKind(0.3, (0.6, 0.8), (0.4, 0.8), (0.6, 0.8), 0.4, 0.3, 0.5, stands=0.6),
}
_SHARES, _WIDTHS, _DEPTHS, _HEIGHTS, _AT_WALL, _OPEN, _FLAT, _SEATS, _STANDS = map(
    np.array, zip(*_KINDS.values(), strict=True)
)
#: Which kinds have a seat and a back.
_HAS_BACK = np.isfinite(_SEATS[:, 0])


class End(NamedTuple):
    """One upright side of an object, at each of the first `REACHES`."""

    of_block: Floats  #: the chance that a block could go on so far unseen
    of_seat: Floats  #: the same for a seat, which is lower
    walls: Floats  #: how many times likelier it is to end there, if its back is against a wall
    headroom: Integers  #: through how many of `REACHES` a back could rise there unseen


class SeenShape(NamedTuple):
    """What was seen of an object, in the axes of the box round that."""

    extents: Floats
    ends: list[End]  #: the low and the high one, along x and then along y
    headroom: int  #: through how many of `REACHES` its top could rise unseen
    level: float | None  #: the height of its largest level face
    holes: tuple[float, float]  #: the area seen through of its top, and at the height of a seat
    high_places: Floats  #: (n, 3) of the cells too high for a seat or its arms
    high_areas: Floats
    is_open: bool | None  #: whether it was seen through low down, or seen to be closed there
    stands: bool  #: on the floor


def fits_seat(seat: float, top: float, thickness: float) -> bool:
    """Whether a seat or a bed may be so high, with a back that is so high and so thick."""
    return bool(seat < HIGHEST_SEAT and top < HIGHEST_BACK and thickness < THICKEST_BACK)


def likeliest_reaches(shape: SeenShape) -> tuple[Floats, Floats, float]:
    """How far its low and high sides (3,) lie beyond what was seen; and the chance that they do.

    Boxes are drawn from the posterior over kinds, headings and sizes. The answer is the mean of
    those round the centre that has the most others near it.
    """
    random = np.random.default_rng(0)
    headings = [_heading(shape, back) for back in range(4)]
    logs = np.array([each.logs for each in headings]) + _shape_logs(shape)
    chances = np.exp(logs - logs.max())
    counts = np.rint(_DRAWS * chances / chances.sum()).astype(int)
    draws = [
        headings[back].drawn(kind, counts[back, kind], random) for back, kind in np.argwhere(counts)
    ]
    lows, highs = np.concatenate(draws, axis=1)
    centres = (highs - lows) / 2
    near = 1 / (1 + (np.square((centres[:, None] - centres) / _ALIKE).sum(axis=2)) ** 3)
    shares = near[near.sum(axis=1).argmax()]
    return shares @ lows / shares.sum(), shares @ highs / shares.sum(), float(shares.mean())


class _Heading(NamedTuple):
    """The object as each kind, with its back at one end."""

    back: int
    logs: Floats  #: (kinds,) the log chance of what was seen
    joints: list[Floats]  #: along x and y, (kinds, i, j) the chance of the two ends' reaches
    heights: Floats  #: (kinds, k) the chance that the top rises by no more than each reach
    headroom: Integers  #: (kinds, i) at each reach of the back

    def drawn(self, kind: int, count: int, random: np.random.Generator) -> Floats:
        """(2, count, 3) the reaches of the low and the high sides of some boxes."""
        steps = np.zeros((2, count, 3), int)
        shares = (np.column_stack([random.permutation(count) for _ in range(3)]) + 0.5) / count
        for axis, joint in enumerate(self.joints):
            sums = np.cumsum(joint[kind])
            picked = np.searchsorted(sums, shares[:, axis] * sums[-1])
            steps[:, :, axis] = np.unravel_index(picked, joint.shape[1:])
        most = self.headroom[kind, steps[self.back % 2, :, self.back // 2]] - 1
        steps[1, :, 2] = np.searchsorted(
            self.heights[kind], shares[:, 2] * self.heights[kind, most]
        )
        return REACHES[steps]


def _heading(shape: SeenShape, back: int) -> _Heading:
    seen, end, has_back = shape.extents, shape.ends[back], _HAS_BACK[:, None]
    heights = np.cumsum(_chances(_HEIGHTS, seen[2] + REACHES), axis=1)
    headroom = np.maximum(end.headroom * has_back, shape.headroom)
    # A back is as wide as its seat, so once it is seen only the front is free to go on below it.
    is_low = [len(shape.high_areas) < _FEWEST_HIGH or k == back ^ 1 for k in range(4)]
    chances = [
        np.where(has_back & own, each.of_seat, each.of_block)
        for each, own in zip(shape.ends, is_low, strict=True)
    ]
    chances[back] *= np.outer(_AT_WALL, end.walls - 1) + 1
    chances[back] *= np.take_along_axis(heights, headroom - 1, axis=1)
    chances[back][_HAS_BACK] *= _back_fits(shape, back)
    joints = []
    for axis in (0, 1):
        first, second = chances[2 * axis : 2 * axis + 2]
        totals = np.add.outer(np.arange(first.shape[1]), np.arange(second.shape[1]))
        lengths = seen[axis] + STEP * np.arange(totals.max() + 1)
        sizes = _chances(_DEPTHS if axis == back // 2 else _WIDTHS, lengths)
        joints.append(sizes[:, totals] * first[:, :, None] * second[:, None])
    logs = np.log([each.sum(axis=(1, 2)) for each in joints]).sum(axis=0)
    return _Heading(back, logs, joints, heights, headroom)


def _chances(sizes: Floats, lengths: Floats) -> Floats:
    """(kinds, lengths) the chance that each kind's size is within a step of each length."""
    medians, spreads, lengths = sizes[:, :1], sizes[:, 1:], np.maximum(lengths, STEP)
    squares = np.square(np.log(lengths / medians) / spreads)
    peaks = STEP / (np.sqrt(2 * np.pi) * spreads * lengths)
    return peaks * (1 + squares / _FREEDOM) ** (-(_FREEDOM + 1) / 2)


def _shape_logs(shape: SeenShape) -> Floats:
    """For each kind, the log chance of the object's level face, its legs and its top."""
    height = shape.extents[2]
    chances = _SHARES * (_STANDS if shape.stands else 1 - _STANDS)
    if shape.level is not None:
        flat = _FLAT if height - shape.level < 2 * STEP else (1 - _FLAT) * STEP / height
        seats = _chances(_SEATS, np.array([shape.level]))[:, 0]
        # The level face of a seat may be an arm.
        chances *= np.where(_HAS_BACK, seats + 0.1 * STEP / height, flat)
    if shape.is_open is not None:
        chances *= _OPEN if shape.is_open else 1 - _OPEN
    with np.errstate(divide="ignore"):
        return np.log(chances) - _lost(np.where(_HAS_BACK, shape.holes[1], shape.holes[0]))


def _back_fits(shape: SeenShape, back: int) -> Floats:
    """(seats, i) the chance that the high cells are where they are, at each reach of the back."""
    axis, places = back // 2, shape.high_places[:, back // 2]
    inward = shape.extents[axis] - places if back % 2 else places
    inward = inward + REACHES[: len(shape.ends[back].walls), None]
    return np.exp(-_lost((inward > _BACK * _DEPTHS[_HAS_BACK, 0, None, None]) @ shape.high_areas))


def _lost(areas: Floats) -> Floats:
    return np.minimum(_PER_MISFIT * areas, _MOST_LOST)
