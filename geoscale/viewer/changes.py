"""The page of what has changed between two scans."""

from dataclasses import replace

import numpy as np

from geoscale.plot.changes import (
    ADDED,
    DISPLACEMENT_COLORS,
    KIND_COLORS,
    REMOVED,
    SAME,
    UNSEEN,
    displacement_limit,
    kinds_of,
    stance_of,
    two_sided,
)
from geoscale.plot.shading import Splats, cells_within
from geoscale.surface.transforms import apply
from geoscale.survey.changes.result import (
    REGION_COLUMNS,
    Changes,
    figures_of,
    map_pose_of,
    region_rows,
    summary_of,
)
from geoscale.units import unit_text
from geoscale.viewer.parts import MOST_POINTS, Marker, Scene, file_name, marker_on, splats_part
from geoscale.viewer.report import Row, Verdict, facts, note, report, short, table, view
from geoscale.viewer.wording import sentence

#: The number of bands in the colour bar. It is odd, so that one is centred on zero.
_BANDS = 41


def changes_report(changes: Changes) -> str:
    if not changes:
        verdict = Verdict("bad", "Not compared", f"Refused: {sentence(str(changes.reason))}")
        return report("Changes", verdict, [])
    found = changes._compared
    before = short(file_name(found.before.scan.surface, "the earlier scan"))
    after = short(file_name(found.after.scan.surface, "the later scan"))
    blocks = [
        facts([("Before", before), ("After: the view has its frame", after), *figures_of(changes)]),
        view(changes_scene(changes)),
        table(REGION_COLUMNS, [Row(str(number), cells) for number, *cells in region_rows(changes)]),
        note(
            "Each ± holds at 95 %. A volume lies between the part of a region that was seen and "
            "the other scan's surface behind it. The least change is the usual one; it is larger "
            "where a scan is rough or sparse."
        ),
    ]
    return report(["Changes from ", before, " to ", after], _verdict(changes), blocks)


def changes_scene(changes: Changes) -> Scene:
    """A part for each kind of point, on the later scan's map.

    Of the earlier scan, only the things that were removed are on at first, and not what has sunk.
    """
    found, world, parts = changes._compared, map_pose_of(changes), []
    names = (
        {ADDED: "Added", SAME: "The rest", UNSEEN: "Not seen before"},
        {REMOVED: "Removed", UNSEEN: "Not seen after"},
    )
    sides = (found.after, world, 1), (found.before, world @ found.pose, -1)
    for (side, pose, sign), own in zip(sides, names, strict=True):
        cells = cells_within(side.scan, MOST_POINTS // 2)
        kinds = kinds_of(side, max(own))[cells.seeds]
        values = sign * side.field.values[cells.seeds]
        values = np.r_[values, values[kinds >= REMOVED]]
        splats, kinds = two_sided(Splats.of(cells.samples, pose), kinds)
        for kind, name in own.items():
            if (is_kind := kinds == kind).any():
                part = splats_part(name, tuple(KIND_COLORS[kind].tolist()), splats, is_kind)
                is_on = side is found.after or (kind == REMOVED and not side.epoch.is_terrain)
                parts.append(replace(part, deviations=values[is_kind], visible=is_on))
    stance, turn = stance_of(changes), world[:3, :3]
    sight = None if stance.sight is None else turn @ stance.sight
    return Scene(
        parts,
        stance._replace(up=turn @ stance.up, front=turn @ stance.front, sight=sight),
        "deviations" if found.after.epoch.is_terrain else "tints",
        limit=displacement_limit(changes),
        legend="displacement along the normal",
        ramp=DISPLACEMENT_COLORS(np.linspace(0, 1, _BANDS))[:, :3],
        unknown="not seen by both",
        markers=_markers(changes),
        unit=unit_text(changes.unit),
    )


def _markers(changes: Changes) -> list[Marker]:
    found, markers = changes._compared, []
    for number, each in enumerate(changes.regions, 1):
        if not len(each.indices):  # a change between the vertices of a mesh
            points = each.centre[None]
        elif each.kind == "added":
            points = found.after.epoch.surface.points[each.indices]
        else:
            points = apply(changes.transform, found.before.epoch.surface.points[each.indices])
        markers.append(marker_on(str(number), apply(map_pose_of(changes), points), None, "neutral"))
    return markers


def _verdict(changes: Changes) -> Verdict:
    found, kinds = changes._compared, [each.kind for each in changes.regions]
    detail = (
        f"The other scan did not see {found.before.unseen_share:.0%} of the earlier and "
        f"{found.after.unseen_share:.0%} of the later."
    )
    if not kinds:
        return Verdict("good", "No change in what both scans saw", detail)
    counts, _, volumes = summary_of(changes).partition("; ")
    return Verdict("doubt", counts, f"In all: {volumes}. {detail}")
