"""A floor plan, and its files."""

import math
from dataclasses import dataclass, field
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.storage import replacing, suffix_of
from geoscale.scene.layouts.drawing import (
    Dimension,
    PlanDrawing,
    draw_plan,
    labeller_among,
    length_labels,
)
from geoscale.units import DXF_UNITS, unit_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The height of the text, over the plan's longer side.
_TEXT = 0.018
#: The height of capitals, by which DXF measures text, over that of the font.
_CAPITALS = 0.72
#: How far a dimension's line stands from its wall, over the plan's longer side.
_OFFSET = 0.01
#: The DXF layers, and their colours' numbers.
_LAYERS = {
    "WALLS": 7,
    "INFERRED": 8,
    "OPEN": 9,
    "DIMENSIONS": 5,
    "SENSORS": 1,
    "DOORS": 30,
    "WINDOWS": 4,
}


class Wall(NamedTuple):
    """A straight wall, from above. The room is on its left.

    Attributes
    ----------
    start, end : (2,)
    is_seen : bool
        False if it is inferred, as the far side of a corner is, or if it may be furniture.
    is_whole : bool
        Whether both its corners are measured. It is not if it runs out of the scan.
    confidence : float
        The chance that what is seen on it is a wall.
    uncertainty : float or None
        The standard deviation of its length. None if it runs out of the scan, and may be longer.
    seen : tuple of (from, to), or None
        The stretches on which there are points, as distances from its start. None for all of it.
    """

    start: Floats
    end: Floats
    is_seen: bool
    is_whole: bool
    confidence: float = 1.0
    uncertainty: float | None = None
    seen: tuple[tuple[float, float], ...] | None = None

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.end - self.start))

    @property
    def normal(self) -> Floats:
        """(2,) into the room."""
        x, y = (self.end - self.start) / self.length
        return np.array([-y, x])

    @property
    def stretches(self) -> Floats:
        """(k, 2, 2) the ends of the parts on which there are points."""
        seen = [(0, self.length)] * self.is_seen if self.seen is None else self.seen
        return self.start + np.reshape(seen, (-1, 2, 1)) / self.length * (self.end - self.start)


class Opening(NamedTuple):
    """A door or a window.

    Attributes
    ----------
    kind : str
        "door" or "window".
    wall : int
        Its wall's number in `plan.walls`.
    start, end : (2,)
        From above, in the order of that wall's.
    bottom, top : float
        Above the floor.
    """

    kind: str
    wall: int
    start: Floats
    end: Floats
    bottom: float
    top: float

    @property
    def width(self) -> float:
        return float(np.linalg.norm(self.end - self.start))

    @property
    def height(self) -> float:
        return self.top - self.bottom


