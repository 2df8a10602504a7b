"""What `geoscale convert` does to scans between reading and writing them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.pieces import Pieces
from geoscale.surface.editing.cutting import cropped
from geoscale.surface.merging import crs_after, in_world, merged
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, from_parts, normalised
from geoscale.units import in_unit, length_text

_Z = np.array([0.0, 0.0, 1.0])


def crop(scans: list[Pieces], box: str) -> list[Pieces]:
    """The scans that reach into a box, each with only what lies in it."""
    words = [word.strip() for word in box.split(",")] if "," in box else box.split()
    if len(words) != 6:
        raise InputError(f"--crop takes two corners, X,Y,Z,X,Y,Z, not {box!r}")
    parts = []
    for scan in scans:
        unit = in_world(scan.sample).unit
        ends = np.repeat([-np.inf, np.inf], 3)
        bounds = [
            in_unit(w, unit, "--crop") if w else end for w, end in zip(words, ends, strict=True)
        ]
        parts.append(_cropped(scan, *np.sort(np.reshape(bounds, (2, 3)), axis=0)))
    if not any(parts):
        raise InputError("no point lies in the box of --crop")
    return list(filter(None, parts))


def _cropped(scan: Pieces, low: Floats, high: Floats) -> Pieces | None:
    def pieces() -> Iterator[Surface]:
        return filter(None, (cropped(piece, low, high) for piece in scan))

    sample = cropped(scan.sample, low, high) or next(pieces(), None)
    return None if sample is None else Pieces(sample, None if scan.is_whole else pieces)


def transform(scans: list[Pieces], path: Path) -> list[Pieces]:
    """One matrix moves one scan's points, or several scans' world. Several are the scans' poses."""
    poses = gs.read_poses(path)
    if len(poses) == 1:
        (matrix,) = poses.values()
        return [_placed(scan, matrix, len(scans), of_world=len(scans) > 1) for scan in scans]
    return [
        _placed(scan, pose, len(scans), of_world=False)
        for scan, pose in zip(scans, _poses_of(scans, poses, path), strict=True)
    ]


def _poses_of(scans: list[Pieces], poses: dict[str, Floats], path: Path) -> list[Floats]:
    """By the scans' names, from the file's folder or without any; a trajectory's, in order."""
    by_path = {(path.parent / name).resolve(): pose for name, pose in poses.items()}
    by_name = {Path(name).name: pose for name, pose in poses.items()}
    by_name = by_name if len(by_name) == len(poses) else {}
    files = [Path(str(scan.sample.name)) for scan in scans]
    found = [
        by_path.get(file.resolve(), by_name.get(file.name, by_name.get(file.stem)))
        for file in files
    ]
    is_numbered = list(poses) == list(map(str, range(len(poses))))
    is_timed = all(name.replace(".", "", 1).isdecimal() for name in poses)
    lacking = [file for file, pose in zip(files, found, strict=True) if pose is None]
    if len(poses) == len(scans) and (is_numbered or (is_timed and lacking)):
        return list(poses.values())
    if lacking:
        raise InputError(f"{path}: none of its {len(poses)} poses is named for {lacking[0]}")
    return [pose for pose in found if pose is not None]


def _placed(scan: Pieces, matrix: Floats, count: int, *, of_world: bool) -> Pieces:
    """One of several scans stays in its own frame, with a new pose. A single scan is moved."""
    pose = scan.sample.pose
    pose = matrix @ pose if of_world and pose is not None else matrix
    crs = crs_after(scan.sample, pose)
    posed = scan.mapped(lambda piece: replace(piece, pose=pose, crs=crs))
    return posed if count > 1 else posed.mapped(in_world)


def stand_upright(scans: list[Pieces]) -> tuple[list[Pieces], str]:
    """With z up, and meshes on the plane z = 0 at the origin; and a line that says how."""
    samples = [in_world(scan.sample) for scan in scans]
    stated = next((each.up for each in samples if each.up is not None), None)
    up = _guessed_up(samples) if stated is None else stated
    turn = turn_to_z(up)
    if all(each.faces is not None for each in samples):
        points = apply(turn, np.vstack([each.points for each in samples]))
        low, high = points.min(axis=0), points.max(axis=0)
        turn[:3, 3] = -np.append((low + high)[:2] / 2, low[2])
    if not np.array_equal(turn, np.eye(4)):
        placed = (_placed(scan, turn, len(scans), of_world=True) for scan in scans)
        scans = [scan.mapped(partial(replace, crs=None)) for scan in placed]
    line = "up was ({:z.3g}, {:z.3g}, {:z.3g})".format(*up.round(3))
    line += "; that is a guess, and --up gives another" * (stated is None)
    return [scan.mapped(_with_z_up) for scan in scans], line


def turn_to_z(up: Floats) -> Floats:
    """The least turn that takes `up` to z. A quarter turn is exact, so that a base stays level."""
    rotation = Rotation.align_vectors([_Z], [up])[0].as_matrix()
    is_square = np.allclose(rotation, rotation.round(), rtol=0, atol=1e-12)
    return from_parts(rotation.round() + 0.0 if is_square else rotation, np.zeros(3))


def _with_z_up(scan: Surface) -> Surface:
    return replace(scan, up=_Z if scan.pose is None else normalised(scan.pose[2, :3]))


def _guessed_up(scans: list[Surface]) -> Floats:
    from geoscale.plot.upright import upright
    from geoscale.scene.gravity.vertical import Placed
    from geoscale.surface.editing.base import resting_up

    seen = upright([Placed(gs.describe(scan)) for scan in scans])
    is_object = not seen.is_scene and all(scan.faces is not None for scan in scans)
    return resting_up(merged(scans)) if is_object else seen.up


def finish_mesh(
    scans: list[Surface], flat_base: bool, faces: int | None
) -> tuple[Surface, list[str]]:
    """The meshes as one, with a flat base and fewer faces if wanted; and lines that say how."""
    from geoscale.surface.editing.base import with_flat_base
    from geoscale.surface.editing.decimation import decimated
    from geoscale.surface.editing.topology import faces_of, open_edges

    for scan in scans:
        if scan.faces is None:
            raise InputError(
                f"--faces and --flat-base are for meshes, and {scan.name} is a {scan.kind}; "
                "geoscale assemble makes a mesh of scans"
            )
    mesh = in_world(scans[0]) if len(scans) == 1 else merged(scans)
    lines = []
    if flat_base:
        mesh, cut = with_flat_base(mesh)
        mesh = mesh.transformed(from_parts(np.eye(3), -_Z * mesh.points[:, 2].min()))
        lines.append(
            f"cut {length_text(cut, mesh.unit, 'mesh')} off the bottom"
            if cut
            else "its base was flat"
        )
    mesh = mesh if faces is None else decimated(mesh, faces, keeps_base=flat_base)
    if flat_base and (count := len(open_edges(faces_of(mesh)))):
        lines.append(f"it is not closed: {count:,} edges are open, where its faces do not fit")
    return mesh, lines
