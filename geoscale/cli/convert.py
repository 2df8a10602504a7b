"""`geoscale convert`"""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import at_end, progress, report, running
from geoscale.cli.options import Camera, Color, DepthScale, Json, Masks, Up
from geoscale.units import as_unit, common_unit, lengths_text, unit_after

if TYPE_CHECKING:
    from geoscale.cli.files import Inputs

_POSES = ".json", ".aln", ".conf", ".tum", ".kitti", ".log"
#: The formats that keep a scan's pose beside its points.
_WITH_POSES = ".ply", ".pcd", ".e57"
#: The formats that have a unit. STL's is only the one that slicers take it to have.
_OWN_UNITS = {".e57": "m", ".glb": "m", ".stl": "mm"}


def convert(
    paths: Annotated[
        list[Path],
        Argument(metavar="INPUTS... OUTPUT", help="Files or folders, then the file to write."),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Or name the output here.")
    ] = None,
    units: Annotated[
        list[str] | None,
        Option(
            "--unit",
            metavar="UNIT",
            help="The unit of inputs that state none, once or for each: m, mm, in, us-ft… If all "
            "state theirs, the unit to convert them to.",
        ),
    ] = None,
    to_unit: Annotated[
        str | None,
        Option(
            metavar="UNIT",
            help="The output's unit.",
            show_default="the input's; mm in STL; m in E57 and GLB",
        ),
    ] = None,
    up: Up = None,
    crop: Annotated[
        str | None,
        Option(
            metavar="X,Y,Z,X,Y,Z",
            help="Keep what lies in this box of the input, between two corners. A bound may be "
            "left empty.",
        ),
    ] = None,
    transform: Annotated[
        Path | None,
        Option(metavar="FILE", help="Move by a 4×4 matrix, or each scan by its pose in the file."),
    ] = None,
    upright: Annotated[
        bool, Option("--upright", help="Turn z up, and stand a mesh on z = 0 at the origin.")
    ] = False,
    flat_base: Annotated[
        bool,
        Option("--flat-base", help="Also close a mesh, and cut its bottom flat, for printing."),
    ] = False,
    faces: Annotated[
        int | None, Option(min=1, metavar="N", help="Give a mesh at most so many faces.")
    ] = None,
    spacing: Annotated[
        str | None,
        Option(metavar="LENGTH", help="Thin each scan to points at least this far apart."),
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
    from geoscale.cli.drafts import Drafts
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
        # The claim comes before the look, so that two runs do not both find the name free.
        Drafts(output.parent, output.name)
        if output.exists() and not overwrite:
            raise gs.InputError(f"{output} is there already; --overwrite replaces it")
        inputs = Inputs(paths, camera, depth_scale, masks, color, units, up)
        edits = _Edits(crop, transform, spacing, to_unit, upright or flat_base, flat_base, faces)
        if suffix in _POSES and all(suffix_of(path) in (*_POSES, ".txt", ".csv") for path in paths):
            if any(edits) or units:
                raise gs.InputError("poses are converted as they are; those options are for scans")
            check_not_input([output], paths)
            poses = [item for path in paths for item in gs.read_poses(path).items()]
            facts, notes = _write_poses(output, poses), list[str]()
        else:
            stays = spacing is None and suffix in IN_PIECES
            scans, wanted = _read(inputs, stays)
            read = inputs.files(scan.sample for scan in scans)
            check_not_input([output], read + ([] if transform is None else [transform]))
            edits = edits._replace(unit=_output_unit(to_unit or wanted, suffix, scans))
            scans, notes = _edited(scans, edits)
            if suffix in _POSES:
                facts = _write_poses(output, [_stored_pose(scan.sample, output) for scan in scans])
            else:
                facts = _write_scans(output, scans)
        report(notes + _summary(facts), facts | {"notes": notes}, as_json)


class _Edits(NamedTuple):
    """In the order in which they are made."""

    crop: str | None
    transform: Path | None
    spacing: str | None
    unit: str | None
    upright: bool
    flat_base: bool
    faces: int | None


def _read(inputs: "Inputs", stays: bool) -> "tuple[list[gs.Pieces], str | None]":
    """The scans; and the unit of `--unit`, if all state their own, so that it is the output's."""
    from geoscale.io.reading import numbered, tables_in

    file, number = numbered(inputs.paths[0])
    indices = range(len(inputs.paths))
    if stays and len(indices) == 1 and (number is not None or len(tables_in(file)) == 1):
        scans = [inputs.read_pieces(0)]
    else:
        scans = [gs.Pieces(scan) for index in indices for scan in inputs.read(index)]
    is_other = len(inputs.units or []) == 1 and all(s.sample.unit != inputs.unit(0) for s in scans)
    return scans, inputs.unit(0) if is_other else None


def _output_unit(wanted: str | None, suffix: str, scans: "list[gs.Pieces]") -> str | None:
    unit, own = as_unit(wanted, "--to-unit"), _OWN_UNITS.get(suffix)
    unknown = [scan.sample.name for scan in scans if scan.sample.unit is None]
    if unit and unknown:
        raise gs.InputError(f"{unknown[0]}: it states no unit to convert from; give it with --unit")
    if unit and suffix != ".stl" and own not in (None, unit):
        raise gs.InputError(f"{suffix[1:].upper()} is always in metres, and cannot be in {unit}")
    return unit or (None if unknown else own)


def _edited(scans: "list[gs.Pieces]", edits: _Edits) -> "tuple[list[gs.Pieces], list[str]]":
    """The scans, and what the user should be told of them."""
    from geoscale.cli.edits import crop, finish_mesh, stand_upright, transform

    notes = []
    if edits.crop is not None:
        scans = crop(scans, edits.crop)
    if edits.transform is not None:
        scans = transform(scans, edits.transform)
    if edits.spacing is not None:
        scans = [gs.Pieces(scan.sample.thinned(edits.spacing)) for scan in scans]
    if (unit := edits.unit) is not None:
        scans = [scan.mapped(partial(_in_unit, unit=unit)) for scan in scans]
    if edits.upright:
        progress("standing it upright")
        scans, line = stand_upright(scans)
        notes.append(line)
    if edits.flat_base or edits.faces:
        mesh, lines = finish_mesh([scan.sample for scan in scans], edits.flat_base, edits.faces)
        scans, notes = [gs.Pieces(mesh)], notes + lines
    return scans, notes


def _in_unit(scan: "gs.Surface", unit: str) -> "gs.Surface":
    """A pose that scales leads to a world in another unit, which is the one to convert."""
    from geoscale.surface.merging import in_world
    from geoscale.surface.transforms import scale_of

    is_rigid = scan.pose is None or unit_after(scan.unit, scale_of(scan.pose)) == scan.unit
    scan = scan if is_rigid else in_world(scan)
    return scan if scan.unit is None else scan.to_unit(unit)


def _stored_pose(scan: "gs.Surface", output: Path) -> tuple[str, Any]:
    from geoscale.cli.files import relative

    if scan.pose is None:
        raise gs.InputError(f"{scan.name}: it has no pose stored with it")
    return relative(str(scan.name), output.parent), scan.pose


def _write_poses(output: Path, poses: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(poses)) < len(poses):
        raise gs.InputError("two of the poses have the same name; convert one file at a time")
    gs.write_poses(output, dict(poses))
    return {"output": str(output), "poses": len(poses)}


def _write_scans(output: Path, scans: "list[gs.Pieces]") -> dict[str, Any]:
    import numpy as np

    from geoscale.io.writing import not_kept
    from geoscale.surface.merging import in_one_unit, in_world

    progress(f"writing {output}")
    # The summary says what the library would log.
    log = logging.getLogger(not_kept.__module__)
    log.disabled = True
    at_end(lambda _: setattr(log, "disabled", False))
    suffix, samples = output.suffix.lower(), [scan.sample for scan in scans]
    if len(scans) > 1:
        gs.write(output, samples)
    else:
        scans = scans if suffix in _WITH_POSES else [scans[0].mapped(in_world)]
        gs.write(output, scans[0])
    placed = in_one_unit([in_world(scan.extremes) for scan in scans])
    corners = [end(each.points, axis=0) for each in placed for end in (np.min, np.max)]
    return {
        "output": str(output),
        "scans": len(scans),
        "points": sum(scan.count for scan in scans),
        "faces": sum(len(each.faces) for each in samples if each.faces is not None),
        "size": np.ptp(corners, axis=0).tolist(),
        "unit": common_unit(each.unit for each in placed),
        "not_kept": list(
            dict.fromkeys(name for each in samples for name in not_kept(each, suffix))
        ),
    }


def _summary(facts: dict[str, Any]) -> list[str]:
    if "poses" in facts:
        return ["wrote {poses:,} poses to {output}".format(**facts)]
    content = "{points:,} points" + " and {faces:,} faces" * bool(facts["faces"])
    origin = " of {scans:,} scans" if facts["scans"] > 1 else ""
    size = f"size {lengths_text(facts['size'], facts['unit'], 'input', digits=4)}"
    own = _OWN_UNITS.get(Path(facts["output"]).suffix.lower())
    if own and not facts["unit"]:
        size += f", which other programs will take for {own}; --unit states the input's unit"
    lines = [f"wrote {content}{origin} to {{output}}".format(**facts), size]
    return lines + [f"not kept: {', '.join(facts['not_kept'])}"] * bool(facts["not_kept"])
