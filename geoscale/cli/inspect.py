"""`geoscale inspect`"""

from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.console import FAILED, NO_ANSWER, progress, report, running
from geoscale.cli.options import Camera, Color, DepthScale, Initial, Json, Masks, Output, Units

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

#: The files that it may write.
_RESULTS = "inspection.json", "inspection.csv", "*inspection.png", "*report.html", "*distances.ply"


def inspect(
    files: Annotated[
        list[Path],
        Argument(
            metavar="SCANS... MODEL", help="Scans of parts, or folders of them; then the model."
        ),
    ],
    tolerance: Annotated[
        str | None,
        Option(
            metavar="LENGTH",
            help="How far the surface may be off either way: in the model's units, or as in 0.1mm.",
        ),
    ] = None,
    plan: Annotated[
        Path | None,
        Option(help="The features and their checks, as TOML.", show_default="the STEP file's"),
    ] = None,
    output: Output = None,
    units: Units = None,
    model_unit: Annotated[
        str | None,
        Option(metavar="UNIT", help="The model's, if it states none and differs from --unit."),
    ] = None,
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
    from geoscale.cli import inspection_facts
    from geoscale.cli.files import Folder, Inputs, read_pose

    with running():
        if len(files) < 2:
            raise gs.InputError("give one or more scans, and then the model")
        if units and len(units) not in (1, len(files)):
            raise gs.InputError(f"give --unit once, or once for each of the {len(files)} inputs")
        inputs = Inputs(
            files[:-1], camera, depth_scale, masks, color, units and (units[:-1] or units)
        )
        scans = [scan for index in range(len(files) - 1) for scan in inputs.read(index)]
        own_unit = [model_unit] if model_unit else units and units[-1:]
        model = Inputs(files[-1:], None, None, None, units=own_unit).read_one(0)
        scans = [scan for scan in scans if scan.name != model.name] or scans
        read = inputs.files([*scans, model]) + [each for each in (initial, plan) if each]
        folder = None if output is None else Folder(output, _RESULTS, read)
        described, names = gs.describe(model), _names(scans)
        options: dict[str, Any] = {"tolerance": tolerance, "plan": plan, "factor": factor}
        options |= {"initial": read_pose(initial), "fixture": fixture, "progress": progress}
        results = []
        for scan, name in zip(scans, names, strict=True):
            progress(f"inspecting {scan.name}")
            results.append(gs.inspect(scan, described, **options))
            if folder is not None:
                _write(folder, f"{name}_" * (len(scans) > 1), results[-1], scan)
        first, found = next(filter(None, results), results[0]), gs.capabilities(results)
        parts = list(map(inspection_facts.facts_of, results))
        facts: dict[str, Any] = {"format": "geoscale inspection", "version": 1, "model": model.name}
        facts |= {"unit": first.unit, "tolerance": first.tolerance, "parts": parts}
        summary = inspection_facts.summary_of(first)
        if len(results) > 1:
            facts["checks"] = list(map(inspection_facts.capability_facts, found))
            summary = inspection_facts.batch_summary(results, names, found)
        if folder is not None:
            folder.write_json("inspection.json", facts)
            folder.file("inspection.csv").write_bytes(inspection_facts.table_of(parts, found))
            if len(results) > 1:
                _write_batch(folder, results, names)
            summary.append(folder.finish())
        report(summary, facts, as_json)
        verdicts = {each.verdict for each in results}
        if verdicts != {"passed"}:
            raise Exit(FAILED if "failed" in verdicts else NO_ANSWER)


def _names(scans: "list[gs.Surface]") -> list[str]:
    """The files' stems, with a number if any two are alike."""
    stems = [PurePath(str(scan.name)).stem for scan in scans]
    is_unique = max(Counter(map(str.casefold, stems)).values()) == 1
    return stems if is_unique else [f"{number}_{stem}" for number, stem in enumerate(stems, 1)]


def _write(folder: "Folder", prefix: str, found: "gs.Inspection", scan: "gs.Surface") -> None:
    import numpy as np

    from geoscale.plot.figures import png_of
    from geoscale.plot.findings import UNSEEN_COLOR, color_scale, zone_of
    from geoscale.plot.inspection import ShownPart, draw_inspection, draw_shown
    from geoscale.viewer.inspection import inspection_report

    progress("writing the results")
    shown = ShownPart.of(found) if found else None
    gs.View(inspection_report(found, shown)).save(folder.file(f"{prefix}report.html"))
    picture = draw_inspection(found) if shown is None else draw_shown(found, shown)
    folder.file(f"{prefix}inspection.png").write_bytes(png_of(picture))
    if not found:
        return
    colors = color_scale(zone_of(found)).to_rgba(found.distances, bytes=True)[:, :3]
    colors[found.ignored] = np.multiply(UNSEEN_COLOR, 255)
    regions = np.zeros(len(colors), np.int32)
    for number, region in enumerate(found.regions, len(found.checks) + 1):
        regions[region.indices] = number
    values = {"distance": found.distances, "region": regions, "ignored": found.ignored.astype("u1")}
    if scan.colors is not None:
        values["scan_color"] = scan.colors
    model = found._model.surface
    aligned = replace(
        scan.transformed(found.transform),
        colors=colors,
        pose=model.pose,
        crs=model.crs,
        unit=found.unit,
    )
    gs.write(folder.file(f"{prefix}distances.ply"), aligned, values=values)


def _write_batch(folder: "Folder", results: "list[gs.Inspection]", names: list[str]) -> None:
    from geoscale.viewer.batch import batch_report

    pages = [f"{name}_report.html" for name in names]
    gs.View(batch_report(results, pages)).save(folder.file("report.html"))
