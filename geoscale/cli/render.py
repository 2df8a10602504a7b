"""`geoscale render`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import progress, report, running
from geoscale.cli.options import Convention, Json, Lamps, LightFile, Mask, Output

_RESULTS = "render.exr", "render.png"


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
    light_file: LightFile = None,
    lamps: Lamps = None,
    as_json: Json = False,
) -> None:
    """Draw a shape in a material, under a light or in a plain studio."""
    from geoscale.cli.files import Folder
    from geoscale.cli.pictures import read_light, read_material, read_normals

    with running():
        if normals is None and mask is not None:
            raise gs.InputError("--mask needs --normals")
        brdf, light = read_material(material), read_light(light_file, lamps)
        shape = (
            gs.NormalMap.sphere() if normals is None else read_normals(normals, convention, mask)
        )
        inputs = filter(None, (Path(material), normals, mask, light_file))
        folder = None if output is None else Folder(output, _RESULTS, inputs)
        progress("rendering")
        image = gs.reflectance.render(shape, brdf, light or gs.reflectance.studio())
        mean = image[shape.mask].mean(axis=0).tolist()
        summary = [
            "{} × {} pixels, mean radiance {:.4g} {:.4g} {:.4g}".format(*shape.mask.shape, *mean)
        ]
        if folder is not None:
            for name in _RESULTS:
                gs.write_photo(folder.file(name), image)
            summary.append(folder.finish())
        report(summary, {"shape": shape.mask.shape, "mean": mean}, as_json)
