"""The side on which an object stands, and a flat base for it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.surface.editing.closing import closed, level_cap, mass_of, rims
from geoscale.surface.editing.cutting import above
from geoscale.surface.editing.topology import area_vectors, faces_of, with_faces
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: A face touches the ground if it is within this share of the object's size of it.
_TOUCHING = 0.015
#: The largest faces of the convex hull that are tried as the ground.
_MOST_GROUNDS = 100
#: The most faces whose contact is measured.
_MOST_FACES = 100_000
#: The axes that models are drawn or scanned upright along: CAD's, graphics' and a camera's.
_USUAL = np.array([[0.0, 0, 1], [0, 1, 0], [0, -1, 0]])
#: A ground is along one of these if its normal is within about 3° of it.
_ALONG = 0.9986
#: How many times more a contact counts there.
_HABIT = 4.0
#: The cuts that are tried, as shares of the object's height.
_CUTS = np.arange(1, 21) / 200
#: A base is large enough once a cut at twice the height would make it only this much larger.
_GROWTH = 1.3
#: A base is flat already if its vertices are level to this share of the object's height.
_FLAT = 1e-5


def resting_up(mesh: Surface) -> Floats:
    """Up, if a mesh stands where it touches the ground most and does not tip over."""
    mesh = closed(mesh)
    faces = faces_of(mesh)
    points = mesh.points - mass_of(mesh.points, faces)[1]
    vectors, centres = area_vectors(points, faces), points[faces].mean(axis=1)
    # Drawn by area, the faces of a large mesh stand for equal shares of it.
    if len(faces) > _MOST_FACES:
        areas = np.linalg.norm(vectors, axis=1)
        drawn = np.random.default_rng(0).choice(len(faces), _MOST_FACES, p=areas / areas.sum())
        faces, vectors, centres = faces[drawn], normalised(vectors[drawn]), centres[drawn]
    try:
        hull = ConvexHull(points)
    except QhullError:
        return np.linalg.eigh(points.T @ points)[1][:, 0]
    sizes = np.linalg.norm(area_vectors(points, hull.simplices), axis=1)
    ups = np.vstack([_USUAL, -hull.equations[np.argsort(-sizes)[:_MOST_GROUNDS], :3]])
    reach = _TOUCHING * 2 * np.linalg.norm(points, axis=1).max()

    def contact(up: Floats) -> float:
        ground = (points[hull.vertices] @ up).min()
        touching = centres @ up < ground + reach
        feet = points[faces[touching]].reshape(-1, 3)
        if not _holds_origin(feet[feet @ up < ground + reach], up):
            return 0.0
        area = np.maximum(-vectors[touching] @ up, 0).sum()
        return float(area * (_HABIT if (_USUAL @ up > _ALONG).any() else 1.0))

    contacts = np.array(list(map(contact, ups)))
    # Of equal sides, as a box has, the first keeps the mesh as it was drawn.
    return ups[np.argmax(contacts >= 0.99 * contacts.max())]


def _holds_origin(feet: Floats, up: Floats) -> bool:
    """Whether the origin is over the hull of some points: they leave no half turn round it free."""
    if len(feet) < 3:
        return False
    first = normalised(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
    angles = np.sort(np.arctan2(feet @ np.cross(up, first), feet @ first))
    return bool(np.diff(angles, append=angles[0] + 2 * np.pi).max() < np.pi)


def with_flat_base(mesh: Surface) -> tuple[Surface, float]:
    """A closed mesh that stands on a level face, with z up; and the height that was cut off.

    It is the lowest cut that gives a base which holds the centre of mass and is nearly as large as
    it will get, and at most a tenth of the height.
    """
    mesh = closed(mesh)
    points, faces = mesh.points, faces_of(mesh)
    volume, centre = mass_of(points, faces)
    heights = points[:, 2] - points[:, 2].min()
    if not volume > _FLAT * np.ptp(points, axis=0).max() ** 3:
        raise InputError("the mesh encloses no volume, and so cannot be given a base")
    downward, tops = -area_vectors(points, faces)[:, 2], heights[faces].max(axis=1)
    cuts = np.r_[_FLAT, _CUTS] * heights.max()

    def section(cut: float) -> float:
        """Its area is that of the shadow of what lies below it."""
        return float(downward[tops <= cut].sum())

    def stands(cut: float) -> bool:
        return _holds_origin(points[heights <= cut] - centre, _USUAL[0])

    holding = list(filter(stands, cuts))
    if not holding:
        raise InputError(
            "the mesh would tip over on any base in the lowest tenth of its height; stand it "
            "upright first (--upright, or --up)"
        )
    is_large = (cut for cut in holding if section(max(2 * cut, cuts[2])) <= _GROWTH * section(cut))
    cut = next(is_large, holding[len(holding) // 2])
    if cut == cuts[0]:
        return mesh, 0.0
    return _capped(mesh, points[:, 2].min() + cut), float(cut)


def _capped(mesh: Surface, level: float) -> Surface:
    """The closed mesh over a level. Vertices that nearly lie in it are moved into it."""
    heights = mesh.points[:, 2] - level
    heights[np.abs(heights) < _FLAT * np.ptp(heights)] = 0.0
    top = above(mesh, heights)
    assert top is not None
    points, faces = top.points.copy(), faces_of(top)
    is_low = points[:, 2] < level + _FLAT * np.ptp(heights)
    points[is_low, 2] = level
    cap = level_cap(points, [rim for rim in rims(faces) if is_low[rim].all()])
    return with_faces(replace(top, points=points), np.vstack([faces, cap]))
