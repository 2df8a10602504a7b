"""The meaning of a point table's columns where no header gives it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.names import AXES, COLOR_NAMES, NORMAL_NAMES

_REMEDY = "add a header line that names the columns"
#: Fewer rows than this may count up by chance.
_FEWEST_COUNTED = 4
#: Fewer rows than this may rise by chance.
_FEWEST_RISING = 10
#: A share with four decimals is within this many levels of the byte that it was made from.
_PRINTED = 0.02


def guess_names(columns: dict[int, NDArray[Any]], *, is_pts: bool) -> dict[int, str]:
    """x, y and z; then three columns of unit length are normals, and three of one kind colours.

    A single number after z is an intensity. Columns that could mean two things are an error.
    """
    numbers = {index: column for index, column in columns.items() if column.dtype.kind != "U"}
    places = list(numbers)
    names = dict(zip(places, AXES, strict=False))
    rest = places[3:]
    for start in range(len(rest) - 2):
        if _are_normals([numbers[index] for index in rest[start : start + 3]]):
            names.update(zip(rest[start : start + 3], NORMAL_NAMES[0], strict=True))
            break
    names |= _color_names({index: numbers[index] for index in rest if index not in names}, is_pts)
    if rest and rest[0] not in names and (len(rest) == 1 or rest[1] in names):
        names[rest[0]] = "intensity"
    if rest:
        has_spare = names.get(rest[0]) in (None, "intensity") and not is_pts
        _check_first(*(numbers[index] for index in places[:4]), has_spare=has_spare)
    return names


def _are_normals(columns: list[Floats]) -> bool:
    lengths = np.linalg.norm(np.clip(columns, -2, 2), axis=0)
    return bool(np.mean(np.abs(lengths - 1) < 0.02) > 0.9)


def _is_whole(column: Floats) -> bool:
    return bool((column == column.round()).all())


def _is_byte(column: Floats) -> bool:
    return _is_whole(column) and 0 <= column.min() <= column.max() <= 255


def _is_share(column: Floats) -> bool:
    return bool(0 <= column.min() <= column.max() <= 1)


def _is_deep(column: Floats) -> bool:
    """Whether it has 16 bits. Counts and classes do not reach past a byte."""
    return _is_whole(column) and column.min() >= 0 and 255 < column.max() <= 65535


def _was_byte(column: Floats) -> bool:
    """Whether a share or a number of 16 bits is a byte that was spread, as most colours are."""
    if column.max() > 1:
        return not (column % 256).any() or not (column % 257).any()
    return bool(np.abs(column * 255 - (column * 255).round()).max() < _PRINTED)


def _is_opaque(*channels: Floats) -> bool:
    """Whether the last channel is all 1, 255 or 65535, whichever is the top of the others."""
    top = next(top for top in (1, 255, 65535) if max(map(np.max, channels)) <= top)
    return bool((channels[-1] == top).all())


def _runs(columns: dict[int, Floats], *tests: Callable[[Floats], bool]) -> list[int]:
    """The first of each three neighbouring columns that pass the tests."""
    passed = {at for at, column in columns.items() if all(test(column) for test in tests)}
    return [at for at in columns if {at, at + 1, at + 2} <= passed]


def _color_names(columns: dict[int, Floats], is_pts: bool) -> dict[int, str]:
    starts = _runs(columns, _is_byte)
    for kind in (_is_deep, _is_share):
        others = _runs(columns, kind, _was_byte) or _runs(columns, kind)
        # A longer run of these is more likely a descriptor, or the odds of some classes.
        starts = starts or others * (len(others) <= 2)
    if len(starts) == 2 and _is_opaque(*(columns[starts[0] + step] for step in range(4))):
        return dict(enumerate([*COLOR_NAMES[0], "alpha"], starts[0]))
    # PTS has its intensity before the colours.
    if len(starts) > 1 and not (is_pts and len(starts) == 2):
        raise InputError(
            f"its colours could start in column {starts[0] + 1} or {starts[1] + 1}; {_REMEDY}"
        )
    return dict(enumerate(COLOR_NAMES[0], starts[-1])) if starts else {}


def _check_first(first: Floats, *following: Floats, has_spare: bool) -> None:
    """Refuse a first column that may be a number or a time, with the point after it."""
    with np.errstate(invalid="ignore"):
        steps = np.diff(first)
    if len(first) >= _FEWEST_COUNTED and (steps == 1).all():
        raise InputError(f"its first column counts the rows; {_REMEDY}")
    numbers_rows = _is_whole(first) and not any(map(_is_whole, following))
    rises = len(first) >= _FEWEST_RISING and (steps > 0).all()
    if has_spare and (numbers_rows or rises):
        raise InputError(f"its first column could be x, or a point's number or time; {_REMEDY}")
