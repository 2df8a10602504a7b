"""A surface's sensor and pose as lines of a header, for formats that have no field for them."""

from dataclasses import replace

from geoscale.errors import InputError
from geoscale.surface.checks import as_finite
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface

#: The layout of these lines. A later one is refused rather than half understood.
_VERSION = "1"


def notes_of(surface: Surface) -> list[str]:
    notes = [f"geoscale_version {_VERSION}"]
    if surface.sensor is not None:
        key = "sensor_direction" if surface.sensor.orthographic else "sensor_position"
        notes.append(" ".join([key, *map(repr, surface.sensor.vector.tolist())]))
    if surface.pose is not None:
        notes.append(" ".join(["world_from_scan", *map(repr, surface.pose.ravel().tolist())]))
    return notes


def with_notes(surface: Surface, notes: dict[str, list[str]]) -> Surface:
    """The surface with the sensor and the pose that the notes give, if we wrote the file."""
    if "geoscale_version" not in notes:
        return surface
    if notes["geoscale_version"] != [_VERSION]:
        raise InputError("it was written by a later version of geoscale")
    sensor, pose = None, None
    if "sensor_position" in notes:
        sensor = Sensor.at(notes["sensor_position"])
    if "sensor_direction" in notes:
        sensor = Sensor.looking_along(notes["sensor_direction"])
    if "world_from_scan" in notes:
        pose = as_finite(notes["world_from_scan"], "world_from_scan", (16,)).reshape(4, 4)
    return replace(surface, sensor=sensor, pose=pose)
