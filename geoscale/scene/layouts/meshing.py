"""The triangles of an empty room, in its plan's frame."""

from itertools import combinations, pairwise

import numpy as np
from matplotlib.path import Path
from numpy.typing import NDArray
from trimesh.intersections import slice_faces_plane

from geoscale._types import Floats
from geoscale.scene.layouts.levels import RoomLevels
from geoscale.scene.layouts.plan import Opening, Plan, Wall, signed_area
from geoscale.surface.prisms import cap_triangles

#: The sRGB colours of the faces.
COLORS = {"room": (225, 222, 215), "door": (150, 95, 45), "window": (110, 175, 230)}


def room_triangles(plan: Plan, levels: RoomLevels) -> tuple[Floats, NDArray[np.uint8]]:
    """(m, 3, 3) corners, which face into the room, and (m, 3) the colour of each triangle."""
    parts = []
    for number, wall in enumerate(plan.walls):
        parts += _wall_parts(wall, [each for each in plan.openings if each.wall == number], levels)
    for rings in _rooms(plan.outlines):
        flat = np.dstack([np.vstack(rings)[cap := cap_triangles(rings)], np.zeros(cap.shape)])
        if levels.floor is not None:
            parts.append((flat, "room"))
        for slopes in levels.roof:
            piece = _under(flat[:, ::-1], slopes, levels.roof)
            parts.append(
                (piece + (piece @ (*slopes[:2], 0) + slopes[2])[..., None] * (0, 0, 1), "room")
            )
    colors = np.repeat(
        [COLORS[kind] for _, kind in parts], [len(each) for each, _ in parts], axis=0
    )
    return np.vstack([each for each, _ in parts]), colors.astype(np.uint8)


def _wall_parts(
    wall: Wall, openings: list[Opening], levels: RoomLevels
) -> list[tuple[Floats, str]]:
    """In upright bands, which are parted at the openings and at the ceiling's ridges."""
    run = wall.end - wall.start
    spans = [(np.array(each[2:4]) - wall.start) @ run / (run @ run) for each in openings]
    shares = [0.0, 1.0, *np.ravel(spans)]
    for one, other in combinations(levels.roof, 2):
        first, last = np.column_stack([wall[:2], (1, 1)]) @ (one - other)
        shares += [first / (first - last)] if first * last < 0 else []
    parts = []
    for ends in map(np.array, pairwise(np.unique(np.round(shares, 9).clip(0, 1)))):
        feet = np.outer(1 - ends, wall.start) + np.outer(ends, wall.end)
        tops = levels.ceiling_over(feet).clip(0) if len(levels.roof) else np.full(2, levels.top)
        rows = [(0.0, "room")]
        for opening, (first, last) in zip(openings, spans, strict=True):
            if first < ends.mean() < last:
                rows += [(opening.bottom, opening.kind), (opening.top, "room")]
        for (low, kind), (high, _) in pairwise(
            [*sorted(rows, key=lambda row: row[0]), (np.inf, "")]
        ):
            quad = np.array(
                [
                    [*foot, min(z, top)]
                    for foot, top in zip(feet, tops, strict=True)
                    for z in (low, high)
                ]
            )
            parts.append((quad[[[0, 1, 3], [0, 3, 2]]][quad[[1, 3], 2] > quad[[0, 2], 2]], kind))
    return parts


def _under(corners: Floats, slopes: Floats, roof: Floats) -> Floats:
    """The parts of some level triangles over which one plane of a ceiling is the lowest."""
    for a, b, c in roof - slopes:
        if (square := a * a + b * b) > 0 and len(corners):
            faces, origin = (
                np.arange(3 * len(corners)).reshape(-1, 3),
                -c * np.array([a, b, 0]) / square,
            )
            normal = np.array([a, b, 0]) / np.sqrt(square)
            vertices, faces, _ = slice_faces_plane(corners.reshape(-1, 3), faces, normal, origin)
            corners = vertices[faces].reshape(-1, 3, 3)
    return corners


def _rooms(outlines: list[Floats]) -> list[list[Floats]]:
    """Each anticlockwise outline, and then the pillars within it."""
    pillars = [each for each in outlines if signed_area(each) < 0]
    return [
        [outline, *(each for each in pillars if Path(outline).contains_point(tuple(each[0])))]
        for outline in outlines
        if signed_area(outline) > 0
    ]
