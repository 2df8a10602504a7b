"""Named tuples of arrays that all have a row for each item."""

from typing import Any, TypeVar

from geoscale._types import Booleans, Integers

Table = TypeVar("Table", bound=tuple[Any, ...])


def rows_of(table: Table, rows: Integers | Booleans | slice) -> Table:
    return type(table)(*(column[rows] for column in table))
