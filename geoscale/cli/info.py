"""`geoscale info`"""

from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

from typer import Argument

import geoscale as gs
from geoscale.cli.console import report, running
from geoscale.cli.options import Camera, Color, DepthScale, Json, Masks, Output, Units, Up
from geoscale.units import area_text, length_text, lengths_text, unit_text

_RESULTS = "info.json", "scans.png", "scans.html"


def info(
    paths: Annotated[list[Path], Argument(metavar="SCANS...", help="Files or folders.")],
    output: Output = None,
    units: Units = None,
    up: Up = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Say what was understood of each scan: kind, size, spacing, noise and sensor."""
    from geoscale.cli.files import Folder, Inputs

    with running():
        inputs = Inputs(paths, camera, depth_scale, masks, color, units, up)
        scans = [scan for index in range(len(paths)) for scan in inputs.read(index)]
        folder = None if output is None else Folder(output, _RESULTS, inputs.files(scans))
        facts = [_facts(scan) for scan in scans]
        summary = [line for fact in facts for line in _summary(fact)]
        if folder is not None:
            from geoscale.plot.figures import save
            from geoscale.plot.scans import draw_scans

            drawable = [
                scan for scan, fact in zip(scans, facts, strict=True) if not fact["problem"]
            ]
            folder.write_json("info.json", facts)
            if drawable:
                save(draw_scans(drawable), folder.file("scans.png"))
            gs.show(scans, path=folder.file("scans.html"))
            summary.append(folder.finish())
        report(summary, facts, as_json)


def _facts(scan: "gs.Surface") -> dict[str, Any]:
    measured: dict[str, Any]
    try:
        space = gs.scale_space(scan)
        measured = {
            "area": space.size**2,
            "spacing": space.spacing,
            "noise": space.noise,
            "problem": None,
        }
    except gs.InputError as error:
        measured = {"area": None, "spacing": None, "noise": None, "problem": str(error)}
    extras = {"normals": scan.given_normals, "colors": scan.colors, "intensities": scan.intensities}
    sensor = scan.sensor
    return {
        "name": scan.name,
        "kind": scan.kind,
        "points": len(scan.points),
        "grid": None if scan.grid is None else list(scan.grid.shape),
        "faces": None if scan.faces is None else len(scan.faces),
        "unit": scan.unit,
        "up": None if scan.up is None else scan.up.tolist(),
        "minimum": scan.points.min(axis=0).tolist(),
        "maximum": scan.points.max(axis=0).tolist(),
        **measured,
        "sensor": sensor
        and {"direction" if sensor.orthographic else "position": sensor.vector.tolist()},
        "pose": None if scan.pose is None else scan.pose.tolist(),
        "has": [name for name, values in extras.items() if values is not None],
        "values": list(scan.values),
        "stations": list(scan.stations),
        "crs": scan.crs,
    }


def _summary(facts: dict[str, Any]) -> list[str]:
    kind = f"{facts['kind']}, {facts['points']:,} points"
    kind += " in {} × {} cells".format(*facts["grid"]) if facts["grid"] else ""
    kind += f", {facts['faces']:,} faces" if facts["faces"] else ""
    unit = facts["unit"]
    sides = (high - low for low, high in zip(facts["minimum"], facts["maximum"], strict=True))
    rows = {"kind": kind, "unit": unit or "not stated; --unit gives it"}
    rows["size"] = lengths_text(sides, unit, digits=4)
    if facts["problem"]:
        rows["problem"] = facts["problem"]
    else:
        rows["area"] = area_text(facts["area"], unit)
        rows |= {name: length_text(facts[name], unit) for name in ("spacing", "noise")}
    rows["sensor"] = "unknown"
    for name, vector in (facts["sensor"] or {}).items():
        rows["sensor"] = "{} ({:z.9g}, {:z.9g}, {:z.9g})".format(
            "at" if name == "position" else "looking along", *vector
        ) + f" {unit_text(unit)}" * (name == "position")
    if facts["up"]:
        rows["up"] = "({:z.4g}, {:z.4g}, {:z.4g})".format(*facts["up"])
    if extras := facts["has"] + ["a pose"] * bool(facts["pose"]):
        rows["also"] = ", ".join(extras)
    rows |= {name: ", ".join(facts[name]) for name in ("values", "stations") if facts[name]}
    if facts["crs"]:
        rows["crs"] = shorten(facts["crs"].replace(",", ", "), 80)
    return [facts["name"], *(f"  {name:8} {value}" for name, value in rows.items())]
