"""Random lights: skies, rooms and studios of our own making, and real probes turned and tinted."""

import numpy as np
from scipy.ndimage import zoom
from scipy.spatial.transform import Rotation

from geoscale._types import Floats
from geoscale.reflectance.rendering.lights import Environment, texel_directions
from geoscale.reflectance.rendering.studio import in_window
from geoscale.surface.transforms import normalised


def made_up(random: np.random.Generator, rows: int = 64) -> Environment:
    """A textured ground and sky with a ragged horizon, and up to six lamps or windows."""
    directions = texel_directions(rows, 2 * rows)
    skyline = random.uniform(0, 0.3) * _clouds(random, rows)[..., :1] + random.uniform(-0.1, 0.5)
    ground = random.uniform(0.2, 1.0) * _clouds(random, rows) - random.uniform(0, 2.5)
    sky = random.uniform(0.05, 0.7) * _clouds(random, rows)
    texels = np.exp(
        np.where(-directions[..., 1:2] > skyline, sky + _tint(random), ground + _tint(random))
    )
    ambient = texels.mean() * np.exp(random.normal(-0.5, 1.5))
    texels *= random.choice([1.0, 0.02], p=[0.85, 0.15])  # some are lamps in a dark room
    for _ in range(random.choice([0, 1, 1, 1, 2, 3, 4, 6])):
        forward = normalised(random.normal(size=3) - (0, 0.6, 0.3))
        sizes = np.exp(random.uniform(np.log(0.02), np.log(0.5)) + random.normal(0, 0.4, 2))
        inside = in_window(directions, forward, sizes)
        inside.flat[np.argmax(directions @ forward)] = True
        texels[inside] += ambient * np.exp(random.normal(0, 0.7) + _tint(random)) / inside.mean()
    return turned(Environment(texels), random, rows)


def turned(light: Environment, random: np.random.Generator, rows: int = 64) -> Environment:
    """From any side, a little tilted, mirrored or not, and with another tint and contrast."""
    turn = Rotation.from_euler("yxz", [random.uniform(0, 7), *random.normal(0, 0.3, 2)]).as_matrix()
    directions = texel_directions(3 * rows, 6 * rows) * (random.choice([-1, 1]), 1, 1) @ turn
    texels = Environment(light.radiance(directions)).resized(rows).texels
    return Environment(
        (texels / texels.mean()) ** random.uniform(0.85, 1.15) * np.exp(_tint(random) / 2)
    )


def color_casts(random: np.random.Generator, count: int) -> Floats:
    """(count, 3) what a wrong white balance multiplies by: mostly from shade to tungsten."""
    warmth = random.uniform(-0.45, 0.85, (count, 1)) * np.array([1.0, 0.0, -1.3])
    casts = warmth + random.normal(0, 0.08, (count, 3))
    kinds = random.random((count, 1))
    casts = np.where(kinds < 0.12, random.normal(0, 0.3, (count, 3)), casts)
    return np.exp(np.where(kinds > 0.5, 0.0, casts)).astype(np.float32)


def _tint(random: np.random.Generator) -> Floats:
    return random.normal(0, 0.25) * np.array([1.0, 0.0, -1.2]) + random.normal(0, 0.05, 3)


def _clouds(random: np.random.Generator, rows: int) -> Floats:
    """Noise with equal power in each octave, which is mostly grey."""
    octaves = [
        random.normal(size=(n, 2 * n, 1)) + random.normal(0, 0.2, (n, 2 * n, 3))
        for n in (4, 8, 16, 32)
    ]
    order = int(random.integers(2))
    enlarged = [
        zoom(each, (rows / len(each), rows / len(each), 1), order=order) for each in octaves
    ]
    return np.sum(enlarged, axis=0) / 1.6
