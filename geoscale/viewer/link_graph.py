"""The links of a group, as a graph in SVG."""

import cmath
import math
from collections.abc import Mapping

from matplotlib.colors import to_hex

from geoscale._html import Markup, markup
from geoscale.assembly.groups import Group
from geoscale.assembly.links import Link
from geoscale.plot.assembly import scan_color

#: In a graph with more scans than this, overlaps show only under the pointer.
_MOST_LABELLED = 20


def link_graph(group: Group, links: list[Link], names: Mapping[int, str]) -> Markup:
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
    return Markup(
        '<svg class="graph" viewBox="-220 -220 440 440" role="img" aria-label="Graph of links">'
        f"{''.join(lines + labels)}</svg>"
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
