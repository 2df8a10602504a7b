"""What a picture says of a material whatever the light: how contrast is spread over scales."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from geoscale._types import Booleans, Floats
from geoscale.reflectance.inverse.pixels import cells_of

_ACROSS = 32
#: Bands lie between Gaussians of these widths, in cells of the ball's picture.
_WIDTHS = 0.1, 0.8, 1.6, 3.2, 8.0
#: Rings of the ball, by the sine of their slant.
_RINGS = 0.0, 0.55, 0.8, 1.1
_QUANTILES = np.array([0.01, 0.06, 0.2, 0.5, 0.8, 0.94, 0.985, 1.0])

_PLACES = np.arange(_ACROSS)
_BLURS = [
    np.exp(-0.5 * ((_PLACES[:, None] - _PLACES) / width) ** 2).astype(np.float32)
    for width in _WIDTHS
]
_SLANTS = np.hypot(*((np.indices((_ACROSS, _ACROSS)) + 0.5) * 2 / _ACROSS - 1)).ravel()


def statistics(normals: Floats, values: Floats, clipped: Floats) -> Floats:
    """(k, 3, features) for each channel of k pictures (k, 3, n) of the same normals (n, 3).

    They are quantiles, in each ring and band, of the logarithm of the channel, of the mean of the
    three, and of their difference; then the channel's tint, and the share `clipped` (k, 3).
    """
    cells = cells_of(normals, _ACROSS)
    counts = np.bincount(cells, minlength=_ACROSS**2)
    averaging = csr_array(
        (1 / counts[cells], (cells, np.arange(len(cells)))), shape=(_ACROSS**2, len(cells))
    )
    balls = (averaging @ values.reshape(-1, len(cells)).T).T.reshape(len(values), 3, -1)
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


def _quantiles(logs: Floats, known: Booleans) -> Floats:
    mask = known.reshape(_ACROSS, _ACROSS).astype(np.float32)
    images = logs.reshape(*logs.shape[:2], _ACROSS, _ACROSS) * mask
    blurred = [blur @ images @ blur / (blur @ mask @ blur + 1e-20) for blur in _BLURS]
    bands = np.stack([images, *(fine - coarse for fine, coarse in pairwise(blurred))], axis=2)
    bands, parts = bands.reshape(*bands.shape[:3], -1), []
    for inner, outer in pairwise(_RINGS):
        ring = known & (inner <= _SLANTS) & (outer > _SLANTS)
        ordered = np.sort(bands.take(np.flatnonzero(ring if ring.sum() > 20 else known), axis=-1))
        parts.append(ordered[..., np.round(_QUANTILES * (ordered.shape[-1] - 1)).astype(int)])
    return np.arcsinh(np.stack(parts, axis=-1).reshape(*logs.shape[:2], -1) / 0.03)
