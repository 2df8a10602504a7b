"""Pictures as functions of a lamp's direction, in the files that RTI viewers open.

A PTM is Malzbender, Gelb and Wolters' polynomial. An RTI file holds Gautron's hemispherical
harmonics. Both have x to the right and y up, and are fitted to sRGB levels from 0 to 1.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Floats

#: The cost of a coefficient, against a photograph's squared error. It keeps the picture tame in
#: directions where there was no lamp.
_RIDGE = 1e-4


class Coefficients(NamedTuple):
    """Each is `offsets + scales * levels`."""

    levels: NDArray[np.uint8]  #: (rows, cols, 3, terms)
    scales: Floats  #: (terms,)
    offsets: Floats  #: (terms,) whole multiples of the scales, as a PTM needs


def polynomial(directions: Floats) -> Floats:
    """(k, 6) a PTM's terms, for directions (k, 3) in the camera's axes."""
    u, v = directions[:, 0], -directions[:, 1]
    return np.column_stack([u * u, v * v, u * v, u, v, np.ones(len(u))])


def harmonics(directions: Floats) -> Floats:
    """(k, 9) an RTI file's terms, with the signs that its viewers use."""
    cosine = np.clip(-directions[:, 2], 0, 1)
    azimuth = np.arctan2(-directions[:, 1], directions[:, 0])
    x = 2 * cosine - 1
    root = np.sqrt(cosine - cosine**2)
    terms = [
        np.full(len(x), np.sqrt(1 / 2)),
        np.sqrt(6) * root * np.cos(azimuth),
        np.sqrt(3 / 2) * x,
        np.sqrt(6) * root * np.sin(azimuth),
        -np.sqrt(30) * root**2 * np.cos(2 * azimuth),
        np.sqrt(30) * x * root * np.cos(azimuth),
        np.sqrt(5 / 2) * (1.5 * x**2 - 0.5),
        np.sqrt(30) * x * root * np.sin(azimuth),
        -np.sqrt(30) * root**2 * np.sin(2 * azimuth),
    ]
    return np.column_stack(terms) / np.sqrt(np.pi)


def fitted(terms: Floats, mask: NDArray[np.bool_], batches: Iterable[Floats]) -> Coefficients:
    """By least squares. `batches` are levels (k, n, 3), for the mask's pixels in turn."""
    ridge = _RIDGE * len(terms) * (np.ptp(terms, axis=0) > 0) + 1e-12
    solver = np.linalg.solve(terms.T @ terms + np.diag(ridge), terms.T).astype(np.float32)
    found = [np.tensordot(solver, each, 1).astype(np.float16) for each in batches]
    lowest = np.min([each.astype(np.float32).min(axis=(1, 2), initial=0) for each in found], axis=0)
    highest = np.max([each.astype(np.float32).max(axis=(1, 2), initial=0) for each in found], 0)
    scales = (highest - lowest).astype(float) / 254 + 1e-9
    zeros = np.ceil(-lowest / scales)
    rounded = [np.rint(np.moveaxis(each, 0, -1) / scales + zeros).astype("u1") for each in found]
    levels = np.full((*mask.shape, 3, len(scales)), zeros, np.uint8)
    levels[mask] = np.concatenate(rounded)
    return Coefficients(levels, scales, -zeros * scales)


def ptm_of(found: Coefficients) -> bytes:
    """PTM 1.2 in its RGB format: a plane for each channel, from the bottom row up."""
    rows, cols = found.levels.shape[:2]
    scales = " ".join(f"{255 * scale:.8f}" for scale in found.scales)
    biases = " ".join(str(round(bias)) for bias in -found.offsets / found.scales)
    header = f"PTM_1.2\nPTM_FORMAT_RGB\n{cols}\n{rows}\n{scales}\n{biases}\n"
    return header.encode() + np.moveaxis(found.levels[::-1], 2, 0).tobytes()


def rti_of(found: Coefficients) -> bytes:
    """HSH 1.2: pixel by pixel, from the top row down."""
    rows, cols, _, terms = found.levels.shape
    header = f"#HSH1.2\r\n3\r\n{cols} {rows} 3\r\n{terms} 2 1\r\n"
    ranges = np.array([255 * found.scales, found.offsets], "<f4")
    return header.encode() + ranges.tobytes() + found.levels.tobytes()
