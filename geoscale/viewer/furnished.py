"""The page of a furnished room."""

from dataclasses import replace

from geoscale.plot.figures import PLAIN_COLOR
from geoscale.plot.upright import upright
from geoscale.scene.objects.furnished import color_of
from geoscale.scene.objects.furniture import Boxes
from geoscale.units import lengths_text, unit_text
from geoscale.viewer.parts import MOST_POINTS, Marker, Part, Scene, Status, scan_part
from geoscale.viewer.report import Row, Verdict, note, report, table, view
from geoscale.viewer.wording import sentence

#: A cosine: a face that looks down within 60° is the ceiling's.
_DOWNWARD = -0.5


def furnished_report(boxes: Boxes) -> str:
    rows, markers, scanned = [], [], boxes.room.shell.scanned
    for number, box in enumerate(boxes):
        status: Status = "good" if box else "doubt"
        base = "" if box.rests_on is None else str(box.rests_on)
        cells = [box.kind or "other", lengths_text(box.extents, box.unit), base, box.reason or ""]
        rows.append(Row(str(number), cells, status))
        top = box.corners[1::2].mean(axis=0)
        markers.append(Marker(str(number), top, float(box.extents.max()), None, status))
    parts = []
    for name, mesh in boxes.meshes().items():
        faces = mesh.faces
        if name == "room":
            faces = faces[mesh.face_normals @ scanned.axes.rows[2] > _DOWNWARD]
        parts.append(Part(name, color_of(name), mesh.vertices, None, faces=faces))
    for number, scan in enumerate(scanned.scans, 1):
        part = scan_part(scan, f"scan {number}", PLAIN_COLOR, MOST_POINTS // len(scanned.scans))
        parts.append(replace(part, role="scan", visible=not boxes))
    stance = upright(scanned.scans)._replace(up=scanned.axes.rows[2])
    scene = Scene(parts, stance, "tints", markers=markers, unit=unit_text(boxes.unit))
    blocks = [
        view(scene),
        table(("No.", "Kind", "Width, depth and height", "Rests on", "In doubt because"), rows),
        note(
            "A shape is the likeliest of its kind, and no measurement. Switch on the scan to see."
        ),
    ]
    return report("Furnished room", _verdict(boxes), blocks)


def _verdict(boxes: Boxes) -> Verdict:
    if not boxes:
        return Verdict("bad", "No things were found", sentence(str(boxes.reason).capitalize()))
    headline = f"{len(boxes)} thing" + "s" * (len(boxes) > 1)
    if not boxes.room:
        return Verdict("doubt", headline, f"There is no layout: {sentence(str(boxes.room.reason))}")
    guessed = sum(not box for box in boxes)
    return Verdict(
        "doubt" if guessed else "good", headline, f"Sizes in doubt: {guessed}." * bool(guessed)
    )
