"""An RGB-D frame as what surrounds an inserted object: it blocks light, and it gives off its own.

All is in the camera's frame.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt, maximum_filter, median_filter, minimum_filter

from geoscale._images import enlarged
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import InputError
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import Tracer
from geoscale.scene.layouts.room import Layout, layout
from geoscale.scene.layouts.shell import FIRST_WALL, FLOOR, NOTHING
from geoscale.scene.objects.furniture import Box, boxes
from geoscale.surface.camera import pixel_rays
from geoscale.surface.frames import furthest_axes, tangent_frames
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, from_parts, inverted, normalised

#: The mesh has about this many vertices along the picture's longer side.
_VERTICES = 128
#: The widest gap in the depths that is filled from its border, in the mesh's steps.
_GAP = 2.0
#: How far in front of an inner corner the mesh may pass, in its steps.
_BRIDGED = 2.0
#: Neighbours are across a jump if their depths differ by this many times their distance apart.
_JUMP = 8.0
#: A surface's thickness, as a multiple of its noise.
_PER_NOISE = 3.0
#: Its least thickness, as a share of its depth.
_PER_DEPTH = 0.003
#: A surface that an object rests on is within so many of its diagonals.
_NEAR = 1.5
#: The object is within this share of its diagonal from that surface's plane.
_RESTS = 0.1
#: A wall's height, over the camera's.
_WALL_HEIGHT = 1.8
#: How far a wall runs on after it leaves the picture, over the camera's height.
_RUNS_ON = 1.2
#: How far the floor reaches beyond the camera and all that it sees, over the camera's height.
_BEYOND = 0.4
#: A box is shrunk by this share, so that it does not cover what was seen of its object.
_SHRUNK = 0.03
#: How far a thing's whole shape may be from what was seen of it, over its longest side.
_SHAPE_ERROR = 0.06


class Panel(NamedTuple):
    """A floor, a wall or a side of a box. It runs on where the camera does not see it."""

    plane: Floats  #: (4,) positive in the room
    corner: Floats  #: (3,) it is the rectangle corner + (0 to 1, 0 to 1) @ sides
    sides: Floats  #: (2, 3)
    pixels: Booleans  #: (rows, cols) those that show its paint

    @classmethod
    def spanning(
        cls, transform: Floats, corner: Floats, sides: Floats, pixels: Booleans
    ) -> "Panel":
        """From other axes, which `transform` leads to. It faces along the sides' cross product."""
        corner = apply(inverted(transform), corner)
        sides = sides @ transform[:3, :3]
        normal = normalised(np.cross(*sides))
        return cls(np.append(normal, -normal @ corner), corner, sides, pixels)


class HiddenShape(NamedTuple):
    """The triangles of a thing's whole shape that the camera does not see."""

    triangles: Floats  #: (n, 3, 3)
    normals: Floats
    pixels: Booleans  #: (rows, cols) those that show its paint


