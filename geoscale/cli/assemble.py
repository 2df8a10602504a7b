"""`geoscale assemble`"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.aligned import format_of
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import Camera, Color, DepthScale, Json, Masks, Output, Scale

if TYPE_CHECKING:
    from geoscale._types import Floats
    from geoscale.cli.files import Folder

#: Scans that all come in one of these formats go out in it too.
_SURVEYS = "points.las", "points.laz", "points.e57"
_MESHES = "mesh.ply", "mesh.glb"
_TRAJECTORIES = "trajectory.tum", "trajectory.log"
RESULTS = (
    "assembly.json",
    "assembly.png",
    "report.html",
    *(
        f"group_{'[0-9]' * digits}_{end}"
        for digits in range(1, 5)
        for end in ("points.ply", "poses.json", "poses.aln", *_MESHES, *_TRAJECTORIES, *_SURVEYS)
    ),
)
#: The groups in assembly.png. The report has them all.
_MOST_PICTURED = 6
_OF_LINKS = (
    *("source", "target", "overlap", "support", "reason", "residual", "settled_by"),
    *("uncertainty", "is_bridge", "weak"),
)


class Format(StrEnum):
    E57 = "e57"
    LAS = "las"
    LAZ = "laz"


def assemble(
    paths: Annotated[list[Path], Argument(metavar="SCANS...", help="Files or folders.")],
    output: Output = None,
    scale: Scale = False,
    initial: Annotated[
        Path | None, Option(metavar="FILE", help="Rough poses by file name: .json, .aln or .conf.")
    ] = None,
    stored_poses: Annotated[
        bool, Option("--stored-poses", help="Start from the poses stored with the scans.")
    ] = False,
    keep_backdrop: Annotated[
        bool, Option("--keep-backdrop", help="Do not set aside what stays put round a turntable.")
    ] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Register the pairs on this Dask cluster.")
    ] = None,
    spacing: Annotated[
        float | None,
        Option(metavar="LENGTH", help="Thin the merged cloud to points at least this far apart."),
    ] = None,
    format: Annotated[
        Format | None,
        Option(
            case_sensitive=False,
            help="Write the points in this format too. E57 keeps the stations apart.",
            show_default="that of the scans",
        ),
    ] = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Sort a pile of scans into objects, and make a model of each.

    Run again with the same -o, it goes on from the pairs that it had finished.
    """
    from geoscale.cli.files import Folder, Inputs

    with running():
        if spacing is not None and not 0 < spacing < math.inf:
            raise gs.InputError(f"--spacing must be a positive number, not {spacing}")
        if spacing is not None and output is None:
            raise gs.InputError("--spacing needs -o, the folder to write the merged cloud to")
        if format is not None and output is None:
            raise gs.InputError("--format needs -o, the folder to write the points to")
        inputs = Inputs(paths, camera, depth_scale, masks, color)
        scans = [scan for index in range(len(paths)) for scan in inputs.read(index)]
        poses = [scan.pose if stored_poses else None for scan in scans]
        if stored_poses and all(pose is None for pose in poses):
            raise gs.InputError("--stored-poses was given, but no scan has a pose stored with it")
        poses = poses if initial is None else _named_poses(initial, scans, poses)
        read = inputs.files(scans) + ([] if initial is None else [initial])
        folder = None if output is None else Folder(output, RESULTS, read)
        with _cluster(scheduler) as executor:
            resume = None if output is None else output / "pairs"
            result = gs.assemble(
                scans,
                scale=scale,
                initial=poses,
                keep_backdrop=keep_backdrop,
                executor=executor,
                resume=resume,
                progress=progress,
            )
        conclude(result, scans, folder, as_json, spacing, format)


def _named_poses(
    path: Path, scans: "list[gs.Surface]", otherwise: "list[Floats | None]"
) -> "list[Floats | None]":
    """A name is a path from the file's folder or, if no other has it, the last part of one."""
    named = gs.read_poses(path)
    by_path = {(path.parent / name).resolve(): pose for name, pose in named.items()}
    ends = [Path(name).name.removesuffix(".ply") for name in named]
    by_end = {
        end: pose for end, pose in zip(ends, named.values(), strict=True) if ends.count(end) == 1
    }
    files = [Path(scan.name or "") for scan in scans]
    found = [
        by_path.get(file.resolve(), by_end.get(file.name.removesuffix(".ply"))) for file in files
    ]
    if all(pose is None for pose in found):
        raise gs.InputError(f"{path}: it names none of the scans")
    return [stored if pose is None else pose for pose, stored in zip(found, otherwise, strict=True)]


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    from geoscale._extras import import_extra

    progress(f"connecting to {address}")
    try:
        client = import_extra("distributed", "cluster").Client(address)
    except (OSError, ValueError) as error:
        raise gs.InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client


