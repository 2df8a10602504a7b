"""A scan's columns as its file has them, read a chunk at a time: whole, or as pieces."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Integers
from geoscale.errors import InputError
from geoscale.io.columns import points_in
from geoscale.io.extremes import extreme_rows
from geoscale.io.pieces import Pieces, rows_of_cloud
from geoscale.surface.returns import around_origin
from geoscale.surface.surface import Surface

Chunk = dict[str, NDArray[Any]]

#: Rows read at once, so that memory follows the data and not what a header promises.
CHUNK = 2**18
#: A file with more points than this is read in pieces, where a job needs only a sample of it.
LARGE = 4_000_000
#: About how many points such a sample has. Registration compares a quarter of them.
SAMPLE = 1_000_000


class PointTable(NamedTuple):
    rows: int
    chunks: Callable[[], Iterator[Chunk]]
    #: The cloud of some rows. It may choose by their extremes, and by the points near the origin.
    cloud: Callable[[Chunk], Surface]
    #: Where a file has several scans: this one alone, read whole.
    whole: Callable[[], Surface] | None = None


def joined_chunks(chunks: Iterable[Chunk]) -> Chunk:
    """The chunks end to end. Each column's parts are let go as soon as it is made."""
    parts = [dict(chunk) for chunk in chunks]
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def pieces_of(table: PointTable) -> Pieces:
    """Read the table once, for a sample and for the rows on which its reader's choices rest.

    Each chunk is later read together with those rows, so that all get the choices of the whole.
    """
    random, sampled, deciding = np.random.default_rng(0), [], []
    for numbers, chunk in _numbered(table):
        rows = _deciding_rows(chunk)
        deciding.append((numbers[rows], _rows(chunk, rows)))
        rows = np.flatnonzero(random.random(len(numbers)) * table.rows < SAMPLE)
        sampled.append((numbers[rows], _rows(chunk, rows)))
    their_numbers, theirs = _together(deciding)
    rows = _deciding_rows(theirs)
    their_numbers, theirs = their_numbers[rows], _rows(theirs, rows)

    def piece(numbers: Integers, chunk: Chunk) -> Surface:
        others = numbers.take(numbers.searchsorted(their_numbers), mode="clip") != their_numbers
        cloud = table.cloud(joined_chunks([chunk, _rows(theirs, np.flatnonzero(others))]))
        cloud = rows_of_cloud(cloud, slice(cloud.indices.searchsorted(len(numbers))))
        return replace(cloud, indices=numbers[cloud.indices])

    def pieces() -> Iterator[Surface]:
        return (each for part in _numbered(table) if len((each := piece(*part)).points))

    sample = piece(*_together(sampled))
    if not len(sample.points):
        raise InputError("nearly all its points are missing")
    return Pieces(sample, pieces)


def _numbered(table: PointTable) -> Iterator[tuple[Integers, Chunk]]:
    start = 0
    for chunk in table.chunks():
        stop = start + len(next(iter(chunk.values())))
        yield np.arange(start, stop), chunk
        start = stop


def _deciding_rows(chunk: Chunk) -> Integers:
    """The extremes of all the rows and of the measured ones, and the points near the origin."""
    points = points_in(dict(chunk))
    found = [extreme_rows(chunk.values()), around_origin(points)]
    x, y, z = points.T
    measured = np.flatnonzero(np.isfinite(x) & np.isfinite(y) & np.isfinite(z))
    if 0 < len(measured) < len(points):
        found.append(measured[extreme_rows(_rows(chunk, measured).values())])
    return np.unique(np.concatenate(found))


def _rows(chunk: Chunk, rows: Integers) -> Chunk:
    return {name: column[rows] for name, column in chunk.items()}


def _together(parts: list[tuple[Integers, Chunk]]) -> tuple[Integers, Chunk]:
    numbers, chunks = zip(*parts, strict=True)
    return np.concatenate(numbers), joined_chunks(chunks)
