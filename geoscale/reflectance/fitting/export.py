"""Writing a material, in the format that a name stands for."""

from pathlib import Path

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.storage import (
    replacing,
)
from geoscale.reflectance.fitting.gltf import fit_gltf
from geoscale.reflectance.formats.glsl import glsl_of
from geoscale.reflectance.formats.lobe_files import json_of
from geoscale.reflectance.formats.materialx import materialx_of
from geoscale.reflectance.formats.merl import merl_of
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.materials.gltf import GltfMaterial
from geoscale.reflectance.materials.lobes import LobeSum


def write_brdf(path: AnyPath, brdf: BRDF) -> None:
    """Write any material as `.binary`, `.glb` or `.mtlx`; a DSBRDF also as `.json` or `.glsl`.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> reflectance.write_brdf("grey.json", reflectance.DSBRDF.matte(0.4))
    >>> reflectance.DSBRDF.load("grey.json").albedo().round(2).tolist()
    [0.4, 0.4, 0.4]
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".binary":
        content = merl_of(brdf)
    elif suffix == ".json" and isinstance(brdf, LobeSum):
        content = json_of(brdf).encode()
    elif suffix == ".glsl" and isinstance(brdf, LobeSum):
        content = glsl_of(brdf).encode()
    elif suffix == ".glb":
        from geoscale.reflectance.formats.glb import ball_glb  # trimesh is slow to import

        content = ball_glb(brdf if isinstance(brdf, GltfMaterial) else fit_gltf(brdf))
    elif suffix == ".mtlx":
        content = materialx_of(brdf if isinstance(brdf, GltfMaterial) else fit_gltf(brdf))
    else:
        raise InputError(
            f"{path}: a material is written as .binary, .glb or .mtlx, and a DSBRDF also as "
            ".json or .glsl"
        )
    with replacing(path) as stream:
        stream.write(content)
