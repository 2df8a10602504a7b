"""Where a surface was seen from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.surface.checks import as_finite
from geoscale.surface.transforms import apply, normalised


@dataclass(frozen=True, eq=False, repr=False)
class Sensor:
    """A scanner's position or, if it is orthographic, the direction in which it looks.

    Make one with `Sensor.at` or `Sensor.looking_along`. Wherever a sensor is asked for, three
    plain numbers are a position.

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> gs.Sensor.at((0, 0, 2)).towards(np.zeros((1, 3))).tolist()
    [[0.0, 0.0, 1.0]]
    """

    vector: Floats
    orthographic: bool

    @classmethod
    def at(cls, position: ArrayLike) -> "Sensor":
        """A sensor whose rays start from one point."""
        return cls(as_finite(position, "sensor", (3,)), orthographic=False)

    @classmethod
    def looking_along(cls, direction: ArrayLike) -> "Sensor":
        """A sensor whose rays are parallel, and run from it to the surface along `direction`."""
        vector = as_finite(direction, "sensor", (3,))
        if not vector.any():
            raise InputError("a sensor's direction cannot be zero")
        return cls(normalised(vector), orthographic=True)

    def towards(self, points: Floats) -> Floats:
        """Unit vectors (n, 3) from points to the sensor."""
        if self.orthographic:
            return np.broadcast_to(-self.vector, points.shape)
        return normalised(self.vector - points)

    def transformed(self, transform: Floats) -> "Sensor":
        if self.orthographic:
            return Sensor.looking_along(transform[:3, :3] @ self.vector)
        return Sensor.at(apply(transform, self.vector))

    def __repr__(self) -> str:
        kind = "looking_along" if self.orthographic else "at"
        return f"Sensor.{kind}({self.vector.tolist()})"


def as_sensor(sensor: Sensor | ArrayLike | None) -> Sensor | None:
    return sensor if sensor is None or isinstance(sensor, Sensor) else Sensor.at(sensor)
