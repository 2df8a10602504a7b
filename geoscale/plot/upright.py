"""From where to look at some scans, so that they stand upright."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.features.described import Features
from geoscale.queries.viewpoint import convexity
from geoscale.scene.gravity.vertical import (
    ONE_WAY,
    Placed,
    even_cells,
    guess_up,
    level,
    line_of_sight,
    squared,
)
from geoscale.surface.transforms import normalised

#: The slope down which a scene is looked into.
_SCENE_SLOPE = 0.9
#: The slope down which an object is looked at.
_OBJECT_SLOPE = 0.3
#: The level on whose cells, about 2,000, a scan's creases are counted.
_CREASE_LEVEL = 7
#: A scan is an object's if this much more of it is concave than convex, as seen from its inferred
#: viewpoint. Fragments of real rooms reach 0.06, and parts seen from within have 0.1 to 0.4.
_HOLLOW = 0.1
#: A merged object whose mean normal points down by this much is turned over: it is open underneath.
_OPEN = 0.1


class Upright(NamedTuple):
    """How to look at some scans. Directions are unit vectors."""

    up: Floats
    sight: Floats | None  #: in which the sensors looked, if they looked one way
    front: Floats  #: level, towards the side that was seen
    is_scene: bool  #: a room or a site, which is seen from within; not an object

    @property
    def overview(self) -> Floats:
        """The direction of a view that shows the most."""
        if self.sight is not None and not self.is_scene:
            return self.sight
        return normalised(self.front - (_SCENE_SLOPE if self.is_scene else _OBJECT_SLOPE) * self.up)

    @property
    def downward(self) -> Floats:
        """The direction of a plan, which has the front at its top."""
        return normalised(1e-3 * self.front - self.up)


def outside_out(scan: Features) -> Features:
    """A scan with the side to show. A part merged from all round seems to be seen from within."""
    if scan.sided or scan.viewpoint is None:
        return scan
    cells = scan.space.cells(min(_CREASE_LEVEL, scan.space.finest + 2)).samples
    is_hollow = convexity(cells, np.ones(len(cells.areas))) < -_HOLLOW
    return Features(scan.inside_out.space) if is_hollow else scan


def upright(scans: Sequence[Placed]) -> Upright:
    guess = guess_up(scans)
    up = squared(guess, scans).rows[2] if guess.is_scene else guess.up
    if not guess.is_scene and all(_is_bare_and_merged(scan.features) for scan in scans):
        up = -up if even_cells(scans)[1].mean(axis=0) @ up < -_OPEN else up
    sights = [scan.turned(line_of_sight(scan.features)) for scan in scans]
    sight = np.mean(sights, axis=0)
    is_one_way = np.linalg.norm(sight) > ONE_WAY
    # Of sensors that went round, the first has the front.
    towards = sight if is_one_way else sights[0]
    if not towards.any():
        towards = -even_cells(scans)[1].mean(axis=0)
    return Upright(
        up, normalised(sight) if is_one_way else None, level(towards, up), guess.is_scene
    )


def _is_bare_and_merged(scan: Features) -> bool:
    """Whether it is a cloud of several views that says nothing of which way is up."""
    surface = scan.surface
    return surface.faces is None and surface.up is None and not (surface.crs or scan.viewpoint)
