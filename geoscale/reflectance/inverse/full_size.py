"""A photograph and its normals in all their pixels, which are worked on in bands."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Floats
from geoscale.io.photos import linear
from geoscale.reflectance.inverse.reduction import Reduction
from geoscale.reflectance.inverse.reflectance_map import Photo, photo_from
from geoscale.reflectance.rendering.pictures import facing
from geoscale.surface.normal_map import NormalMap

#: Material, light and paint are solved for on at most so many pixels across the object.
_ACROSS = 400
#: A block of pixels is clipped if more than this share of them are.
_CLIPPED = 0.1

#: Some rows and columns.
Band = tuple[slice, slice]


class FullSize(NamedTuple):
    image: NDArray[Any]  #: as it was given
    shape: NormalMap
    reduction: Reduction

    @classmethod
    def of(cls, image: NDArray[Any], shape: NormalMap) -> "FullSize":
        return cls(image, shape, Reduction(shape.mask, _ACROSS))

    def small(self, *, is_rough: bool) -> Photo:
        pooled, box, sure = self.reduction.pooled, self.reduction.box, self.shape.confidence
        values, clipped = linear(self.image[box])
        if sure is not None:
            sure = pooled(sure[box][..., None])[..., 0].clip(0, 1)
        shape = NormalMap(pooled(self.shape.normals[box]), "opencv", confidence=sure)
        photo = photo_from(pooled(values), pooled(clipped) > _CLIPPED, shape)
        return photo._replace(is_rough=is_rough)

    def with_changes(self, changes: Floats) -> "FullSize":
        """With some changes of the small picture's normals added to these."""
        normals = np.zeros(self.shape.normals.shape, np.float32)
        for band in self.bands():
            moved = self.shape.normals[band] + self.reduction.enlarged(changes, band)
            normals[band] = facing(moved.reshape(-1, 3)).reshape(moved.shape)
        shape = NormalMap(normals, "opencv", self.shape.mask, self.shape.confidence)
        return self._replace(shape=shape)

    def bands(self) -> Iterator[Band]:
        return self.reduction.bands()

    def values(self, band: Band) -> Floats:
        return np.nan_to_num(linear(self.image[band]).values).clip(min=0)

    def cut(self, boxed: Floats) -> Iterator[Floats]:
        """The bands of a picture of the box."""
        top = self.reduction.box[0].start
        return (boxed[rows.start - top : rows.stop - top] for rows, _ in self.bands())

    def picture(self, parts: Iterable[Floats]) -> Floats:
        """(rows, cols, ...) from each band's part, and zero outside the mask."""
        whole: Any = None
        for band, part in zip(self.bands(), parts, strict=True):
            if whole is None:
                whole = np.zeros((*self.shape.mask.shape, *part.shape[2:]), np.float32)
            whole[band] = part
            whole[band][~self.shape.mask[band]] = 0
        return whole
