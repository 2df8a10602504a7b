"""The options that subcommands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FOLDER", help="Write the results and a picture here."),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a summary.")]
Scale = Annotated[bool, Option("--scale", help="Find sizes too: the scans may be in any units.")]
Initial = Annotated[
    Path | None,
    Option(metavar="FILE", help="A rough 4×4 pose, of the first onto the second, to try first."),
]
Sensors = Annotated[
    list[str] | None,
    Option(
        "--sensor",
        metavar="X,Y,Z",
        help="Where a scan was taken from, in its own frame. Give one for both scans or one "
        "for each; 'none' leaves a scan as it is.",
    ),
]
Camera = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Intrinsics of depth images: 3×3 text, Open3D's or BOP's JSON, or "
        "the numbers FX,FY,CX,CY.",
    ),
]
DepthScale = Annotated[
    float | None,
    Option(help="Depth values per unit of length.", show_default="1000 for integers, 1 for floats"),
]
Masks = Annotated[
    list[str] | None,
    Option(
        "--mask",
        metavar="FILE",
        help="Black where a depth image is to be ignored. Give one for all images or one for "
        "each; a * stands for an image's number or name.",
    ),
]
Units = Annotated[
    list[str] | None,
    Option(
        "--unit",
        metavar="UNIT",
        help="The unit of files that state none: m, mm, cm, in, ft, us-ft… Give one for all "
        "inputs or one for each.",
    ),
]
Up = Annotated[
    str | None,
    Option(metavar="AXIS", help="Which way is up in the scans: z, y, -y… or X,Y,Z."),
]
Color = Annotated[
    str | None,
    Option(metavar="FILE", help="The photograph of a depth image. A * stands as in --mask."),
]
Convention = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The normal map's axes: opengl, directx, opencv, dsine, marigold, moge, metric3d or "
        "diligent.",
    ),
]
Mask = Annotated[
    Path | None, Option(metavar="FILE", help="Black where the picture is to be ignored.")
]
LightFile = Annotated[
    Path | None, Option("--light", metavar="FILE", help="A lat-long light, as HDR or EXR.")
]
Lamps = Annotated[
    list[str] | None,
    Option(
        "--lamp",
        metavar="X,Y,Z",
        help="Or the direction of a distant lamp: x right, y down, z away from the camera.",
    ),
]
Relight = Annotated[
    Path | None,
    Option(metavar="FILE", help="A light to show the object in.", show_default="a studio"),
]
At = Annotated[
    tuple[int, int] | None,
    Option(metavar="ROW COL", help="A pixel of the object.", show_default="the main object"),
]
Segmenter = Annotated[
    Path | None,
    Option(
        metavar="FOLDER",
        help="A copy of SAM 2.1, for finding the object.",
        show_default="from huggingface.co",
    ),
]
Backbone = Annotated[
    Path | None,
    Option(
        metavar="FOLDER",
        help="A copy of DINOv2: base or small for normals, and small for a room's classes.",
        show_default="from huggingface.co",
    ),
]
