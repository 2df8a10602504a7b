"""What a picture says whatever the light: how its contrast and colour are spread over scales."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from geoscale._types import Booleans, Floats, Integers
from geoscale.reflectance.inverse.reflectance_map import cells_of

#: The cells across the ball's picture.
_ACROSS = 32
#: Bands lie between Gaussians of these widths, in cells of the ball's picture.
_WIDTHS = 0.1, 0.8, 1.6, 3.2, 8.0
#: Rings of the ball, by the sine of their slant.
_RINGS = 0.0, 0.55, 0.8, 1.1
#: The quantiles that are taken in each ring and band.
_QUANTILES = np.array([0.01, 0.06, 0.2, 0.5, 0.8, 0.94, 0.985, 1.0])
#: Ranges of brightness, by the share of the ball that is brighter.
_BRIGHTEST = 0.0, 0.004, 0.02, 0.08, 0.25, 0.6, 0.9, 1.0
#: Two orthonormal directions of ln colour that leave out brightness: warm, and green.
CHROMA = np.array([[1, 0, -1], [-1, 2, -1]]) / np.sqrt([[2], [6]])

#: The rows, or the columns, of the cells.
_PLACES = np.arange(_ACROSS)
#: Each Gaussian, as a matrix that acts on rows or on columns.
_BLURS = [
    np.exp(-0.5 * ((_PLACES[:, None] - _PLACES) / width) ** 2).astype(np.float32)
    for width in _WIDTHS
]
#: The sine of each cell's slant.
_SLANTS = np.hypot(*((np.indices((_ACROSS, _ACROSS)) + 0.5) * 2 / _ACROSS - 1)).ravel()


def statistics(normals: Floats, values: Floats, clipped: Floats) -> Floats:
    """(k, 3, features) for each channel of k pictures (k, 3, n) of the same normals (n, 3).

    They are quantiles, in each ring and band, of the logarithm of the channel, of the mean of the
    three, and of their difference; then the channel's tint, and the share `clipped` (k, 3).
    """
    balls, counts = _as_balls(normals, values)
    means = balls[..., counts > 0].mean(axis=2, keepdims=True)
    means += 1e-4 * means.max(axis=1, keepdims=True)
    own = np.log(balls / means + 0.02).astype(np.float32)
    grey = own.mean(axis=1, keepdims=True)
    spread = _quantiles(np.concatenate([own, own - grey, grey], axis=1), counts > 0)
    tints = np.log(means) - np.log(means).mean(axis=1, keepdims=True)
    parts = (
        spread[:, :3],
        spread[:, 3:6],
        spread[:, 6:].repeat(3, axis=1),
        tints,
        np.sqrt(clipped)[..., None],
    )
    return np.concatenate(parts, axis=2, dtype=np.float32)


def color_statistics(normals: Floats, values: Floats, clipped: Floats) -> Floats:
    """(k, features) for k pictures (k, 3, n), whose pixels (k, n) are left out where `clipped`.

    A dielectric's highlights have the light's colour, and its body does not. So these are the mean
    colour, and against it the colours of each band's bright detail and of each range of brightness.
    """
    (balls, counts), (lost, _) = _as_balls(normals, values), _as_balls(normals, clipped[:, None])
    means = balls[..., counts > 0].mean(axis=2)
    means += 1e-4 * means.max(axis=1, keepdims=True)
    known = ((counts > 0) & (lost < 1e-3)).astype(np.float32)
    balls = (balls / means[..., None]).astype(np.float32) * known
    blurred = [_blurred(balls, known, blur) for blur in _BLURS]
    colors = []
    for fine, coarse in pairwise(blurred):
        band = fine - coarse
        level = coarse.mean(axis=1, keepdims=True) + 0.05
        bright = np.maximum(band.mean(axis=1, keepdims=True), 0) * known
        weights = bright, bright**3 / level**3, bright / level**2
        colors += [np.sum(band * each, axis=2) for each in weights]
    grey = np.where(known > 0, balls.mean(axis=1, keepdims=True), -1)
    ranks = (np.argsort(np.argsort(-grey), axis=2) + 0.5) / (known.sum(axis=2, keepdims=True) + 1)
    for low, high in pairwise(_BRIGHTEST):
        colors.append(np.sum(balls * ((low <= ranks) & (ranks < high)), axis=2))
    stacked = np.stack(colors, axis=1)
    shares = np.maximum(stacked, 0.01 * stacked.max(axis=2, keepdims=True)).clip(min=0) + 1e-12
    logs = np.log(np.concatenate([means[:, None], shares], axis=1))
    return (logs @ CHROMA.T).reshape(len(values), -1).astype(np.float32)


def _as_balls(normals: Floats, values: Floats) -> tuple[Floats, Integers]:
    """The mean of values (..., n) in each cell of a ball's picture, and each cell's count."""
    cells = cells_of(normals, _ACROSS)
    counts = np.bincount(cells, minlength=_ACROSS**2)
    averaging = csr_array(
        (1 / counts[cells], (cells, np.arange(len(cells)))), shape=(_ACROSS**2, len(cells))
    )
    return (averaging @ values.reshape(-1, len(cells)).T).T.reshape(*values.shape[:-1], -1), counts


def _blurred(balls: Floats, known: Floats, blur: Floats) -> Floats:
    """Balls (..., cells) that are zero where they are not known."""
    images, mask = (each.reshape(*each.shape[:-1], _ACROSS, _ACROSS) for each in (balls, known))
    return (blur @ images @ blur / (blur @ mask @ blur + 1e-20)).reshape(balls.shape)


def _quantiles(logs: Floats, known: Booleans) -> Floats:
    images = logs * known
    blurred = [_blurred(images, known.astype(np.float32), blur) for blur in _BLURS]
    bands = np.stack([images, *(fine - coarse for fine, coarse in pairwise(blurred))], axis=2)
    parts = []
    for inner, outer in pairwise(_RINGS):
        ring = known & (inner <= _SLANTS) & (outer > _SLANTS)
        ordered = np.sort(bands.take(np.flatnonzero(ring if ring.sum() > 20 else known), axis=-1))
        parts.append(ordered[..., np.round(_QUANTILES * (ordered.shape[-1] - 1)).astype(int)])
    return np.arcsinh(np.stack(parts, axis=-1).reshape(*logs.shape[:2], -1) / 0.03)
