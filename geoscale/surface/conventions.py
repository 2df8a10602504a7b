"""The axes in which programs save normals."""

import numpy as np

from geoscale._types import Booleans, Floats
from geoscale.errors import InputError

#: The signs that lead to our axes: x right, y down, z forward, with normals facing the camera.
CONVENTIONS = {
    **dict.fromkeys(["opencv", "moge", "metric3d"], (1, 1, 1)),
    **dict.fromkeys(["opengl", "marigold", "diligent"], (1, -1, -1)),
    "directx": (1, 1, -1),
    "dsine": (-1, -1, -1),
}


def signs_of(convention: str) -> Floats:
    if not isinstance(convention, str) or convention.lower() not in CONVENTIONS:
        raise InputError(
            f"the convention must be one of {', '.join(CONVENTIONS)}, not {convention!r}"
        )
    return np.array(CONVENTIONS[convention.lower()], float)


def check_facing(normals: Floats, mask: Booleans, convention: str) -> None:
    """Refuse normals that mostly face away from the camera, and name their likely convention."""
    if np.mean(normals[mask, 2] > 0) <= 0.5:
        return
    given, facing = normals * signs_of(convention), -signs_of(convention)[2]
    names = [name for name, signs in CONVENTIONS.items() if signs[2] == facing]
    likely = max(names, key=lambda name: _bulge(given * signs_of(name), mask))
    raise InputError(
        f"in the convention {convention}, most of the normals face away from the camera; "
        f"the likely convention is {likely}"
    )


def _bulge(normals: Floats, mask: Booleans) -> float:
    """Greatest in the right axes: a masked object's normals spread, and a whole room's close in."""
    across = np.diff(normals[..., 0], axis=1)[mask[:, 1:] & mask[:, :-1]]
    down = np.diff(normals[..., 1], axis=0)[mask[1:] & mask[:-1]]
    return float(across.sum() + down.sum()) * (-1 if mask.all() else 1)
