"""`shape_space`, and its result."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from skimage.measure import marching_cubes

from geoscale._types import AnyPath, Booleans, Floats
from geoscale.errors import InputError
from geoscale.normals.learned import load_backbone
from geoscale.normals.prediction import as_photo, exposed
from geoscale.scene.shape import networks
from geoscale.scene.shape.layers import stored
from geoscale.scene.shape.networks import CODE, KINDS, SIDE
from geoscale.surface.checks import as_finite

if TYPE_CHECKING:
    import trimesh

#: The shapes that go through a network at a time.
_BATCH = 32
#: The shape of a grid of voxels.
_GRID = SIDE, SIDE, SIDE


@dataclass(frozen=True, repr=False)
class ShapeSpace:
    """Shapes of furniture as codes of 64 numbers. Codes that are near stand for similar shapes.

    Voxels are (32, 32, 32) as in ModelNet10: a shape is centred, its longest side fills the grid,
    and z is up. A bed, a chair or a toilet has its back towards +y, and the others towards +x.
    Each method but `mesh` and `from_photo` also takes a stack of voxels or of codes.

    Attributes
    ----------
    kinds : tuple of str
        The ten kinds that it was learned from.
    """

    kinds: ClassVar[tuple[str, ...]] = KINDS

    def encode(self, voxels: ArrayLike) -> Floats:
        """(..., 64) the code of a solid, whose voxels are full above one half."""
        is_full = _as_voxels(voxels, "voxels")
        return self.from_depth(is_full, ~is_full)

    def from_depth(self, seen: ArrayLike, empty: ArrayLike, *, kind: str | None = None) -> Floats:
        """(..., 64) the code of a whole thing, from the part of it that a depth camera saw.

        Parameters
        ----------
        seen, empty : (..., 32, 32, 32)
            The voxels that hold its points, and those that the camera saw past.
        kind : str, optional
            What it is, if that is known.
        """
        is_seen, is_empty = _as_voxels(seen, "seen"), _as_voxels(empty, "empty")
        if is_seen.shape != is_empty.shape:
            raise InputError(f"seen has the shape {is_seen.shape}, and empty {is_empty.shape}")
        if kind is not None and kind not in KINDS:
            raise InputError(f"{kind!r} is no kind; they are {', '.join(KINDS)}")
        grids = np.stack([is_seen, is_empty & ~is_seen], axis=-1).reshape(-1, *_GRID, 2)
        codes, hint = np.empty((len(grids), CODE), np.float32), np.isin(KINDS, [kind or ""])
        for start in range(0, len(grids), _BATCH):
            some = grids[start : start + _BATCH]
            hints = np.tile(hint, (len(some), 1))
            codes[start : start + _BATCH] = networks.encoded(stored("space"), some, hints)
        return codes.reshape(*is_seen.shape[:-3], CODE)

    def from_photo(
        self, photo: ArrayLike | AnyPath, mask: ArrayLike, *, backbone: AnyPath | None = None
    ) -> Floats:
        """(64,) the code of a thing in a picture, from any side. It needs the `normals` extra.

        Parameters
        ----------
        photo : (rows, cols, 3) or path
        mask : (rows, cols)
            The thing's pixels.
        backbone : path, optional
            A folder with a copy of DINOv2-small. By default it comes from huggingface.co, once.
        """
        image = as_photo(photo)
        inside = as_finite(mask, "mask", image.shape[:2]) > 0
        if not inside.any():
            raise InputError("the mask is empty")
        model = load_backbone(None if backbone is None else Path(backbone))
        import torch

        picture = torch.from_numpy(networks.picture_of(exposed(image, inside), inside))
        tokens = networks.picture_tokens(model, picture[None]).numpy()
        return networks.pictured(stored("picture"), tokens)[0]

    def decode(self, code: ArrayLike) -> Floats:
        """(..., 32, 32, 32) the chance that each voxel is full."""
        codes = _as_codes(code)
        rows = codes.reshape(-1, CODE)
        logits = np.empty((len(rows), *_GRID), np.float32)
        for start in range(0, len(rows), _BATCH):
            own = slice(start, start + _BATCH)
            logits[own] = networks.decoded(stored("space"), rows[own])
        return expit(logits).reshape(*codes.shape[:-1], *_GRID)

    def kind(self, code: ArrayLike) -> str | list[str]:
        """The likeliest of `kinds`. The space has no other, so any shape is given one."""
        logits = networks.kind_logits(stored("space"), _as_codes(code))
        return np.array(KINDS)[logits.argmax(axis=-1)].tolist()

    def mesh(self, code: ArrayLike) -> "trimesh.Trimesh":
        """A closed surface in a cube of side 1 round the origin, with the expected volume."""
        import trimesh

        chances = self.decode(as_finite(code, "code", (CODE,)))
        # A thin leg whose place is in doubt is under one half everywhere.
        level = min(np.quantile(chances, 1 - chances.mean()), 0.5, chances.max() / 2)
        points, faces, *_ = marching_cubes(np.pad(chances, 1), level, gradient_direction="ascent")
        return trimesh.Trimesh((points - 0.5) / SIDE - 0.5, faces, process=False)

    def __repr__(self) -> str:
        return f"<ShapeSpace: {SIDE}³ voxels as {CODE} numbers>"


def shape_space() -> ShapeSpace:
    """The space of shapes that was learned from ModelNet10's furniture.

    Examples
    --------
    >>> import geoscale as gs
    >>> table = np.zeros((32, 32, 32))
    >>> table[6:26, :, 21:23] = table[7:25:17, 1:31:29, 9:21] = 1
    >>> space = gs.scene.shape_space()
    >>> code = space.encode(table)
    >>> code.shape, space.kind(code), space.decode(code).shape
    ((64,), 'table', (32, 32, 32))
    """
    return ShapeSpace()


def _as_voxels(voxels: ArrayLike, name: str) -> Booleans:
    stacked = np.shape(voxels)[:-3]
    return as_finite(voxels, name, (*stacked, *_GRID)) > 0.5


def _as_codes(code: ArrayLike) -> Floats:
    return as_finite(code, "code", (*np.shape(code)[:-1], CODE))
