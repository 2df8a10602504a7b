"""`geoscale render`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import progress, report, running
from geoscale.cli.options import Convention, Json, Lamps, LightFile, Mask, Output

_PICTURES = "render.exr", "render.png"
_MATERIALS = "material.json", "material.glb", "material.mtlx"


def render(
    material: Annotated[
        str, Argument(help="A fit's .json, a measured file, or a name such as gold-paint.")
    ],
    output: Output = None,
    normals: Annotated[
        Path | None, Option(metavar="FILE", help="A normal map.", show_default="a sphere")
    ] = None,
    convention: Convention = None,
    mask: Mask = None,
    mesh: Annotated[
        Path | None, Option(metavar="FILE", help="Or a mesh, which is drawn with its shadows.")
    ] = None,
    pose: Annotated[
        Path | None,
        Option(metavar="FILE", help="Its 4×4 camera-from-mesh pose.", show_default="from +z, y up"),
    ] = None,
    camera: Annotated[
        Path | None, Option(metavar="FILE", help="Intrinsics.", show_default="framing the mesh")
    ] = None,
    size: Annotated[
        tuple[int, int] | None,
        Option(
            metavar="ROWS COLS", help="Of the mesh's picture.", show_default="the camera's, or 384"
        ),
    ] = None,
    light_file: LightFile = None,
    lamps: Lamps = None,
    blend: Annotated[
        str | None, Option(metavar="MATERIAL", help="Blend it with another material.")
    ] = None,
    share: Annotated[
        float | None, Option(help="The other's share of the blend.", show_default="0.5")
    ] = None,
    tint: Annotated[
        str | None, Option(metavar="R,G,B", help="Multiply its colour by these.")
    ] = None,
    roughness: Annotated[
        float | None, Option(metavar="FACTOR", help="Make its highlight so many times as wide.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Draw a shape in a material, under a light or in a plain studio."""
    from geoscale.cli.files import Folder
    from geoscale.cli.pictures import read_color, read_light, read_material, read_normals

    with running():
        if normals is None and mask is not None:
            raise gs.InputError("--mask needs --normals")
        if mesh is None and (pose or camera or size):
            raise gs.InputError("--pose, --camera and --size need --mesh")
        if mesh is not None and normals is not None:
            raise gs.InputError("give --normals or --mesh, not both")
        if share is not None and blend is None:
            raise gs.InputError("--share needs --blend")
        brdf = read_material(material)
        light = read_light(light_file, lamps) or gs.reflectance.studio()
        shape = (
            gs.NormalMap.sphere() if normals is None else read_normals(normals, convention, mask)
        )
        sources = [Path(each) for each in (material, blend) if each]
        inputs = filter(None, (*sources, normals, mask, mesh, pose, camera, light_file))
        is_edited = any(each is not None for each in (blend, tint, roughness))
        results = _PICTURES + _MATERIALS * is_edited
        folder = None if output is None else Folder(output, results, inputs)
        if blend is not None:
            space = gs.reflectance.material_space()
            brdf = space.blend(brdf, read_material(blend), 0.5 if share is None else share)
        if tint is not None or roughness is not None:
            brdf = gs.reflectance.edited(
                brdf,
                tint=1.0 if tint is None else read_color(tint, "--tint"),
                roughness=1.0 if roughness is None else roughness,
            )
        progress("rendering")
        if mesh is None:
            image, inside = gs.reflectance.render(shape, brdf, light), shape.mask
        else:
            image = gs.reflectance.render_mesh(
                gs.read(mesh), brdf, light, **_view(mesh, pose, camera, size)
            )
            inside = image.max(axis=2) > (0 if image.any() else -1)
        mean = image[inside].mean(axis=0).tolist()
        summary = [
            "{} × {} pixels, mean radiance {:.4g} {:.4g} {:.4g}".format(*inside.shape, *mean)
        ]
        if folder is not None:
            for name in _PICTURES:
                gs.write_photo(folder.file(name), image)
            for name in _MATERIALS * is_edited:
                gs.reflectance.write_brdf(folder.file(name), brdf)
            summary.append(folder.finish())
        report(summary, {"shape": inside.shape, "mean": mean}, as_json)


def _view(
    mesh: Path, pose: Path | None, camera: Path | None, size: tuple[int, int] | None
) -> dict[str, Any]:
    """The options of `render_mesh`."""
    from geoscale.cli.pictures import read_pinhole

    options: dict[str, Any] = {}
    if pose is not None:
        if len(poses := gs.read_poses(pose)) > 1:
            raise gs.InputError(f"{pose}: it holds {len(poses)} poses, and --pose takes one")
        (options["camera_from_mesh"],) = poses.values()
    if camera is not None:
        intrinsics = read_pinhole(camera, mesh)
        cols, rows = (2 * intrinsics.matrix[:2, 2] + 1).round().astype(int).tolist()
        options |= {"camera": intrinsics.matrix, "shape": intrinsics.shape or (rows, cols)}
    return options | ({"shape": size} if size else {})
