"""The normal maps, materials and lights that subcommands read."""

from pathlib import Path

import geoscale as gs
from geoscale.io.images import read_mask
from geoscale.io.storage import naming, suffix_of


def read_normals(path: Path, convention: str | None, mask: Path | None) -> gs.NormalMap:
    if convention is None:
        path.stat()
        raise gs.InputError(f"{path}: name the normal map's axes, as in --convention opengl")
    return gs.read_normal_map(path, convention, mask=mask)


def read_material(text: str) -> "gs.reflectance.BRDF":
    """From a file of lobes or of measurements, or by the name of one of MERL's."""
    if not (suffix := suffix_of(Path(text))):
        return gs.reflectance.material(text)
    return gs.reflectance.DSBRDF.load(text) if suffix == ".json" else gs.reflectance.read_brdf(text)


def read_light(path: Path | None, lamps: list[str] | None) -> "gs.reflectance.Light | None":
    if path is not None and lamps:
        raise gs.InputError("give --light or --lamp, not both")
    if path is not None:
        return gs.reflectance.read_environment(path)
    try:
        directions = [[float(number) for number in lamp.split(",")] for lamp in lamps or []]
    except ValueError as error:
        raise gs.InputError(f"--lamp takes a direction such as 0,-1,-1: {error}") from error
    if any(len(direction) != 3 for direction in directions):
        raise gs.InputError("--lamp takes three numbers, such as 0,-1,-1")
    return gs.reflectance.PointLights(directions) if directions else None


def read_scan_normals(
    path: Path, camera: Path | None, depth_scale: float | None, mask: Path | None
) -> gs.NormalMap:
    scan = gs.read(path, camera=camera, depth_scale=depth_scale)
    inside = None if mask is None else read_mask(mask)
    with naming(path):
        return gs.NormalMap(gs.NormalMap.from_surface(scan).normals, "opencv", inside)
