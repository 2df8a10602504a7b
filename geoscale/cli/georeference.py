"""`geoscale georeference`"""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.aligned import format_of
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import Camera, DepthScale, Json, Output, Units

Crs = Annotated[
    str | None, Option(metavar="EPSG:CODE", help="The coordinate system of the control points.")
]
Level = Annotated[bool, Option("--level", help="The scanner was levelled; keep its z upright.")]

#: A scan that comes in one of these formats goes out in it too.
_SURVEYS = "tied.las", "tied.laz", "tied.e57"
_RESULTS = "control.json", "control.png", "control.html", "pose.txt", "tied.ply", *_SURVEYS


def georeference(
    scan: Annotated[Path, Argument(help="A scan, a mesh, or a file of stations with poses.")],
    control: Annotated[
        Path, Argument(help="A table with name, x, y, z, east, north and height, as CSV or XLSX.")
    ],
    output: Output = None,
    crs: Crs = None,
    level: Level = False,
    scale: Annotated[bool, Option("--scale", help="Fit a scale too.")] = False,
    units: Units = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    as_json: Json = False,
) -> None:
    """Tie a scan to control points, and name the blunders among them."""
    from geoscale.cli.files import Folder, Inputs
    from geoscale.surface.merging import merged

    with running():
        inputs = Inputs([scan], camera, depth_scale, None, None, units)
        scans = inputs.read(0)
        folder = (
            None if output is None else Folder(output, _RESULTS, [*inputs.files(scans), control])
        )
        whole = scans[0] if len(scans) == 1 else merged(scans)
        tied = gs.georeference(whole, control, crs=crs, level=level, scale=scale)
        summary = control_summary(tied)
        facts = {
            "format": "geoscale control",
            "version": 1,
            "scan": str(scan),
            **control_facts(tied),
        }
        if folder is not None:
            progress("writing the results")
            folder.write_json("control.json", facts)
            gs.show(tied, path=folder.file("control.html"))
            if tied:
                gs.write_poses(folder.file("pose.txt"), {"map": tied.transform})
                for name in sorted({"tied.ply", f"tied{format_of(scans[0])}"} & set(_RESULTS)):
                    gs.write(folder.file(name), tied.surface)
                gs.plot.save(gs.plot.draw_control(tied), folder.file("control.png"))
            summary.append(folder.finish())
        report(summary, facts, as_json)
        if not tied:
            raise Exit(NO_ANSWER)


def control_summary(tied: "gs.Georeference") -> list[str]:
    from geoscale.survey.control.result import columns_of, point_rows_of, summary_of, warnings_of

    if not tied:
        return [f"not tied to the control: {tied.reason}"]
    rows = [list(columns_of(tied)), *point_rows_of(tied)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  " + "  ".join(map(str.rjust, row, widths)) for row in rows]
    return [summary_of(tied), *table, *warnings_of(tied)]


def control_facts(tied: "gs.Georeference") -> dict[str, Any]:
    from geoscale.survey.control.result import role_of

    facts: dict[str, Any] = {"reason": tied.reason, "unit": tied.unit, "crs": tied.crs}
    if not tied:
        return facts
    points = [
        {
            "name": name,
            "role": role_of(tied, name),
            "residual": [None if math.isnan(each) else each for each in own],
        }
        for name, own in tied.residuals.items()
    ]
    return facts | {
        "transform": tied.transform.tolist(),
        "deviation": tied.deviation,
        "uncertainty": tied.uncertainty,
        "rejected": list(tied.rejected),
        "points": points,
    }
