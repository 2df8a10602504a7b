"""What a format has no place for, as lines of its header: the sensor, the pose, names and so on."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.fields import Layout
from geoscale.io.storage import blamed_on_format
from geoscale.surface.checks import as_finite
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.surface.up import as_up
from geoscale.units import as_unit

#: The layouts of these lines. A later one is refused rather than half understood. A key that
#: changes the meaning of no other may join the JSON without a new version.
_VERSIONS = "1", "2"
#: JSON is cut into lines this long, since Open3D reads no header line of over 1024 letters.
_LONGEST_LINE = 200


class Notes(NamedTuple):
    sensor: Sensor | None
    pose: Floats | None
    crs: str | None
    stations: tuple[str, ...]
    layout: Layout
    unit: str | None
    up: Floats | None
    field_notes: dict[str, dict[str, Any]]


def note_lines(surface: Surface, layout: Layout) -> list[str]:
    lines = [f"geoscale_version {_VERSIONS[-1]}"]
    if surface.sensor is not None:
        key = "sensor_direction" if surface.sensor.orthographic else "sensor_position"
        lines.append(" ".join([key, *map(repr, surface.sensor.vector.tolist())]))
    if surface.pose is not None:
        lines.append(" ".join(["world_from_scan", *map(repr, surface.pose.ravel().tolist())]))
    facts = {
        "crs": surface.crs,
        "stations": surface.stations,
        "fields": layout,
        "unit": surface.unit,
        "up": None if surface.up is None else surface.up.tolist(),
        "field_notes": surface.field_notes,
    }
    if stated := {key: value for key, value in facts.items() if value}:
        # Without spaces or line ends, no name can pass for a keyword of the header.
        word = json.dumps(stated, separators=(",", ":")).replace(" ", "\\u0020")
        starts = range(0, len(word), _LONGEST_LINE)
        lines += [f"geoscale_json {word[start : start + _LONGEST_LINE]}" for start in starts]
    return lines


def read_notes(lines: Iterable[str]) -> Notes | None:
    """None if we did not write the file."""
    words: dict[str, list[str]] = {}
    for key, *rest in filter(None, map(str.split, lines)):
        words.setdefault(key.lower(), []).extend(rest)
    if "geoscale_version" not in words:
        return None
    if " ".join(words["geoscale_version"]) not in _VERSIONS:
        raise InputError("it was written by a later version of geoscale")
    sensor, pose = None, None
    if "sensor_position" in words:
        sensor = Sensor.at(words["sensor_position"])
    if "sensor_direction" in words:
        sensor = Sensor.looking_along(words["sensor_direction"])
    if "world_from_scan" in words:
        pose = as_finite(words["world_from_scan"], "world_from_scan", (16,)).reshape(4, 4)
    with blamed_on_format("in its notes", AttributeError, TypeError, RecursionError):
        facts: Any = json.loads("".join(words.get("geoscale_json", ["{}"])))
        crs = facts.get("crs") and str(facts["crs"])
        stations = tuple(map(str, facts.get("stations", ())))
        layout = list(facts.get("fields", ()))
        unit, up = as_unit(facts.get("unit")), as_up(facts.get("up"))
        of_fields = {name: dict(note) for name, note in facts.get("field_notes", {}).items()}
        return Notes(sensor, pose, crs, stations, layout, unit, up, of_fields)


def with_notes(surface: Surface, notes: Notes | None) -> Surface:
    """The surface with our notes' sensor, and with whatever else only they give."""
    if notes is None:
        return surface
    return replace(
        surface,
        sensor=notes.sensor,
        pose=notes.pose if surface.pose is None else surface.pose,
        crs=surface.crs or notes.crs,
        stations=notes.stations or surface.stations,
        unit=notes.unit or surface.unit,
        up=surface.up if notes.up is None else notes.up,
        field_notes=notes.field_notes | surface.field_notes,
    )
