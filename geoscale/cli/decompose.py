"""`geoscale decompose`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli import decompose_views
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import (
    At,
    Backbone,
    Camera,
    Convention,
    DepthScale,
    Json,
    Lamps,
    LightFile,
    Mask,
    Output,
    Relight,
    Segmenter,
)

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_EACH = "light.exr", "light.hdr", "rendering.exr", "relit.exr", "decomposition.png"
_RESULTS = (
    *(name.replace(".", end) for name in _EACH for end in (".", "_[0-9].", "_[0-9][0-9].")),
    *(
        "material.json",
        "material_[0-9].json",
        "material.glb",
        "model.glb",
        "albedo.exr",
        "albedo.png",
        "labels.png",
        "diffuse.exr",
        "specular.exr",
        "decomposition.json",
    ),
)
_NORMALS = "normals.npy", "normals.png", "confidence.png"


def decompose(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="PHOTOS...",
            help="One photograph, or several of one view; or several with --mesh.",
        ),
    ],
    output: Output = None,
    normals: Annotated[
        Path | None,
        Option(metavar="FILE", help="A normal map, pixel for pixel.", show_default="predicted"),
    ] = None,
    convention: Convention = None,
    scan: Annotated[
        Path | None,
        Option(metavar="FILE", help="Or a range image or depth image, pixel for pixel."),
    ] = None,
    mesh: Annotated[
        Path | None,
        Option(metavar="FILE", help="Or a mesh, which is textured. It needs --poses and --camera."),
    ] = None,
    poses: Annotated[
        Path | None,
        Option(metavar="FILE", help="Mesh-from-camera poses, named after the photographs."),
    ] = None,
    mask: Mask = None,
    at: At = None,
    point_lights: Annotated[
        int | None, Option(help="Find this many lamps.", show_default="lamps if they fit")
    ] = None,
    environment: Annotated[
        bool, Option("--environment", help="Find an environment, and never lamps.")
    ] = False,
    varying: Annotated[
        bool | None,
        Option(
            "--varying/--uniform",
            help="The object has several materials, or one in one colour.",
            show_default="an albedo map, if the albedo varies",
        ),
    ] = None,
    albedo: Annotated[
        str | None,
        Option(metavar="R,G,B", help="The object's albedo, or the grey card's, if it is known."),
    ] = None,
    grey_card: Annotated[
        Path | None,
        Option(metavar="FILE", help="A mask that is white on a grey card that faces the camera."),
    ] = None,
    material: Annotated[
        str | None, Option(help="The material, if it is known: a file or a name.")
    ] = None,
    light_file: LightFile = None,
    lamps: Lamps = None,
    relight: Relight = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    backbone: Backbone = None,
    segmenter: Segmenter = None,
    as_json: Json = False,
) -> None:
    """Recover an object's material, and the light around it, from a photograph."""
    from geoscale.cli.files import Folder
    from geoscale.cli.pictures import (
        read_color,
        read_light,
        read_material,
        write_mask,
        write_normals,
    )
    from geoscale.io.images import read_mask

    with running():
        if sum(each is not None for each in (normals, scan, mesh)) > 1:
            raise gs.InputError("give only one of --normals, --scan and --mesh")
        if environment and point_lights is not None:
            raise gs.InputError("give --point-lights or --environment, not both")
        if poses is not None and mesh is None:
            raise gs.InputError("--poses needs --mesh")
        color = None if albedo is None else read_color(albedo, "--albedo")
        known = Path(material) if material else None
        inputs = (
            *paths,
            normals,
            scan,
            mesh,
            poses,
            mask,
            grey_card,
            known,
            light_file,
            relight,
            camera,
        )
        is_found = normals is None and mesh is None
        names = _RESULTS + _NORMALS * is_found + ("mask.png",) * (is_found and mask is None)
        folder = None if output is None else Folder(output, names, filter(None, inputs))
        if mesh is not None:
            others = (
                mask,
                at,
                point_lights,
                varying,
                grey_card,
                material,
                light_file,
                lamps or None,
                relight,
            )
            if any(each is not None for each in others):
                raise gs.InputError("--mesh takes only --poses, --camera and --albedo")
            model = decompose_views.solve(paths, mesh, poses, camera, color)
            facts = _facts([model], [model.brdf], [{"name": str(path)} for path in paths], folder)
        else:
            photos, new_light = [gs.read_photo(path) for path in paths], read_light(relight, None)
            options = {
                "point_lights": False if environment else point_lights,
                "varying": varying,
                "albedo": color,
                "grey_card": None if grey_card is None else read_mask(grey_card),
                "light": _lights(read_light(light_file, lamps), len(photos)),
                "brdf": read_material(material) if material else None,
            }
            options |= {
                "mask": None if mask is None else read_mask(mask),
                "at": at,
                "predictor": lambda photo, inside: gs.normals.Learned(backbone)(photo, inside),
                "segmenter": segmenter,
            }
            shape = _shape(normals, convention, scan, mask, camera, depth_scale)
            results = gs.reflectance.decompose(photos, shape, progress=progress, **options)
            each = list(map(_photograph, paths, results))
            facts = _facts(results, results[0].materials, each, folder)
        summary = _summary(facts)
        if folder is not None:
            if mesh is not None:
                progress("writing the results")
                decompose_views.write(folder, model)
            else:
                _write(
                    folder, results, new_light or gs.reflectance.studio().resized(64), bool(varying)
                )
                if is_found:
                    write_normals(folder, results[0].normal_map)
                if is_found and mask is None:
                    write_mask(folder, results[0].normal_map.mask)
            folder.write_json("decomposition.json", facts)
            summary.append(folder.finish())
        report(summary, facts, as_json)
    if not facts["trusted"]:
        raise Exit(NO_ANSWER)


