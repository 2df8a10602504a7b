"""`geoscale scene`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import (
    Backbone,
    Camera,
    DepthScale,
    Json,
    Lamps,
    LightFile,
    Output,
    Units,
    Up,
)
from geoscale.units import area_text, length_text, unit_text

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_RESULTS = (
    *("scene.json", "layout.png", "plan.svg", "plan.dxf", "room.ply", "hha.png", "hha.npy"),
    *("parse.png", "plane_*.png", "inserted.png", "furnished.glb", "furnished.html"),
)
#: The most planes whose textures are written.
_TEXTURES = 8


def scene(
    path: Annotated[
        Path,
        Argument(metavar="SCAN", help="A depth image, a cloud, several stations, or a photograph."),
    ],
    output: Output = None,
    units: Units = None,
    up: Up = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    color: Annotated[
        Path | None, Option(metavar="FILE", help="The photograph of a depth image.")
    ] = None,
    mesh: Annotated[
        Path | None,
        Option("--insert", metavar="FILE", help="Put this mesh into the picture of --color."),
    ] = None,
    at: Annotated[
        tuple[int, int] | None,
        Option(metavar="ROW COL", help="Stand it on this pixel, with its up or else its z upward."),
    ] = None,
    height: Annotated[
        str | None, Option(metavar="LENGTH", help="Its height there.", show_default="its own")
    ] = None,
    pose: Annotated[
        Path | None, Option(metavar="FILE", help="Or its 4×4 scan-from-mesh pose.")
    ] = None,
    material: Annotated[
        str, Option(help="Its material: a fit's .json, a measured file, or a name.")
    ] = "white-paint",
    light_file: LightFile = None,
    lamps: Lamps = None,
    backbone: Backbone = None,
    as_json: Json = False,
) -> None:
    """Find a room's up, floor plan and furniture; or put an object into its picture."""
    from geoscale.cli.files import Folder, Inputs
    from geoscale.cli.insertion import Wanted, write_inserted
    from geoscale.normals.prediction import is_photograph

    with running():
        wanted = Wanted(mesh, at, height, pose, material, light_file, lamps)
        wanted.check(output)
        photo = None if color is None else str(color)
        inputs = Inputs([path], camera, depth_scale, None, photo, units, up)
        if (is_photo := is_photograph(path)) and mesh is not None:
            raise gs.InputError("--insert needs a depth image, with its photograph as --color")
        scans = [] if is_photo else inputs.read(0)
        files = [*inputs.files(scans), *wanted.files]
        folder = None if output is None else Folder(output, _RESULTS, files)
        if is_photo:
            facts, summary = _photograph(path, camera, backbone, folder)
        else:
            facts, summary = _room(scans[0] if len(scans) == 1 else scans, backbone, folder)
        if folder is not None:
            if mesh is not None:
                facts["reason"] = write_inserted(wanted, scans, color, facts["up"], folder)
                summary += [f"not trusted: {facts['reason']}"] * (facts["reason"] is not None)
            facts["trusted"] = facts["reason"] is None
            folder.write_json("scene.json", facts)
            summary.append(folder.finish())
        report(summary, facts, as_json)
    if not facts["trusted"]:
        raise Exit(NO_ANSWER)


def _photograph(
    path: Path, camera: Path | None, backbone: Path | None, folder: "Folder | None"
) -> tuple[dict[str, Any], list[str]]:
    from geoscale.cli.pictures import predict_normals, read_pinhole
    from geoscale.io.images import write_image

    photo = gs.read_photo(path)
    matrix = None if camera is None else read_pinhole(camera, path, photo.shape[:2]).matrix
    found = gs.scene.parse(photo, camera=matrix, normals=predict_normals(photo, None, backbone))
    facts, summary = _of_frame(found.frame)
    facts |= {"trusted": bool(found), "reason": found.reason, "planes": []}
    if not found or found.frame.camera is None:
        return facts, [f"no room: {found.reason}"]
    facts["camera"] = found.frame.camera.tolist()
    facts["planes"] = [
        {"kind": each.kind, "normal": each.normal.tolist(), "share": float(each.mask.mean())}
        for each in found.planes
    ]
    if camera is None:
        summary.append(f"focal length: about {found.frame.camera[0, 0]:.0f} pixels")
    summary.append(f"{len(found.planes)} planes cover {(found.labels >= 0).mean():.0%} of it")
    if folder is not None:
        progress("writing the results")
        gs.plot.save(gs.plot.draw_parse(photo, found), folder.file("parse.png"))
        for number, plane in enumerate(found.planes[:_TEXTURES]):
            write_image(folder.file(f"plane_{number}.png"), plane.texture)
    return facts, summary


