"""Which columns of a trajectory hold the position and the quaternion, as its header says."""

import re
from itertools import islice, takewhile
from typing import NamedTuple

from geoscale.errors import InputError
from geoscale.io.headers import titles_of
from geoscale.io.lines import SEPARATORS
from geoscale.io.matrices import number_rows
from geoscale.io.names import key_of

#: The header must come within this many lines.
_LONGEST_PREAMBLE = 200
#: The axes of a quaternion's titles, and where its x, y, z and w then are.
_QUATERNIONS = {"xyzw": (0, 1, 2, 3), "wxyz": (1, 2, 3, 0), "0123": (1, 2, 3, 0)}
#: A comment that gives the order without naming each column: "quaternion (w, x, y, z)", "wxyz".
_W_FIRST = re.compile(r"\b(?:q_?)?w\W{0,3}(?:q_?)?x\W{0,3}(?:q_?)?y|(?:scalar|w)[ -]first", re.I)


class PoseColumns(NamedTuple):
    name: int | None  #: the time or the number
    position: list[int]
    quaternion: list[int]  #: x, y, z and w


def pose_columns(text: str, width: int) -> PoseColumns | None:
    """As the header has them. Without one, eight columns are TUM's, and any others not known."""
    lines = islice(text.splitlines(), _LONGEST_PREAMBLE)
    preamble = list(takewhile(lambda line: not number_rows(line), lines))
    for line in reversed(preamble):
        for separator in SEPARATORS:
            titles = list(filter(None, titles_of(line, separator)))
            if len(titles) == width and (columns := _understood(titles)):
                return columns
    if width != 8:
        return None
    is_w_first = any(map(_W_FIRST.search, preamble))
    return PoseColumns(0, [1, 2, 3], [5, 6, 7, 4] if is_w_first else [4, 5, 6, 7])


def _understood(titles: list[str]) -> PoseColumns | None:
    """None for a line that names no x, y and z, and so is prose."""
    keys = [key_of(re.sub(r"[(\[].*|_[mc]?m$", "", title)) for title in titles]
    positions = _runs(keys, "xyz")
    if not positions or len(keys) < 7:
        return None
    readings = [
        (position, start, order)
        for axes, order in _QUATERNIONS.items()
        for start in _runs(keys, axes)
        for position in [at for at in positions if not start - 3 < at < start + 4][:1]
    ]
    if len(readings) != 1:
        if len(keys) == 12:
            return None
        raise InputError(
            f"its header has the columns {', '.join(titles)[:200]}, which are not understood; it "
            "must name x, y, z and qx, qy, qz, qw"
        )
    ((position, start, order),) = readings
    used = [*range(position, position + 3), *(start + step for step in order)]
    name = next((at for at in range(min(used)) if at not in used), None)
    return PoseColumns(name, used[:3], used[3:])


def _runs(keys: list[str], axes: str) -> list[int]:
    """Where neighbouring titles differ only in these axes, which end or start them."""
    starts = []
    for at in range(len(keys) - len(axes) + 1):
        pairs = list(zip(keys[at:], axes, strict=False))
        before = {key[:-1] if key.endswith(axis) else None for key, axis in pairs}
        after = {key[1:] if key.startswith(axis) else None for key, axis in pairs}
        if any(len(stems) == 1 and None not in stems for stems in (before, after)):
            starts.append(at)
    return starts
