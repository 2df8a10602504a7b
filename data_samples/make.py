"""Remakes the sample scans: `python data_samples/make.py`."""

from dataclasses import replace
from pathlib import Path

import geoscale as gs

SAMPLES = Path(__file__).parent
#: For each procedural object, its seed and the angles from which it is scanned.
_OBJECTS = {"boulder": (0, (0, 60, 120, 180, 240, 300)), "pebble": (4, (0, 55, 110))}


def samples() -> dict[str, gs.Surface]:
    """The scans by file name, in metres, each in its camera's frame and without its pose."""
    scans = {}
    for name, (seed, angles) in _OBJECTS.items():
        views = gs.synthetic.turntable(gs.synthetic.boulder(seed), angles, shape=(140, 140))
        for angle, view in zip(angles, views, strict=True):
            scans[f"{name}_{angle:03}.ply"] = replace(view, pose=None)
    return scans


if __name__ == "__main__":
    for name, scan in samples().items():
        gs.write(SAMPLES / name, scan, single=True)
