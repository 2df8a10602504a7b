"""`geoscale section` and `geoscale raster`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import progress, report, running
from geoscale.cli.options import Camera, Color, DepthScale, Json, Units
from geoscale.units import length_text

if TYPE_CHECKING:
    from geoscale.cli.files import Inputs

_Scans = Annotated[
    list[Path], Argument(metavar="SCANS...", help="Files or folders. Stored poses are applied.")
]
_Origin = Annotated[str | None, Option(metavar="X,Y,Z", help="A point of the plane.")]


def section(
    paths: _Scans,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .dxf or an .svg.")],
    origin: _Origin = None,
    normal: Annotated[str, Option(metavar="X,Y,Z", help="The plane's normal.")] = "0,0,1",
    units: Units = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    as_json: Json = False,
) -> None:
    """Cut scans or a mesh with a plane, by default through their middle, and draw the polylines."""
    from geoscale.cli.files import Inputs
    from geoscale.survey.maps.frames import on_its_map

    with running():
        point, direction = origin and _vector(origin, "--origin"), _vector(normal, "--normal")
        whole = on_its_map(_read(Inputs(paths, camera, depth_scale, None, None, units), output))
        progress("cutting")
        cut = gs.section(whole, point or whole.points.mean(axis=0), direction)
        cut.save(output)
        count, length = len(cut.polylines), length_text(cut.length, cut.unit)
        facts = {"polylines": count, "length": cut.length, "unit": cut.unit, "crs": cut.crs}
        facts |= {"origin": cut.origin.tolist(), "normal": cut.normal.tolist()}
        report(
            [f"wrote {output}: {count} polyline{'s' * (count != 1)}, {length} long"], facts, as_json
        )


def raster(
    paths: _Scans,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A GeoTIFF.")],
    pixel: Annotated[
        str | None,
        Option(metavar="LENGTH", help="The width of a pixel.", show_default="from the spacing"),
    ] = None,
    colors: Annotated[bool, Option("--colors", help="Give colours, and not heights.")] = False,
    origin: _Origin = None,
    normal: Annotated[
        str | None,
        Option(
            metavar="X,Y,Z", help="Look at the plane with this normal.", show_default="from above"
        ),
    ] = None,
    units: Units = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Write the heights or the colours of scans or a mesh as a GeoTIFF."""
    from geoscale.cli.files import Inputs

    with running():
        plane = _vector(origin or "0,0,0", "--origin"), _vector(normal or "0,0,1", "--normal")
        scans = _read(Inputs(paths, camera, depth_scale, None, color, units), output)
        progress("gridding")
        grid = gs.raster(scans, pixel, plane, colors=colors)
        grid.save(output)
        rows, cols = grid.values.shape[:2]
        facts = {"kind": grid.kind, "rows": rows, "columns": cols, "pixel": grid.pixel}
        facts |= {"corner": grid.corner, "unit": grid.unit, "crs": grid.crs}
        size = f"{cols} × {rows} pixels of {length_text(grid.pixel, grid.unit)}"
        report([f"wrote {output}: {grid.kind}, {size}"], facts, as_json)


def _read(inputs: "Inputs", output: Path) -> "list[gs.Surface]":
    from geoscale.cli.files import check_not_input

    scans = [scan for index in range(len(inputs.paths)) for scan in inputs.read(index)]
    check_not_input([output], inputs.files(scans))
    return scans


def _vector(text: str, option: str) -> tuple[float, float, float]:
    try:
        x, y, z = map(float, text.replace(",", " ").split())
    except ValueError:
        raise gs.InputError(f"{option} takes three numbers, X,Y,Z, not {text!r}") from None
    return x, y, z
