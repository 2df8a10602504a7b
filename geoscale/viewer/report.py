"""The template of every page: a title, the verdict, and then blocks.

Each function here but `report` makes a block, and a block or a table's cell may be any other's.
Text stays text unless it is `Markup`. The page suits a phone and prints on its own.

A row is tied to the `Marker` of the same label, in the nearest view above it that has one. A click
on the row flies to the marker, and a click on the marker's balloon shows the row.

Examples
--------
>>> from geoscale.plot.upright import Upright
>>> from geoscale.viewer.parts import Marker, Part, Scene
>>> x, y, z = np.eye(3)
>>> scan = Part("Scan", (0.9, 0.6, 0.1), np.eye(3), None, deviations=np.array([0.0, 0.1, -0.5]))
>>> dent = Marker("1", place=z, radius=0.2, normal=z, status="bad")
>>> scene = Scene([scan], Upright(z, None, y, False), "deviations", 0.3, markers=[dent], unit="mm")
>>> html = report(
...     ["Inspection of ", short("a_long_name_that_is_cut_in_the_middle.ply")],
...     Verdict("bad", "Failed", "One region is beyond ±0.1 mm."),
...     [
...         facts([("Part", "bracket"), ("Noise", "0.02 mm")]),
...         view(scene),
...         heading("Regions"),
...         table(("No.", "Peak", "Result"), [Row("1", ["−0.5 mm", badge("bad", "fails")], "bad")]),
...         note("A peak is the greatest deviation, with the noise taken out."),
...         folded("All points", table(("Point", "Deviation"), [(0, "0 mm"), (1, "0.1 mm")])),
...     ],
... )
>>> "<h2>Failed</h2>" in html
True
"""

import base64
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from geoscale._html import Markup, markup
from geoscale._types import Floats
from geoscale.plot.figures import png_of
from geoscale.viewer.encoding import encoded
from geoscale.viewer.page import page
from geoscale.viewer.parts import Color, Scene, Status

#: On a phone, each row of a table with more columns than this is a card.
_MOST_NARROW_COLUMNS = 2


class Verdict(NamedTuple):
    """The answer, in a few words, and then in a sentence or two."""

    status: Status
    headline: str
    detail: str = ""


class Row(NamedTuple):
    """A table's row that starts with a balloon, and is tied to the marker with that label."""

    label: str
    cells: Sequence[object]  #: those after the balloon
    status: Status = "neutral"


class Name(Markup):
    """A name that is cut in the middle where there is no room for it."""

    whole: str


def report(title: str | Sequence[str], verdict: Verdict | None, blocks: Iterable[object]) -> str:
    """A whole page. The title may be in pieces, so that it can have `short` names.

    Empty blocks are left out. A view that is the only block fills the window.
    """
    pieces = [title] if isinstance(title, str) else title
    header = f"<h1>{_joined(pieces, '')}</h1>"
    if verdict is not None:
        header += (
            f'<div class="verdict {verdict.status}"><h2>{markup(verdict.headline)}</h2>'
            f"<p>{markup(verdict.detail)}</p></div>"
        )
    plain = "".join(each.whole if isinstance(each, Name) else each for each in pieces)
    return page(plain, Markup(f"<header>{header}</header>\n<main>{_joined(blocks)}</main>"))


def view(scene: Scene) -> Markup:
    """A 3D view, with its controls. It prints as a still picture of what it shows."""
    # With no < in it, no name can end the element that holds the data.
    data = json.dumps(encoded(scene), allow_nan=False).replace("<", "\\u003c")
    return Markup(
        f'<div class="view"><script type="application/json">{data}</script>'
        "<noscript>The 3D view needs JavaScript.</noscript></div>"
    )


def heading(text: str, *, new_page: bool = False) -> Markup:
    """`new_page` starts a page in print."""
    attribute = ' class="new-page"' if new_page else ""
    return Markup(f"<h2{attribute}>{markup(text)}</h2>")


