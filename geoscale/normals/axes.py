"""The three directions at right angles that most surfaces of a room face.

They are fitted to normals and, in a photograph, to the vanishing points of its straight edges.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._types import Booleans, Floats
from geoscale.normals.segments import end_rays
from geoscale.surface.camera import centred_camera
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.transforms import normalised

#: Normals within about these angles of an axis draw it towards them, from the first round on.
_WIDTHS = np.radians(np.geomspace(25, 7, 12))
#: Edges do so that point within about these angles of its vanishing point.
_EDGE_WIDTHS = np.radians(np.geomspace(6, 1.2, 12))
#: The random frames from which the fit to normals starts.
_STARTS = 12
#: The normals that are drawn from a normal map.
_NORMALS = 3000
#: The turns of the normals' axes from which the fit to edges starts.
_EDGE_STARTS = 24
#: The standard deviation of those turns.
_SCATTER = np.radians(10)
#: The weight of all the normals against all the edges, in a fit.
_NORMALS_IN_FIT = 0.01
#: The same in the choice among fits.
_NORMALS_IN_CHOICE = 0.5
#: Edges count for half when their lengths add up to this share of the picture's longer side.
_FEW_EDGES = 1.0
#: The focal lengths that are tried, over the picture's longer side.
_FOCALS = np.geomspace(0.4, 2.2, 15)
#: The likeliest of them.
_USUAL_FOCAL = 0.8
#: What the squared logarithm of another's ratio to that costs, as a share of the edges.
_UNUSUAL = 0.05
#: Surfaces face an axis if this share of the normals lies in the cap round it.
_LEAST_SHARE = 0.01
#: Those must be this many times as many as lie in any cap beside it.
_PROMINENCE = 1.4
#: The cosine of a cap's radius.
_CAP = np.cos(np.radians(10))
#: How far from the axis the caps beside it are.
_BESIDE = np.radians(25)
#: The least share within 10° of any of the axes. A sphere has 0.046 there.
_LEAST_IN_ALL = 0.15

#: The reason for a refusal.
NO_AXES = "no two sets of flat surfaces stand at right angles, as a room's floor and walls do"


class Axes(NamedTuple):
    rows: Floats  #: (3, 3) a rotation, whose rows are the axes
    faced: Booleans  #: (3,) whether a crowd of normals lies along each

    def __bool__(self) -> bool:
        return bool(self.faced.sum() >= 2)


class _Edges(NamedTuple):
    poles: Floats  #: (k, 3) the normals of the planes through the camera and each edge
    middles: Floats  #: (k, 3) unit rays
    weights: Floats


def axes_of_normals(normals: Floats) -> Axes:
    """From unit normals (n, 3) that are spread evenly."""
    frames = Rotation.random(_STARTS, 0).as_matrix()
    for width in _WIDTHS:
        pulls = _pulls(frames, normals, width)
        left, _, right = np.linalg.svd(pulls @ normals + 1e-9 * frames)
        frames = left @ right
    return _judged(frames[np.abs(pulls).sum(axis=(1, 2)).argmax()], normals)


def even_normals(normal_map: NormalMap) -> Floats:
    """A few thousand of a map's normals, drawn by their confidence."""
    inside, sure = np.flatnonzero(normal_map.mask), normal_map.confidence
    chances = None if sure is None else sure.flat[inside].astype(float) + 1e-9
    shares = None if chances is None else chances / chances.sum()
    return normal_map.normals.reshape(-1, 3)[
        np.random.default_rng(0).choice(inside, _NORMALS, p=shares)
    ]


