"""What a photograph's classes say of the things in it."""

import numpy as np

from geoscale._types import Floats
from geoscale.scene.semantics.scores import NAMES
from geoscale.scene.shape.networks import KINDS

#: The classes that each kind is labelled as in NYU Depth V2; and last, those of any other thing.
_CLASSES = {kind: [kind] for kind in KINDS} | {
    "bathtub": ["objects"],
    "desk": ["table"],
    "dresser": ["furniture"],
    "monitor": ["television", "objects"],
    "night stand": ["furniture"],
    "toilet": ["objects"],
    None: ["books", "furniture", "objects"],
}
#: (kinds + 1, classes) the same as a table.
_IS_CLASS_OF = np.array([np.isin(NAMES, each) for each in _CLASSES.values()])
#: No class is taken to be less likely than this.
_DOUBT = 0.02
#: The chance that cells of two things are of one class.
_ALIKE = 0.3
#: A photograph tells a thing's kind better than its shape does, and counts this many times.
_OVER_SHAPE = 2.0


def of_things(chances: Floats) -> Floats:
    """(n,) the chance that each of some cells (n, classes) is of a thing."""
    return (chances @ _IS_CLASS_OF.any(axis=0)).clip(_DOUBT, 1 - _DOUBT)


def class_agreement(ours: Floats, theirs: Floats) -> Floats:
    """(n, m) what their classes add to the log odds that two cells are of one thing."""
    return np.log((ours @ theirs.T + _DOUBT) / _ALIKE)


def kind_evidence(chances: Floats) -> Floats:
    """(kinds + 1,) what the classes of a thing's cells add to the log chance of each kind."""
    return _OVER_SHAPE * np.log(_IS_CLASS_OF @ chances.mean(axis=0) + _DOUBT)
