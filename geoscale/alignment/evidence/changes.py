"""The patches in which two surfaces contradict each other under a pose."""

from typing import NamedTuple

import numpy as np

from geoscale._threads import parallel_map
from geoscale._types import Booleans, Floats
from geoscale.alignment.contacts import Contacts
from geoscale.alignment.evidence.measurements import violates_free_space
from geoscale.alignment.pairing import FINE_LEVEL, ON_SURFACE, Pairing
from geoscale.surface.nearest import all_points
from geoscale.surface.samples import Samples, links_from

#: Rival poses are compared on the cells of this level, which are 2.5 times as fine as the usual.
FINEST_LEVEL = FINE_LEVEL + 4


class Comparison(NamedTuple):
    """For the fine cells of the smaller surface, and then for those of the larger."""

    pairing: Pairing
    areas: Floats  #: in cells
    agreeing: Booleans
    conflicting: Booleans

    @property
    def changed_share(self) -> float:
        """Of what both surfaces show."""
        seen = float(self.areas @ (self.agreeing | self.conflicting))
        return float(self.areas @ self.conflicting / max(seen, 1e-300))

    def refutes(self, other: "Comparison", margin: float, least: float) -> bool:
        """Whether the other pose has `margin` times this one's conflicts, and `least` cells more.

        Only the cells on which they differ count: a change to the scene is against both. This
        pose's conflicts count where the other has something better to offer.
        """
        theirs, ours = other.conflicting, self.conflicting
        if self.pairing == other.pairing:
            theirs, ours = theirs & ~self.conflicting, ours & other.agreeing
        return bool(other.areas @ theirs > margin * (self.areas @ ours) + least)


def compare(pairing: Pairing, pose: Floats) -> Comparison:
    level = pairing.fine_level
    ours = pairing.small.space.cells(level).samples
    theirs = pairing.large.space.cells(pairing.large_level(level)).samples
    queries = (
        (ours, pairing.forward, pairing.unit / pairing.scale),
        (theirs, pairing.backward, pairing.unit),
    )
    sides = parallel_map(
        lambda each: _side(each[0], each[1](pose, all_points(each[0]), level), each[2]), queries
    )
    return Comparison(pairing, *(np.concatenate(each) for each in zip(*sides, strict=True)))


def _side(cells: Samples, found: Contacts, unit: float) -> tuple[Floats, Booleans, Booleans]:
    """A conflict counts only as a patch: single cells and thin strips come from edges and noise."""
    agreeing = np.abs(found.heights) < ON_SURFACE
    # Behind a surface there may be another that its sensor could not see, but not in front of it.
    in_front = np.isfinite(found.heights) & (found.heights >= ON_SURFACE)
    in_front &= (found.clearances > 0) | np.isinf(found.clearances)
    suspect = in_front | violates_free_space(found)
    count, degrees = len(suspect), np.diff(cells.offsets)
    starts, ends = links_from(cells, np.flatnonzero(suspect))
    inside = (degrees >= 3) & (np.bincount(starts[suspect[ends]], None, count) >= 0.75 * degrees)
    conflicting = inside.copy()
    conflicting[starts[inside[ends]]] = True
    return np.minimum(cells.areas / unit**2, 2.0), agreeing, conflicting
