"""Labels on a drawing that cover neither each other nor its lines.

They are placed in the drawing's own coordinates, and their size follows its scale, so they stay
apart in a figure of any size.
"""

import math
from collections.abc import Iterator
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from geoscale._types import Booleans, Floats

#: The room that a label takes beyond its text, in the text's height: in width, and in height.
_PADDING = np.array([0.5, 0.25])
#: The places for a label lie on rings this far apart, in the text's height.
_RING = 0.9
#: The directions tried on each ring, in degrees from the one that is preferred.
_BEARINGS = np.radians([0, 30, -30, 60, -60, 180, 150, -150, 90, -90, 120, -120])
#: Where a label may stand along its line, from the middle, as shares of the room that there is.
_SLIDES = 0.0, 0.25, -0.25, 0.5, -0.5
#: A leader that is shorter than this many of the text's heights may not cross another label.
_TIDY = 7.0
#: The size at which text is measured, in points.
_MEASURED = 100


class Label(NamedTuple):
    text: str
    centre: Floats
    along: Floats  #: (2,) the direction in which it reads
    leader: Floats | None  #: (2, 2) from what it names to its edge, if it stands apart from that


class Labeller:
    """Gives each label the free place that is nearest to what it names."""

    def __init__(self, height: float) -> None:
        self.height = height
        self.labels = np.empty((0, 4, 2))  #: the corners of those that are placed
        self.obstacles = np.empty((0, 4, 2))

    def avoid(self, start: Floats, end: Floats, width: float) -> None:
        """Keep labels off a line, or off a square if its ends are the same."""
        length = float(np.linalg.norm(end - start))
        along = (end - start) / length if length else np.array([1.0, 0.0])
        corners = _rectangle((start + end) / 2, along, np.array([length + width, width]))
        self.obstacles = np.append(self.obstacles, [corners], axis=0)

    def beside(self, text: str, start: Floats, end: Floats) -> Label:
        """Along a line, on its right or else its left; or with a leader, if it is too short."""
        length, size = float(np.linalg.norm(end - start)), self._size(text)
        x, y = way = (end - start) / length
        right, middle = np.array([y, -x]), (start + end) / 2
        # It reads from the left or, if it is upright within 6°, from below.
        along = way if x + y / 10 > 0 else -way
        places = [
            middle + slide * (length - size[0]) * way + side * _RING * self.height * right
            for slide in (_SLIDES if length > size[0] else ())
            for side in (1, -1)
        ]
        return self._place(text, along, places, middle, right)

    def at(self, text: str, point: Floats) -> Label:
        """Level, and on a point if there is room."""
        return self._place(text, np.array([1.0, 0.0]), [point], point, np.array([0.0, 1.0]))

    def _size(self, text: str) -> Floats:
        return (np.array([text_width(text), 1.0]) + _PADDING) * self.height

    def _place(
        self, text: str, along: Floats, places: list[Floats], point: Floats, away: Floats
    ) -> Label:
        """In one of the places; or else round a point, with a leader to that."""
        size = self._size(text)
        labels = chain(
            (Label(text, place, along, None) for place in places),
            (
                Label(text, centre, along, _leader(point, centre, along, size))
                for centre in _places_round(point, away, _RING * self.height)
            ),
        )
        label = next(each for each in labels if self._is_free(each))
        self.labels = np.append(self.labels, [_rectangle(label.centre, along, size)], axis=0)
        if label.leader is not None:
            self.obstacles = np.append(self.obstacles, [_line(label.leader)], axis=0)
        return label

    def _is_free(self, label: Label) -> bool:
        corners = _rectangle(label.centre, label.along, self._size(label.text))
        if _meets(corners, self.labels).any() or _meets(corners, self.obstacles).any():
            return False
        if label.leader is None or math.dist(*label.leader) > _TIDY * self.height:
            return True
        # A label that lies on the leader's start cannot be avoided.
        start = _rectangle(label.leader[0], label.along, np.full(2, 1e-6 * self.height))
        return not (_meets(_line(label.leader), self.labels) & ~_meets(start, self.labels)).any()


class ScaledText(Text):
    """Text whose height is a length of the drawing's, on axes with an equal aspect."""

    def __init__(self, place: Floats, text: str, height: float, **style: Any) -> None:
        super().__init__(place[0], place[1], text, parse_math=False, clip_on=False, **style)
        self.set_in_layout(False)
        self._height = height

    def _rescale(self) -> None:
        assert self.figure is not None
        low, high = self.get_transform().transform([(0, 0), (0, self._height)])
        self.set_fontsize(abs(high[1] - low[1]) * 72 / self.figure.dpi)

    def draw(self, renderer: RendererBase) -> None:
        self._rescale()
        super().draw(renderer)

    def get_window_extent(self, *arguments: Any, **options: Any) -> Bbox:
        self._rescale()
        return super().get_window_extent(*arguments, **options)


def draw_label(axes: Axes, label: Label, height: float, color: Any = "black", **style: Any) -> None:
    angle = np.degrees(np.arctan2(label.along[1], label.along[0]))
    centred = {"ha": "center", "va": "center_baseline", "rotation_mode": "anchor"}
    text = ScaledText(label.centre, label.text, height, color=color, **centred, **style)
    text.set_rotation(angle)
    axes.add_artist(text)
    if label.leader is not None:
        axes.plot(*label.leader.T, color=color, linewidth=0.6)


def text_width(text: str) -> float:
    """In the text's height."""
    font = FontProperties(size=_MEASURED)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / _MEASURED


def _places_round(point: Floats, away: Floats, step: float) -> Iterator[Floats]:
    """On ever wider rings, without end. The first leaves room for a leader that can be seen."""
    across = np.array([-away[1], away[0]])
    for ring in count(2):
        for bearing in _BEARINGS:
            yield point + ring * step * (np.cos(bearing) * away + np.sin(bearing) * across)


def _rectangle(centre: Floats, along: Floats, size: Floats) -> Floats:
    """(4, 2) its corners, in order."""
    axes = np.array([along, [-along[1], along[0]]])
    return centre + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * size / 2 @ axes


def _line(ends: Floats) -> Floats:
    """As a rectangle with next to no width."""
    length = np.linalg.norm(ends[1] - ends[0])
    return _rectangle(ends.mean(axis=0), (ends[1] - ends[0]) / length, length * np.array([1, 1e-6]))


def _leader(point: Floats, centre: Floats, along: Floats, size: Floats) -> Floats | None:
    """From a point to the edge of a label; None if the label covers the point."""
    arm = point - centre
    reach = np.max(np.abs(np.array([along, [-along[1], along[0]]]) @ arm) / (size / 2))
    return np.array([point, centre + arm / reach]) if reach > 1 else None


def _meets(corners: Floats, others: Floats) -> Booleans:
    """Which of others (n, 4, 2) a rectangle overlaps: those that no side's axis parts from it."""
    pairs = np.stack([np.broadcast_to(corners, others.shape), others], axis=1)
    sides = np.diff(pairs[:, :, :3], axis=2).reshape(-1, 4, 2)
    shadows = np.einsum("nrcx,nax->rnac", pairs, sides)
    low, high = shadows.min(axis=3), shadows.max(axis=3)
    is_parted = (high[0] < low[1]) | (high[1] < low[0])
    return ~is_parted.any(axis=1)
