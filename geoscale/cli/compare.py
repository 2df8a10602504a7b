"""`geoscale compare`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import Camera, Color, DepthScale, Initial, Json, Masks, Output, Sensors

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_RESULTS = "changes.json", "changes.png", "changes.html", "before.ply", "after.ply"
#: The most changes that are printed.
_LISTED = 20


def compare(
    before: Annotated[Path, Argument(help="The earlier scan, or a file or folder of stations.")],
    after: Annotated[Path, Argument(help="The later one.")],
    output: Output = None,
    tolerance: Annotated[
        float | None,
        Option(help="The least distance that is a change.", show_default="from the scans' noise"),
    ] = None,
    factor: Annotated[
        float | None, Option(help="The later scan's units to one of the earlier one's.")
    ] = None,
    sensors: Sensors = None,
    initial: Initial = None,
    aligned: Annotated[
        bool, Option("--aligned", help="The scans are in one frame already; do not move them.")
    ] = False,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Find what was added to a place and removed from it between two scans."""
    from geoscale.cli.files import Folder, Inputs, read_pose, with_sensors
    from geoscale.surface.merging import in_world

    with running():
        inputs = Inputs([before, after], camera, depth_scale, masks, color)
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
        changes = gs.compare(*scans, tolerance=tolerance, progress=progress, **options)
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
    before, after = changes._compared.before.scan.surface, changes._compared.after.scan.surface
    before = replace(before.transformed(changes.transform), pose=after.pose, crs=after.crs)
    sides = (
        ("before.ply", before, "removed", changes.unseen_before),
        ("after.ply", after, "added", changes.unseen_after),
    )
    for name, scan, kind, unseen in sides:
        numbers = np.zeros(len(unseen), np.int32)
        for number, change in enumerate(changes.regions, 1):
            if change.kind == kind:
                numbers[change.indices] = number
        gs.write(folder.file(name), scan, values={kind: numbers, "unseen": unseen.astype("u1")})
    gs.plot.save(gs.plot.draw_changes(changes), folder.file("changes.png"))
    gs.show(changes, path=folder.file("changes.html"))


def _summary(changes: "gs.Changes") -> list[str]:
    from geoscale.inspection.result import place_of
    from geoscale.survey.changes.result import summary_of

    if not changes:
        return [f"refused: {changes.reason}"]
    lines = [summary_of(changes), f"a change is at least {changes.tolerance:.2g} deep"]
    lines += [
        f"{number}: {each.kind}, an area of {each.area:.3g} at {place_of(each.centre)}"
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
        "tolerance": changes.tolerance,
        "unseen_before": changes._compared.before.unseen_share,
        "unseen_after": changes._compared.after.unseen_share,
        "regions": [
            {
                "kind": each.kind,
                "area": each.area,
                "centre": each.centre.tolist(),
                "points": len(each.indices),
            }
            for each in changes.regions
        ],
    }
