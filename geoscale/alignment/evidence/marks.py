"""The form in which every kind of evidence is handed to the comparator."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats


class Marks(NamedTuple):
    """For each of some points, how much it speaks for one pose and how much against it.

    A weight of 1 is that of a fine cell, whose error is about independent of its neighbours'. A
    point that the other surface does not show has neither weight.
    """

    agreeing: Floats
    conflicting: Floats
    #: Equal for the marks of two poses if they are on the same points, in the same order.
    points: Hashable = None
    #: Of the agreement, the share in the largest of the parts that were pooled.
    largest_share: float = 1.0

    @property
    def overlap(self) -> float:
        """The weight that agrees, in the one pair of surfaces that has the most."""
        return self.largest_share * float(self.agreeing.sum())

    @property
    def conflicting_share(self) -> float:
        """Of the points that have either weight."""
        conflict = float(self.conflicting.sum())
        return conflict / max(conflict + float(self.agreeing.sum()), 1e-300)

    def flawless(self) -> "Marks":
        """The marks of a pose that would agree wherever this one agrees or conflicts."""
        return Marks(self.agreeing + self.conflicting, np.zeros_like(self.conflicting), self.points)


def pooled(parts: list[Marks]) -> Marks:
    """The sums over several sets of points, which no other pose is marked on."""
    agreeing = sum(each.agreeing.sum() for each in parts)
    conflicting = sum(each.conflicting.sum() for each in parts)
    largest = max((each.overlap / agreeing for each in parts if agreeing), default=1.0)
    return Marks(np.array([agreeing], float), np.array([conflicting], float), object(), largest)
