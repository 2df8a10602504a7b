"""The pages of an assembly, and of one of its groups."""

import math

import numpy as np

from geoscale._html import Markup
from geoscale.assembly.groups import Assembly, Group, name_of
from geoscale.assembly.links import Link
from geoscale.assembly.relaxation import Loop
from geoscale.plot.assembly import draw_groups, scan_color
from geoscale.surface.transforms import scale_of
from geoscale.survey.control.result import Georeference
from geoscale.units import unit_text
from geoscale.viewer.control import control_blocks, control_verdict
from geoscale.viewer.group import group_scene
from geoscale.viewer.link_graph import link_graph
from geoscale.viewer.parts import MOST_POINTS, Marker, Scene
from geoscale.viewer.report import (
    Row,
    Verdict,
    badge,
    figure,
    folded,
    heading,
    note,
    paragraph,
    report,
    short,
    table,
    view,
)
from geoscale.viewer.wording import RESIDUAL_NOTE, Lengths, counted, listed

#: What a link rests on, for each value of `Link.settled_by`.
_GROUNDS = {
    "pair": "its two scans fit in one way only",
    "group": "the other scans chose among its poses",
    "order": "it fits, and agrees with the order of the scans",
    "initial": "it starts from the poses that were given",
}
#: The verdict names at most this many weak links.
_MOST_NAMED = 6


def assembly_report(assembly: Assembly, tied: Georeference | None = None) -> str:
    """Which groups and links to rely on, why any scan was left out, and each group in 3D.

    `tied` is the first group's tie to control, if one was asked for.
    """
    names = {index: name_of(scan) for index, scan in assembly._scans.items()}
    blocks = [paragraph(assembly.backdrop_note)] if assembly.backdrop_note else []
    if tied:
        tie = control_verdict(tied)
        blocks += [heading("Control"), paragraph(badge(tie.status, tie.headline), " ", tie.detail)]
        blocks += control_blocks(tied)
    if len(assembly.groups) > 1:
        blocks.append(_groups(assembly))
    if assembly.weak_links:
        blocks += [heading("Weak links"), _weak_links(assembly)]
    if assembly.unplaced:
        rows = [
            (index, short(names[index]), assembly.reasons[index]) for index in assembly.unplaced
        ]
        blocks += [heading("Left out"), table(("Scan", "File", "Why"), rows)]
    for number, group in enumerate(assembly.groups, 1):
        blocks.append(heading(f"Group {number}: {len(group.poses)} scans"))
        blocks += _group_blocks(assembly, group.in_world())
    dropped = [link for link in assembly.links if link.reason and link.transform is not None]
    if dropped:
        why = [(_label(link), link.reason) for link in dropped]
        blocks += [heading("Dropped links"), table(("Scans", "Why"), why)]
    pairs = math.comb(len(names), 2)
    tried = {frozenset((link.source, link.target)) for link in assembly.links}
    blocks.append(note(f"Pairs of scans that were tried: {len(tried):,} of {pairs:,}."))
    verdict = _verdict(assembly) if tied is None or tied else control_verdict(tied)
    if tied and control_verdict(tied).status == "doubt":
        verdict = Verdict("doubt", verdict.headline, f"{verdict.detail} Check the control, below.")
    return report(f"Assembly of {counted(len(names), 'scan')}", verdict, blocks)


def group_report(group: Group) -> str:
    """One that was put together by hand has no links, and so no verdict."""
    group = group.in_world()
    blocks = [view(group_scene(group)), *_scans(group)]
    title, weak = f"Group of {len(group.poses)} scans", sum(link.weak for link in group._links)
    if not group._links:
        return report(title, None, blocks)
    verdict = Verdict("good", "Every link is sound", "Rely on this group.")
    if weak:
        advice = "Check there before you measure from one side to the other. They are listed below."
        verdict = Verdict("doubt", counted(weak, "weak link"), advice)
    return report(title, verdict, [*blocks, _links(group, group._links)])


def _verdict(assembly: Assembly) -> Verdict:
    count, left_out = len(assembly._scans), len(assembly.unplaced)
    if not assembly.groups:
        return Verdict("bad", "No scans could be joined", "Why each was left out is said below.")
    is_whole = len(assembly.groups) == 1 and not left_out
    headline = (
        f"{count - left_out} of {count} scans are joined" if left_out else "All scans are joined"
    )
    if len(assembly.groups) > 1:
        headline = (
            f"{count - left_out} of {count} scans form {len(assembly.groups)} separate groups"
        )
    if assembly.weak_links:
        headline += f", with {counted(len(assembly.weak_links), 'weak link')}"
    sound = [str(n) for n, group in enumerate(assembly.groups, 1) if not _weak(assembly, group)]
    sentences = []
    if sound:
        which = f"group{'s' * (len(sound) > 1)} {listed(sound)}"
        sentences.append(f"Rely on {'the result' if is_whole else which}: every link is sound.")
    if weak := list(map(_label, assembly.weak_links)):
        named = weak[:_MOST_NAMED] + [f"{len(weak) - _MOST_NAMED} more"] * (len(weak) > _MOST_NAMED)
        links = f"link{'s' * (len(weak) > 1)} {listed(named)}"
        sentences.append(f"Check {links} before you measure from one side to the other.")
        others = sum(not link.reason for link in assembly.links) - len(weak)
        sentences += [f"Rely on the {counted(others, 'other link')}."] * (others > 0)
    if len(assembly.groups) > 1:
        sentences.append("Each group has a frame of its own.")
    if left_out:
        sentences.append(f"{counted(left_out, 'scan')} could not be placed.")
    return Verdict("good" if is_whole and not weak else "doubt", headline, " ".join(sentences))