class PlanSensor(NamedTuple):
    """A camera or a station, from above.

    Attributes
    ----------
    place : (2,)
    sight : (2,)
        The way in which it looked; zero for all round.
    is_inferred : bool
        Whether it is only where the scan seems to be seen from.
    """

    place: Floats
    sight: Floats
    is_inferred: bool


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A room from above, in the scan's units.

    Attributes
    ----------
    outlines : list of (k, 2)
        The corners: anticlockwise round a room, and clockwise round a pillar.
    walls : list of Wall
        The sides of the outlines that are walls. The others only bound what was seen.
    height : float or None
        From the floor to the ceiling's highest part, if both were seen.
    unit : str or None
    sensors : list of PlanSensor
    openings : list of Opening
        The doors and windows.
    least_height : float or None
        To the ceiling's lowest part, which differs if it slopes.
    metre : float or None
        A metre in its lengths. Without a unit it is a guess from the room's height.
    """

    outlines: list[Floats]
    walls: list[Wall]
    height: float | None
    unit: str | None = None
    sensors: list[PlanSensor] = field(default_factory=list)
    openings: list[Opening] = field(default_factory=list)
    least_height: float | None = None
    metre: float | None = None

    @property
    def is_closed(self) -> bool:
        """Whether walls were found all round."""
        return len(self.walls) == sum(map(len, self.outlines))

    @property
    def area(self) -> float:
        """Within the outlines. It is the room's only if the plan is closed."""
        return sum(signed_area(each) for each in self.outlines)

    def save(self, path: AnyPath) -> None:
        """Write `.svg` or `.dxf`, with each wall's length."""
        writers = {".svg": self._svg, ".dxf": self._dxf}
        if (suffix := suffix_of(Path(path))) not in writers:
            raise InputError(f"{path}: a plan is saved as .svg or .dxf")
        text = writers[suffix]()
        with replacing(path) as stream:
            stream.write(text.encode())

    def draw(self, axes: "Axes") -> None:
        """On matplotlib's axes, with each wall's length, the sensors, a key and a scale bar."""
        draw_plan(axes, self._drawing)

    @property
    def _drawing(self) -> PlanDrawing:
        return PlanDrawing(
            [outline for outline in self.outlines if signed_area(outline) > 0],
            [outline for outline in self.outlines if signed_area(outline) < 0],
            self.is_closed,
            [
                Dimension(each.start, each.end, each.is_seen, self.label(each), each.stretches)
                for each in self.walls
            ],
            self.sensors,
            self.unit,
            [(each.kind, each.start, each.end) for each in self.openings],
        )

    @property
    def _size(self) -> float:
        return float(np.ptp(np.vstack(self.outlines), axis=0).max())

    def _decimals(self, wall: Wall) -> int:
        """At most centimetres in metres, or whole numbers in smaller units; and no digit that is
        less than a third of the length's uncertainty."""
        usual = self.metre or np.median([each.length for each in self.walls]) / 3
        most = max(2 - round(np.log10(usual)), 0)
        if not wall.uncertainty:
            return most
        worth = -int(np.ceil(np.log10(wall.uncertainty / 3)))
        return min(
            most, max(worth, most - 1 if most else worth, -int(np.floor(np.log10(wall.length))))
        )

    def label(self, wall: Wall) -> str:
        """Its length to the precision that it has: after ≥ if it may be longer, and after ≈ if a
        corner is not measured."""
        decimals = self._decimals(wall)
        number = f"{round(wall.length, decimals):.{max(decimals, 0)}f}"
        return _sign(wall) + (number if float(number) else f"{wall.length:.1g}")

    def _svg(self) -> str:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        figure, stream = Figure(figsize=(7, 7)), StringIO()
        self.draw(figure.add_subplot())
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "plan"}):
            figure.savefig(stream, format="svg", bbox_inches="tight", metadata={"Date": None})
        return stream.getvalue()

    def _dxf(self) -> str:
        from ezdxf.filemanagement import new

        document = new(units=DXF_UNITS.get(self.unit or "", 0))
        stream = StringIO()
        text = _TEXT * self._size
        for name, color in _LAYERS.items():
            document.layers.add(name, color=color)
        space, solid = document.modelspace(), {(*wall.start, *wall.end) for wall in self.walls}
        style = {"dimtxt": text, "dimtsz": text / 2, "dimexo": text / 2, "dimexe": text / 2}
        style |= {"dimclrd": _LAYERS["DIMENSIONS"], "dimclre": _LAYERS["DIMENSIONS"]}
        style |= {"dimgap": text / 4, "dimlfac": 1, "dimdsep": ord(".")}
        dimensions = self._drawing.walls
        labels = length_labels(dimensions, labeller_among(dimensions, text / _CAPITALS))
        for wall, label in zip(self.walls, labels, strict=True):
            ends = [wall.start, *wall.stretches.reshape(-1, 2), wall.end]
            for number, (start, end) in enumerate(pairwise(ends)):
                if math.dist(start, end) > 1e-6 * wall.length:
                    layer = "WALLS" if number % 2 else "INFERRED"
                    space.add_line(start, end, dxfattribs={"layer": layer})
            decimals = self._decimals(wall)
            # The text reads from the first point to the second.
            order = 1 if label.along @ (wall.end - wall.start) > 0 else -1
            first, second = (wall.start, wall.end)[::order]
            dimension = space.add_aligned_dim(
                first,
                second,
                -order * _OFFSET * self._size,
                text=f"{_sign(wall)}<>",
                dimstyle="Standard",
                override=style | {"dimdec": max(decimals, 0), "dimrnd": 10.0**-decimals},
                dxfattribs={"layer": "DIMENSIONS"},
            )
            dimension.set_location(tuple(label.centre))
            dimension.render()
            if label.leader is not None:
                space.add_line(label.leader[0], label.leader[1], dxfattribs={"layer": "DIMENSIONS"})
        for opening in self.openings:
            # Its elevation and its thickness are those of the opening, so it shows in 3D too.
            near, far = ((*each, opening.bottom) for each in (opening.start, opening.end))
            attributes = {"layer": f"{opening.kind.upper()}S", "thickness": opening.height}
            space.add_line(near, far, dxfattribs=attributes)
        for sensor in self.sensors:
            space.add_circle(sensor.place, text / 2, dxfattribs={"layer": "SENSORS"})
        for outline in self.outlines:
            for start, end in zip(outline, np.roll(outline, -1, axis=0), strict=True):
                if (*start, *end) not in solid:
                    space.add_line(start, end, dxfattribs={"layer": "OPEN"})
        document.write(stream)
        return stream.getvalue()

    def __repr__(self) -> str:
        lengths = ", ".join(map(self.label, self.walls))
        state = "closed" if self.is_closed else "open"
        return f"<Plan: {state}, with walls of {lengths} {unit_text(self.unit)}>"


def _sign(wall: Wall) -> str:
    if wall.is_whole:
        return ""
    return "≥ " if wall.uncertainty is None else "≈ "


def signed_area(outline: Floats) -> float:
    """Positive if the corners (k, 2) run anticlockwise."""
    (x, y), (next_x, next_y) = outline.T, np.roll(outline, -1, axis=0).T
    return float(x @ next_y - y @ next_x) / 2
