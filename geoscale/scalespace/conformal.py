"""Laying a patch of triangles flat while keeping its angles.

Atlas libraries such as xatlas cut along creases, which is where features are, and do not keep the
stretch equal in all directions, which one distortion value for each pixel needs.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, eye_array
from scipy.sparse.linalg import splu

from geoscale._types import Complexes, Floats, Integers

#: Steps of inverse iteration; each shrinks the next mode by the ratio of two eigenvalues.
_STEPS = 8


class FlatPatch(NamedTuple):
    corners: Complexes  #: (faces, 3) in the plane
    stretches: Floats  #: (faces,) plane length over surface length
    skews: Floats  #: (faces,) how far the stretch differs with direction; 1 or more if flipped
    areas: Floats  #: (faces,) on the surface


def lay_flat(vertices: Floats, faces: Integers) -> FlatPatch:
    """The map f of least Σ area · |∂f/∂z̄|² among those with the same spread about their mean.

    This is the least-squares conformal map, without the distortion that pinning two vertices adds
    (Mullen, Tong, Alliez and Desbrun, "Spectral conformal parameterization", 2008).
    """
    used, own = np.unique(faces, return_inverse=True)
    own = own.reshape(faces.shape)
    first, second = (vertices[faces[:, k]] - vertices[faces[:, 0]] for k in (1, 2))
    base = np.linalg.norm(first, axis=1)
    areas = np.linalg.norm(np.cross(first, second), axis=1) / 2
    apexes = (np.einsum("ij,ij->i", first, second) + 2j * areas) / base
    opposite = np.stack([apexes - base, -apexes, base], axis=1) / (4 * areas[:, None])
    rows = np.arange(faces.size) // 3
    residuals = csc_array(((opposite * np.sqrt(areas)[:, None]).ravel(), (rows, own.ravel())))
    solver = splu(
        csc_array(residuals.conj().T @ residuals + 1e-9 * eye_array(len(used))),
        "MMD_AT_PLUS_A",
        0,
        options={"SymmetricMode": True},
    )
    masses = np.bincount(own.ravel(), areas.repeat(3)) / (3 * areas.sum())
    places = (vertices[used] - vertices[used[0]]) @ np.array([1.0, 0.3 + 0.9j, 0.5 - 0.7j])
    for _ in range(_STEPS):
        places = solver.solve(masses * (places - masses @ places))
        places -= masses @ places
        places /= np.abs(places).max()
    corners = places[own]
    kept = np.abs((corners * opposite.conj()).sum(axis=1))
    lost = np.abs((corners * opposite).sum(axis=1))
    return FlatPatch(corners, kept, lost / np.maximum(kept, 1e-300), areas)
