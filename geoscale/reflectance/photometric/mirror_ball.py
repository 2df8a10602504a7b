"""Lamps from their highlights on a shiny ball in the picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import (
    center_of_mass,
    distance_transform_edt,
    gaussian_filter,
    grey_opening,
    label,
    map_coordinates,
    sum_labels,
)
from scipy.optimize import least_squares

from geoscale._images import nearest_in
from geoscale._types import Booleans, Floats
from geoscale.errors import InputError
from geoscale.io.photos import as_rgb, linear
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.reflectance.rendering.pictures import VIEW

#: A highlight's pixels rise above the ball's own shading by this share of the most that any does.
_HIGHLIGHT = 0.5
#: That rise is at least this share of the brightness there.
_CONTRAST = 0.15
#: A highlight is narrower than this share of the ball's radius.
_WIDEST = 0.5
#: This share of the radius, at the rim, mirrors only what is behind the ball.
_RIM = 0.15
#: The greatest share of the mask that may lie outside the disc of its area.
_MOST_OUTSIDE = 0.06
#: The ball's least radius, in pixels.
_LEAST_RADIUS = 4.0
#: Circles are sought in a picture of at most this many pixels a side.
_SEARCHED_SIDE = 500
#: The most photographs that they are sought in.
_SEARCHED_PHOTOS = 12
#: The circles that are examined.
_CANDIDATES = 24
#: A ball's highlights lie this share of its radius from their mean, or more.
_LEAST_TRAVEL = 0.08
#: The least share of a ball's bright spots that is in its highlight, in a typical photograph.
_LEAST_SHARE = 0.7


def lamps_from_ball(
    photos: Sequence[ArrayLike], ball: ArrayLike | None = None
) -> list[PointLights]:
    """A lamp of intensity 1 for each photograph (rows, cols, 3), seen from afar.

    `ball` (rows, cols) is true on the whole disc of a shiny ball, pale or dark. By default it is
    found, by `find_ball`.

    Examples
    --------
    >>> import geoscale as gs
    >>> ball, chrome = gs.NormalMap.sphere(99), gs.reflectance.material("chrome")
    >>> photo = gs.reflectance.render(ball, chrome, PointLights([0.6, 0, -0.8]))
    >>> float(lamps_from_ball([photo], ball.mask)[0].directions[0, 0].round(1))
    0.6
    """
    inside = find_ball(photos) if ball is None else np.asarray(ball) != 0
    radius = np.sqrt(inside.sum() / np.pi)
    if inside.ndim != 2 or radius < _LEAST_RADIUS:
        raise InputError(
            f"the ball's mask must be a picture of a disc, {2 * _LEAST_RADIUS:g} pixels wide"
        )
    places = np.argwhere(inside)
    centre = places.mean(axis=0)
    top, left = places.min(0)
    bottom, right = places.max(0) + 1
    if np.mean(np.linalg.norm(places - centre, axis=1) > radius + 0.5) > _MOST_OUTSIDE:
        raise InputError("the ball's mask is not one whole disc")
    lamps, window = [], np.s_[top:bottom, left:right]
    for number, photo in enumerate(map(np.asarray, photos), 1):
        if photo.shape[:2] != inside.shape:
            raise InputError(f"photograph {number} and the ball's mask differ in size")
        spot, share = _highlight(photo[window], inside[window])
        if not share:
            raise InputError(f"the ball has no highlight in photograph {number}")
        y, x = (spot + np.array([top, left]) - centre) / radius
        normal = np.array([x, y, -np.sqrt(max(1 - x * x - y * y, 0))])
        lamps.append(PointLights(2 * (normal @ VIEW) * normal - VIEW))
    return lamps


def find_ball(photos: Sequence[ArrayLike]) -> Booleans:
    """(rows, cols) true on the disc in which one small highlight moves from picture to picture.

    The ball must be whole, and at least a fortieth of the picture across.

    Examples
    --------
    >>> import geoscale as gs
    >>> ball, black = gs.NormalMap.sphere(40), gs.reflectance.material("black-phenolic")
    >>> lamps = [PointLights([x, y, -1.5]) for x in (-1, 1) for y in (-1, 1)]
    >>> photos = [gs.reflectance.render(ball, black, each) for each in lamps]
    >>> photos = [np.pad(each, [(9, 30), (9, 30), (0, 0)], constant_values=0.2) for each in photos]
    >>> bool(np.abs(np.argwhere(find_ball(photos)).mean(axis=0) - 28.5).max() < 0.5)
    True
    """
    some = [as_rgb(photo) for photo in photos[:: -(-len(photos) // _SEARCHED_PHOTOS)]]
    shape = some[0].shape[:2]
    if any(photo.shape[:2] != shape for photo in some):
        raise InputError("the photographs differ in size")
    step = -(-max(shape) // _SEARCHED_SIDE)
    small = [photo[::step, ::step] for photo in some]
    typical = np.sqrt(np.median([_grey(photo) for photo in small], axis=0))
    balls = (each for each in _circles(typical) if _is_ball(some, step * each))
    if (circle := next(balls, None)) is None:
        raise InputError("no shiny ball was found in the photographs; give a mask of it")
    rough = _outline(some, step * circle, 3.0 * step)
    row, col, radius = _outline(some, rough, 2.0)
    rows, cols = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(rows - row, cols - col) < radius


def _grey(photo: NDArray[Any]) -> Floats:
    return np.fmax(linear(photo).values, 0).sum(axis=2)


def _highlight(photo: NDArray[Any], inside: Booleans) -> tuple[Floats, float]:
    """The row and column of a ball's highlight, and its share of all bright spots; 0 for none."""
    grey = _grey(photo)[nearest_in(inside)]
    radius = np.sqrt(inside.sum() / np.pi)
    is_central = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1] > _RIM * radius
    width = max(round(_WIDEST * radius), 3)
    rise = (grey - grey_opening(grey, width)) * is_central
    if rise.max() <= _CONTRAST * grey.flat[rise.argmax()]:
        return np.zeros(2), 0.0
    spots, count = label(rise >= _HIGHLIGHT * rise.max())
    sums = sum_labels(rise, spots, range(1, count + 1))
    return np.array(center_of_mass(rise, spots, 1 + sums.argmax())), float(sums.max() / sums.sum())


