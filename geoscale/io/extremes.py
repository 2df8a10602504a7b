"""The few rows of a table on which every choice about the whole of it rests.

Whether colours have 8 bits, whether a field fits a format's own, and how many bits a number needs
all follow from the least and greatest values, and from whether any is missing or not whole.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Integers


def extreme_rows(arrays: Iterable[NDArray[Any]]) -> Integers:
    """In order, the rows with each column's extremes, and with each distinct text."""
    tables = [array.reshape(len(array), -1) for array in arrays]
    return np.unique([row for table in tables for column in table.T for row in _extremes(column)])


def _extremes(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind == "U":
        return list(np.unique(column, return_index=True)[1])
    column = np.ascontiguousarray(column)
    if column.dtype.kind != "f":
        return [column.argmin(), column.argmax()]
    finite = np.isfinite(column)
    if not finite.all():
        column = np.where(finite, column, column[finite.argmax()] if finite.any() else 0)
    rows = [column.argmin(), column.argmax(), (column != column.round()).argmax()]
    return [*rows, finite.argmin(), finite.argmax()]
