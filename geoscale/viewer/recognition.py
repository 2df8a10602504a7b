"""The page of a recognition."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from geoscale._html import Markup
from geoscale.features.described import Features, describe
from geoscale.features.preview import whole_noise
from geoscale.inspection.distances import heights_above
from geoscale.plot.assembly import scan_color
from geoscale.plot.figures import PLAIN_COLOR, deviation_limit
from geoscale.plot.upright import upright
from geoscale.recognition.result import Recognition
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.transforms import apply, inverted
from geoscale.units import unit_text
from geoscale.viewer.parts import (
    MOST_POINTS,
    Scene,
    file_name,
    marker_on,
    normals_of,
    scan_part,
)
from geoscale.viewer.report import (
    Row,
    Verdict,
    folded,
    heading,
    matrix,
    note,
    paragraph,
    report,
    short,
    table,
    view,
)
from geoscale.viewer.scans import own_or_tints
from geoscale.viewer.wording import (
    RESIDUAL_NOTE,
    Lengths,
    counted,
    listed,
    probability_text,
    rotation_text,
    sentence,
)

#: The verdict names at most this many models that were found, and as many that were not.
_MOST_NAMED = 5


def recognition_report(scan: Features, found: Recognition) -> str:
    scene = recognition_scene(scan, found)
    blocks = [view(scene)]
    if found:
        noise = scan.space.noise if found._scene is None else whole_noise(found._scene)
        blocks += _detections(found, scene.unit, noise)
    if found and found.doubts:
        blocks += [heading("Doubts"), *(paragraph(sentence(each)) for each in found.doubts)]
    if found.missing:
        rows = [(short(name), _nearest_miss(found, name)) for name in found.missing]
        blocks += [heading("Sought and not found"), table(("Model", "Its best pose"), rows)]
    title = ["Known objects in ", short(file_name(scan.surface, "the scene"))]
    return report(title, _verdict(found), blocks)


def recognition_scene(scan: Features, found: Recognition) -> Scene:
    """The scan, and each detection's model in its place, with the scan's heights above them."""
    placed, unit = Placed(scan), unit_text(scan.surface.unit, "scene")
    whole = scan_part(placed, file_name(scan.surface, "scene"), PLAIN_COLOR, MOST_POINTS // 2)
    if not found:
        return Scene([whole], upright([placed]), own_or_tints([whole]), unit=unit)
    heights, parts, markers = np.full(len(whole.points), np.nan), [], []
    for number, each in enumerate(found, 1):
        model, most = found._models[each.name], MOST_POINTS // 2 // len(found)
        copy = Placed(describe(model), each.transform)
        part = scan_part(copy, f"{number} {each.name}", scan_color(number - 1), most)
        parts.append(replace(part, role="reference", sensor=None))
        gaps = KDTree(each.points).query(whole.points, distance_upper_bound=scan.space.spacing)[0]
        explained = np.isfinite(gaps)
        in_model = Placed(scan, inverted(each.transform))
        points = apply(in_model.pose, whole.points[explained])
        normals = in_model.turned(normals_of(whole)[explained])
        heights[explained] = each.scale * heights_above(model, points, normals)
        markers.append(marker_on(str(number), each.points, None, "good"))
    return Scene(
        [replace(whole, deviations=heights), *parts],
        upright([placed]),
        "tints",
        deviation_limit(max(each.rmse for each in found), scan.space.spacing),
        "height above the models",
        unknown="on no model",
        markers=markers,
        unit=unit,
    )


def _verdict(found: Recognition) -> Verdict:
    if not found:
        sought = f" Sought: {_some_of(found.missing)}." * bool(found.missing)
        return Verdict("bad", "Nothing found", f"Why: {sentence(str(found.reason))}{sought}")
    copies = Counter(each.name for each in found)
    names = [name + f" × {count}" * (count > 1) for name, count in copies.items()]
    least = probability_text(min(each.confidence for each in found))
    detail = f"Found: {_some_of(names)}. The lowest confidence is {least}."
    if found.missing:
        detail += f" Sought and not found: {_some_of(found.missing)}."
    headline = f"{counted(len(found), 'object')} found"
    if found.doubts:
        return Verdict("doubt", f"{headline}, and more may be there", detail)
    return Verdict("good", headline, detail)


def _some_of(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return listed(names[:_MOST_NAMED] + [f"{more} more"] * (more > 0))


def _detections(found: Recognition, unit: str, noise: float) -> list[Markup]:
    lengths = Lengths(unit, min(each.rmse for each in found))
    rows = [
        Row(
            str(number),
            [
                short(each.name, scan_color(number - 1)),
                probability_text(each.confidence),
                lengths.place(each.transform[:3, 3]),
                rotation_text(each.transform) + ", or an equal pose" * bool(each.symmetry),
                "unknown" if math.isnan(each.hidden) else f"{each.hidden:.0%}",
                lengths.text(each.rmse),
            ],
            "good",
        )
        for number, each in enumerate(found, 1)
    ]
    header = "No.", "Model", "Confidence", "Position", "Rotation", "Hidden", "Residual"
    matrices = [
        Row(row.label, [matrix(each.transform)], "good")
        for row, each in zip(rows, found, strict=True)
    ]
    return [
        table(header, rows),
        note(
            "The position is that of the model's origin in the scene. Hidden is the share of its "
            f"outline that other things cover. {RESIDUAL_NOTE} The scene's noise is "
            f"{lengths.text(noise)}."
        ),
        folded("The poses as matrices", table(("No.", "Scene from model"), matrices)),
    ]


def _nearest_miss(found: Recognition, name: str) -> str:
    confidences = [each.confidence for each in found.candidates if each.name == name]
    if not confidences:
        return "not among the closest misses"
    return f"not trusted: its confidence is {probability_text(max(confidences))}"
