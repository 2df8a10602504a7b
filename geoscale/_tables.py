"""Arrays that have a row for each item."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Booleans, Floats, Integers

Table = TypeVar("Table", bound=tuple[Any, ...])
Scalar = TypeVar("Scalar", bound=np.generic)

#: Multiples of this, modulo 1, spread evenly however many are taken.
GOLDEN = (5**0.5 - 1) / 2


def rows_of(table: Table, rows: Integers | Booleans | slice) -> Table:
    if isinstance(rows, np.ndarray) and rows.dtype.kind == "i":  # several times as fast
        return type(table)(*(column.take(rows, axis=0) for column in table))
    return type(table)(*(column[rows] for column in table))


def some(rows: NDArray[Scalar], count: int) -> NDArray[Scalar]:
    """At most `count` of the rows, the same each time."""
    return rows[np.random.default_rng(0).choice(len(rows), min(count, len(rows)), replace=False)]


def sums_by(labels: Integers, rows: Floats) -> Floats:
    """For each label from 0 up, the sum of the rows (n, k) that have it."""
    return np.stack([np.bincount(labels, column) for column in rows.T], axis=1).astype(float)


def joined(tables: list[Table]) -> Table:
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def middle(values: Floats) -> float:
    """The median or the value above it, in a fifth of the time that `np.median` takes."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def quantiles(values: Floats, shares: tuple[float, ...]) -> list[float]:
    """As `np.quantile`, in a fifth of the time."""
    ordered, found = np.sort(values), []
    for share in shares:
        below, between = divmod(share * (len(values) - 1), 1)
        low, high = ordered[int(below)].item(), ordered[int(below) + (between > 0)].item()
        found.append(low + between * (high - low))
    return found


def sphere_points(count: int) -> Floats:
    """(count, 3) unit vectors that are spread evenly: a Fibonacci lattice."""
    steps = np.arange(count) + 0.5
    heights, angles = 1 - 2 * steps / count, 2 * np.pi * GOLDEN * steps
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
