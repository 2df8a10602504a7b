"""The scans of a group that was delivered earlier, whose poses further scans must not change."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from geoscale.assembly.layout import Poses, separations
from geoscale.assembly.links import Link
from geoscale.features.described import Features
from geoscale.surface.transforms import inverted


class FixedScans(NamedTuple):
    """They are the first of the pile."""

    poses: Poses  #: rigid, in the first one's frame
    links: list[Link]  #: a tree of neighbours, through which new links close their loops

    @classmethod
    def of(cls, features: list[Features], poses: Poses) -> "FixedScans":
        if not poses:
            return NONE_FIXED
        ends = minimum_spanning_tree(np.triu(1 + separations(features, poses, poses), 1)).nonzero()
        links = [
            Link(i, j, inverted(poses[j]) @ poses[i], 1.0, 1.0, settled_by="initial")
            for i, j in np.transpose(ends).tolist()
        ]
        return cls(poses, links)


NONE_FIXED = FixedScans({}, [])