def axes_of_photograph(
    normal_map: NormalMap, segments: Floats, camera: Floats | None
) -> tuple[Axes, Floats]:
    """The axes, and the intrinsics: those given, or else the ones that suit the edges best."""
    normals, shape = even_normals(normal_map), normal_map.mask.shape
    if not len(segments):
        usual = centred_camera(_USUAL_FOCAL * max(shape), shape)
        return axes_of_normals(normals), usual if camera is None else camera
    turns = np.random.default_rng(0).normal(0, _SCATTER, (_EDGE_STARTS, 3))
    turns[0] = 0
    starts = axes_of_normals(normals).rows @ Rotation.from_rotvec(turns).as_matrix()
    if camera is None:
        cameras = [centred_camera(focal * max(shape), shape) for focal in _FOCALS]
        costs = _UNUSUAL * np.log(_FOCALS / _USUAL_FOCAL) ** 2
    else:
        cameras, costs = [camera], np.zeros(1)
    fits = [_fit(starts, normals[::6], _edges(segments, each, max(shape))) for each in cameras]
    best = int(np.argmax([score for _, score in fits] - costs))
    return _judged(fits[best][0], normals), cameras[best]


def faced_axes(rows: Floats, normals: Floats) -> Booleans:
    """(3,) whether even normals crowd round either end of each axis, unlike a cylinder's."""
    ends = np.vstack([rows, -rows])
    others = ends[(np.arange(6)[:, None] + (1, 2, 4, 5)) % 6]
    beside = np.cos(_BESIDE) * ends[:, None] + np.sin(_BESIDE) * others
    shares, near = (np.mean(each @ normals.T > _CAP, axis=-1) for each in (ends, beside))
    crowded = shares > np.maximum(_LEAST_SHARE, _PROMINENCE * near.max(axis=1))
    return (crowded[:3] | crowded[3:]) & (shares[crowded].sum() > _LEAST_IN_ALL)


def _pulls(frames: Floats, normals: Floats, width: float) -> Floats:
    """(frames, 3, n) how much each normal draws each axis: negative for its other end."""
    cosines = frames @ normals.T
    return np.sign(cosines) * np.exp((np.abs(cosines) - 1) / width**2)


def _judged(frame: Floats, normals: Floats) -> Axes:
    """The same axes, named and turned so as to be nearest to x, y and z."""
    alike = Rotation.create_group("O").as_matrix() @ (frame * np.sign(np.linalg.det(frame)))
    rows = alike[np.trace(alike, axis1=1, axis2=2).argmax()]
    return Axes(rows, faced_axes(rows, normals))


def _edges(segments: Floats, camera: Floats, side: int) -> _Edges:
    rays = end_rays(segments, camera)
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    poles = normalised(np.cross(rays[:, 0], rays[:, 1]))
    return _Edges(
        poles, normalised(rays.sum(axis=1)), lengths / (lengths.sum() + _FEW_EDGES * side)
    )


def _fit(frames: Floats, normals: Floats, edges: _Edges) -> tuple[Floats, float]:
    """The best of some frames after Gauss–Newton on the angles by which edges and normals miss."""
    for width in _EDGE_WIDTHS:
        # The sine of the angle at an edge's middle between it and the way to a vanishing point.
        reaches = np.sqrt(np.maximum(1 - (frames @ edges.middles.T) ** 2, 1e-6))
        misses = frames @ edges.poles.T / reaches
        is_nearest = np.abs(misses) == np.abs(misses).min(axis=1, keepdims=True)
        weights = np.exp(-((misses / width) ** 2) / 2) * is_nearest * edges.weights
        slopes = np.cross(frames[:, :, None], edges.poles) / reaches[..., None]
        weighted = slopes * weights[..., None]
        curvature = (weighted.mT @ slopes).sum(axis=1)
        gradient = np.einsum("faki,fak->fi", weighted, misses)
        pulls = _pulls(frames, normals, 2 * _WIDTHS[-1]) / len(normals)
        shares = np.abs(pulls).sum(axis=2)
        across = np.eye(3) - frames[..., None] * frames[..., None, :]
        curvature += _NORMALS_IN_FIT * np.einsum("fa,faij->fij", shares + 1e-3, across)
        gradient -= _NORMALS_IN_FIT * np.cross(frames, pulls @ normals).sum(axis=1)
        steps = np.linalg.solve(curvature, -gradient[..., None])[..., 0]
        frames = frames @ Rotation.from_rotvec(steps).as_matrix().mT
    scores = weights.sum(axis=(1, 2)) + _NORMALS_IN_CHOICE * shares.sum(axis=1)
    return frames[scores.argmax()], float(scores.max())
