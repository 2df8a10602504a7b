"""The pattern on a surface: what is left of its colours or intensities without the light.

In logarithms, exposure and white balance are constants. Shading, vignetting, the fall of intensity
with range, and false colours made from heights or normals are, nearby, linear in the position and
the normal. The texture is what such a fit leaves.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array

from geoscale._tables import sums_by
from geoscale._types import Floats, Integers
from geoscale.features.described import Features
from geoscale.surface.colors import at_samples
from geoscale.surface.graph.samples import Cells
from geoscale.surface.surface import Surface

#: The field of a `Surface` that a texture is made from.
Field = Literal["colors", "intensities"]
FIELDS: tuple[Field, ...] = ("colors", "intensities")
#: A texture's first channel.
BRIGHTNESS = slice(0, 1)
#: Its other two. Intensities have none.
HUE = slice(1, 3)
#: Those three channels from the logarithms of red, green and blue.
_OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [-1, 2, -1]]) / np.array([[3], [2], [12**0.5]])
#: Added to a colour before its logarithm is taken, as a share of white: the dark is noisy.
_DARK_COLOR = 0.04
#: The same for an intensity, as a share of their range.
_DARK_INTENSITY = 0.2
#: The light is fitted over this many rounds of a Gaussian that is one cell wide.
_ROUNDS = 7
#: Positions that vary by less than this many cells explain nothing.
_LEAST_SHIFT = 0.2
#: Nor do normals that vary by less than this.
_LEAST_TURN = 0.03
#: A contrast, in logarithms, under this is taken for noise.
FAINTEST = 0.004
#: A change of brightness may leak this share of itself into the hue, by clipping or coloured light.
LEAK = 0.12
#: Where the normals nearby have this variance, texture counts half: it may be shading of the shape.
_CREASED = 0.08


class Texture(NamedTuple):
    """For each cell of a level. Channels are divided by their local contrast, so are about ±1."""

    values: Floats  #: (n, 3)
    gradients: Floats  #: (n, 3, 3): of each channel, along the surface, per unit of length
    contrasts: Floats  #: (n, 3), in logarithms
    smoothness: Floats  #: (n,) 1 on a smooth surface, and 0 at a crease

    @property
    def strengths(self) -> Floats:
        """(n,) about 1 where there is texture to go by, and about 0 where there is none."""
        return self.smoothness * np.tanh(self.contrasts.max(axis=1) / (8 * FAINTEST)) ** 2


def varies(scan: Features, field: Field) -> bool:
    """Whether a scan has the field, with more than one value."""
    values = getattr(scan.surface, field)

    def make() -> bool:
        return bool((np.fmax.reduce(values) > np.fmin.reduce(values)).any())

    return values is not None and scan.cached(("varies", field), make)


def texture_of(scan: Features, field: Field, level: int) -> Texture:
    """The texture on the cells of a level, which is kept with the scan."""

    def make() -> Texture:
        values = scan.cached(("shares", field), lambda: _shares(scan.surface, field))
        owners = scan.space.owners(level) + 1  # strays come first
        means = sums_by(owners, values)[1:] / np.bincount(owners)[1:, None]
        if field == "colors":
            channels = np.log(means + _DARK_COLOR) @ _OPPONENTS.T
        else:
            channels = np.log(means + _DARK_INTENSITY) * (1, 0, 0)
        return _without_light(scan.space.cells(level), channels)

    return scan.cached(("texture", field, level), make)


def texture_at(scan: Features, field: Field, level: int, cells: Integers, points: Floats) -> Floats:
    """(n, 3) the texture's values at points that lie in or over some cells of a level."""
    values, gradients, _, _ = texture_of(scan, field, level)
    offsets = points - scan.space.cells(level).samples.points.take(cells, axis=0)
    changes = np.einsum("nci,ni->nc", gradients.take(cells, axis=0), offsets)
    return values.take(cells, axis=0) + changes


