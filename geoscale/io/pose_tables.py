"""A trajectory whose header says which columns hold the position and the quaternion."""

import re
from collections import defaultdict
from itertools import islice
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.headers import titles_of
from geoscale.io.lines import SEPARATORS, as_number, first_point, is_number, lines_of, rows_of
from geoscale.io.names import key_of

#: The header must come within this many lines.
_LONGEST_PREAMBLE = 200
#: The letters or digits of a quaternion's x, y, z and w.
_QUATERNIONS = "xyzw", "1230"
#: A title that starts so is of no position.
_ROTATION = re.compile(r"q|rot|orient")
#: The title of the column that names the poses.
_NAME = re.compile(r"time|stamp|name|file|^(t|ts|id|index|frame|image)$")
#: The columns of a 3×4 matrix, which has titles of x, y and z too.
_MATRIX = 12


class PoseTable(NamedTuple):
    names: list[str]
    positions: Floats
    quaternions: Floats  #: (n, 4), with w last


def read_pose_table(text: str) -> PoseTable | None:
    """None if no line before the numbers has a title for each column, with an x, y and z."""
    start = list(islice(lines_of(text), _LONGEST_PREAMBLE))
    try:
        separator, first = first_point(start)
    except InputError:
        return None
    rows = list(rows_of(islice(lines_of(text), first, None), separator, first))
    for line in reversed(start[:first]):
        for mark in (separator, *SEPARATORS):
            titles = titles_of(line, mark)
            if len(titles) == len(rows[0][1]) and (columns := _columns(titles)):
                return _table(rows, titles, columns)
    return None


def _table(rows: list[tuple[int, list[str]]], titles: list[str], columns: list[int]) -> PoseTable:
    """A pose with a missing number, as where tracking was lost, is left out."""
    for line, fields in rows:
        if len(fields) != len(titles):
            raise InputError(f"line {line} has {len(fields)} fields, and the header {len(titles)}")
    numbers = np.array([[as_number(fields[at], line) for at in columns] for line, fields in rows])
    named = next((at for at, title in enumerate(titles) if _NAME.search(_key(title))), None)
    kept = np.flatnonzero(~np.isnan(numbers).any(axis=1))
    names = [str(row) if named is None else rows[row][1][named].strip() for row in kept]
    names = [name.replace(",", ".") if is_number(name) else name for name in names]
    return PoseTable(names, numbers[kept, :3], numbers[kept, 3:])


def _key(title: str) -> str:
    return key_of(re.sub(r"[(\[].*|_[mc]?m$", "", title))


def _columns(titles: list[str]) -> list[int] | None:
    """Those of x, y, z and the quaternion. None for prose, which names no x, y and z."""
    # Titles that differ only in their last letter, or only in their first, are one vector.
    vectors: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, key in enumerate(map(_key, titles)):
        vectors[key[:-1]][key[-1:]].append(at)
        if len(key) > 1:
            vectors[f"_{key[1:]}"][key[0]].append(at)

    def having(axes: str) -> dict[str, list[int]]:
        whole = {stem: each for stem, each in vectors.items() if set(axes) <= set(each)}
        return {stem: [at for axis in axes for at in each[axis]] for stem, each in whole.items()}

    triples = having("xyz")
    quaternions = having(_QUATERNIONS[0]) or having(_QUATERNIONS[1])
    if not triples or len(titles) < 7 or (len(titles) == _MATRIX and not quaternions):
        return None
    others = (stem for stem in triples if stem not in quaternions and not _ROTATION.match(stem))
    columns = triples.get(next(others, "?"), []) + [
        at for each in quaternions.values() for at in each
    ]
    if len(quaternions) != 1 or len(columns) != 7 or set(triples) <= set(quaternions):
        raise InputError(
            f"its header has the columns {', '.join(titles)[:200]}, which are not understood; it "
            "must name x, y, z and qx, qy, qz, qw"
        )
    return columns
