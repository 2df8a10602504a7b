"""`primitives`: from patches of cells to faces that are measured on the points themselves."""

from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from geoscale._tables import middle
from geoscale._types import Floats, Integers
from geoscale.features.described import Features, Matchable, describe
from geoscale.features.primitives.exact import mesh_faces, twin_sides
from geoscale.features.primitives.result import Cylinder, Plane, Primitives, Sphere
from geoscale.features.primitives.search import Search, ShapePatch
from geoscale.features.primitives.shapes import UnboundedShape
from geoscale.scalespace.space import CELL, scale_space
from geoscale.surface.frames import tangent_frames
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.graph.mesh import faceting, sampled_faces, wound_outward
from geoscale.surface.graph.samples import Cells, links_from
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: Faces are sought among the cells of this level, which are about 25,000.
_LEVEL = 12
#: The least spacing of those cells, as a multiple of the samples' noise.
_CELLS_PER_NOISE = 4.0
#: A depth camera's far walls are rougher than the rest. So what is left of a scan is searched
#: again, on cells that are this many levels coarser.
_COARSER = 3
#: The most such searches.
_PASSES = 3
#: The fewest samples of a mesh's exact cylinder.
_FEWEST = 60
#: A cloud is closed if its mean normal is shorter than this. A hemisphere's is 0.5.
_CLOSED = 0.05
#: A face's thickness on either side, as a multiple of the noise.
_PER_NOISE = 3.0
#: Its least thickness, as a share of a cell.
_PER_CELL = 0.1
#: A sample in a cell on a face's border is the face's if it faces within 45° (this cosine).
_FACING = 0.7
#: The last fit is to the samples within this many times their median distance: 3 σ.
_INLIERS = 4.45


def primitives(scan: Matchable) -> Primitives:
    """The planes, cylinders and spheres of a surface, with their sizes, the largest first.

    Each is one connected face. Free forms, cones and tori give none.

    Parameters
    ----------
    scan : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry

    Examples
    --------
    >>> import trimesh
    >>> primitives(trimesh.creation.annulus(4, 10, height=30, sections=64)).cylinders[1]
    <Cylinder: radius 4, length 30 scan units, concave>
    """
    features = _outward(describe(scan))

    surface, finest = features.surface, _level_for(features, _LEVEL)

    owners = None if surface.faces is None else sampled_faces(surface.points, surface.faces)
    free, faces = np.ones(len(surface.samples.areas), bool), []
    levels = list(range(finest, -1, -_COARSER)[:_PASSES])
    if owners is None:
        # The holes of a thin plate are narrower than the first cells.
        levels[1:1] = {_level_for(features, _LEVEL + _COARSER)} - {finest}
    else:
        levels = [finest]
        for shape, members in _exact_cylinders(surface, owners):
            faces.append(_face(features, shape, members, owners))
            free[members] = False
    for level in levels:
        cells, thickness = _cells(features, level)
        patches = Search(cells, thickness, free[cells.seeds]).patches()
        labels = np.where(free, _labels(features, level, patches), -1)
        for number, patch in enumerate(patches):
            members = np.flatnonzero(labels == number)
            if len(members) >= len(patch.members) / 2:
                faces.append(_face(features, patch.shape, members, owners))
                free[members] = False
    return Primitives(sorted(faces, key=lambda face: -face.area))


def _outward(features: Features) -> Features:
    """A thin plate that was scanned from all round passes for one view, whose normals all look
    one way. A closed cloud keeps its own.
    """
    surface = features.surface
    if surface.sensor is not None or features.viewpoint is None:
        return features
    mean = np.average(surface.samples.normals, axis=0, weights=surface.samples.areas)
    return Features(scale_space(surface)) if np.linalg.norm(mean) < _CLOSED else features


def _exact_cylinders(mesh: Surface, owners: Integers) -> list[tuple[UnboundedShape, Integers]]:
    """Those on which a CAD mesh's corners lie, each with its samples."""
    assert mesh.faces is not None
    corners = mesh.points[mesh.faces]
    normals = normalised(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)))
    kept = np.flatnonzero(normals.any(axis=1))
    faces = wound_outward(mesh.points, mesh.faces)[kept]
    normals = normals[kept] * np.where(faces[:, :1] == mesh.faces[kept, :1], 1, -1)
    found = mesh_faces(corners[kept], normals, twin_sides(distinct(mesh.points)[1][faces]))
    labels = np.full(len(corners), -1)
    labels[kept] = found.labels
    return [
        (shape, members)
        for label, shape in enumerate(found.shapes)
        if isinstance(shape, UnboundedShape) and shape.kind == "cylinder"
        if len(members := np.flatnonzero(labels[owners] == label)) >= _FEWEST
    ]


def _level_for(features: Features, most: int) -> int:
    space = features.space
    finest = max(space.spacing, _CELLS_PER_NOISE * space.noise)
    return max(min(most, int(space.level_of(finest / CELL))), 0)


