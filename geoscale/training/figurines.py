"""Pictures of made-up objects: smooth unions of rounded boxes and ellipsoids, painted and lit."""

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import interpn
from scipy.ndimage import maximum_filter, minimum_filter, zoom
from scipy.spatial.transform import Rotation

from geoscale._compiled import inner, kernel
from geoscale._types import Booleans, Floats, Vector
from geoscale.io.photos import displayed, white_of
from geoscale.normals.framing import OBJECT_SIDE, OBJECT_SPAN, object_crop
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.space import material_space
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.reflectance.rendering.pictures import facing, shade
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import add_times, move, norm, put, unit
from geoscale.training.lights import made_up
from geoscale.training.rooms import Labelled, edges_of

#: The column of a part, after its 3 × 4 placement, that holds its three half sizes.
_SIZES = 4
#: The column that says how much of it is a box and not an ellipsoid.
_BOXY = 5
#: The column of the width of its seam, which is negative if the part is carved away.
_SEAM = 6
#: The width of a labelled edge, in pixels.
_BAND = 5
#: An environment is rendered on a ball of this many pixels across, and looked up from there.
_BALL = 36


def figurine(seed: int) -> Labelled:
    random = np.random.default_rng(seed)
    parts = _parts(random)
    lamps = normalised(random.normal((0, -0.15, -0.9), random.choice([0.35, 0.7]), (2, 3)))
    span = random.uniform(OBJECT_SPAN + 0.05, 1.05)
    depth, normals, lit, pixel = _framed(parts, OBJECT_SIDE, span, lamps[0])
    mask = depth < np.inf
    normals[mask] = facing(normals[mask] + _modelling(random)[mask])
    far = np.where(mask, depth, 9.0)
    jumps = maximum_filter(far, _BAND) - minimum_filter(far, _BAND) > 5 * _BAND * pixel
    photo = photographed(normals, mask, lamps, lit, random)
    return Labelled(photo, normals, edges_of(normals, jumps, _BAND))


def figure_heights(side: int, random: np.random.Generator) -> Floats:
    """(side, side) how far a figurine rises above its furthest point in view; zero beside it."""
    depth = _framed(_parts(random), side, 1.0, np.array([0.0, 0.0, -1.0]))[0]
    return np.maximum(depth[depth < np.inf].max() - depth, 0)


def photographed(
    normals: Floats, mask: Booleans, lamps: Floats, lit: Floats, random: np.random.Generator
) -> NDArray[np.uint8]:
    """In some material and paint. `lit` has the shares of the first lamp and the ambient light."""
    image = np.zeros(normals.shape)
    image[mask] = _shaded(normals[mask], lamps, lit[mask], random) * _paint(len(mask), random)[mask]
    image *= random.normal(1, 0.015, image.shape)
    return displayed(image, white_of(image) * np.exp(random.normal(0.1, 0.2)))


def _framed(
    parts: Floats, side: int, span: float, lamp: Floats
) -> tuple[Floats, Floats, Floats, float]:
    """What `_trace` gives in a picture that is `span` of the object's frame; and a pixel's size."""
    left, top, right, _ = object_crop(
        _trace(parts, (-2.0, -2.0), 4 / 48, 48, tuple(lamp))[0] < np.inf
    ).box
    pixel = (right - left) / 12 / side * span
    return *_trace(parts, (left / 12 - 2, top / 12 - 2), pixel, side, tuple(lamp)), pixel


def _modelling(random: np.random.Generator) -> Floats:
    """What the dents and folds of a modelled surface add to its normals; often nothing."""
    cells = random.integers(5, 24)
    field = zoom(random.normal(size=(cells, cells)), OBJECT_SIDE / cells)
    down, across = np.gradient(np.hypot(field, 0.2) if random.random() < 0.5 else field)
    slope = random.choice([0, 0, 0.12, 0.3]) / np.hypot(down, across).mean()
    return slope * np.dstack([across, down, np.zeros(field.shape)])


def _parts(random: np.random.Generator) -> Floats:
    """A body; then limbs, each on an earlier part; then small bumps and grooves."""
    limbs = random.integers(0, 9)
    details = random.choice([0, 4, 12])
    boxy = random.choice([0.0, 0.15, 0.8])
    parts = np.zeros((1 + limbs + details, 3, 7))
    centres, sizes = [np.zeros(3)], [random.uniform(0.35, 0.8, 3)]
    for number, part in enumerate(parts):
        is_detail = number > limbs
        turn = Rotation.random(None, random).as_matrix()
        if number:
            parent = random.integers(min(number, int(limbs) + 1, 4))
            way = (
                normalised(random.normal(size=3) - (0, 0, 1.0 if is_detail else 0.2))
                @ parts[parent, :, :3].T
            )
            centres.append(
                centres[parent]
                + random.uniform(0.85, 1.1) * (way * sizes[parent]) @ parts[parent, :, :3]
            )
            size = random.uniform(0.03, 0.09) if is_detail else random.uniform(0.12, 0.45)
            sizes.append(
                size * np.exp(random.normal(0, 0.25, 3)) * (random.choice([1, 1, 2.2]), 1, 1)
            )
        part[:, :3], part[:, 3], part[:, _SIZES] = turn, -turn @ centres[number], sizes[number]
        part[:, _BOXY] = (random.random() < boxy) * random.uniform(0.4, 0.95)
        part[:, _SEAM] = (
            random.uniform(0.1, 0.8)
            * sizes[number].min()
            * (-1 if number and random.random() < 0.15 + 0.2 * is_detail else 1)
        )
    return parts


