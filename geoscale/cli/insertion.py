"""`geoscale scene --insert`"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import geoscale as gs
from geoscale._types import Floats
from geoscale.cli.console import progress
from geoscale.cli.edits import turn_to_z
from geoscale.cli.files import Folder
from geoscale.cli.pictures import read_light, read_material
from geoscale.io.images import write_image
from geoscale.normals.prediction import exposed
from geoscale.scene.gravity.vertical import level
from geoscale.surface.transforms import from_parts
from geoscale.units import in_unit, parse_length

#: A pixel's point is the median of those within so many rows and columns.
_AROUND = 3


class Wanted(NamedTuple):
    mesh: Path | None
    at: tuple[int, int] | None
    height: str | None
    pose: Path | None
    material: str
    light: Path | None
    lamps: list[str] | None

    def check(self, output: Path | None) -> None:
        if self.mesh is None and (self.at or self.height or self.pose or self.light or self.lamps):
            raise gs.InputError("--at, --height, --pose, --light and --lamp need --insert")
        if self.mesh is not None and (output is None or (self.at is None) == (self.pose is None)):
            raise gs.InputError("--insert needs -o, and either --at or --pose")
        if self.height is not None and (
            self.at is None or not 0 < parse_length(self.height, "--height")[0] < np.inf
        ):
            raise gs.InputError("--height must be a positive number, and goes with --at")

    @property
    def files(self) -> list[Path]:
        return list(filter(None, (self.mesh, self.pose, Path(self.material), self.light)))


def write_inserted(
    wanted: Wanted,
    scans: list[gs.Surface],
    color: Path | None,
    up: list[float] | None,
    folder: Folder,
) -> str | None:
    """Returns why the picture is not to be trusted, or was not written."""
    scan = scans[0]
    if scans[1:] or scan.grid is None or scan.colors is None or wanted.mesh is None:
        raise gs.InputError("--insert needs one depth image, with its photograph as --color")
    mesh, brdf = gs.read(wanted.mesh), read_material(wanted.material)
    if wanted.pose is not None:
        pose, *others = gs.read_poses(wanted.pose).values()
        if others:
            raise gs.InputError(f"{wanted.pose}: it holds several poses, and --pose takes one")
    elif up is None or wanted.at is None:
        return "the frame does not show which way is up; give --pose"
    else:
        mesh = mesh.to_unit(scan.unit) if mesh.unit and scan.unit else mesh
        if mesh.up is not None:
            mesh = mesh.transformed(turn_to_z(mesh.up))
        height = None if wanted.height is None else in_unit(wanted.height, scan.unit, "--height")
        pose = _standing(mesh, _point_at(scan, *wanted.at), np.array(up), height)
    progress("rendering")
    light = read_light(wanted.light, wanted.lamps)
    photo = scan.colors[scan.grid] * (scan.grid >= 0)[..., None] if color is None else color
    found = gs.scene.insert(photo, scan, mesh, pose, brdf, light)
    if found.coverage.any():
        write_image(folder.file("inserted.png"), exposed(found.image))
    return found.reason


def _point_at(scan: gs.Surface, row: int, col: int) -> Floats:
    assert scan.grid is not None
    if not (0 <= row < scan.grid.shape[0] and 0 <= col < scan.grid.shape[1]):
        raise gs.InputError("--at is outside the {} rows and {} columns".format(*scan.grid.shape))
    near = scan.grid[
        max(row - _AROUND, 0) : row + _AROUND + 1, max(col - _AROUND, 0) : col + _AROUND + 1
    ]
    if (near < 0).all():
        raise gs.InputError("nothing was measured at the pixel of --at")
    return np.median(scan.points[near[near >= 0]], axis=0)


def _standing(mesh: gs.Surface, point: Floats, up: Floats, height: float | None) -> Floats:
    """Scan from mesh, with the middle of its bottom at a point and its −y towards the camera."""
    low, high = mesh.points.min(axis=0), mesh.points.max(axis=0)
    if height is not None and low[2] == high[2]:
        raise gs.InputError("the mesh is flat along z, and cannot be given a --height")
    away = level(point, up)
    linear = np.column_stack([np.cross(away, up), away, up])
    linear *= 1.0 if height is None else height / (high - low)[2]
    return from_parts(linear, point - linear @ np.append((low + high)[:2] / 2, low[2]))
