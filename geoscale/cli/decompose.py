"""`geoscale decompose`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import progress, report, running
from geoscale.cli.options import (
    Backbone,
    Camera,
    Convention,
    DepthScale,
    Json,
    Lamps,
    LightFile,
    Mask,
    Output,
)

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_EACH = "light.exr", "light.hdr", "rendering.exr", "relit.exr", "decomposition.png"
_RESULTS = (
    *(name.replace(".", end) for name in _EACH for end in (".", "_[0-9].", "_[0-9][0-9].")),
    *(
        "material.json",
        "material_[0-9].json",
        "labels.png",
        "diffuse.exr",
        "specular.exr",
        "decomposition.json",
    ),
)


def decompose(
    paths: Annotated[
        list[Path], Argument(metavar="PHOTOS...", help="One photograph, or several of one view.")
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
    mask: Mask = None,
    point_lights: Annotated[
        int | None, Option(help="Find this many lamps, and not an environment.")
    ] = None,
    varying: Annotated[
        bool, Option("--varying", help="The material varies over the object.")
    ] = False,
    material: Annotated[
        str | None, Option(help="The material, if it is known: a file or a name.")
    ] = None,
    light_file: LightFile = None,
    lamps: Lamps = None,
    relight: Annotated[
        Path | None,
        Option(metavar="FILE", help="A light to show the object in.", show_default="a studio"),
    ] = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    backbone: Backbone = None,
    as_json: Json = False,
) -> None:
    """Recover an object's material, and the light around it, from a photograph."""
    from geoscale.cli.files import Folder
    from geoscale.cli.pictures import (
        predict_normals,
        read_light,
        read_material,
        read_normals,
        read_scan_normals,
    )

    with running():
        if normals is not None and scan is not None:
            raise gs.InputError("give --normals or --scan, not both")
        photos, light = [gs.read_photo(path) for path in paths], read_light(light_file, lamps)
        brdf, new_light = read_material(material) if material else None, read_light(relight, None)
        inputs = (
            *paths,
            normals,
            scan,
            mask,
            Path(material) if material else None,
            light_file,
            relight,
            camera,
        )
        folder = None if output is None else Folder(output, _RESULTS, filter(None, inputs))
        if normals is not None:
            shape = read_normals(normals, convention, mask)
        elif scan is not None:
            shape = read_scan_normals(scan, camera, depth_scale, mask)
        elif mask is None:
            raise gs.InputError(
                "give the shape with --normals or --scan, or the object's outline with --mask"
            )
        else:
            shape = predict_normals(photos[0], mask, backbone)
        options = {"point_lights": point_lights, "varying": varying, "light": light, "brdf": brdf}
        found = gs.reflectance.decompose(
            photos if photos[1:] else photos[0], shape, progress=progress, **options
        )
        results = found if isinstance(found, list) else [found]
        facts = _facts(paths, results)
        summary = _summary(facts)
        if folder is not None:
            progress("writing the results")
            _write(folder, results, new_light or gs.reflectance.studio(), varying)
            folder.write_json("decomposition.json", facts)
            summary.append(folder.finish())
        report(summary, facts, as_json)


def _facts(paths: list[Path], results: "list[gs.reflectance.Decomposition]") -> dict[str, Any]:
    def lamps(light: "gs.reflectance.Light") -> dict[str, Any]:
        is_lamps = isinstance(light, gs.reflectance.PointLights)
        return {name: values.tolist() for name, values in vars(light).items()} if is_lamps else {}

    return {
        "format": "geoscale decomposition",
        "version": 1,
        "materials": [{"albedo": each.albedo().tolist()} for each in results[0].materials],
        "photographs": [
            {
                "name": str(path),
                "residual": each.residual,
                "noise": each.noise,
                **lamps(each.environment),
            }
            for path, each in zip(paths, results, strict=True)
        ],
    }


def _summary(facts: dict[str, Any]) -> list[str]:
    lines = [
        "a material of albedo {:.3f} {:.3f} {:.3f}".format(*each["albedo"])
        for each in facts["materials"]
    ]
    for each in facts["photographs"]:
        lines.append(
            "{name}: rendered again within {residual:.1%} RMS, noise {noise:.1%}".format(**each)
        )
        lines += [
            "  a lamp towards {:.3f}, {:.3f}, {:.3f}".format(*way)
            for way in each.get("directions", [])
        ]
    return lines


def _write(
    folder: "Folder",
    results: "list[gs.reflectance.Decomposition]",
    new_light: "gs.reflectance.Light",
    varying: bool,
) -> None:
    from geoscale.io.images import write_image
    from geoscale.plot.decomposition import draw_decomposition
    from geoscale.plot.figures import save

    first = results[0]
    relit = first.relit(new_light)
    for number, brdf in enumerate(first.materials, 1):
        if isinstance(brdf, gs.reflectance.DSBRDF):
            brdf.save(folder.file(f"material_{number}.json" if varying else "material.json"))
    for number, found in enumerate(results, 1):
        light, end = found.environment, f"_{number}" * (len(results) > 1)
        picture = light.to_environment() if isinstance(light, gs.reflectance.PointLights) else light
        for suffix in ("exr", "hdr"):
            picture.save(folder.file(f"light{end}.{suffix}"))
        gs.write_photo(folder.file(f"rendering{end}.exr"), found.rendering)
        save(draw_decomposition(found, relit, varying), folder.file(f"decomposition{end}.png"))
    gs.write_photo(folder.file("relit.exr"), relit)
    if varying:
        write_image(folder.file("labels.png"), (first.labels + 1).astype("u1"))
        gs.write_photo(folder.file("diffuse.exr"), first.diffuse)
        gs.write_photo(folder.file("specular.exr"), first.specular)
