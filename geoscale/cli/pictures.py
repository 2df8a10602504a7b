"""The normal maps, materials and lights that subcommands read and write."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import geoscale as gs
from geoscale.cli.console import progress
from geoscale.cli.files import Folder, Inputs
from geoscale.io.images import write_image
from geoscale.io.intrinsics import Intrinsics, read_intrinsics
from geoscale.io.photos import displayed
from geoscale.io.storage import suffix_of
from geoscale.normals.prediction import is_photograph
from geoscale.surface.conventions import signs_of


def read_normals(path: Path, convention: str | None, mask: Path | None) -> gs.NormalMap:
    if convention is None:
        path.stat()
        raise gs.InputError(f"{path}: name the normal map's axes, as in --convention opengl")
    return gs.read_normal_map(path, convention, mask=mask)


def write_normals(folder: Folder, found: gs.NormalMap) -> None:
    write_image(folder.file("normals.npy"), found.normals * signs_of("opengl"))
    pictures = {
        "normals": found.colors(),
        "confidence": found.confidence,
        "edges": getattr(found, "edges", None),
    }
    for name, shares in pictures.items():
        if shares is not None:
            write_image(folder.file(f"{name}.png"), (65535 * shares).round().astype("u2"))


def write_mask(folder: Folder, mask: Any) -> None:
    write_image(folder.file("mask.png"), 255 * mask.astype("u1"))


def write_albedo(folder: Folder, albedo: Any) -> None:
    """Linear, and as sRGB in which white is 1."""
    gs.write_photo(folder.file("albedo.exr"), albedo)
    write_image(folder.file("albedo.png"), displayed(albedo, 1.0))


def read_material(text: str) -> "gs.reflectance.BRDF":
    """From a file of lobes or of measurements, or by the name of one of MERL's."""
    if not (suffix := suffix_of(Path(text))):
        return gs.reflectance.material(text)
    return gs.reflectance.DSBRDF.load(text) if suffix == ".json" else gs.reflectance.read_brdf(text)


def read_color(text: str, option: str) -> float | list[float]:
    try:
        numbers = [float(number) for number in text.split(",")]
    except ValueError as error:
        raise gs.InputError(
            f"{option} takes one number or three, such as 0.8,0.6,0.2: {error}"
        ) from error
    return numbers[0] if len(numbers) == 1 else numbers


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


def read_pinhole(path: Path, image: Path, shape: tuple[int, ...] | None = None) -> Intrinsics:
    """A camera without distortion, for pictures of a `shape` if that is given."""
    intrinsics = read_intrinsics(path, image, shape)
    if intrinsics.distortion is not None:
        raise gs.InputError(f"{path}: it has distortion; give the camera of undistorted pictures")
    return intrinsics


def predict_normals(
    image: Any, mask: Any, backbone: Path | None, moge: Path | None = None
) -> gs.NormalMap:
    """Of a photograph or its path. The network loads only once the files have proved good."""

    def predictor(photo: Any, inside: Any) -> gs.NormalMap:
        progress("predicting the normals")
        return (gs.normals.Learned(backbone) if moge is None else gs.normals.Onnx.moge2(moge))(
            photo, inside
        )

    return gs.normals.predict(image, mask, predictor=predictor)


def integrated(normal_map: gs.NormalMap, path: Path, camera: Path | None) -> gs.Surface:
    progress("integrating the normals")
    matrix = None if camera is None else read_pinhole(camera, path, normal_map.mask.shape).matrix
    return replace(normal_map.to_surface(matrix), name=str(path))


def read_surface(
    inputs: Inputs, convention: str | None, photo: Path | None, backbone: Path | None
) -> gs.Surface:
    """A scan, perhaps with predicted normals; or what a normal map or a photograph shows."""
    path, mask = inputs.paths[0], inputs.mask(0)
    if convention is not None:
        return integrated(gs.read_normal_map(path, convention, mask=mask), path, inputs.camera)
    if is_photograph(path):
        return integrated(predict_normals(path, mask, backbone), path, inputs.camera)
    scan = inputs.read_one(0)
    if photo is None:
        return scan
    if scan.grid is None or (image := gs.read_photo(photo)).shape[:2] != scan.grid.shape:
        raise gs.InputError(f"{photo}: it must match a range image, pixel for pixel")
    return replace(
        scan, given_normals=predict_normals(image, None, backbone).normals[scan.grid >= 0]
    )