def _room(
    scans: Any, backbone: Path | None, folder: "Folder | None"
) -> tuple[dict[str, Any], list[str]]:
    from geoscale.io.images import write_image

    progress("finding the room")
    room = gs.scene.layout(scans, backbone=backbone)
    boxes, (facts, summary) = gs.scene.boxes(room), _of_frame(room.frame)
    facts |= {"trusted": bool(room), "reason": room.reason, "unit": room.unit, "plan": None}
    facts["confidence"] = room.confidence
    if room:
        facts["plan"] = {"plan_from_scan": room.transform.tolist(), **_plan_facts(room.plan)}
        summary += _plan_lines(room.plan)
    else:
        summary.append(f"no layout: {room.reason}")
    facts["boxes"] = [
        {
            "kind": each.kind,
            "transform": each.transform.tolist(),
            "extents": each.extents.tolist(),
            "rests_on": each.rests_on,
            "reason": each.reason,
        }
        for each in boxes
    ]
    summary += [f"box {number}: {box.description}" for number, box in enumerate(boxes)]
    if folder is None:
        return facts, summary
    progress("writing the results")
    if room:
        room.plan.save(folder.file("plan.svg"))
        room.plan.save(folder.file("plan.dxf"))
        gs.write(folder.file("room.ply"), room.mesh())
        gs.plot.save(gs.plot.draw_layout(room, boxes), folder.file("layout.png"))
    if boxes:
        boxes.save(folder.file("furnished.glb"))
        gs.show(boxes, path=folder.file("furnished.html"))
    if getattr(scans, "grid", None) is not None and (values := gs.scene.hha(room)):
        write_image(folder.file("hha.npy"), values.__array__("f4"))
        write_image(folder.file("hha.png"), values.colors())
    return facts, summary


def _plan_facts(plan: "gs.scene.Plan") -> dict[str, Any]:
    def listed(part: "gs.scene.Wall | gs.scene.Opening") -> dict[str, Any]:
        return part._asdict() | {"start": part.start.tolist(), "end": part.end.tolist()}

    return {
        "closed": plan.is_closed,
        "area": plan.area if plan.is_closed else None,
        "height": plan.height,
        "least_height": plan.least_height,
        "walls": [listed(each) | {"length": each.length} for each in plan.walls],
        "openings": [listed(each) for each in plan.openings],
    }


def _plan_lines(plan: "gs.scene.Plan") -> list[str]:
    lines = [f"walls: {', '.join(map(plan.label, plan.walls))} {unit_text(plan.unit)}"]
    if plan.is_closed:
        lines.append(f"floor area: {area_text(plan.area, plan.unit, digits=4)}")
    if plan.height is not None and plan.least_height is not None:
        heights = (length_text(h, plan.unit, digits=3) for h in (plan.least_height, plan.height))
        lines.append(f"height: {' to '.join(dict.fromkeys(heights))}")
    for each in plan.openings:
        width = length_text(each.width, plan.unit, digits=2)
        lines.append(f"{each.kind} in wall {each.wall}: about {width} wide")
    return lines


def _of_frame(frame: "gs.scene.Frame") -> tuple[dict[str, Any], list[str]]:
    if not frame:
        return {"up": None, "walls": None}, []
    line = "up: {:.4f} {:.4f} {:.4f}".format(*frame.up.round(4) + 0.0)
    return {"up": frame.up.tolist(), "walls": frame.walls.tolist()}, [line]
