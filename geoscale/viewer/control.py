"""The page of a tie to control points."""

from geoscale._html import Markup
from geoscale.assembly.groups import Group
from geoscale.plot.assembly import draw_control, draw_stations
from geoscale.survey.control.result import (
    Georeference,
    columns_of,
    point_rows_of,
    summary_of,
    warnings_of,
)
from geoscale.units import length_text
from geoscale.viewer.parts import Status
from geoscale.viewer.report import Verdict, badge, facts, figure, note, report, short, table
from geoscale.viewer.wording import sentence

_STATUSES: dict[str, Status] = {"control": "good", "check": "neutral", "blunder": "bad"}


def control_report(tied: Georeference) -> str:
    blocks = control_blocks(tied)
    if tied and isinstance(tied._tied.thing, Group):
        blocks.append(
            figure(draw_stations(tied.group), "The stations and their links, on the map.")
        )
    return report("Tie to control", control_verdict(tied), blocks)


def control_verdict(tied: Georeference) -> Verdict:
    if not tied:
        return Verdict("bad", "Not tied to the map", f"Refused: {sentence(str(tied.reason))}")
    sentences = [
        sentence(each[0].upper() + each[1:]) for each in (summary_of(tied), *warnings_of(tied))
    ]
    is_clean = len(sentences) == 1 and not tied.rejected
    return Verdict("good" if is_clean else "doubt", "Tied to the map", " ".join(sentences))


def control_blocks(tied: Georeference) -> list[Markup]:
    if not tied:
        return []
    pairs = [
        ("Coordinate system", short(tied.crs or "not stated")),
        ("Deviation of one coordinate", length_text(tied.deviation, tied.unit, "map", 2)),
        ("Error that the tie adds", length_text(tied.uncertainty, tied.unit, "map", 2)),
    ]
    rows = [
        (name, badge(_STATUSES[role], role), *rest) for name, role, *rest in point_rows_of(tied)
    ]
    return [
        facts(pairs),
        table(columns_of(tied), rows),
        note(
            "Each figure is where the tie puts the point, less where it was surveyed. Check points "
            "and blunders have no part in the tie."
        ),
        figure(draw_control(tied), "The surveyed points on the map."),
    ]
