"""Naming the marks of a scatter plot, so that no name covers a mark or another name."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from geoscale._types import Floats

#: The size of the names, in points.
_FONT = 6.5
#: The directions in which a name may lie from its mark.
_DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)
#: The gaps that are tried between the two, in the marks' widths.
_GAPS = np.arange(0.05, 8, 0.25)


def name_marks(axes: Axes, places: Floats, names: Sequence[str], width: float) -> None:
    """Put each name in the nearest free place, with a line to its mark.

    The marks are `width` points wide. The figure's layout must be final.
    """
    figure = axes.get_figure(root=True)
    assert figure is not None
    pixels = width * figure.dpi / 72
    marks = axes.transData.transform(places)
    # Each box that is taken is a centre and half its size.
    texts = np.array([text.get_window_extent() for text in axes.texts]).reshape(-1, 2, 2)
    centres = np.vstack([marks, texts.mean(axis=1)])
    halves = np.vstack([np.full(marks.shape, pixels / 2), np.ptp(texts, axis=1) / 2])
    ways = np.column_stack([_DIRECTIONS.real, _DIRECTIONS.imag])
    crowding = (np.linalg.norm(marks[:, None] - marks, axis=2) < 2 * pixels).sum(axis=1)
    for each in np.argsort(-crowding, kind="stable"):
        text = axes.text(0, 0, names[each], size=_FONT, ha="center", va="center", parse_math=False)
        half = np.array(text.get_window_extent().size) / 2 + 1
        reach = ((half + pixels / 2) / np.abs(ways).clip(1e-9)).min(axis=1)
        tried = marks[each] + ((reach + pixels * _GAPS[:, None])[..., None] * ways).reshape(-1, 2)
        covered = (np.abs(tried[:, None] - centres) < halves + half).all(axis=2).sum(axis=1)
        is_outside = ((tried - half < axes.bbox.min) | (tried + half > axes.bbox.max)).any(axis=1)
        centre = tried[np.argmin(covered + is_outside)]
        centres, halves = np.vstack([centres, centre]), np.vstack([halves, half])
        nearest = marks[each].clip(centre - half, centre + half)
        place, end = axes.transData.inverted().transform([centre, nearest])
        text.set_position(place)
        line = np.transpose([places[each], end])
        axes.plot(*line, color="0.6", linewidth=0.4, zorder=0, scalex=False, scaley=False)
