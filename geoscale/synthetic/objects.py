"""Procedural objects with detail at several scales."""

from collections.abc import Callable, Sequence

import numpy as np
from trimesh.creation import icosphere

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: For each kind of bump or dent on a boulder: how many, their width in radians, and their height
#: relative to the radius. Widths fall by about 2.4 each time.
_BUMPS = [(9, 0.45, 0.22), (45, 0.19, 0.10), (260, 0.08, 0.035), (900, 0.035, 0.010)]


def mesh_around_origin(radius: Callable[[Floats], Floats], *, subdivisions: int = 6) -> Surface:
    """The closed mesh at `radius(directions)` from the origin, with 20 · 4^subdivisions faces.

    Parameters
    ----------
    radius : callable
        From unit vectors (n, 3) to lengths (n,).
    subdivisions : int

    Examples
    --------
    >>> import geoscale as gs
    >>> egg = gs.synthetic.mesh_around_origin(lambda d: 1 + 0.5 * d[:, 2] ** 2, subdivisions=2)
    >>> egg.points.max(axis=0).round(2).tolist()
    [1.0, 1.0, 1.5]
    """
    sphere = icosphere(subdivisions)
    directions = np.asarray(sphere.vertices)
    return Surface.from_mesh(directions * radius(directions)[:, None], sphere.faces)


def boulder(seed: int = 0, *, subdivisions: int = 6) -> Surface:
    """A closed, chiral mesh about 0.2 across, with bumps and dents of four sizes.

    Each seed gives another object.

    Parameters
    ----------
    seed : int
    subdivisions : int
        The mesh has 20 · 4^subdivisions faces.

    Examples
    --------
    >>> import geoscale as gs
    >>> gs.synthetic.boulder(subdivisions=2).faces.shape
    (320, 3)
    """

    def radius(directions: Floats) -> Floats:
        random = np.random.default_rng(seed)
        logarithm = np.zeros(len(directions))
        for count, width, height in _BUMPS:
            for centre in normalised(random.normal(size=(count, 3))):
                own_width = width * random.uniform(0.75, 1.3)
                own_height = height * random.normal()
                falloff = (1 - directions @ centre) / own_width**2
                near = falloff < 12
                logarithm[near] += own_height * np.exp(-falloff[near])
        return 0.085 * np.exp(logarithm - logarithm.mean())

    return mesh_around_origin(radius, subdivisions=subdivisions)


def merged(meshes: Sequence[SurfaceLike]) -> Surface:
    """Several meshes as one, to be scanned together.

    Examples
    --------
    >>> import trimesh
    >>> import geoscale as gs
    >>> len(gs.synthetic.merged([trimesh.creation.box(), trimesh.creation.icosahedron()]).faces)
    32
    """
    parts = [as_surface(mesh) for mesh in meshes]
    starts = np.cumsum([0, *(len(part.points) for part in parts)])
    faces = [
        part.faces + start
        for part, start in zip(parts, starts, strict=False)
        if part.faces is not None
    ]
    if len(faces) < len(parts):
        raise InputError("only meshes can be merged")
    return Surface.from_mesh(np.vstack([part.points for part in parts]), np.vstack(faces))
