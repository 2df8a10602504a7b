"""The scans of the demo and of data_samples/."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._types import Floats
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import from_parts
from geoscale.synthetic.objects import boulder, merged
from geoscale.synthetic.scanner import look_at, scan, turntable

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


def sample_clutter() -> tuple[Surface, dict[str, Surface], list[tuple[str, Floats]]]:
    """A scan of four stones on a table, three models, and each true scene-from-model pose.

    The table holds two flints, a cobble and a stone that is none of the models. It holds no slate.
    """
    stones = {
        name: boulder(seed, subdivisions=4)
        for name, seed in {"flint": 1, "cobble": 2, "slate": 3, "other": 5}.items()
    }
    places = [
        ("flint", 0.13, -0.1),
        ("flint", -0.12, 0.14),
        ("cobble", -0.12, -0.12),
        ("other", 0.11, 0.15),
    ]
    view, poses = look_at((0.9, 0.1, 0.55), (0, 0, 0.05)), list[tuple[str, Floats]]()
    for (name, x, y), turn in zip(places, Rotation.random(4, 0).as_matrix(), strict=True):
        poses.append(
            (name, view @ from_parts(turn, (x, y, -(stones[name].points @ turn[2]).min())))
        )
    corners = 0.45 * np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    table = Surface.from_mesh(corners, [[0, 1, 2], [0, 2, 3]]).transformed(view)
    everything = merged([table, *(stones[name].transformed(pose) for name, pose in poses)])
    camera = np.array([[340, 0, 119.5], [0, 340, 89.5], [0, 0, 1]])
    scene = scan(everything, np.eye(4), shape=(180, 240), camera=camera, noise=0.0002)
    del stones["other"]
    return scene, stones, poses[:3]