def _cells(features: Features, level: int) -> tuple[Cells, float]:
    """The cells, and how far one may lie from its face."""
    cells, surface = features.space.cells(level), features.surface
    least = _PER_CELL * cells.spacing
    if surface.faces is None:
        return cells, max(least, _PER_NOISE * features.noise(level))
    # A mesh's own normals are exact, while a cell's mean rounds every crease.
    points, normals = (values[cells.seeds] for values in features.space.original.samples[:2])
    cells = cells._replace(samples=cells.samples._replace(points=points, normals=normals))
    angle, width = faceting(surface.points, surface.faces)
    return cells, max(least, _PER_NOISE * features.space.noise, angle * width / 8)


def _labels(features: Features, level: int, patches: list[ShapePatch]) -> Integers:
    """Each sample's patch, or −1: the nearest of those that hold its cell or a neighbour."""
    space = features.space
    cells, owners, samples = space.cells(level).samples, space.owners(level), space.original.samples
    labels = np.full(len(owners), -1)
    least = np.full(len(owners), np.inf)
    for number, patch in enumerate(patches):
        ours, theirs = links_from(cells, patch.members)
        # 1 on either side of the border, and 2 within. The last entry is for strays.
        depths = np.zeros(len(cells.points) + 1, np.int8)
        depths[patch.members] = 2
        crossing = depths[theirs] == 0
        depths[np.r_[ours[crossing], theirs[crossing]]] = 1
        near = np.flatnonzero(depths[owners])
        heights, normals = patch.shape.offsets(samples.points[near])
        held = (np.vecdot(normals, samples.normals[near]) > _FACING) | (depths[owners[near]] == 2)
        band = max(patch.thickness, _PER_NOISE * space.noise)
        held &= np.abs(heights) < np.minimum(band, least[near])
        labels[near[held]], least[near[held]] = number, np.abs(heights[held])
    return labels


def _face(
    features: Features, shape: UnboundedShape, members: Integers, owners: Integers | None
) -> Plane | Cylinder | Sphere:
    """`owners` has the triangle of each sample, if the surface is a mesh."""
    surface, samples = features.surface, features.space.original.samples
    points = samples.points[members]
    shape = _fitted(shape, points)
    if surface.faces is None or owners is None:
        indices = np.flatnonzero(np.isin(surface.nearest_samples, members))
    else:
        counts = np.bincount(owners)
        triangles = np.flatnonzero(2 * np.bincount(owners[members], None, len(counts)) > counts)
        indices = np.unique(surface.faces[triangles])
        # The corners of a CAD model's facets lie on the true shape, and their middles within it.
        if len(triangles) and 2 * counts[triangles].sum() > len(members):
            points = surface.points[indices]
            shape = _fitted(shape, points)
    common: dict[str, Any] = {
        "area": float(samples.areas[members].sum()),
        "rmse": float(np.sqrt(np.mean(shape.offsets(points)[0] ** 2))),
        "indices": indices,
        "unit": surface.unit,
    }
    if shape.kind == "plane":
        return Plane(**_rectangle(shape, points), normal=shape.axis, **common)
    common |= {"radius": abs(shape.radius), "concave": shape.radius < 0}
    if shape.kind == "sphere":
        return Sphere(shape.centre, **common)
    axis = shape.axis * np.sign(shape.axis[np.abs(shape.axis).argmax()])
    along = (points - shape.centre) @ axis
    centre = shape.centre + axis * (along.min() + along.max()) / 2
    arc = _arc(shape, samples.points[members])
    return Cylinder(centre, axis=axis, length=float(np.ptp(along)), arc=arc, **common)


def _fitted(shape: UnboundedShape, points: Floats) -> UnboundedShape:
    for _ in range(2):
        gaps = np.abs(shape.offsets(points)[0])
        shape = shape.fitted(points[gaps <= _INLIERS * middle(gaps)])
    return shape


def _rectangle(shape: UnboundedShape, points: Floats) -> dict[str, Any]:
    """The smallest rectangle around points has a side along an edge of their hull."""
    basis = tangent_frames(shape.axis)[:2]
    flat = (points - shape.centre) @ basis.T
    hull = flat[ConvexHull(flat, qhull_options="QJ").vertices]
    sides = normalised(hull - np.roll(hull, 1, axis=0))
    sides = sides[sides.any(axis=1)]
    frames = np.stack([sides, sides[:, ::-1] * (-1, 1)], axis=1)
    places = frames @ hull.T
    extents = np.ptp(places, axis=2)
    best = extents.prod(axis=1).argmin()
    axes, order = frames[best] @ basis, np.argsort(-extents[best])
    centre = shape.centre + (places[best].min(axis=1) + extents[best] / 2) @ axes
    return {"centre": centre, "axes": axes[order], "extents": extents[best][order]}


def _arc(shape: UnboundedShape, points: Floats) -> float:
    """A whole turn, less the widest gap between points."""
    x, y = tangent_frames(shape.axis)[:2] @ (points - shape.centre).T
    angles = np.sort(np.arctan2(y, x))
    return float(2 * np.pi - np.diff(angles, append=angles[0] + 2 * np.pi).max())