def paragraph(*pieces: object) -> Markup:
    return Markup(f"<p>{_joined(pieces, '')}</p>")


def note(*pieces: object) -> Markup:
    """Small print, such as what a table's columns mean."""
    return Markup(f'<p class="note">{_joined(pieces, "")}</p>')


def facts(pairs: Iterable[tuple[str, object]]) -> Markup:
    """Names and their values, as many across as fit."""
    items = (f"<div><dt>{markup(name)}</dt><dd>{markup(value)}</dd></div>" for name, value in pairs)
    return Markup(f'<dl class="facts">{"".join(items)}</dl>')


def table(header: Sequence[str], rows: Iterable[Row | Sequence[object]]) -> Markup:
    """The header names every column, that of the balloons too. Without rows there is no table."""
    lines = [_row(header, row) for row in rows]
    if not lines:
        return Markup("")
    names = "".join(f"<th>{markup(name)}</th>" for name in header)
    kind = "wide" if len(header) > _MOST_NARROW_COLUMNS else "narrow"
    return Markup(
        f'<div class="table {kind}"><table><thead><tr>{names}</tr></thead>\n'
        f"<tbody>{''.join(lines)}</tbody></table></div>"
    )


def figure(picture: Figure | bytes | Markup, caption: str) -> Markup:
    """A still picture: matplotlib's figure, the bytes of a PNG, or an `<svg>` with a viewBox."""
    if isinstance(picture, Figure):
        picture = png_of(picture)
    if isinstance(picture, bytes):
        source = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
        picture = Markup(f'<img alt="{markup(caption)}" src="{source}">')
    return Markup(f"<figure>{markup(picture)}<figcaption>{markup(caption)}</figcaption></figure>")


def beside(*blocks: object) -> Markup:
    """Blocks in up to three columns, such as close-ups; on a phone, in one."""
    return Markup(f'<div class="beside">{_joined(blocks)}</div>')


def folded(summary: str, *blocks: object) -> Markup:
    """Blocks that a click unfolds. They are printed unfolded."""
    return Markup(f"<details><summary>{markup(summary)}</summary>{_joined(blocks)}</details>")


def matrix(transform: Floats) -> Markup:
    """(4, 4), in columns that are no wider than they must be."""
    texts = np.array([[f"{value:z.6f}" for value in row] for row in transform])
    aligned = np.char.rjust(texts, np.char.str_len(texts).max(axis=0))
    return Markup("<pre>{}</pre>".format("\n".join(" ".join(row) for row in aligned)))


def badge(status: Status, text: str) -> Markup:
    """A word or two in a status's colour, after its sign."""
    return Markup(f'<span class="badge {status}">{markup(text)}</span>')


def link(address: str, text: str) -> Markup:
    """To a file beside the page, by its name."""
    return Markup(f'<a href="./{quote(address, errors="surrogateescape")}">{markup(text)}</a>')


def short(name: str, color: Color | None = None) -> Name:
    """A name that is cut in the middle if it must be, after a swatch if it has a colour."""
    swatch = "" if color is None else f'<i class="swatch" style="background:{to_hex(color)}"></i>'
    cut = Name(f'<span class="named">{swatch}<span class="name">{markup(name)}</span></span>')
    cut.whole = name
    return cut


def _row(header: Sequence[str], row: Row | Sequence[object]) -> str:
    start, cells = "<tr>", row
    if isinstance(row, Row):
        start = f'<tr class="{row.status}" data-marker="{markup(row.label)}">'
        cells = [Markup(f'<button class="balloon">{markup(row.label)}</button>'), *row.cells]
    texts = (
        f'<td data-column="{markup(name)}">{markup(cell)}</td>'
        for name, cell in zip(header, cells, strict=True)
    )
    return f"{start}{''.join(texts)}</tr>\n"


def _joined(pieces: Iterable[object], between: str = "\n") -> str:
    return between.join(markup(piece) for piece in pieces if piece)