def _circles(picture: Floats) -> Floats:
    """(k, 3) the rows, columns and radii of the most complete circles, by Hough's transform."""
    from skimage.feature import canny, peak_local_max
    from skimage.transform import hough_circle

    edges = canny(picture, 1.0, 0.7, 0.85, use_quantiles=True, mode="nearest")
    least = max(_LEAST_RADIUS, max(picture.shape) / 80)
    radii = np.unique(np.geomspace(least, max(min(picture.shape) / 2, least), 80).round())
    circles = []
    for radius in radii.astype(int).tolist():
        votes = gaussian_filter(hough_circle(edges, radius)[0], 0.7 + radius / 60)
        # A wider blur spreads the votes, and small circles gather more by chance.
        votes = (votes - edges.mean()) * (0.7 + radius / 60) * radius**0.25
        peaks = peak_local_max(votes, 1, num_peaks=3, exclude_border=radius - 1)
        circles += [(votes[row, col], row, col, radius) for row, col in peaks]
    return np.reshape(sorted(circles, reverse=True), (-1, 4))[:_CANDIDATES, 1:]


def _is_ball(photos: list[NDArray[Any]], circle: Floats) -> bool:
    """Whether one highlight moves within a circle."""
    row, col, radius = circle.astype(int)
    window = np.s_[max(row - radius, 0) : row + radius, max(col - radius, 0) : col + radius]
    rows, cols = np.indices(photos[0][window].shape[:2])
    inside = np.hypot(rows - min(row, radius), cols - min(col, radius)) < radius
    spots, shares = zip(*(_highlight(photo[window], inside) for photo in photos), strict=True)
    spread = np.linalg.svd(spots - np.mean(spots, axis=0), compute_uv=False) / np.sqrt(len(spots))
    return bool(np.quantile(shares, 0.25) > _LEAST_SHARE and spread[-1] > _LEAST_TRAVEL * radius)


def _outline(photos: list[NDArray[Any]], circle: Floats, reach: float) -> Floats:
    """A circle moved onto the steepest edge near it."""
    row, col, radius = circle
    reach += 0.05 * radius
    corner = np.maximum(circle[:2] - radius - reach - 2, 0).astype(int)
    window = np.s_[
        corner[0] : int(row + radius + reach + 3), corner[1] : int(col + radius + reach + 3)
    ]
    pictures = [gaussian_filter(np.sqrt(_grey(photo[window])), 0.7) for photo in photos]
    turns = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    outward = np.array([np.sin(turns), np.cos(turns)])
    radii = radius + np.linspace(-reach, reach, 61)
    places = (circle[:2] - corner)[:, None, None] + outward[..., None] * radii
    profiles = [map_coordinates(each, places, order=3, mode="nearest") for each in pictures]
    steepness = np.abs(np.gradient(profiles, axis=2)).sum(axis=0)
    edge = circle[:2] + (outward * radii[steepness.argmax(axis=1)]).T
    return least_squares(
        lambda x: np.linalg.norm(edge - x[:2], axis=1) - x[2], circle, loss="cauchy", f_scale=0.5
    ).x