def conclude(
    result: "gs.Assembly",
    scans: "list[gs.Surface]",
    folder: "Folder | None",
    as_json: bool,
    spacing: float | None = None,
    format: Format | None = None,
) -> None:
    """Write and print an assembly, and exit with 1 if no two scans fit."""
    from geoscale.assembly.groups import why_weak

    names = [scan.name or "" for scan in scans]
    summary = [result.backdrop_note] if result.backdrop_note else []
    for number, group in enumerate(result.groups, 1):
        summary.append(f"group {number}: {len(group.poses)} scans")
        summary += [f"  {i:3} {names[i]}  residual {group.residuals[i]:.3g}" for i in group.poses]
        if loops := [loop for loop in result.loops if loop.scans[0] in group.poses]:
            worst = max(loop.misclosure for loop in loops)
            summary.append(f"  loops closed: {len(loops)}; the worst misclosure was {worst:.3g}")
        summary += [
            f"  weak link {link.source}–{link.target}: {why_weak(link)}"
            for link in result.weak_links
            if link.source in group.poses
        ]
    summary += [f"left out: {i} {names[i]}: {result.reasons[i]}" for i in result.unplaced]
    facts = {
        "format": "geoscale assembly",
        "version": 1,
        "scans": names,
        "groups": [
            [
                {
                    "scan": i,
                    "pose": pose.tolist(),
                    "residual": group.residuals[i],
                    "uncertainty": group.uncertainties[i]._asdict(),
                }
                for i, pose in group.poses.items()
            ]
            for group in result.groups
        ],
        "unplaced": [{"scan": index, "reason": result.reasons[index]} for index in result.unplaced],
        "links": [{key: getattr(link, key) for key in _OF_LINKS} for link in result.links],
        "loops": [vars(loop) for loop in result.loops],
        "backdrop": [
            {"scan": index, "points": int(mask.sum())} for index, mask in result.backdrop.items()
        ],
    }
    if folder is not None:
        folder.write_json("assembly.json", facts)
        for number, group in enumerate(result.groups, 1):
            progress(f"writing the poses, the points and the mesh of group {number}")
            _write_poses(group, names, folder, f"group_{number}_")
            _write_points(group, spacing, format, folder, f"group_{number}_")
            summary += _write_mesh(group, folder, f"group_{number}_")
        _write_report(result, scans, folder)
        summary.append(folder.finish())
    report(summary, facts, as_json)
    if not result.groups:
        raise Exit(NO_ANSWER)


def _write_poses(group: "gs.Group", names: list[str], folder: "Folder", prefix: str) -> None:
    from geoscale.surface.transforms import scale_of

    poses = {folder.relative(names[index]): group.poses[index] for index in sorted(group.poses)}
    gs.write_poses(folder.file(f"{prefix}poses.json"), poses)
    if all(name.isprintable() and "#" not in name and name == name.strip() for name in poses):
        gs.write_poses(folder.file(f"{prefix}poses.aln"), poses)
    if all(math.isclose(scale_of(pose), 1, rel_tol=1e-6) for pose in poses.values()):
        for name in _TRAJECTORIES:
            gs.write_poses(folder.file(prefix + name), poses)


def _write_points(
    group: "gs.Group", spacing: float | None, format: Format | None, folder: "Folder", prefix: str
) -> None:
    cloud = group.surface() if spacing is None else group.surface().thinned(spacing)
    gs.write(folder.file(f"{prefix}points.ply"), cloud)
    own, *others = {
        f"points.{format}" if format else f"points{format_of(scan)}" for scan in group.scans()
    }
    if own in _SURVEYS and not others:
        # E57 keeps the scans apart, and so whole.
        stations = [replace(scan, faces=None) for scan in group.scans()]
        gs.write(folder.file(prefix + own), stations if own == "points.e57" else cloud)


def _write_mesh(group: "gs.Group", folder: "Folder", prefix: str) -> list[str]:
    """Returns what the user should be told of the files that cannot be written."""
    from geoscale.plot.assembly import placed_scans
    from geoscale.plot.upright import upright

    notes, up = [], upright(placed_scans(group)).up
    for name in _MESHES:
        path = folder.file(prefix + name)
        try:
            gs.write(path, group.mesh(), up=up if path.suffix == ".glb" else None)
        except gs.InputError as error:
            notes.append(f"no {path.name}: {str(error).removeprefix(f'{path}: ')}")
    return notes


def _write_report(result: "gs.Assembly", scans: "list[gs.Surface]", folder: "Folder") -> None:
    from geoscale.plot.assembly import draw_groups
    from geoscale.plot.figures import save

    progress("writing the report")
    gs.show(result, path=folder.file("report.html"))
    if pictured := {
        f"group {n}": group for n, group in enumerate(result.groups[:_MOST_PICTURED], 1)
    }:
        save(draw_groups(scans, pictured), folder.file("assembly.png"))
