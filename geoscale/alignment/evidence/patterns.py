"""The patches of texture that tell a pattern's repeats apart."""

from collections.abc import Sequence

import numpy as np

from geoscale._types import Booleans, Floats
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.evidence.texture import PATCH, Patches, compare_patches, match_support

#: A patch with less agreement than this conflicts.
CONFLICTING = 0.1
#: One of the larger surface has the mean of those that lie on it, and this limit.
_MOSTLY_CONFLICTING = 0.3
#: As many matches as hold a pose weigh as much as this many cells of shape.
_CELLS_PER_SUPPORT = 100.0
#: A pose is a repeat of the pattern if it has this share of the best pose's agreement.
_AS_WELL = 0.55


def marks_of_patterns(rivals: Sequence[Evidence]) -> list[Marks]:
    """On the smaller surface's patches. A pose conflicts wherever a rival has a match of its own.

    It would take a second copy of that part of the pattern, which is seen not to repeat.
    """
    compared = [compare_patches(each.pairing, each.pose) for each in rivals]
    matches = [_CELLS_PER_SUPPORT * match_support(each.matches) for each in compared]
    sides = [[k for k, other in enumerate(rivals) if other.pairing == e.pairing] for e in rivals]
    own = [
        matches[k] * _own_shares(compared[k], [compared[j] for j in side if j != k])
        for k, side in enumerate(sides)
    ]
    return [
        Marks(matches[k], np.max([own[j] * (j != k) for j in side], axis=0), rivals[k].pairing)
        for k, side in enumerate(sides)
    ]


def repeats_of_pattern(rivals: Sequence[Evidence]) -> Booleans:
    """Which poses the texture holds too, or agrees with nearly as well as with the first."""
    agreements = np.array([each.measurements["texture_agreement"] for each in rivals])
    return (agreements > _AS_WELL * agreements[0]) | [each.is_held_by_texture for each in rivals]


def _own_shares(patches: Patches, others: list[Patches]) -> Floats:
    """Of each patch, the share whose two sides both conflict under all others that place them.

    A picture on wallpaper does so. A shadow in one scan does not, nor does the part of a pattern
    that the other poses happen to leave outside the overlap.
    """
    ours = np.full(len(patches.agreement), np.nan)
    theirs = np.full(max(each.theirs.max(initial=0) for each in (patches, *others)) + 1, np.nan)
    for each in others:
        placed = np.isfinite(agreement := each.agreement[each.ours])
        counts = np.bincount(each.theirs[placed], minlength=len(theirs))
        sums = np.bincount(each.theirs[placed], agreement[placed], len(theirs))
        ours = np.fmax(ours, each.agreement)
        theirs = np.fmax(theirs, sums / np.where(counts > PATCH / 4, counts, np.nan))
    is_own = (ours[patches.ours] < CONFLICTING) & (theirs[patches.theirs] < _MOSTLY_CONFLICTING)
    sizes = np.bincount(patches.ours, minlength=len(ours))
    return np.bincount(patches.ours, is_own, len(ours)) / np.maximum(sizes, 1)
