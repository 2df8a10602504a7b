"""The drawing of a floor plan, with its lengths, sensors, numbered boxes, key and scale bar."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from geoscale._types import Floats
from geoscale.scene.layouts.labels import Label, Labeller, ScaledText, draw_label, text_width
from geoscale.units import length_text, unit_text

#: The text's height over the plan's longer side, for one label. It falls with their number's root.
_TEXT = 0.13
#: The least and the most that it may be.
_TEXT_LIMITS = 0.012, 0.032
#: The least height of the key's text, over the plan's longer side.
_KEY_TEXT = 0.024
#: The width that labels leave to a wall, in the text's height.
_WALL_WIDTH = 0.4
#: The length of a camera's symbol, in the text's height.
_CAMERA = 1.6
#: The scale bar is at most this share of the plan's longer side.
_LONGEST_BAR = 0.3
#: In the key, in its text's height: the length of a sample line.
_SAMPLE = 2.0
#: In the key, in its text's height: the distance between rows.
_ROW = 1.6

_FLOOR_COLOR = "#f3efe6"
_SENSOR_COLOR = "#b3201a"
#: What lies under a length, so that it can be read over boxes and points.
_BACKING = {"boxstyle": "round,pad=0.05", "facecolor": "white", "alpha": 0.7, "linewidth": 0}
#: How each kind of thing is drawn, by its name in the key.
_STYLES: dict[str, dict[str, Any]] = {
    "wall": {"color": "black", "linewidth": 3, "solid_capstyle": "projecting"},
    "inferred wall": {"color": "0.6", "linewidth": 3, "solid_capstyle": "projecting"},
    "door": {"color": "#d08a3c", "linewidth": 5, "solid_capstyle": "butt"},
    "window": {"color": "#6eafe6", "linewidth": 5, "solid_capstyle": "butt"},
    "end of the scan": {"color": "0.5", "linewidth": 1, "linestyle": ":"},
    "box": {"color": "0.3", "linewidth": 1.4},
    "guessed box": {"color": "0.3", "linewidth": 1.4, "linestyle": "--"},
    "camera": {"color": _SENSOR_COLOR, "marker": "o", "markersize": 5, "linestyle": ""},
    "station": {"color": _SENSOR_COLOR, "marker": "^", "markersize": 7, "linestyle": ""},
    "inferred viewpoint": {"color": _SENSOR_COLOR, "marker": "o", "mfc": "white", "linestyle": ""},
    "scanned points": {"color": "0.55", "marker": ".", "markersize": 1.2, "linestyle": ""},
}


class Dimension(NamedTuple):
    """A wall and its length. The room is on its left."""

    start: Floats
    end: Floats
    is_seen: bool
    text: str
    stretches: Floats  #: (k, 2, 2) the parts that were seen


class Footprint(NamedTuple):
    """A box from above."""

    corners: Floats  #: (4, 2) in order
    color: Any
    is_guessed: bool


class PlanDrawing(NamedTuple):
    """What a plan's drawing shows."""

    floors: list[Floats]  #: the outlines of rooms, each (k, 2)
    pillars: list[Floats]
    is_closed: bool
    walls: list[Dimension]
    sensors: Sequence[tuple[Floats, Floats, bool]]  #: as `PlanSensor`
    unit: str | None
    openings: Sequence[tuple[str, Floats, Floats]] = ()  #: the kind and the ends of each
    boxes: Sequence[Footprint] = ()
    points: Floats = np.empty((0, 2))

    @property
    def corners(self) -> Floats:
        return np.vstack([*self.floors, *(box.corners for box in self.boxes)])

    @property
    def size(self) -> float:
        return float(np.ptp(self.corners, axis=0).max())


def draw_plan(axes: Axes, drawing: PlanDrawing) -> None:
    labels = len(drawing.walls) + len(drawing.boxes)
    share = float(np.clip(_TEXT / np.sqrt(labels), *_TEXT_LIMITS))
    labeller = labeller_among(drawing.walls, share * drawing.size)
    _draw_room(axes, drawing)
    _draw_sensors(axes, drawing, labeller)
    _draw_boxes(axes, drawing.boxes, labeller)
    _draw_lengths(axes, drawing.walls, labeller)
    taken = np.vstack([drawing.corners, *labeller.labels, *labeller.obstacles])
    low, high = taken.min(axis=0), taken.max(axis=0)
    height = max(labeller.height, _KEY_TEXT * drawing.size)
    corner = _draw_key(axes, drawing, low - (0, _ROW * height), height)
    axes.set_xlim(low[0] - height, max(high[0], corner[0]) + height)
    axes.set_ylim(corner[1] - height, high[1] + height)
    axes.set_aspect("equal")
    axes.set_axis_off()


def labeller_among(walls: list[Dimension], height: float) -> Labeller:
    labeller = Labeller(height)
    for wall in walls:
        labeller.avoid(wall.start, wall.end, _WALL_WIDTH * height)
    return labeller


def length_labels(walls: list[Dimension], labeller: Labeller) -> list[Label]:
    """One for each wall. The long walls choose first, so that only short ones need leaders."""
    labels = {}
    for number in np.argsort([-np.linalg.norm(wall.end - wall.start) for wall in walls]):
        start, end, _, text, _ = walls[number]
        labels[number] = labeller.beside(text, start, end)
    return [labels[number] for number in sorted(labels)]


