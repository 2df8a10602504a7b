"""`geoscale inspect`"""

import csv
from collections import Counter
from dataclasses import replace
from io import StringIO
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.console import FAILED, NO_ANSWER, progress, report, running
from geoscale.cli.options import Camera, Color, DepthScale, Initial, Json, Masks, Output

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_RESULTS = "inspection.json", "inspection.csv", "*inspection.png", "*report.html", "*distances.ply"
_COLUMNS = "scan", "verdict", "coverage", "regions", "peak", "rms", "noise", "factor", "reason"
#: The most regions that are printed.
_LISTED = 10


def inspect(
    files: Annotated[
        list[Path],
        Argument(
            metavar="SCANS... MODEL", help="Scans of parts, or folders of them; then the model."
        ),
    ],
    tolerance: Annotated[
        float, Option(help="How far the surface may be off to either side, in the model's units.")
    ],
    output: Output = None,
    factor: Annotated[
        float | None,
        Option(help="The model's units to one of the scans'.", show_default="standard ones"),
    ] = None,
    initial: Initial = None,
    fixture: Annotated[
        bool,
        Option("--fixture", help="Set aside large bodies that touch the part, such as clamps."),
    ] = False,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Check scanned parts against their model. The status is 3 if one fails."""
    from geoscale.cli.files import Folder, Inputs, read_pose

    with running():
        if len(files) < 2:
            raise gs.InputError("give one or more scans, and then the model")
        inputs, pose = Inputs(files[:-1], camera, depth_scale, masks, color), read_pose(initial)
        scans = [scan for index in range(len(files) - 1) for scan in inputs.read(index)]
        model = Inputs(files[-1:], None, None, None).read_one(0)
        scans = [scan for scan in scans if scan.name != model.name] or scans
        read = inputs.files([*scans, model]) + ([] if initial is None else [initial])
        folder = None if output is None else Folder(output, _RESULTS, read)
        described, names = gs.describe(model), _names(scans)
        options: dict[str, Any] = {"factor": factor, "initial": pose, "fixture": fixture}
        parts, summary = [], []
        for scan, name in zip(scans, names, strict=True):
            progress(f"inspecting {scan.name}")
            found = gs.inspect(scan, described, tolerance=tolerance, progress=progress, **options)
            parts.append(_facts(found, scan))
            summary = _summary(found)
            if folder is not None:
                _write(folder, f"{name}_" * (len(scans) > 1), found, scan)
        facts = {"format": "geoscale inspection", "version": 1, "model": model.name}
        facts |= {"tolerance": tolerance, "parts": parts}
        summary = summary if len(parts) == 1 else _table(parts, names)
        if folder is not None:
            folder.write_json("inspection.json", facts)
            _write_table(folder.file("inspection.csv"), parts)
            summary.append(folder.finish())
        report(summary, facts, as_json)
        verdicts = {each["verdict"] for each in parts}
        if verdicts != {"passed"}:
            raise Exit(FAILED if "failed" in verdicts else NO_ANSWER)


def _names(scans: "list[gs.Surface]") -> list[str]:
    """The files' stems, with a number if any two are alike."""
    stems = [PurePath(str(scan.name)).stem for scan in scans]
    is_unique = max(Counter(map(str.casefold, stems)).values()) == 1
    return stems if is_unique else [f"{number}_{stem}" for number, stem in enumerate(stems, 1)]


def _write(folder: "Folder", prefix: str, found: "gs.Inspection", scan: "gs.Surface") -> None:
    import numpy as np

    from geoscale.plot.inspection import UNSEEN_COLOR, color_scale
    from geoscale.viewer.inspection import inspection_report

    progress("writing the results")
    html, png = inspection_report(found)
    gs.View(html).save(folder.file(f"{prefix}report.html"))
    folder.file(f"{prefix}inspection.png").write_bytes(png)
    if not found:
        return
    colors = color_scale(found.tolerance).to_rgba(found.distances, bytes=True)[:, :3]
    colors[found.ignored] = np.multiply(UNSEEN_COLOR, 255)
    regions = np.zeros(len(colors), np.int32)
    for number, region in enumerate(found.regions, 1):
        regions[region.indices] = number
    values = {"distance": found.distances, "region": regions, "ignored": found.ignored.astype("u1")}
    if scan.colors is not None:
        values["scan_color"] = scan.colors
    model = found._model.surface
    aligned = replace(
        scan.transformed(found.transform), colors=colors, pose=model.pose, crs=model.crs
    )
    gs.write(folder.file(f"{prefix}distances.ply"), aligned, values=values)


def _summary(found: "gs.Inspection") -> list[str]:
    from geoscale.inspection.result import figures_of, kind_of, place_of, verdict_of

    if not found:
        return [verdict_of(found)]
    lines = [verdict_of(found), *(f"{name.lower()}: {text}" for name, text in figures_of(found))]
    lines += [
        f"region {number}: {each.peak:+.3g} over an area of {each.area:.3g} at "
        f"{place_of(each.centre)}, {kind_of(each)}"
        for number, each in enumerate(found.regions[:_LISTED], 1)
    ]
    if len(found.regions) > _LISTED:
        lines.append(f"and {len(found.regions) - _LISTED} more regions")
    if any(each.may_be_fixture for each in found.regions):
        lines.append("if the part was held in a fixture, give --fixture")
    return lines


def _facts(found: "gs.Inspection", scan: "gs.Surface") -> dict[str, Any]:
    verdict = "passed" if found.passed else "failed" if found else "refused"
    facts: dict[str, Any] = {"scan": scan.name, "verdict": verdict, "reason": found.reason}
    if not found:
        return facts
    return facts | {
        "coverage": found.coverage,
        "factor": found.factor,
        "transform": found.transform.tolist(),
        "noise": found.noise,
        "resolution": found.resolution,
        **found.statistics._asdict(),
        "ignored": int(found.ignored.sum()),
        "peak": found.regions[0].peak if found.regions else None,
        "regions": [
            {
                "peak": each.peak,
                "area": each.area,
                "centre": each.centre.tolist(),
                "points": len(each.indices),
                "may_be_fixture": each.may_be_fixture,
            }
            for each in found.regions
        ],
    }


def _table(parts: list[dict[str, Any]], names: list[str]) -> list[str]:
    width = max(map(len, [*names, "scan"]))
    lines = [f"{'scan':{width}}  verdict  seen  regions      worst        rms"]
    for name, each in zip(names, parts, strict=True):
        rest = each["reason"]
        if rest is None:
            peak = "" if each["peak"] is None else f"{each['peak']:+.3g}"
            rest = f"{int(100 * each['coverage']):3}%  {len(each['regions']):7}  {peak:>9}"
            rest += f"  {each['rms']:9.3g}"
        lines.append(f"{name:{width}}  {each['verdict']:7}  {rest}")
    counts = Counter(each["verdict"] for each in parts)
    return [*lines, ", ".join(f"{count} {verdict}" for verdict, count in counts.items())]


def _write_table(path: Path, parts: list[dict[str, Any]]) -> None:
    writer = csv.DictWriter(text := StringIO(), _COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for each in parts:
        # A spreadsheet would take a name that starts with = or the like for a formula.
        name = "./" * (each["scan"][:1] in "=+-@\t\r\n ") + each["scan"]
        writer.writerow(each | {"scan": name, "regions": len(each.get("regions", ()))})
    path.write_bytes(text.getvalue().encode(errors="backslashreplace"))
