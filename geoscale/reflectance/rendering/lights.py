"""Distant light, in the camera's axes: x right, y down and z forward."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import AnyPath, Floats, Integers
from geoscale.errors import InputError
from geoscale.io.photos import linear, read_photo, write_photo
from geoscale.io.storage import naming
from geoscale.reflectance.materials.angles import as_directions
from geoscale.surface.checks import as_finite, as_floats


class Environment:
    """Light from all round, as a lat-long picture whose texels are each of one radiance.

    The top row lies along −y, the middle column along +z, and columns run towards +x.

    Attributes
    ----------
    texels : (rows, cols, 3)
        Linear RGB radiance. Negative values, which filters leave behind, count as 0.

    Examples
    --------
    >>> import numpy as np
    >>> from geoscale import reflectance
    >>> sky = np.zeros((16, 32, 3))
    >>> sky[:8] = 1  # the upper half
    >>> reflectance.Environment(sky).mean().round(2).tolist()
    [0.5, 0.5, 0.5]
    """

    def __init__(self, texels: ArrayLike) -> None:
        self.texels = np.maximum(as_finite(texels, "the light", ("rows", "cols", 3)), 0)
        if not self.texels.size:
            raise InputError("the light has no texels")

    @classmethod
    def uniform(cls, radiance: ArrayLike = 1.0) -> "Environment":
        return cls(np.full((1, 2, 3), radiance))

    @property
    def shape(self) -> tuple[int, int]:
        return self.texels.shape[0], self.texels.shape[1]

    def radiance(self, directions: ArrayLike) -> Floats:
        """(..., 3) the light that comes from some directions (..., 3)."""
        return self.texels[_texels_at(as_directions(directions, "directions"), *self.shape)]

    def mean(self) -> Floats:
        """(3,) over all directions."""
        return np.einsum("ijc,i->c", self.texels, solid_angles(*self.shape)) / (4 * np.pi)

    def scaled(self, factors: ArrayLike) -> "Environment":
        """Brighter by one factor, or by one for each channel."""
        return Environment(self.texels * np.asarray(factors))

    def resized(self, rows: int, cols: int | None = None) -> "Environment":
        """The same light on other texels, averaged by solid angle so that a sun keeps its power."""
        return Environment(_averaged(self.texels, rows, cols or 2 * rows))

    def to_lamps(self, rows: int) -> "PointLights":
        """A lamp for each texel of so many rows, at the centroid of its light."""
        directions, grey = texel_directions(*self.shape), self.texels.sum(axis=2, keepdims=True)
        moments = _averaged(directions * grey, rows, 2 * rows)
        moments += (1e-9 * grey.mean() + 1e-100) * texel_directions(rows, 2 * rows)
        powers = (
            _averaged(self.texels, rows, 2 * rows) * solid_angles(rows, 2 * rows)[:, None, None]
        )
        return PointLights(moments.reshape(-1, 3), powers.reshape(-1, 3))

    def save(self, path: AnyPath) -> None:
        """Write `.exr` or `.hdr`."""
        write_photo(path, self.texels)

    def __repr__(self) -> str:
        return "<Environment: {} × {} texels, mean {:.3g} {:.3g} {:.3g}>".format(
            *self.shape, *self.mean()
        )


class PointLights:
    """A few distant lamps.

    Attributes
    ----------
    directions : (k, 3)
        Unit vectors towards them.
    intensities : (k, 3)
        The RGB irradiance that each gives a surface that faces it.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> lamps = reflectance.PointLights([[0, 0, -1], [3, 0, -4]])
    >>> lamps.directions[1].round(2).tolist()
    [0.6, 0.0, -0.8]
    """

    def __init__(self, directions: ArrayLike, intensities: ArrayLike = 1.0) -> None:
        self.directions = as_directions(
            as_floats(np.atleast_2d(directions), "directions", ("k", 3)), "directions"
        )
        given = np.asarray(intensities)
        full = np.broadcast_to(given, self.directions.shape) if given.shape in ((), (3,)) else given
        self.intensities = as_finite(full, "intensities", self.directions.shape)
        if not self.directions.any(axis=1).all() or (self.intensities < 0).any():
            raise InputError(
                "a light needs a direction that is not zero, and no negative intensity"
            )

    def scaled(self, factors: ArrayLike) -> "PointLights":
        return PointLights(self.directions, self.intensities * np.asarray(factors))

    def mean(self) -> Floats:
        """(3,) the radiance over all directions."""
        return self.intensities.sum(axis=0) / (4 * np.pi)

    def save(self, path: AnyPath) -> None:
        """Write `to_environment()` as `.exr` or `.hdr`."""
        self.to_environment().save(path)

    def to_environment(self, rows: int = 128) -> Environment:
        """A lat-long picture with each lamp's power in one texel."""
        row, col = _texels_at(self.directions, rows, 2 * rows)
        texels = np.zeros((rows, 2 * rows, 3))
        np.add.at(texels, (row, col), self.intensities / solid_angles(rows, 2 * rows)[row, None])
        return Environment(texels)

    def __repr__(self) -> str:
        return f"<PointLights towards {self.directions.round(3).tolist()}>"


Light: TypeAlias = Environment | PointLights


def as_light(light: object) -> Light:
    if not isinstance(light, Environment | PointLights):
        raise InputError(f"a light is an Environment or PointLights, not {type(light).__name__}")
    return light


def read_environment(path: AnyPath) -> Environment:
    """Read a lat-long picture (rows, cols, 3) of linear radiance, usually `.hdr` or `.exr`.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> reflectance.read_environment("data_samples/reflectance/studio.hdr").mean().shape
    (3,)
    """
    texels = linear(read_photo(path)).values
    with naming(Path(path)):
        if abs(texels.shape[1] - 2 * len(texels)) > 0.02 * len(texels) + 2:
            raise InputError(
                "a lat-long light is twice as wide as high, not {1} × {0}".format(*texels.shape)
            )
        return Environment(texels)


def solid_angles(rows: int, cols: int) -> Floats:
    """(rows,) of one texel of each row."""
    return -np.diff(np.cos(np.linspace(0, np.pi, rows + 1))) * 2 * np.pi / cols


def texel_directions(rows: int, cols: int) -> Floats:
    """(rows, cols, 3) towards the middle of each texel."""
    polar = (np.arange(rows)[:, None] + 0.5) * np.pi / rows
    turn = ((np.arange(cols) + 0.5) / cols - 0.5) * 2 * np.pi
    parts = np.sin(polar) * np.sin(turn), -np.cos(polar), np.sin(polar) * np.cos(turn)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def _texels_at(directions: Floats, rows: int, cols: int) -> tuple[Integers, Integers]:
    x, y, z = np.moveaxis(directions, -1, 0)
    row = np.arctan2(np.hypot(x, z), -y) / np.pi * rows
    col = (np.arctan2(x, z) / (2 * np.pi) + 0.5) * cols
    return np.minimum(row.astype(int), rows - 1), col.astype(int) % cols


def _averaged(values: Floats, rows: int, cols: int) -> Floats:
    heights = (-np.cos(np.linspace(0, np.pi, count + 1)) for count in (rows, values.shape[0]))
    turns = (np.linspace(0, 1, count + 1) for count in (cols, values.shape[1]))
    return _shares(*turns) @ np.tensordot(_shares(*heights), values, 1)


def _shares(new: Floats, old: Floats) -> Floats:
    """For intervals with these edges, the share of each new one that each old one covers."""
    overlaps = np.minimum(new[1:, None], old[1:]) - np.maximum(new[:-1, None], old[:-1])
    return np.maximum(overlaps, 0) / np.diff(new)[:, None]
