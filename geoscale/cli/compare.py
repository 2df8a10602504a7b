"""`geoscale compare`"""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import (
    Camera,
    Color,
    DepthScale,
    Initial,
    Json,
    Masks,
    Output,
    Sensors,
    Units,
    Up,
)

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_RESULTS = "changes.json", "changes.png", "changes.html", "before.ply", "after.ply", "rise.tif"
#: The most changes that are printed.
_LISTED = 20


def compare(
    before: Annotated[Path, Argument(help="The earlier scan, or a file or folder of stations.")],
    after: Annotated[Path, Argument(help="The later one.")],
    output: Output = None,
    tolerance: Annotated[
        str | None,
        Option(
            metavar="LENGTH",
            help="The least distance that is a change.",
            show_default="from the scans' noise",
        ),
    ] = None,
    registration_error: Annotated[
        str | None,
        Option(
            metavar="LENGTH",
            help="The standard deviation of the two frames against each other.",
            show_default="from the ground that stayed",
        ),
    ] = None,
    factor: Annotated[
        float | None, Option(help="The later scan's units to one of the earlier one's.")
    ] = None,
    sensors: Sensors = None,
    initial: Initial = None,
    aligned: Annotated[
        bool, Option("--aligned", help="The scans are in one frame already; do not move them.")
    ] = False,
    units: Units = None,
    up: Up = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Measure what has moved, come and gone between two scans of a place, with its volume."""
    from geoscale.cli.files import Folder, Inputs, read_pose, with_sensors
    from geoscale.surface.merging import in_world

    with running():
        inputs = Inputs([before, after], camera, depth_scale, masks, color, units, up)
        scans, pose = [inputs.read(0), inputs.read(1)], read_pose(initial)
        if sensors:
            if len(scans[0]) + len(scans[1]) > 2:
                raise gs.InputError("--sensor is for single scans, not for several stations")
            both = with_sensors([gs.Pieces(scan) for (scan,) in scans], sensors)
            scans = [[each.sample] for each in both]
        read = inputs.files(scans[0] + scans[1]) + ([] if initial is None else [initial])
        folder = None if output is None else Folder(output, _RESULTS, read)
        if aligned:
            scans = [list(map(in_world, each)) for each in scans]
        options: dict[str, Any] = {"factor": factor, "initial": pose, "aligned": aligned}
        options |= {"tolerance": tolerance, "registration_error": registration_error}
        changes = gs.compare(*scans, progress=progress, **options)
        summary, facts = _summary(changes), _facts(changes, before, after)
        if folder is not None:
            folder.write_json("changes.json", facts)
            if changes:
                _write(folder, changes)
            summary.append(folder.finish())
        report(summary, facts, as_json)
        if not changes:
            raise Exit(NO_ANSWER)


def _write(folder: "Folder", changes: "gs.Changes") -> None:
    import numpy as np

    progress("writing the results")
    before, after = changes._compared.before.epoch.surface, changes._compared.after.epoch.surface
    before = replace(before.transformed(changes.transform), pose=after.pose, crs=after.crs)
    measured = {"displacement": changes.displacements, "detectable": changes.detectable}
    sides: Any = (
        ("before.ply", before, "removed", changes.unseen_before, {}),
        ("after.ply", after, "added", changes.unseen_after, measured),
    )
    for name, scan, kind, unseen, values in sides:
        numbers = np.zeros(len(unseen), np.int32)
        for number, change in enumerate(changes.regions, 1):
            if change.kind == kind:
                numbers[change.indices] = number
        values = values | {kind: numbers, "unseen": unseen.astype("u1")}
        # A scan that an earlier comparison wrote has these fields already.
        own = {key: each for key, each in scan.values.items() if key.lower() not in values}
        gs.write(folder.file(name), replace(scan, values=own), values=values)
    if changes._compared.after.epoch.is_terrain:
        gs.raster(changes).save(folder.file("rise.tif"))
    gs.plot.save(gs.plot.draw_changes(changes), folder.file("changes.png"))
    gs.show(changes, path=folder.file("changes.html"))


def _summary(changes: "gs.Changes") -> list[str]:
    from geoscale.survey.changes.result import figures_of, map_pose_of, summary_of, text_of

    if not changes:
        return [f"refused: {changes.reason}"]
    lines = [summary_of(changes)]
    lines += [f"{name.lower()}: {text}" for name, text in figures_of(changes)[2:]]
    lines += [
        f"{number}: {text_of(each, map_pose_of(changes))}"
        for number, each in enumerate(changes.regions[:_LISTED], 1)
    ]
    more = len(changes.regions) - _LISTED
    return lines + [f"and {more} smaller ones"] * (more > 0)


def _facts(changes: "gs.Changes", before: Path, after: Path) -> dict[str, Any]:
    facts: dict[str, Any] = {"format": "geoscale changes", "version": 1}
    facts |= {"before": str(before), "after": str(after), "reason": changes.reason}
    if not changes:
        return facts
    return facts | {
        "transform": changes.transform.tolist(),
        "unit": changes.unit,
        "tolerance": changes.tolerance,
        "registration_error": changes.registration_error,
        "cut": changes.cut,
        "cut_uncertainty": changes.cut_uncertainty,
        "fill": changes.fill,
        "fill_uncertainty": changes.fill_uncertainty,
        "unseen_before": changes._compared.before.unseen_share,
        "unseen_after": changes._compared.after.unseen_share,
        "regions": [
            {
                "kind": each.kind,
                "area": each.area,
                "volume": None if math.isnan(each.volume) else each.volume,
                "volume_uncertainty": None if math.isnan(each.volume) else each.volume_uncertainty,
                "centre": each.centre.tolist(),
                "points": len(each.indices),
            }
            for each in changes.regions
        ],
    }
