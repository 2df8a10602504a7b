"""`geoscale assemble`"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.assembled import RESULTS, Format, conclude
from geoscale.cli.console import progress, running
from geoscale.cli.georeference import Crs, Level
from geoscale.cli.options import Camera, Color, DepthScale, Json, Masks, Output, Scale, Units, Up
from geoscale.units import common_unit, in_unit, parse_length

if TYPE_CHECKING:
    from geoscale._types import Floats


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
    onto: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Add the scans to the first group of this earlier result."),
    ] = None,
    control: Annotated[
        Path | None, Option(metavar="FILE", help="Tie the first group to these control points.")
    ] = None,
    crs: Crs = None,
    level: Level = False,
    keep_backdrop: Annotated[
        bool, Option("--keep-backdrop", help="Do not set aside what stays put round a turntable.")
    ] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Register the pairs on this Dask cluster.")
    ] = None,
    spacing: Annotated[
        str | None,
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
    units: Units = None,
    up: Up = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Sort a pile of scans into objects, and make a model of each.

    Run again with the same -o, it goes on from the pairs that it had finished.
    """
    from geoscale.cli.delivered import read_delivered
    from geoscale.cli.files import Folder, Inputs
    from geoscale.survey.control.tie import checked_control

    with running():
        _check_options(output, spacing, format, control is None and (crs is not None or level))
        if control is not None:
            if onto is not None:
                raise gs.InputError("--onto keeps the delivered poses, so it takes no --control")
            checked_control(control, crs)
        inputs = Inputs(paths, camera, depth_scale, masks, color, units, up)
        scans = [scan for index in range(len(paths)) for scan in inputs.read(index)]
        read = inputs.files(scans) + [file for file in (initial, control) if file is not None]
        group = None if onto is None else read_delivered(onto, inputs, output)
        if group is not None:
            scans = _not_among(scans, group)
            read += inputs.files(group._scans)
        if spacing is not None:
            known = [scan.unit for scan in scans] if group is None else [group.unit]
            # The map's unit is not known yet.
            in_unit(spacing, "m" if crs else common_unit(known), "--spacing")
        poses = [scan.pose if stored_poses else None for scan in scans]
        if stored_poses and all(pose is None for pose in poses):
            raise gs.InputError("--stored-poses was given, but no scan has a pose stored with it")
        poses = poses if initial is None else _named_poses(initial, scans, poses)
        folder = None if output is None else Folder(output, RESULTS, read)
        with _cluster(scheduler) as executor:
            result = gs.assemble(
                scans,
                scale=scale,
                initial=poses,
                onto=group,
                keep_backdrop=keep_backdrop,
                executor=executor,
                resume=None if output is None else output / "pairs",
                progress=progress,
            )
        tied = None
        if control is not None and result.groups:
            progress("tying the first group to the control")
            first = result.groups[0].in_world()
            tied = gs.georeference(first, control, crs=crs, level=level, scale=scale)
        conclude(result, folder, as_json, spacing, format, tied)


def _check_options(
    output: Path | None, spacing: str | None, format: Format | None, lacks_control: bool
) -> None:
    if spacing is not None and not 0 < parse_length(spacing, "--spacing")[0] < math.inf:
        raise gs.InputError(f"--spacing must be a positive number, not {spacing}")
    if spacing is not None and output is None:
        raise gs.InputError("--spacing needs -o, the folder to write the merged cloud to")
    if format is not None and output is None:
        raise gs.InputError("--format needs -o, the folder to write the points to")
    if lacks_control:
        raise gs.InputError("--crs and --level are for --control")


def _not_among(scans: "list[gs.Surface]", group: "gs.Group") -> "list[gs.Surface]":
    """So that a folder of scans can be given again as it grows."""
    known = {Path(scan.name or "").resolve() for scan in group._scans}
    if not (new := [scan for scan in scans if Path(scan.name or "").resolve() not in known]):
        raise gs.InputError("all these scans are in the group of --onto already")
    return new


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
