"""Verifiers that were fitted without some sites, so that no figure is of data that they saw."""

from contextlib import AbstractContextManager
from functools import cache
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

from geoscale.alignment.verdict.verifier import Verifier

FOLDER = Path(__file__).with_name("fold_verifiers")
#: Each room is left out with some other sites. The kitchen's depth frames are of the same kitchen
#: as its fused fragments, and the rendered clutter holds the models that the Cyberware scanned.
_WITH_ROOM = {
    "kitchen": {"nclt", "uwa", "xtion", "misc"},
    "home1": {"cyberware", "clutter", "facade", "hololens", "icbin", "tyol", "ycb"},
    "hotel1": {"primesense", "kitti", "lmo", "lm", "morobot", "visp"},
    "lab": {"small_gicp", "pcl", "printed"},
}
#: The sites that each fold leaves out. A pair from two buildings needs a fold without both.
FOLDS = {room: {room, *others} for room, others in _WITH_ROOM.items()}
FOLDS |= {f"{a}-{b}": FOLDS[a] | FOLDS[b] for a, b in combinations(_WITH_ROOM, 2)}

_read = cache(Verifier.read)


def fold_without(*sites: str) -> str:
    return next(name for name, left_out in FOLDS.items() if left_out >= set(sites))


def judged_by(verifier: Verifier) -> AbstractContextManager:
    """Within this, geoscale judges poses with another verifier than the one that ships."""
    return patch("geoscale.alignment.verdict.verifier.fitted", lambda: verifier)


def left_out(*sites: str) -> AbstractContextManager:
    """Within this, geoscale judges poses with a verifier that never saw the sites."""
    return judged_by(_read(FOLDER / f"{fold_without(*sites)}.json"))
