"""The scans of the demo and of data_samples/."""

from dataclasses import replace

from geoscale.surface.surface import Surface
from geoscale.synthetic.objects import boulder
from geoscale.synthetic.scanner import turntable

#: For each object, its seed and the angles from which it is scanned.
_OBJECTS = {"boulder": (0, (0, 60, 120, 180, 240, 300)), "pebble": (4, (0, 55, 110))}


def sample_pile() -> dict[str, Surface]:
    """Scans of two objects by file name, in metres, in their cameras' frames and without poses."""
    scans = {}
    for name, (seed, angles) in _OBJECTS.items():
        views = turntable(boulder(seed), angles, shape=(140, 140))
        for angle, view in zip(angles, views, strict=True):
            scans[f"{name}_{angle:03}.ply"] = replace(view, pose=None)
    return scans
