"""An assembly as one self-contained HTML page."""

import base64
import cmath
import math

from matplotlib.colors import to_hex

from geoscale._html import Markup, markup, table
from geoscale.assembly.groups import Assembly, Group, name_of, uncertainty_text, why_weak
from geoscale.assembly.links import Link
from geoscale.assembly.relaxation import Loop
from geoscale.plot.assembly import draw_groups, scan_color
from geoscale.plot.figures import png_of
from geoscale.viewer.page import page, view_of
from geoscale.viewer.parts import MOST_POINTS
from geoscale.viewer.scenes import group_scene

#: In a graph with more scans than this, overlaps show only under the pointer.
_MOST_LABELLED = 20


def report_of(assembly: Assembly) -> str:
    """Each group in 3D with its links and residuals, and why any scan was left out."""
    scans = assembly._scans
    groups, unplaced, names = len(assembly.groups), assembly.unplaced, list(map(name_of, scans))
    title = f"{len(names)} scans: {groups} group{'s' * (groups != 1)}, {len(unplaced)} left out"
    parts = [
        f"<h1>{title}</h1>",
        f"<p>{len(assembly.links)} of {math.comb(len(names), 2)} pairs were tried.</p>",
    ]
    if assembly.backdrop_note:
        parts.append(f"<p>{assembly.backdrop_note}</p>")
    if weak := assembly.weak_links:
        rows = [(names[link.source], names[link.target], why_weak(link)) for link in weak]
        parts += ["<h2>Weak links</h2>", table(("Scan", "Scan", "Why"), rows, None)]
    for number, group in enumerate(assembly.groups, 1):
        links = [link for link in assembly.links if not link.reason and link.source in group.poses]
        most = MOST_POINTS * len(group.poses) // (len(names) - len(unplaced))
        picture = base64.b64encode(png_of(draw_groups(scans, {"from the front": group}))).decode()
        scan_rows = [
            (_label(i), names[i], f"{group.residuals[i]:.3g}", uncertainty_text(group, i))
            for i in group.poses
        ]
        parts += [
            f"<h2>Group {number}: {len(group.poses)} scans</h2>",
            view_of(group_scene(group, most)),
            f'<img alt="The scans, each in its colour" src="data:image/png;base64,{picture}">',
            '<div class="beside">',
            _graph(group, links, names),
            table(("Scan", "File", "Residual", "Uncertainty"), scan_rows, None),
            "</div>",
            *_misfits(links, [loop for loop in assembly.loops if loop.scans[0] in group.poses]),
        ]
    if unplaced:
        rows = [(_label(index), names[index], assembly.reasons[index]) for index in unplaced]
        parts += ["<h2>Left out</h2>", table(("Scan", "File", "Why"), rows, None)]
    dropped = [link for link in assembly.links if link.reason and link.transform is not None]
    if dropped:
        rows = [(names[link.source], names[link.target], link.reason or "") for link in dropped]
        parts += ["<h2>Dropped links</h2>", table(("Scan", "Scan", "Why"), rows, None)]
    return page(title, map(Markup, parts), is_report=True)


def _misfits(links: list[Link], loops: list[Loop]) -> list[str]:
    """Tables that can be unfolded, each with its worst row first."""
    link_rows = [
        (
            f"{each.source}–{each.target}",
            f"{each.overlap:.0%}",
            f"{each.residual:.3g}",
            f"{each.uncertainty:.2g}" + " (weak)" * each.weak,
            each.settled_by,
        )
        for each in sorted(links, key=lambda link: -(link.residual or 0.0))
    ]
    loop_rows = [
        (
            "–".join(map(str, each.scans)),
            f"{each.misclosure:.3g}",
            f"{math.degrees(each.angle):.2f}°",
        )
        for each in sorted(loops, key=lambda loop: -loop.misclosure)
    ]
    parts = [
        f"<details><summary>Links: {len(links)}, with residuals of up to {link_rows[0][2]}"
        "</summary>",
        table(("Scans", "Overlap", "Residual", "Uncertainty", "Settled by"), link_rows, None),
        "</details>",
    ]
    if loops:
        parts += [
            f"<details><summary>Loops: {len(loops)}, with misclosures of up to {loop_rows[0][1]}"
            "</summary>",
            table(("Scans", "Misclosure", "Turn"), loop_rows, None),
            "</details>",
        ]
    return parts


def _label(index: int) -> str:
    return Markup(
        f'<span class="swatch" style="background:{to_hex(scan_color(index))}"></span>{index}'
    )


def _graph(group: Group, links: list[Link], names: list[str]) -> str:
    """The scans round a circle, in an order that keeps linked ones together."""
    order, radius = _walk(group, links), min(14.0, 520 / len(group.poses))
    places = {
        scan: 200 * cmath.exp(2j * math.pi * step / len(order)) for step, scan in enumerate(order)
    }
    lines, labels = [], []
    for link in links:
        a, b = places[link.source], places[link.target]
        ends = f'x1="{a.real:.0f}" y1="{a.imag:.0f}" x2="{b.real:.0f}" y2="{b.imag:.0f}"'
        note = f"<title>{link.source} and {link.target} overlap by {link.overlap:.0%}</title>"
        stroke = 'stroke="#c22" stroke-dasharray="6 4"' if link.weak else 'stroke="#aaa"'
        lines.append(
            f'<line {ends} {stroke} stroke-width="{1 + 5 * link.overlap:.1f}">{note}</line>'
        )
        if len(order) <= _MOST_LABELLED:
            labels.append(
                f'<text x="{(a + b).real / 2:.0f}" y="{(a + b).imag / 2:.0f}" font-size="11" '
                f'stroke="#fff" stroke-width="4" paint-order="stroke">{link.overlap:.0%}</text>'
            )
    for scan, place in places.items():
        labels.append(
            f'<g transform="translate({place.real:.0f} {place.imag:.0f})">'
            f"<title>{markup(names[scan])}</title>"
            f'<circle r="{radius:.1f}" fill="{to_hex(scan_color(scan))}"/>'
            f'<text font-size="{radius:.1f}">{scan}</text></g>'
        )
    return (
        '<figure><svg viewBox="-220 -220 440 440" role="img" aria-label="Graph of links">'
        f"{''.join(lines + labels)}</svg><figcaption>The links that were used; thicker ones "
        "overlap more, and dashed red ones are weak. Residuals are RMS distances from the "
        "overlapping scans, and uncertainties are standard deviations of position and rotation "
        "against the group's first scan, in its units.</figcaption></figure>"
    )


def _walk(group: Group, links: list[Link]) -> list[int]:
    """The scans depth first, along the links that overlap most."""
    ends = [(link.source, link.target) for link in sorted(links, key=lambda link: link.overlap)]
    order: list[int] = []
    pending = sorted(group.poses, reverse=True)
    while pending:
        if (scan := pending.pop()) not in order:
            order.append(scan)
            pending += [sum(pair) - scan for pair in ends if scan in pair]
    return order
