"""A smaller picture of an object, to solve on, and the way back to the photograph's pixels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale._compiled import lazy
from geoscale._images import nearest_in
from geoscale._types import Booleans, Floats, Integers

#: A block belongs to the object if more than this share of its pixels do.
_COVERED = 0.5
#: The pixels of a band, which bounds the memory of work on a large photograph.
_BAND = 1_000_000


class Reduction:
    """The box round a mask, in square blocks, of which about `across`² at most are the object's.

    A picture with no more than twice as many pixels is not cropped.
    """

    def __init__(self, mask: Booleans, across: int) -> None:
        self.step = int(np.ceil(np.sqrt(np.count_nonzero(mask)) / across))
        spans = [np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0)]
        if mask.size <= 2 * across**2:
            spans = [np.arange(size) for size in mask.shape]
        self.box = tuple(slice(span[0], span[-1] + 1) for span in spans)
        self._inside = mask[self.box]
        self._counts = self._sums(self._inside.astype(np.float32))
        self.mask: Booleans = self._counts > min(_COVERED * self.step**2, self._counts.max() / 2)

    def pooled(self, boxed: NDArray[Any]) -> Floats:
        """Each block's mean over the object, of a picture (rows, cols, k) that is cut to `box`."""
        planes = [np.where(self._inside, each, 0.0) for each in np.moveaxis(boxed, 2, 0)]
        sums = np.dstack([self._sums(each) for each in planes])
        return sums * (self.mask / np.maximum(self._counts, 1))[..., None]

    def bands(self) -> Iterator[tuple[slice, slice]]:
        """Parts of the box, from the top."""
        rows, cols = self.box
        count = max(_BAND // (cols.stop - cols.start), 1)
        for top in range(rows.start, rows.stop, count):
            yield slice(top, min(top + count, rows.stop)), cols

    def enlarged(self, blocks: Floats, band: tuple[slice, ...] | None = None) -> Floats:
        """Linearly, over the box or a band of it. Values beside the object are not used."""
        image = blocks[self._nearest]
        for axis, (part, whole) in enumerate(zip(band or self.box, self.box, strict=True)):
            pixels = np.arange(part.start, part.stop) - whole.start
            places = ((pixels + 0.5) / self.step - 0.5).clip(0, image.shape[axis] - 1)
            before = places.astype(int)
            shares = (places - before).reshape(-1, *[1] * (image.ndim - axis - 1))
            near = image.take(before, axis)
            if self.step > 1:
                near += (image.take(before + 1, axis, mode="clip") - near) * shares
            image = near
        return image

    def repeated(self, blocks: NDArray[Any]) -> NDArray[Any]:
        """Over the box, with each block's value in all its pixels."""
        rows, cols = (np.arange(size) // self.step for size in self._inside.shape)
        return blocks[self._nearest][np.ix_(rows, cols)]

    @lazy
    def _nearest(self) -> tuple[Integers, ...]:
        return nearest_in(self.mask)

    def _sums(self, plane: Floats) -> Floats:
        for axis in (0, 1):
            plane = np.add.reduceat(plane, np.arange(0, plane.shape[axis], self.step), axis)
        return plane
