"""The scans of the demo and of data_samples/."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._types import Floats, Integers
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, from_parts
from geoscale.synthetic.objects import boulder, merged
from geoscale.synthetic.scanner import look_at, scan, turntable

#: For each object, its seed and the angles from which it is scanned.
_OBJECTS = {"boulder": (0, (0, 60, 120, 180, 240, 300)), "pebble": (4, (0, 55, 110))}
#: The colours of each object's layers: sandstone, and serpentine with white veins.
_PALETTES = {
    "boulder": [(176, 84, 52), (232, 196, 146), (206, 132, 70), (122, 70, 58), (224, 170, 104)],
    "pebble": [(52, 104, 96), (96, 150, 120), (226, 230, 214), (66, 92, 124)],
}
#: The thickness of a layer, a tenth of a boulder's width.
_LAYER = 0.02


def sample_pile() -> dict[str, Surface]:
    """Coloured scans of two objects by file name, in metres, in their cameras' frames.

    Examples
    --------
    >>> import geoscale as gs
    >>> list(gs.synthetic.sample_pile())[:2]
    ['boulder_000.ply', 'boulder_060.ply']
    """
    scans = {}
    for name, (seed, angles) in _OBJECTS.items():
        views = turntable(boulder(seed), angles, shape=(140, 140))
        for angle, view in zip(angles, views, strict=True):
            assert view.pose is not None
            colors = _strata(apply(view.pose, view.points), seed, _PALETTES[name])
            scans[f"{name}_{angle:03}.ply"] = replace(view, pose=None, colors=colors)
    return scans


def _strata(points: Floats, seed: int, palette: list[tuple[int, int, int]]) -> Integers:
    """(n, 3) the colours of a stone with wavy, slanting layers, at points in its own frame."""
    random = np.random.default_rng(seed)
    waves = random.normal(0, 2 / _LAYER, (12, 3))
    ripple = np.sin(points @ waves.T + random.uniform(0, 2 * np.pi, len(waves))).mean(axis=1)
    layers = points @ (0.4, 0.2, 0.9) / _LAYER + 0.8 * ripple
    places = np.arange(len(palette))
    channels = [np.interp(layers, places, each, period=len(places)) for each in np.array(palette).T]
    return np.column_stack(channels).round().astype(np.uint8)


def sample_clutter() -> tuple[Surface, dict[str, Surface], list[tuple[str, Floats]]]:
    """A scan of four stones on a table, three models, and each true scene-from-model pose.

    The table holds two flints, a cobble and a stone that is none of the models. It holds no slate.

    Examples
    --------
    >>> import geoscale as gs
    >>> scene, models, poses = gs.synthetic.sample_clutter()
    >>> sorted(models), sorted(name for name, scene_from_model in poses)
    (['cobble', 'flint', 'slate'], ['cobble', 'flint', 'flint'])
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
