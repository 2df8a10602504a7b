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
    """On the smaller surface's patches.

    A patch conflicts only if a rival matches it, and both sides of that match conflict. A picture
    on wallpaper does so. A shadow in one scan does not, nor does a patch outside the overlap.
    """
    compared = [compare_patches(each.pairing, each.pose) for each in rivals]
    matches = [_CELLS_PER_SUPPORT * match_support(each.matches) for each in compared]
    marks = []
    for evidence, own, agreeing in zip(rivals, compared, matches, strict=True):
        lost = [
            weights * _broken_shares(theirs, own)
            for other, theirs, weights in zip(rivals, compared, matches, strict=True)
            if other.pairing == evidence.pairing
        ]
        marks.append(Marks(agreeing, np.max(lost, axis=0), evidence.pairing))
    return marks


def repeats_of_pattern(rivals: Sequence[Evidence]) -> Booleans:
    """Which poses the texture holds too, or agrees with nearly as well as with the first."""
    agreements = np.array([each.measurements["texture_agreement"] for each in rivals])
    return (agreements > _AS_WELL * agreements[0]) | [each.is_held_by_texture for each in rivals]


def _broken_shares(matched: Patches, other: Patches) -> Floats:
    """For each patch, the share of its cells whose two sides both conflict under another pose."""
    count = max(each.theirs.max(initial=0) for each in (matched, other)) + 1
    agreement = other.agreement[other.ours]
    placed = np.isfinite(agreement)
    counts = np.bincount(other.theirs[placed], minlength=count)
    sums = np.bincount(other.theirs[placed], agreement[placed], count)
    theirs = sums / np.where(counts > PATCH / 4, counts, np.nan)
    is_broken = other.agreement[matched.ours] < CONFLICTING
    is_broken &= theirs[matched.theirs] < _MOSTLY_CONFLICTING
    sizes = np.bincount(matched.ours, minlength=len(matched.matches))
    return np.bincount(matched.ours, is_broken, len(sizes)) / np.maximum(sizes, 1)