def _shaded(normals: Floats, lamps: Floats, lit: Floats, random: np.random.Generator) -> Floats:
    """Under one or two lamps, the first of which casts shadows, or under an environment."""
    brdf = list(material_space().values())[random.integers(100)]
    matte = (
        DSBRDF.matte(brdf.albedo().mean() * random.uniform(0.2, 1, 3))
        if random.random() < 0.4
        else None
    )
    powers, total = (1.0, random.choice([0, 0, 0.5])), np.zeros(normals.shape)
    if random.random() < 0.3:
        places = np.indices((_BALL, _BALL)).reshape(2, -1)[::-1].T * 2 / (_BALL - 1) - 1
        nodes = facing(
            np.column_stack([places, -np.sqrt(np.maximum(1 - (places**2).sum(axis=1), 0))])
        )
        ball = shade(nodes, brdf, made_up(random, 16)).reshape(_BALL, _BALL, 3)
        total = interpn([np.linspace(-1, 1, _BALL)] * 2, ball, normals[:, 1::-1]) * lit[:, 1:]
        powers = 0.0, 0.0
    for number in np.flatnonzero(powers):
        lamp = PointLights(lamps[number], powers[number])
        total += (
            sum(shade(normals, each, lamp) for each in (brdf, matte) if each) * lit[:, number, None]
        )
    return total + total.mean(axis=0) * 10 ** random.uniform(-2, -0.3) * lit[:, 1:]


def _paint(side: int, random: np.random.Generator) -> Floats:
    """Plain, or with blotches, mottling and thin lines."""
    paint = np.ones((side, side, 3))
    for kind in np.flatnonzero(random.random(3) < 0.3):
        cells = random.integers(4, 30 if kind == 1 else 10)
        field = zoom(random.normal(size=(cells, cells)), side / cells)[..., None]
        pattern = (field > 0.7, field / 4, np.abs(field) < 0.06)[kind]
        paint *= np.exp(pattern * (random.normal(-0.5, 0.4) + random.normal(0, 0.25, 3)))
    return paint


@inner
def _distance(parts: Floats, point: Vector) -> float:
    """About how far a point lies outside the object."""
    total = 1e9
    for index in range(len(parts)):
        part = parts[index]
        (x, y, z), boxy, seam = move(part, point), part[0, _BOXY], part[0, _SEAM]
        a, b, c = part[0, _SIZES], part[1, _SIZES], part[2, _SIZES]
        outside = (
            max(abs(x) / a - boxy, 0.0),
            max(abs(y) / b - boxy, 0.0),
            max(abs(z) / c - boxy, 0.0),
        )
        own, sign = (norm(outside) - 1 + boxy) * min(a, b, c), 1.0 if seam > 0 else -1.0
        blend = max(abs(seam) - abs(sign * total - own), 0.0)
        total = sign * (min(sign * total, own) - blend * blend / (4 * abs(seam)))
    return total


@inner
def _march(parts: Floats, start: Vector, way: Vector, precision: float, most: float) -> float:
    """How far a ray runs before it comes near the object; ∞ if that is further than `most`."""
    length = 0.0
    for _ in range(40):
        gap = _distance(parts, add_times(start, way, length))
        if gap < precision or length > most:
            break
        length += 1.3 * gap  # distances from long ellipsoids are underestimates
    return length + gap if length <= most else np.inf


@kernel
def _trace(
    parts: Floats, corner: tuple[float, float], pixel: float, side: int, lamp: Vector
) -> tuple[Floats, Floats, Floats]:
    """Depths, normals, and the shares of a lamp and of the ambient light that arrive."""
    depth = np.full((side, side), np.inf)
    normals = np.zeros((side, side, 3))
    lit = np.ones((side, side, 2))
    for block in range((side // 4) ** 2):  # a thick ray shows where those of 4 × 4 pixels may start
        top, left = 4 * (block // (side // 4)), 4 * (block % (side // 4))
        middle = corner[0] + (left + 2) * pixel, corner[1] + (top + 2) * pixel, -2.0
        near = _march(parts, middle, (0.0, 0.0, 1.0), 2.5 * pixel, 3.5) - 2.0 - 2.5 * pixel
        for within in range(16 if near < np.inf else 0):
            r, c = top + within // 4, left + within % 4
            x, y = corner[0] + (c + 0.5) * pixel, corner[1] + (r + 0.5) * pixel
            z = depth[r, c] = near + _march(parts, (x, y, near), (0.0, 0.0, 1.0), 2e-3, 1.5 - near)
            if z < np.inf:
                here = _distance(parts, (x, y, z))
                slopes = (
                    _distance(parts, (x + 1e-4, y, z)),
                    _distance(parts, (x, y + 1e-4, z)),
                    _distance(parts, (x, y, z + 1e-4)),
                )
                normal = unit((slopes[0] - here, slopes[1] - here, slopes[2] - here))
                put(normals[r], c, normal)
                lit[r, c, 0] = (
                    _march(parts, add_times((x, y, z), normal, 0.03), lamp, 2e-3, 1.2) == np.inf
                )
                lit[r, c, 1] = min(
                    max(0.3 + _distance(parts, add_times((x, y, z), normal, 0.15)) / 0.15, 0.2), 1.0
                )
    return depth, normals, lit
