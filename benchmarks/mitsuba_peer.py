"""A ball in Mitsuba 3: rendered, and fitted to a picture by gradient descent."""

from typing import Any

import numpy as np

from geoscale import reflectance as rf
from geoscale._types import Floats


def _mitsuba(variant: str) -> Any:
    import mitsuba

    mitsuba.set_variant(variant)
    return mitsuba


def _scene(mi: Any, texels: Floats, size: int, bsdf: dict[str, Any]) -> Any:
    """Our axes are Mitsuba's (−x, −y, z), and then the two lat-long layouts agree."""
    film = {"type": "hdrfilm", "width": size, "height": size, "rfilter": {"type": "box"}}
    view = mi.ScalarTransform4f().look_at([0, 0, -5], [0, 0, 0], [0, 1, 0])
    return mi.load_dict(
        {
            "type": "scene",
            "integrator": {"type": "direct"},
            "sensor": {
                "type": "orthographic",
                "to_world": view,
                "film": film,
                "sampler": {"type": "multijitter"},
            },
            "light": {"type": "envmap", "bitmap": mi.Bitmap(texels.astype(np.float32))},
            "ball": {"type": "sphere", "bsdf": bsdf},
        }
    )


def matte_ball(light: rf.Environment, size: int, albedo: float) -> Floats:
    mi = _mitsuba("scalar_rgb")
    bsdf = {"type": "diffuse", "reflectance": {"type": "rgb", "value": albedo}}
    return np.array(mi.render(_scene(mi, light.texels, size, bsdf), spp=16384))
