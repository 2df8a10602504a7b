"""The page of a registration."""

from dataclasses import replace

import numpy as np

from geoscale._html import Markup
from geoscale.features.described import Features
from geoscale.features.preview import whole_noise
from geoscale.plot.figures import SOURCE_COLOR, TARGET_COLOR, deviation_limit
from geoscale.plot.pair import heights_on_either_side
from geoscale.plot.upright import outside_out, upright
from geoscale.registration.result import Registration
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.transforms import scale_of
from geoscale.units import unit_text
from geoscale.viewer.parts import MOST_POINTS, Scene, file_name, normals_of, scan_part
from geoscale.viewer.report import (
    Verdict,
    facts,
    folded,
    heading,
    matrix,
    note,
    report,
    short,
    table,
    view,
)
from geoscale.viewer.wording import (
    RESIDUAL_NOTE,
    Lengths,
    probability_text,
    rotation_text,
    sentence,
)

#: A scale this near to 1 is rounding.
_RIGID = 1e-6
#: A residual below this share of the noise, as between copies, gets no more decimals.
_FINEST = 0.1


def registration_report(source: Features, target: Features, result: Registration) -> str:
    names = file_name(source.surface, "source"), file_name(target.surface, "target")
    scene = pair_scene(source, target, result)
    pairs: list[tuple[str, object]] = [
        ("Source, which is moved", short(names[0], SOURCE_COLOR)),
        ("Target, which stays", short(names[1], TARGET_COLOR)),
    ]
    blocks = [view(scene)]
    if result.candidates and result.candidates[0].overlap:
        lengths = Lengths(scene.unit, max(result.candidates[0].rmse, _FINEST * _noise(result)))
        pairs += _fit(result, lengths)
        if result:
            blocks += _pose(result, lengths)
        if len(result.candidates) > 1:
            blocks.append(_candidates(result, lengths))
        blocks.append(note(f"The view has the target's frame. {RESIDUAL_NOTE}"))
    blocks.insert(0, facts(pairs))
    return report(
        [short(names[0]), " onto ", short(names[1])], registration_verdict(result), blocks
    )


def pair_scene(source: Features, target: Features, result: Registration) -> Scene:
    """The source under the best pose, with its heights above the target; or as given, if none."""
    source, target = outside_out(source), outside_out(target)
    pose = result.candidates[0].transform if result.candidates else np.eye(4)
    placed = Placed(target), Placed(source, pose)
    names = (
        f"{role.capitalize()}: {file_name(scan.surface, role)}"
        for scan, role in ((target, "target"), (source, "source"))
    )
    fixed = scan_part(placed[0], next(names), TARGET_COLOR, MOST_POINTS // 2)
    moved = scan_part(placed[1], next(names), SOURCE_COLOR, MOST_POINTS // 2)
    unit = unit_text(target.surface.unit, "target")
    if not result.candidates:
        return Scene([moved, fixed], upright(placed[:1]), "tints", unit=unit)
    heights = heights_on_either_side(target, moved.points, normals_of(moved))
    limit = deviation_limit(result.candidates[0].rmse, source.space.spacing * scale_of(pose))
    parts = [replace(moved, deviations=heights), replace(fixed, role="reference")]
    legend = "height above the target"
    return Scene(parts, upright(placed), "tints", limit, legend, unknown="no overlap", unit=unit)


def registration_verdict(result: Registration) -> Verdict:
    chance = probability_text(result.confidence)
    if result:
        return Verdict("good", "Trusted", f"The probability that this pose is right is {chance}.")
    detail = f"Refused: {sentence(str(result.reason))}"
    if result.candidates:
        detail += f" The view has the best pose, whose probability of being right is {chance}."
    return Verdict("bad", "Not trusted", detail)


def _noise(result: Registration) -> float:
    """Of both scans together, in the target's units."""
    assert result._scans is not None
    source, target = map(whole_noise, result._scans)
    return float(np.hypot(source * scale_of(result.candidates[0].transform), target))


def _fit(result: Registration, lengths: Lengths) -> list[tuple[str, str]]:
    best = result.candidates[0]
    return [
        ("Overlap", f"{best.overlap:.0%} of the smaller scan"),
        ("Residual", lengths.text(best.rmse)),
        ("Noise of both scans", lengths.text(_noise(result))),
    ]


def _pose(result: Registration, lengths: Lengths) -> list[Markup]:
    pairs = [
        ("Rotation", rotation_text(result.transform)),
        ("Translation", lengths.place(result.transform[:3, 3])),
    ]
    if abs(result.scale - 1) > _RIGID:
        pairs.append(("Scale", f"{result.scale:.6g}"))
    if result.symmetry:
        pairs.append(("Symmetry", "The model has other poses that fit as well"))
    return [heading("The pose: target from source"), facts(pairs), matrix(result.transform)]


def _candidates(result: Registration, lengths: Lengths) -> Markup:
    rows = [
        (
            rotation_text(each.transform),
            probability_text(each.confidence),
            f"{each.overlap:.0%}",
            lengths.text(each.rmse),
        )
        for each in result.candidates
    ]
    header = "Rotation", "Confidence", "Overlap", "Residual"
    return folded(f"The poses that came closest: {len(rows)}", table(header, rows))