class Surroundings:
    """`depth` (rows, cols) has NaN for none, and `radiance` (rows, cols, 3) is linear."""

    def __init__(self, depth: Floats, radiance: Floats, matrix: Floats) -> None:
        self.camera, self.radiance = Camera(np.eye(4), matrix, depth.shape), radiance
        self.step = max(round(max(depth.shape) / _VERTICES), 1)
        self.coarse = (slice(self.step // 2, None, self.step),) * 2
        gaps, nearest = distance_transform_edt(np.isnan(depth), return_indices=True)
        smooth = median_filter(depth[tuple(nearest)], min(self.step | 1, 5), mode="nearest")
        #: (rows, cols) how far a point may be off.
        self.thickness = _thickness(smooth, gaps == 0, self.coarse)
        is_wide = maximum_filter(gaps > _GAP * self.step, 2 * int(_GAP * self.step) + 1)
        self.depth = np.where(is_wide & (gaps > 0), np.nan, smooth)
        #: (rows, cols) what lies beyond this is hidden.
        self.limits = self.depth + self.thickness

        rays = pixel_rays(matrix, depth.shape)
        scan = Surface.from_grid(rays * depth[..., None], sensor=(0, 0, 0))
        room = layout(scan)
        self._boxes, self._indices = boxes(room), scan.indices
        #: (rows, cols) the layout's label of what each pixel shows.
        self.labels: Integers = np.full(depth.shape, NOTHING)
        if room and room.labels is not None and room.depth is not None:
            self.labels = np.where(np.abs(room.depth - smooth) < self.thickness, room.labels, -1)
            self.labels[~self.is_seen] = NOTHING
            self.depth = np.where(self.labels == NOTHING, self.depth, room.depth)
        self.points = rays * self.depth[..., None]
        self.distance = float(np.nanmedian(self.depth))

        grid = Surface.from_grid(self.points[self.coarse], sensor=(0, 0, 0))
        assert grid.grid is not None
        angle = self.step / abs(matrix[0, 0])
        self.mesh = _mesh(grid, _JUMP * angle)
        self.normals = grid.normals[enlarged(grid.grid, self.step, depth.shape)]
        self.floor, self.walls = self._continued(room) if room else (None, [])

        around = 2 * self.step + 1
        is_flat = minimum_filter(self.labels, around) == maximum_filter(self.labels, around)
        is_flat &= self.labels != NOTHING
        # The mesh cuts across inner corners, and the way to the camera leads out from under it.
        rough = self.thickness[..., None] * self.normals - _BRIDGED * angle * self.points
        #: (rows, cols, 3) the way out of the noise, from where rays are cast against the mesh.
        self.lifts = np.where(is_flat[..., None], -_PER_DEPTH * self.points, rough)

    def _continued(self, room: Layout) -> tuple[Panel | None, list[Panel]]:
        """The room's floor and walls. Their pixels are given their planes' normals."""
        to_plan, floor, walls = room.transform, None, list[Panel]()
        if (self.labels == FLOOR).any():
            self.normals[self.labels == FLOOR] = to_plan[2, :3]
            floor = self._level(to_plan, self.labels == FLOOR)
        if not (self.labels >= FIRST_WALL).any():
            return floor, walls
        unit, corners = to_plan[2, 3], np.array([each[:2] for each in room.plan.walls])
        highest = np.nanmax(self.points @ to_plan[2, :3]) + unit
        top = room.plan.height or max(_WALL_HEIGHT * unit, highest)
        for label, ends in enumerate(corners, FIRST_WALL):
            along = normalised(ends[1] - ends[0])
            is_free = np.isclose(corners.reshape(-1, 1, 2), ends).all(axis=2).sum(axis=0) == 1
            start, end = ends + np.outer(_RUNS_ON * unit * is_free * (-1, 1), along)
            sides = np.array([[0, 0, top], [*(end - start), 0]])
            is_own = self.labels == label
            pixels = is_own if is_own.any() else self.labels >= FIRST_WALL
            walls.append(Panel.spanning(to_plan, np.append(start, 0), sides, pixels))
            self.normals[is_own] = walls[-1].plane[:3]
        return floor, walls

    def _level(self, transform: Floats, pixels: Booleans) -> Panel:
        """The plane z = 0 of some axes, under all that is seen and under the camera."""
        places = apply(transform, np.vstack([self.points[self.is_seen][::7], np.zeros(3)]))[:, :2]
        margin = _BEYOND * transform[2, 3]
        low = places.min(axis=0) - margin
        high = places.max(axis=0) + margin
        return Panel.spanning(
            transform, np.append(low, 0), np.eye(2, 3) * (high - low)[:, None], pixels
        )

    @property
    def is_seen(self) -> Booleans:
        return ~np.isnan(self.depth)

    def pixels_of(self, points: Floats) -> tuple[tuple[Integers, ...], Booleans]:
        """The rows and columns nearest to points (n, 3), and whether these are in the picture."""
        places = self.camera.project(points).round()
        inside = places.clip(0, np.subtract(self.camera.shape, 1))
        return tuple(inside.astype(int).T), (places == inside).all(axis=1)

    def is_empty(self, points: Floats) -> Booleans:
        """Whether the camera saw past points (n, 3)."""
        pixels, is_inside = self.pixels_of(points)
        return is_inside & ~(self.depth[pixels] - 2 * self.thickness[pixels] < points[:, 2])

    def furniture_around(self, point: Floats) -> list[Panel | HiddenShape]:
        """What is hidden of the things in the room, but of a plain box that holds a point."""
        parts = list[Panel | HiddenShape]()
        for box in self._boxes:
            pixels = np.zeros(self.depth.shape, bool)
            pixels.flat[self._indices[box.indices]] = True
            if box.kind is not None:
                parts.append(self._hidden(box, pixels))
            elif (np.abs(apply(inverted(box.transform), point)) > box.extents / 2).any():
                parts += [each for each in _sides(box, pixels) if each.plane[3] < 0]
        return parts

    def _hidden(self, box: Box, pixels: Booleans) -> HiddenShape:
        """Those that face the camera just behind its points are what it saw, and are left out."""
        mesh = box.mesh()
        middles, normals = mesh.triangles_center, mesh.face_normals
        at, is_inside = self.pixels_of(middles)
        behind = middles[:, 2] - self.limits[at]
        is_facing = np.vecdot(middles, normals) < 0
        is_shown = behind < is_facing * _SHAPE_ERROR * box.extents.max()
        is_kept = ~(is_inside & is_shown) & normals.any(axis=1)
        return HiddenShape(mesh.triangles[is_kept], normals[is_kept], pixels)

    def ground_of(self, mesh: Tracer) -> Panel | None:
        """The floor; without one, the table or the wall whose plane a mesh touches."""
        if self.floor is not None:
            return self.floor
        some = self.is_seen[self.coarse]
        points, normals = self.points[self.coarse][some], self.normals[self.coarse][some]
        is_near = np.linalg.norm(mesh.centre - points, axis=1) < _NEAR * mesh.diagonal
        vertices = mesh.mesh.points[:: 1 + len(mesh.mesh.points) // 2000]
        lowest = (normals[is_near] @ vertices.T).min(axis=1)
        gaps = lowest - np.vecdot(normals[is_near], points[is_near])
        is_near[is_near] = np.abs(gaps) < _RESTS * mesh.diagonal
        if not is_near.any():
            return None
        normals = normals[is_near]
        is_alike = normals[:: 1 + len(normals) // 100] @ normals.T > 0.9
        # What faces up in the picture counts for far more.
        own = is_alike[(is_alike @ np.exp(-4 * normals[:, 1])).argmax()]
        normal = normalised(normals[own].mean(axis=0))
        axes = tangent_frames(normal, furthest_axes(normal))
        transform = from_parts(axes, -axes @ points[is_near][own].mean(axis=0))
        pixels = np.zeros(self.depth.shape, bool)
        pixels[self.coarse][*(each[is_near][own] for each in np.nonzero(some))] = True
        return self._level(transform, pixels)


def _sides(box: Box, pixels: Booleans) -> Iterator[Panel]:
    """All but the bottom, facing out."""
    edges = np.diag((1 - _SHRUNK) * box.extents)
    for axis, sign in (0, 1), (0, -1), (1, 1), (1, -1), (2, 1):
        sides = edges[[axis - 2, axis - 1]][::sign]
        corner = (sign * edges[axis] - sides.sum(axis=0)) / 2
        if np.cross(*sides).any():
            yield Panel.spanning(inverted(box.transform), corner, sides, pixels)


def _thickness(depth: Floats, is_measured: Booleans, coarse: tuple[slice, ...]) -> Floats:
    """Noise grows as the square of the depth."""
    bends = np.abs(np.diff(1 / depth[coarse], 2, axis=1))[is_measured[coarse][:, 1:-1]]
    # The largest are edges. Of a normal law, the rest have 0.66 of the deviation as their mean, and
    # a second difference has √6 times the noise. A median would be 0 for depths that come in steps.
    noise = bends[bends <= np.quantile(bends, 0.9)].mean() / 1.61 if bends.size else 0.0
    return np.maximum(_PER_NOISE * noise * depth**2, _PER_DEPTH * depth)


def _mesh(grid: Surface, jump: float) -> Surface:
    """The triangles of a range image, but for those whose depths differ by more than a share."""
    assert grid.grid is not None
    a, b, c, d = grid.grid[:-1, :-1], grid.grid[:-1, 1:], grid.grid[1:, :-1], grid.grid[1:, 1:]
    faces = np.concatenate([np.dstack([a, c, b]), np.dstack([b, c, d])]).reshape(-1, 3)
    faces = faces[(faces >= 0).all(axis=1)]
    faces = faces[np.ptp(np.log(grid.points[faces, 2]), axis=1) < jump]
    if not len(faces):
        raise InputError("the scan has too few depths to make a surface of")
    return Surface.from_mesh(grid.points, faces)