def _shares(surface: Surface, field: Field) -> Floats:
    """(samples, 3 or 1) from 0 to 1. Intensities come in any unit, and some may be missing."""
    values = getattr(surface, field)
    if field == "colors":
        return at_samples(surface, values / np.iinfo(values.dtype).max)
    known = np.isfinite(values)
    low, usual, high = np.quantile(values[known] if known.any() else 0.0, (0.002, 0.5, 0.998))
    shares = (np.where(known, values, usual).clip(low, high) - low) / ((high - low) or 1.0)
    return at_samples(surface, shares[:, None])


def _without_light(cells: Cells, channels: Floats) -> Texture:
    points, normals = cells.samples.points, cells.samples.normals
    places = (points - points.mean(axis=0)) / cells.spacing
    blur = _gaussian(cells)
    shape = np.hstack([places / _LEAST_SHIFT, normals / _LEAST_TURN])
    light = _linear_fit(blur, _ROUNDS, shape, channels)[0]
    values, slopes = _linear_fit(blur, 1, places / _LEAST_SHIFT, channels - light)
    gradients = slopes.mT / (_LEAST_SHIFT * cells.spacing)
    gradients -= (gradients @ normals[..., None]) * normals[:, None]

    steady = blur @ normals
    means = _blurred(
        blur, _ROUNDS, np.column_stack([values**2, steady, np.square(steady).sum(axis=1)])
    )
    brightness = means[:, 0] + FAINTEST**2
    hue = means[:, HUE].sum(axis=1) + FAINTEST**2 + LEAK**2 * means[:, 0]
    contrasts = np.sqrt(np.column_stack([brightness, hue, hue]))
    variance = means[:, 6] - np.square(means[:, 3:6]).sum(axis=1)
    smoothness = 1 / (1 + (variance / _CREASED) ** 4)
    return Texture(values / contrasts, gradients / contrasts[..., None], contrasts, smoothness)


def _gaussian(cells: Cells) -> csr_array:
    """The weights of a mean over each cell's neighbours and theirs, with a σ of one spacing."""
    points, _, areas, offsets, neighbours = cells.samples
    links = csr_array((np.ones(len(neighbours)), neighbours, offsets), shape=(len(areas),) * 2)
    links = links + eye_array(len(areas), format="csr")
    blur = links @ links
    starts = np.repeat(np.arange(len(areas)), np.diff(blur.indptr))
    steps = (points.take(starts, axis=0) - points.take(blur.indices, axis=0)) / cells.spacing
    weights = np.exp(-0.5 * np.einsum("ij,ij->i", steps, steps))
    weights *= np.clip(areas / cells.spacing**2, 1e-6, 2.0)[blur.indices]
    blur.data = weights / np.bincount(starts, weights)[starts]
    return blur


def _blurred(blur: csr_array, rounds: int, values: Floats) -> Floats:
    for _ in range(rounds):
        values = blur @ values
    return values


def _linear_fit(
    blur: csr_array, rounds: int, inputs: Floats, outputs: Floats
) -> tuple[Floats, Floats]:
    """Ridge regression around each cell: the outputs there, and their slopes (n, in, out)."""
    count, both = inputs.shape[1], np.hstack([inputs, outputs])
    rows, cols = np.triu_indices(count, m=both.shape[1])
    blurred = _blurred(blur, rounds, np.hstack([both, both[:, rows] * both[:, cols]]))
    means, products = np.hsplit(blurred, [both.shape[1]])
    covariances = np.empty((len(both), both.shape[1], both.shape[1]))
    covariances[:, rows, cols] = products - means[:, rows] * means[:, cols]
    covariances[:, cols, rows] = covariances[:, rows, cols]
    slopes = np.linalg.solve(
        covariances[:, :count, :count] + np.eye(count), covariances[:, :count, count:]
    )
    return means[:, count:] + np.einsum("ni,nio->no", inputs - means[:, :count], slopes), slopes