def _groups(assembly: Assembly) -> Markup:
    rows = []
    for number, group in enumerate(assembly.groups, 1):
        weak = _weak(assembly, group)
        advice = (
            badge("doubt", counted(len(weak), "weak link")) if weak else badge("good", "rely on it")
        )
        worst = _lengths(group).text(max(group.residuals.values()))
        rows.append((number, advice, len(group.poses), worst))
    return table(("Group", "Verdict", "Scans", "Worst residual"), rows)


def _weak_links(assembly: Assembly) -> Markup:
    rows = [
        Row(_label(link), [number, _uncertainty(link, group), _check(link)], "doubt")
        for number, group in enumerate(assembly.groups, 1)
        for link in _weak(assembly, group)
    ]
    return table(("Scans", "Group", "Uncertainty", "Checked by"), rows)


def _group_blocks(assembly: Assembly, group: Group) -> list[Markup]:
    links = [link for link in assembly.links if not link.reason and link.source in group.poses]
    loops = [loop for loop in assembly.loops if loop.scans[0] in group.poses]
    placed = len(assembly._scans) - len(assembly.unplaced)
    scene = group_scene(group, MOST_POINTS * len(group.poses) // placed)
    scene = scene._replace(markers=[*_link_markers(scene, _weak(assembly, group)), *scene.markers])
    picture = draw_groups(group._scans, {"from the front": group})
    return [
        view(scene),
        *_scans(group),
        figure(picture, "The scans, each in its colour, their mesh, and the plan of the stations."),
        _links(group, links),
        _loops(group, loops),
    ]


def _link_markers(scene: Scene, links: list[Link]) -> list[Marker]:
    """Halfway between the markers of their scans."""
    of_scans, markers = {marker.label: marker for marker in scene.markers}, []
    for link in links:
        first, second = of_scans[str(link.source)], of_scans[str(link.target)]
        radius = max(
            first.radius, second.radius, float(np.linalg.norm(first.place - second.place)) / 2
        )
        markers.append(
            Marker(_label(link), (first.place + second.place) / 2, radius, None, "doubt")
        )
    return markers


def _scans(group: Group) -> list[Markup]:
    rows = []
    for (index, pose), scan, features in zip(
        group.poses.items(), group._scans, group._features, strict=True
    ):
        cells = [
            short(name_of(scan), scan_color(index)),
            _lengths(group).text(group.residuals[index]),
            _lengths(group).text(features.space.noise * scale_of(pose)),
            _pose_uncertainty(group, index),
        ]
        rows.append(Row(str(index), cells))
    return [
        table(("Scan", "File", "Residual", "Noise", "Uncertainty"), rows),
        note(
            f"{RESIDUAL_NOTE} An uncertainty is the standard deviation of a scan's position, and "
            "of its rotation."
        ),
    ]


def _pose_uncertainty(group: Group, index: int) -> str:
    """Empty for a group that was put together by hand."""
    if index not in group.uncertainties:
        return ""
    position, rotation = group.uncertainties[index]
    if not position:
        return "held fixed"
    return f"{_lengths(group).text(position)}, {math.degrees(rotation):.2g}°"


def _links(group: Group, links: list[Link]) -> Markup:
    rows = [
        (
            _label(link),
            badge("doubt", "weak") if link.weak else badge("good", "sound"),
            f"{link.overlap:.0%}",
            _uncertainty(link, group),
            _GROUNDS.get(str(link.settled_by), ""),
            _check(link),
        )
        for link in sorted(links, key=lambda link: -(link.uncertainty or 0.0))
    ]
    header = "Scans", "Verdict", "Overlap", "Uncertainty", "Accepted because", "Checked by"
    names = dict(zip(group.poses, map(name_of, group._scans), strict=True))
    caption = "Thicker links overlap more, and dashed red ones are weak."
    weak, bridges = sum(link.weak for link in links), sum(link.is_bridge for link in links)
    return folded(
        f"{counted(len(links), 'link')}: {weak} weak, {bridges} checked by no loop",
        table(header, rows),
        note("A link's uncertainty is the error to expect of one of its scans against the other."),
        figure(link_graph(group, links, names), caption) if len(links) > 1 else "",
    )


def _loops(group: Group, loops: list[Loop]) -> Markup:
    if not loops:
        return Markup("")
    rows = [
        (
            "–".join(map(str, loop.scans)),
            _lengths(group).text(loop.misclosure),
            f"{math.degrees(loop.angle):.2f}°",
        )
        for loop in sorted(loops, key=lambda loop: -loop.misclosure)
    ]
    return folded(
        f"{counted(len(loops), 'loop')}, with gaps of up to {rows[0][1]}",
        table(("Scans", "Gap", "Turn"), rows),
        note(
            "Carried round a loop by the fits of its pairs, a scan should come back to where it "
            "was. The gap, or misclosure, is how far it misses. It was then shared out among the "
            "scans, and is no longer in their poses."
        ),
    )


def _lengths(group: Group) -> Lengths:
    return Lengths(unit_text(group.unit), float(np.median(list(group.residuals.values()))))


def _weak(assembly: Assembly, group: Group) -> list[Link]:
    return [link for link in assembly.weak_links if link.source in group.poses]


def _label(link: Link) -> str:
    return f"{link.source}–{link.target}"


def _uncertainty(link: Link, group: Group) -> str:
    return _lengths(group).text(link.uncertainty or 0.0)


def _check(link: Link) -> str:
    return "no loop" if link.is_bridge else "a loop"
