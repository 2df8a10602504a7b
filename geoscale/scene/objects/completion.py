"""The parts of a thing that no sensor saw: behind it, behind others, or outside the picture.

A network gives, for each side of the box round what was seen, the distribution of how much further
the thing goes. It is asked in each of the square's eight symmetries. Lengths are in metres.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from geoscale._types import Floats
from geoscale.scene.objects.classes import kind_evidence
from geoscale.scene.objects.contents import Cluster, RoomContents
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.grids import (
    box_grid,
    shape_frame,
    shape_grid,
    side_facts,
    symmetric,
    symmetric_sides,
)
from geoscale.scene.objects.networks import sides_and_kind
from geoscale.scene.shape.layers import stored
from geoscale.scene.shape.networks import KINDS
from geoscale.scene.shape.space import shape_space

#: The boxes that are drawn from the distributions.
_DRAWS = 400
#: Boxes whose centres are about this near count as alike.
_ALIKE = 0.14
#: (8, 6) for each symmetry, the side that each side was.
_SIDES = np.array([symmetric_sides(each) for each in range(8)])


class WholeShape(NamedTuple):
    code: Floats
    frame: Floats  #: (4, 4) from the cube that the code's shape is in


class Whole(NamedTuple):
    box: Cuboid
    chance: float  #: that its centre is right
    kind: str | None
    back: int  #: the side of the box that is its back


def completed(contents: RoomContents, cluster: Cluster) -> Whole:
    """The likeliest box round the whole of a thing, and what the thing is."""
    members, box = cluster
    others = np.delete(contents.points, members, axis=0)
    grid = box_grid(contents.points[members], others, contents.seen_empty, box)
    walls = [contents.to_wall(box.centre, sign * way) for way in box.axes[:2] for sign in (-1, 1)]
    facts = side_facts(box, np.array(walls), contents.spacing, contents.has_floor)
    columns = grid.reshape(1, *grid.shape[:2], -1)
    grids = np.concatenate([symmetric(np, columns, k) for k in range(8)])
    ask = partial(sides_and_kind, stored("sides"), grids, facts[_SIDES])
    hints = np.zeros((8, len(KINDS) + 1))
    *mixtures, backs, kinds = ask(hints)
    logs = log_softmax(kinds, axis=1).mean(axis=0)
    if contents.classes is not None:
        logs += kind_evidence(contents.classes[members])
        hints[:, logs.argmax()] = 1
        *mixtures, backs, _ = ask(hints)
    unturned = np.arange(8)[:, None], np.argsort(_SIDES, axis=1)
    reaches, chance = likeliest_reaches(*(each[unturned] for each in mixtures))
    low = box.low - reaches[::2]
    whole = Cuboid(box.axes, low, np.maximum(box.high + reaches[1::2], low + contents.spacing / 2))
    back = backs[unturned[0], unturned[1][:, :4]].sum(axis=0).argmax()
    return Whole(whole, chance, (*KINDS, None)[logs.argmax()], int(back))


def likeliest_reaches(logits: Floats, means: Floats, scales: Floats) -> tuple[Floats, float]:
    """(6,) from some logistic mixtures (n, 6, k) for each side; and the chance that they are right.

    The answer is the mean of the drawn boxes round the centre that has the most others near it.
    """
    random, sides = np.random.default_rng(0), np.arange(6)
    mixtures = (np.arange(_DRAWS) % len(logits))[:, None]
    picked = (logits[mixtures, sides] + random.gumbel(size=(_DRAWS, *logits.shape[1:]))).argmax(2)
    own = mixtures, sides, picked
    draws = means[own] + scales[own] * random.logistic(size=picked.shape)
    centres = (draws[:, 1::2] - draws[:, ::2]) / 2
    near = 1 / (1 + (cdist(centres, centres) / _ALIKE) ** 6)
    shares = near[near.sum(axis=1).argmax()]
    return shares @ draws / shares.sum(), float(shares.mean())


def whole_shape(contents: RoomContents, cluster: Cluster, whole: Whole) -> WholeShape | None:
    """None for a thing that is of none of the kinds."""
    if whole.kind is None:
        return None
    frame = shape_frame(whole.box, whole.back, KINDS.index(whole.kind), whole.box.extents.max())
    grid = shape_grid(contents.points[cluster.members], contents.seen_empty, frame)
    return WholeShape(shape_space().from_depth(grid[..., 0], grid[..., 1], kind=whole.kind), frame)