def draw_numbers(
    axes: Axes, places: dict[int, Floats], colors: Sequence[Any], labeller: Labeller
) -> None:
    """Each number in a ring of its colour, on its place or beside it."""
    for number, place in places.items():
        ring = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": colors[number]}
        label = labeller.at(str(number), place)
        draw_label(axes, label, labeller.height, bbox=ring, gid=f"box-{number}")


def _draw_room(axes: Axes, drawing: PlanDrawing) -> None:
    for outlines, color in ((drawing.floors, _FLOOR_COLOR), (drawing.pillars, "white")):
        for outline in outlines:
            axes.fill(*outline.T, facecolor=color)
            axes.plot(*np.vstack([outline, outline[:1]]).T, **_STYLES["end of the scan"])
    axes.plot(*drawing.points.T, **_STYLES["scanned points"])
    lines = [("inferred wall", wall.start, wall.end) for wall in drawing.walls]
    lines += [("wall", start, end) for wall in drawing.walls for start, end in wall.stretches]
    for kind, start, end in (*lines, *drawing.openings):
        axes.plot(*np.transpose([start, end]), **_STYLES[kind])


def _draw_sensors(axes: Axes, drawing: PlanDrawing, labeller: Labeller) -> None:
    """A camera has two rays that show which way it looked."""
    for number, (place, sight, is_inferred) in enumerate(drawing.sensors):
        axes.plot(*place, **_STYLES[_sensor_kind(sight, is_inferred)], gid=f"sensor-{number}")
        ahead = _CAMERA * labeller.height * sight / (np.linalg.norm(sight) or 1.0)
        aside = np.array([-ahead[1], ahead[0]]) / 2
        rays = place + np.array([ahead + aside, (0, 0), ahead - aside])
        axes.plot(*rays.T, color=_SENSOR_COLOR, linewidth=1)
        labeller.avoid(place, place + ahead, labeller.height)


def _sensor_kind(sight: Floats, is_inferred: bool) -> str:
    if is_inferred:
        return "inferred viewpoint"
    return "camera" if sight.any() else "station"


def _draw_lengths(axes: Axes, walls: list[Dimension], labeller: Labeller) -> None:
    for number, label in enumerate(length_labels(walls, labeller)):
        color = "black" if walls[number].is_seen else "0.45"
        draw_label(axes, label, labeller.height, color, bbox=_BACKING, gid=f"wall-{number}")


def _draw_boxes(axes: Axes, boxes: Sequence[Footprint], labeller: Labeller) -> None:
    for corners, color, is_guessed in boxes:
        style = _STYLES["guessed box" if is_guessed else "box"] | {"color": color}
        axes.plot(*np.vstack([corners, corners[:1]]).T, **style)
    places = dict(enumerate(box.corners.mean(axis=0) for box in boxes))
    draw_numbers(axes, places, [box.color for box in boxes], labeller)


def _kinds_in(drawing: PlanDrawing) -> list[str]:
    """Those of `_STYLES` that are drawn."""
    kinds = {kind for kind, *_ in drawing.openings}
    for wall in drawing.walls:
        kinds |= {"wall"} if wall.is_seen else set()
        if len(wall.stretches) != 1 or not np.allclose(wall.stretches[0], wall[:2]):
            kinds.add("inferred wall")
    kinds |= {"guessed box" if box.is_guessed else "box" for box in drawing.boxes}
    kinds |= {_sensor_kind(sight, is_inferred) for _, sight, is_inferred in drawing.sensors}
    if not drawing.is_closed:
        kinds.add("end of the scan")
    if len(drawing.points):
        kinds.add("scanned points")
    return [kind for kind in _STYLES if kind in kinds]


def _draw_key(axes: Axes, drawing: PlanDrawing, start: Floats, height: float) -> Floats:
    """The scale bar, and under it the key in rows. Returns the corner opposite to `start`."""

    def write(text: str, x: float, y: float) -> float:
        axes.add_artist(ScaledText(np.array([x, y]), text, height, va="center_baseline"))
        return x + text_width(text) * height

    left, y = start
    bar = _round_length(_LONGEST_BAR * drawing.size)
    ends = np.array([left, left, left + bar, left + bar]), y + height * np.array([1, -1, -1, 1]) / 4
    axes.plot(*ends, color="black", linewidth=1.2, gid="scale")
    right = write(length_text(bar, drawing.unit), left + bar + height / 2, y)
    entries = [(kind, _STYLES[kind]) for kind in _kinds_in(drawing)]
    for note in ("≥ runs out of the scan", "≈ a corner is not measured"):
        if any(wall.text[0] == note[0] for wall in drawing.walls):
            entries.append((note, {}))
    entries.append((f"lengths in {unit_text(drawing.unit)}", {}))
    x = np.inf
    for text, style in entries:
        if x + (_SAMPLE + text_width(text)) * height > left + drawing.size:
            x, y = left, y - _ROW * height
        if style:
            shares = np.array([0.5] if "marker" in style else [0.1, 0.9])
            axes.plot(x + shares * _SAMPLE * height, np.full(len(shares), y), **style)
            x += (_SAMPLE + 0.3) * height
        x = write(text, x, y) + 1.2 * height
        right = max(right, x)
    return np.array([right, y])


def _round_length(most: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10.0 ** np.floor(np.log10(most))
    return float(max(factor * power for factor in (1, 2, 5) if factor * power <= most * (1 + 1e-9)))
