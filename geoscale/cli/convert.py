"""`geoscale convert`"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import at_end, progress, report, running
from geoscale.cli.options import Camera, Color, DepthScale, Json, Masks

if TYPE_CHECKING:
    from geoscale.cli.files import Inputs

_POSES = ".json", ".aln", ".conf", ".tum", ".kitti", ".log"
#: The formats that keep a scan's pose beside its points.
_WITH_POSES = ".ply", ".pcd", ".e57"


def convert(
    paths: Annotated[
        list[Path],
        Argument(metavar="INPUTS... OUTPUT", help="Files or folders, then the file to write."),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Or name the output here.")
    ] = None,
    spacing: Annotated[
        float | None, Option(help="Thin each scan to points at least this far apart.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the output if it is there.")
    ] = False,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Write scans, or their poses, in the format that the output's name gives.

    Several scans stay apart in E57. For other formats they are moved by their poses and merged.
    """
    from geoscale.cli.files import Inputs, check_not_input
    from geoscale.io.storage import suffix_of
    from geoscale.io.writing import IN_PIECES, SUFFIXES

    with running():
        if output is None:
            *paths, output = paths
        if not paths:
            raise gs.InputError(f"name the file to write too, as in: convert {output} out.laz")
        if (suffix := output.suffix.lower()) not in SUFFIXES + _POSES:
            raise gs.InputError(
                f"{output}: the name must end in one of {', '.join(SUFFIXES + _POSES)}"
            )
        if output.exists() and not overwrite:
            raise gs.InputError(f"{output} is there already; --overwrite replaces it")
        inputs = Inputs(paths, camera, depth_scale, masks, color)
        if suffix in _POSES and all(suffix_of(path) in (*_POSES, ".txt") for path in paths):
            check_not_input([output], paths)
            facts = _write_poses(output, [item for p in paths for item in gs.read_poses(p).items()])
        elif spacing is None and suffix in IN_PIECES and (large := _large_scan(inputs)):
            check_not_input([output], inputs.files([large.sample]))
            facts = _write_pieces(output, large)
        else:
            scans = [scan for index in range(len(paths)) for scan in inputs.read(index)]
            check_not_input([output], inputs.files(scans))
            scans = scans if spacing is None else [scan.thinned(spacing) for scan in scans]
            if suffix in _POSES:
                facts = _write_poses(output, [_stored_pose(scan, output) for scan in scans])
            else:
                facts = _write_scans(output, scans)
        report(_summary(facts), facts, as_json)


def _large_scan(inputs: "Inputs") -> "gs.Pieces | None":
    """The only input, if it is one scan that is too large to be read whole."""
    from geoscale.io.reading import numbered, read_large, tables_in

    file, number = numbered(inputs.paths[0])
    is_one = len(inputs.paths) == 1 and (number is not None or len(tables_in(file)) == 1)
    return read_large(file, number) if is_one and inputs.color is None else None


def _write_pieces(output: Path, scan: "gs.Pieces") -> dict[str, Any]:
    from geoscale.surface.merging import in_world

    progress(f"writing {output}")
    output.parent.mkdir(parents=True, exist_ok=True)
    scan = scan if output.suffix.lower() in _WITH_POSES else scan.mapped(in_world)
    gs.write(output, scan)
    return {"output": str(output), "scans": 1, "points": scan.count, "not_kept": []}


def _stored_pose(scan: "gs.Surface", output: Path) -> tuple[str, Any]:
    from geoscale.cli.files import relative

    if scan.pose is None:
        raise gs.InputError(f"{scan.name}: it has no pose stored with it")
    return relative(str(scan.name), output.parent), scan.pose


def _write_poses(output: Path, poses: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(poses)) < len(poses):
        raise gs.InputError("two of the poses have the same name; convert one file at a time")
    output.parent.mkdir(parents=True, exist_ok=True)
    gs.write_poses(output, dict(poses))
    return {"output": str(output), "poses": len(poses)}


def _write_scans(output: Path, scans: "list[gs.Surface]") -> dict[str, Any]:
    from geoscale.io.writing import not_kept
    from geoscale.surface.merging import in_world

    progress(f"writing {output}")
    # The summary says what the library would log.
    log = logging.getLogger(not_kept.__module__)
    log.disabled = True
    at_end(lambda _: setattr(log, "disabled", False))
    suffix = output.suffix.lower()
    output.parent.mkdir(parents=True, exist_ok=True)
    if len(scans) > 1:
        gs.write(output, scans)
    else:
        gs.write(output, scans[0] if suffix in _WITH_POSES else in_world(scans[0]))
    return {
        "output": str(output),
        "scans": len(scans),
        "points": sum(len(scan.points) for scan in scans),
        "not_kept": list(dict.fromkeys(name for scan in scans for name in not_kept(scan, suffix))),
    }


def _summary(facts: dict[str, Any]) -> list[str]:
    if "poses" in facts:
        return ["wrote {poses:,} poses to {output}".format(**facts)]
    origin = " of {scans:,} scans" if facts["scans"] > 1 else ""
    lines = [("wrote {points:,} points" + origin + " to {output}").format(**facts)]
    return lines + [f"not kept: {', '.join(facts['not_kept'])}"] * bool(facts["not_kept"])
