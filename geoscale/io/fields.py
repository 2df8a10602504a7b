"""A surface's other fields as plain columns of numbers, and back.

Binary formats take only some names, types and shapes. What a field had before it was made to fit
is its layout, which goes into the file's notes.
"""

import re
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale.io.names import GRID_PLACES, RESERVED, key_of
from geoscale.io.storage import blamed_on_format

Columns = Mapping[str, NDArray[Any]]
#: For each field that was changed: its name, dtype, shape, columns, and any labels or halves.
Layout = list[dict[str, Any]]

#: LAS allows a name 32 letters, and a column of an array adds its number.
_LONGEST_NAME = 26


def packed(
    values: Columns, *, widest: int = 1, long_integers: bool = False, whole: Columns | None = None
) -> tuple[dict[str, NDArray[Any]], Layout]:
    """Columns with plain names, of PLY's types or `long_integers`, and at most `widest` wide.

    If the values are a piece of a scan, `whole` has the extremes of all its pieces.
    """
    columns: dict[str, NDArray[Any]] = {}
    layout: Layout = []
    for name, array in values.items():
        stored, notes = _stored(array, (whole or values)[name], long_integers)
        parts = split(name, stored, columns, widest)
        columns |= parts
        if name not in parts or (parts[name].dtype, parts[name].shape) != (
            array.dtype,
            array.shape,
        ):
            shape = list(array.shape[1:])
            entry = {"name": name, "dtype": array.dtype.str, "shape": shape, "columns": list(parts)}
            layout.append(entry | notes)
    return columns, layout


def split(name: str, array: NDArray[Any], taken: Columns, widest: int) -> dict[str, NDArray[Any]]:
    """One field under a free name of one word, or as numbered columns if it is too wide."""
    table = array.reshape(len(array), -1)
    stem = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:_LONGEST_NAME]
    if not stem[:1].isalpha() or key_of(stem) in RESERVED:
        stem = f"field_{stem}"[:_LONGEST_NAME]
    if table.shape[1] <= widest:
        parts = {"": table[:, 0] if table.shape[1] == 1 else table}
    else:
        parts = {f"_{index}": column for index, column in enumerate(table.T)}
    used, free, number = set(map(str.lower, taken)), stem, 1
    while any((free + end).lower() in used for end in parts):
        number += 1
        free = f"{stem}{number}"
    return {free + end: column for end, column in parts.items()}


def _stored(
    array: NDArray[Any], whole: NDArray[Any], long_integers: bool
) -> tuple[NDArray[Any], dict[str, Any]]:
    """The same numbers in a type that the format has; text as places in a list of labels."""
    if array.dtype.kind == "U":
        labels = np.unique(whole)
        return labels.searchsorted(array).astype(np.int32), {"labels": labels.tolist()}
    if array.dtype.kind == "b":
        return array.astype(np.uint8), {}
    if array.dtype.kind == "f":
        # libE57 takes infinity for too large a number to be a 32-bit float.
        is_single = array.itemsize <= 4 and not np.isinf(whole).any()
        return array.astype(np.float32 if is_single else np.float64, copy=False), {}
    if array.itemsize < 8:
        return array, {}
    largest = max(int(whole.max()), -int(whole.min()))
    if largest < 2**31:
        return array.astype(np.int32), {}
    if long_integers:
        return array, {}
    if largest <= 2**53:
        return array.astype(np.float64), {}
    halves = np.stack([array & 0xFFFFFFFF, array >> 32], axis=-1)
    return halves.astype(np.uint32), {"halves": True}


def spanned_grid(values: Columns) -> tuple[int, ...] | None:
    """The shape of the grid that holds each point's row and column, if those are fields."""
    places = [values[name] for name in GRID_PLACES if name in values]
    usable = [each for each in places if each.dtype.kind in "iu" and each.ndim == 1]
    if len(usable) < 2 or any(each.min() < 0 for each in usable):
        return None
    return tuple(int(each.max()) + 1 for each in usable)


def unpacked(
    columns: Columns, layout: Layout
) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
    """The columns that the layout does not cover, and the fields that it makes of the others."""
    rest, values = dict(columns), {}
    with blamed_on_format("in its notes", LookupError, TypeError):
        for entry in layout:
            # Another program may have kept the notes and left columns out.
            if all(name in rest for name in entry["columns"]):
                table = np.column_stack([rest.pop(name) for name in entry["columns"]])
                values[str(entry["name"])] = _restored(table, entry)
    return rest, values


def _restored(table: NDArray[Any], entry: dict[str, Any]) -> NDArray[Any]:
    shape = len(table), *entry["shape"]
    if "labels" in entry:
        return np.array(entry["labels"], str)[table.astype(np.int64)].reshape(shape)
    if "halves" in entry:
        low, high = table.astype(np.uint64).reshape(prod(shape), 2).T
        table = high << 32 | low
    if np.dtype(entry["dtype"]).kind not in "buif":
        raise ValueError(f"{entry['dtype']} is no type of number")
    return table.astype(entry["dtype"]).reshape(shape)
