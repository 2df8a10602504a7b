"""A ball in Mitsuba 3: rendered, and fitted to a picture by gradient descent."""

from typing import Any

import numpy as np

from geoscale import reflectance as rf
from geoscale._types import Booleans, Floats
from geoscale.reflectance.materials.measured import THETA_D, THETA_H

#: The weight of the light's smoothness; it gave a lower light error than 0.01.
_SMOOTH = 0.1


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


def fit_ball(image: Floats, mask: Booleans, steps: int) -> tuple[rf.BRDF, rf.Environment]:
    """Adam on a principled BSDF and a 32 × 64 map of ln radiance, for a picture of a ball."""
    import drjit as dr

    mi = _mitsuba("llvm_ad_rgb")
    color = image[mask].mean(axis=0)
    start = {
        "base_color.value": (0.5 * color / color.max()).tolist(),
        "roughness.value": 0.35,
        "metallic.value": 0.3,
    }
    bsdf = {"type": "principled", "specular": 0.5, "roughness": 0.35, "metallic": 0.3}
    bsdf["base_color"] = {"type": "rgb", "value": start["base_color.value"]}
    scene = _scene(mi, np.full((32, 64, 3), 2 * color.max()), len(mask), bsdf)
    parameters, floor = mi.traverse(scene), 0.02 * float(color.mean())
    material = mi.ad.Adam(0.02, {key: parameters[f"ball.bsdf.{key}"] for key in start})
    light = mi.ad.Adam(0.15, {"log": dr.log(parameters["light.data"])})
    wanted, inside = (
        mi.TensorXf(np.log(image + floor)),
        mi.TensorXf(mask[..., None].repeat(3, 2) * 1.0),
    )
    for step in range(steps):
        parameters.update(
            {f"ball.bsdf.{key}": material[key] for key in start}
            | {"light.data": dr.exp(light["log"])}
        )
        logs, found = light["log"], mi.render(scene, parameters, spp=16, seed=step)
        rough = dr.mean(dr.square(logs[1:] - logs[:-1]), axis=None) + dr.mean(
            dr.square(logs[:, 1:] - logs[:, :-1]), axis=None
        )
        dr.backward(
            dr.mean(inside * dr.square(dr.log(found + floor) - wanted), axis=None) + _SMOOTH * rough
        )
        material.step()
        light.step()
        for key in start:
            material[key] = dr.clip(material[key], 0.03, 1.0)
    texels = np.array(parameters["light.data"])
    extra = (texels.shape[1] - 64) // 2
    return _tabled(mi, scene.shapes()[0].bsdf()), rf.Environment(texels[:, extra : extra + 64])


def _tabled(mi: Any, bsdf: Any) -> rf.Table:
    incoming, outgoing = (
        each.reshape(-1, 3) for each in rf.to_directions(THETA_H[:, None], THETA_D)
    )
    place = mi.SurfaceInteraction3f()
    place.wi = mi.Vector3f(outgoing.T)
    values = (
        np.array(bsdf.eval(mi.BSDFContext(), place, mi.Vector3f(incoming.T))).T / incoming[:, 2:]
    )
    return rf.Table(values.reshape(90, 90, 1, 3))
