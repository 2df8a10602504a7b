"""A floor plan, and its files."""

from dataclasses import dataclass, field
from io import StringIO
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
from geoscale.units import unit_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The height of the text, over the plan's longer side.
_TEXT = 0.018
#: The height of capitals, by which DXF measures text, over that of the font.
_CAPITALS = 0.72
#: How far a dimension's line stands from its wall, over the plan's longer side.
_OFFSET = 0.01
#: The DXF layers, and their colours' numbers.
_LAYERS = {"WALLS": 7, "INFERRED": 8, "OPEN": 9, "DIMENSIONS": 5, "SENSORS": 1}
#: The number by which a DXF file states each unit, in `$INSUNITS`.
DXF_UNITS = {
    "in": 1,
    "ft": 2,
    "mm": 4,
    "cm": 5,
    "m": 6,
    "km": 7,
    "mil": 9,
    "yd": 10,
    "nm": 12,
    "µm": 13,
    "dm": 14,
    "us-ft": 21,
}


class Wall(NamedTuple):
    """A straight wall, from above. The room is on its left.

    Attributes
    ----------
    start, end : (2,)
    is_seen : bool
        False if it is inferred, as the far side of a corner is.
    is_whole : bool
        False if it runs out of the scan, and may be longer.
    """

    start: Floats
    end: Floats
    is_seen: bool
    is_whole: bool

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.end - self.start))

    @property
    def normal(self) -> Floats:
        """(2,) into the room."""
        x, y = (self.end - self.start) / self.length
        return np.array([-y, x])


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
        From the floor to the ceiling, if both were seen.
    unit : str or None
    sensors : list of PlanSensor
    """

    outlines: list[Floats]
    walls: list[Wall]
    height: float | None
    unit: str | None = None
    sensors: list[PlanSensor] = field(default_factory=list)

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
                Dimension(each.start, each.end, each.is_seen, self.label(each))
                for each in self.walls
            ],
            self.sensors,
            self.unit,
        )

    @property
    def _size(self) -> float:
        return float(np.ptp(np.vstack(self.outlines), axis=0).max())

    @property
    def _decimals(self) -> int:
        """For a room, centimetres in metres, and whole numbers in smaller units."""
        return max(2 - int(np.floor(np.log10(np.median([each.length for each in self.walls])))), 0)

    def label(self, wall: Wall) -> str:
        """Its length, after ≥ if it may be longer."""
        number = f"{wall.length:.{self._decimals}f}"
        return ("" if wall.is_whole else "≥ ") + (number if float(number) else f"{wall.length:.1g}")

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
        style |= {"dimgap": text / 4, "dimlfac": 1, "dimdec": self._decimals, "dimdsep": ord(".")}
        dimensions = self._drawing.walls
        labels = length_labels(dimensions, labeller_among(dimensions, text / _CAPITALS))
        for wall, label in zip(self.walls, labels, strict=True):
            layer = "WALLS" if wall.is_seen else "INFERRED"
            space.add_line(wall.start, wall.end, dxfattribs={"layer": layer})
            # The text reads from the first point to the second.
            order = 1 if label.along @ (wall.end - wall.start) > 0 else -1
            first, second = (wall.start, wall.end)[::order]
            dimension = space.add_aligned_dim(
                first,
                second,
                -order * _OFFSET * self._size,
                text="<>" if wall.is_whole else "≥ <>",
                dimstyle="Standard",
                override=style,
                dxfattribs={"layer": "DIMENSIONS"},
            )
            dimension.set_location(tuple(label.centre))
            dimension.render()
            if label.leader is not None:
                space.add_line(label.leader[0], label.leader[1], dxfattribs={"layer": "DIMENSIONS"})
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


def signed_area(outline: Floats) -> float:
    """Positive if the corners (k, 2) run anticlockwise."""
    (x, y), (next_x, next_y) = outline.T, np.roll(outline, -1, axis=0).T
    return float(x @ next_y - y @ next_x) / 2
