"""A scan that is never in memory whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._compiled import lazy
from geoscale._types import Integers
from geoscale.io.extremes import extreme_rows
from geoscale.surface.surface import Surface

#: A surface's own arrays that have a row for each point.
_ARRAYS = "points", "indices", "given_normals", "colors", "intensities"


@dataclass(frozen=True, eq=False, repr=False)
class Pieces:
    """A scan whose points stay in their file. Make one with `geoscale.read_pieces`.

    Each loop over it reads the file again, and gives one `Surface` after another, all with the same
    fields. `geoscale.write` takes it in place of a surface.

    Attributes
    ----------
    sample : Surface
        About a million of the points, drawn at random, with their fields; or the whole scan, if
        it is small. Register this.
    """

    sample: Surface
    _read: Callable[[], Iterator[Surface]] | None = None

    @property
    def is_whole(self) -> bool:
        """Whether `sample` is the whole scan, and its only piece."""
        return self._read is None

    def __iter__(self) -> Iterator[Surface]:
        return iter([self.sample]) if self._read is None else self._read()

    def mapped(self, change: Callable[[Surface], Surface]) -> "Pieces":
        """The scan with each piece changed as it is read. Each must end with the same fields."""
        return Pieces(change(self.sample), None if self.is_whole else lambda: map(change, self))

    def transformed(self, transform: ArrayLike) -> "Pieces":
        """The scan moved by a 4×4 transform, as by `Surface.transformed`."""
        matrix = np.array(transform)
        return self.mapped(lambda piece: piece.transformed(matrix))

    @property
    def count(self) -> int:
        """The number of points, for which the file is read once."""
        return self._tally[0]

    @property
    def extremes(self) -> Surface:
        """Some of the points, among which are the least and the greatest of every field."""
        return self._tally[1]

    @lazy
    def _tally(self) -> tuple[int, Surface]:
        if self.is_whole:
            return len(self.sample.points), self.sample
        count, found = 0, []
        for piece in self:
            count += len(piece.points)
            arrays = [*_own_arrays(piece).values(), *piece.values.values()]
            found.append(rows_of_cloud(piece, extreme_rows(arrays)))
        return count, _joined(found)

    def __repr__(self) -> str:
        return (
            f"<Pieces of {self.sample.name}, with a sample of {len(self.sample.points):,} points>"
        )


def rows_of_cloud(cloud: Surface, rows: Integers | slice) -> Surface:
    arrays: dict[str, Any] = {name: array[rows] for name, array in _own_arrays(cloud).items()}
    values = {name: array[rows] for name, array in cloud.values.items()}
    return replace(cloud, **arrays, values=values)


def _own_arrays(scan: Surface) -> dict[str, NDArray[Any]]:
    return {name: array for name in _ARRAYS if (array := getattr(scan, name)) is not None}


def _joined(clouds: list[Surface]) -> Surface:
    first = clouds[0]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(cloud, name) for cloud in clouds])
        for name in _own_arrays(first)
    }
    values = {name: np.concatenate([each.values[name] for each in clouds]) for name in first.values}
    return replace(first, **arrays, values=values)