def _lights(light: "gs.reflectance.Light | None", photos: int) -> Any:
    """With several photographs, each --lamp lights one of them."""
    if not isinstance(light, gs.reflectance.PointLights) or 1 in (photos, len(light.directions)):
        return light
    if len(light.directions) != photos:
        raise gs.InputError(f"give --lamp once, or once for each of the {photos} photographs")
    return list(map(gs.reflectance.PointLights, light.directions))


def _shape(
    normals: Path | None,
    convention: str | None,
    scan: Path | None,
    mask: Path | None,
    camera: Path | None,
    depth_scale: float | None,
) -> "gs.NormalMap | gs.Surface | None":
    from geoscale.cli.pictures import read_normals

    if normals is not None:
        return read_normals(normals, convention, mask)
    if scan is None:
        return None
    frame = gs.read(scan, camera=camera, depth_scale=depth_scale)
    if frame.grid is None:
        raise gs.InputError(f"{scan}: only a range image has a normal map, not a {frame.kind}")
    return frame


def _photograph(path: Path, found: "gs.reflectance.Decomposition") -> dict[str, Any]:
    light = found.environment
    lamps = vars(light) if isinstance(light, gs.reflectance.PointLights) else {}
    return {
        "name": str(path),
        "trusted": bool(found),
        "error": found.error,
        "residual": found.residual,
        "noise": found.noise,
        "painted": found.painted,
        "refined": found.refined,
        "pixels": int(found.normal_map.mask.sum()),
        **{name: values.tolist() for name, values in lamps.items()},
    }


def _facts(
    results: list[Any],
    materials: "list[gs.reflectance.BRDF]",
    photographs: list[dict[str, Any]],
    folder: "Folder | None",
) -> dict[str, Any]:
    """`results` are decompositions, or a textured model."""
    first = materials[0]
    gltf = (
        first.to_gltf() if folder is not None and isinstance(first, gs.reflectance.DSBRDF) else None
    )
    return {
        "format": "geoscale decomposition",
        "version": 1,
        "trusted": all(results),
        "reason": next((each.reason for each in results if not each), None),
        "error": max(each.error for each in results),
        "color_known": results[0].color_known,
        "gltf_error": None if gltf is None else gltf.error,
        "materials": [{"albedo": each.albedo().tolist()} for each in materials],
        "photographs": photographs,
    }


def _summary(facts: dict[str, Any]) -> list[str]:
    lines = [] if facts["trusted"] else [f"not trusted: {facts['reason']}"]
    for each in facts["materials"]:
        lines.append("a material of albedo {:.3f} {:.3f} {:.3f}".format(*each["albedo"]))
    if not facts["color_known"]:
        lines.append("the picture does not show the light's colour, which is taken to be white")
    lines.append(
        "held-out pixels are predicted within {error:.1%}, without the albedo map".format(**facts)
    )
    for each in facts["photographs"]:
        if "painted" in each:
            paint = "the albedo varies" if each["painted"] else "one colour"
            light = "lamps" if "directions" in each else "an environment"
            verdict = "" if each["trusted"] else ", not trusted"
            lines.append(f"{each['name']}: {paint}, under {light}{verdict}")
        if each.get("refined"):
            lines.append("  an object of {pixels:,} pixels, with predicted normals".format(**each))
        for way in each.get("directions", []):
            lines.append("  a lamp towards {:.3f}, {:.3f}, {:.3f}".format(*way))
    if facts["gltf_error"] is not None:
        lines.append("as a glTF material it looks {gltf_error:.0%} different".format(**facts))
    return lines


def _write(
    folder: "Folder",
    results: "list[gs.reflectance.Decomposition]",
    new_light: "gs.reflectance.Light",
    varying: bool,
) -> None:
    from geoscale.cli.pictures import write_albedo
    from geoscale.io.images import write_image
    from geoscale.plot.decomposition import draw_decomposition
    from geoscale.plot.figures import save

    first = results[0]
    progress("taking the shading off")
    write_albedo(folder, first.albedo)
    progress("relighting")
    relit, parted = first.relit(new_light), varying or len(first.materials) > 1
    progress("writing the results")
    named = {f"material_{k}.json": each for k, each in enumerate(first.materials, 1) if parted}
    named |= {"material.glb": first.brdf} | ({} if varying else {"material.json": first.brdf})
    for name, brdf in named.items():
        if isinstance(brdf, gs.reflectance.DSBRDF):
            brdf.save(folder.file(name))
    for number, found in enumerate(results, 1):
        end = f"_{number}" * (len(results) > 1)
        for suffix in ("exr", "hdr"):
            found.environment.save(folder.file(f"light{end}.{suffix}"))
        gs.write_photo(folder.file(f"rendering{end}.exr"), found.rendering)
        save(draw_decomposition(found, relit, parted), folder.file(f"decomposition{end}.png"))
    gs.write_photo(folder.file("relit.exr"), relit)
    if parted:
        write_image(folder.file("labels.png"), (first.labels + 1).astype("u1"))
        gs.write_photo(folder.file("diffuse.exr"), first.diffuse)
        gs.write_photo(folder.file("specular.exr"), first.specular)
