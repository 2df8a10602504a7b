"""`geoscale photometric`"""

import re
from math import degrees, isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import Camera, Json, Mask, Output, Relight

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_RESULTS = (
    "normals.png",
    "normals.npy",
    "confidence.png",
    "albedo.exr",
    "albedo.png",
    "material.json",
    "material.glb",
    "relit.exr",
    "surface.ply",
    "surface_mesh.ply",
    "height.tif",
    "height.png",
    "relight.html",
    "relight.ptm",
    "relight.rti",
    "photometric.json",
    "photometric.png",
)
#: Room light is mentioned from this share of a lamp's.
_NOTICED = 0.05
_PHOTOGRAPHS = ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".exr", ".hdr"
#: In a folder, a picture whose name has one of these words is no photograph.
_OTHER_PICTURES = re.compile(
    r"mask|normal|albedo|confidence|relit|photometric|^height$", re.IGNORECASE
)


def photometric(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="PHOTOS...",
            help="Three or more from one viewpoint; or a folder of them, with its mask.png and "
            "its .lp or light_directions.txt if it has those.",
        ),
    ],
    output: Output = None,
    lamps: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="An .lp file, or DiLiGenT's light_directions.txt.",
            show_default="found",
        ),
    ] = None,
    ball: Annotated[
        Path | None,
        Option(metavar="FILE", help="Or a mask that is white on a shiny ball; auto finds it."),
    ] = None,
    mask: Mask = None,
    surface: Annotated[
        bool, Option("--surface", help="Also write a height map, a mesh and a range image.")
    ] = False,
    rti: Annotated[
        bool, Option("--rti", help="Also write PTM and RTI files, and a page that relights it.")
    ] = False,
    camera: Camera = None,
    relight: Relight = None,
    as_json: Json = False,
) -> None:
    """Find normals, albedo and a material from one view under several lamps."""
    from geoscale.cli.files import Folder
    from geoscale.cli.pictures import read_light
    from geoscale.io.images import read_mask

    with running():
        if lamps is not None and ball is not None:
            raise gs.InputError("give --lamps or --ball, not both")
        if (surface or rti) and output is None:
            option = "--surface" if surface else "--rti"
            raise gs.InputError(f"{option} needs -o, the folder to write to")
        ball_mask = None if ball == Path("auto") else ball
        if len(paths) == 1 and paths[0].is_dir():
            paths, own_lamps, own_mask = _in_folder(paths[0], [mask, ball, relight])
            lamps, mask = lamps or (None if ball else own_lamps), mask or own_mask
        inputs = filter(None, (*paths, lamps, ball_mask, mask, camera, relight))
        folder = None if output is None else Folder(output, _RESULTS, inputs)
        known = None if lamps is None else gs.reflectance.read_lamps(lamps, paths)
        progress(f"reading {len(paths)} photographs")
        photos = gs.reflectance.read_photos(paths)
        new_light = read_light(relight, None)
        inside = None if mask is None else read_mask(mask)
        origin = None
        if ball is not None:
            on_ball = read_mask(ball_mask) if ball_mask else gs.reflectance.find_ball(photos)
            known = gs.reflectance.lamps_from_ball(photos, on_ball)
            inside = ~on_ball if inside is None else inside
            origin = [places.mean() for places in on_ball.nonzero()]
        found = gs.reflectance.photometric_stereo(
            photos, known, inside, origin=origin, progress=progress
        )
        facts = _facts(paths, found)
        summary = _summary(facts, f"from {lamps or ball_mask or 'the ball'}" if known else "found")
        if folder is not None:
            progress("writing the results")
            if surface:
                _write_surface(folder, found, paths[0], camera)
            for suffix in ("html", "ptm", "rti") * rti:
                found.save(folder.file(f"relight.{suffix}"))
            _write(folder, photos[0], found, new_light or gs.reflectance.studio(), facts)
            summary.append(folder.finish())
        report(summary, facts, as_json)
    if not found:
        raise Exit(NO_ANSWER)


def _in_folder(
    folder: Path, others: list[Path | None]
) -> tuple[list[Path], Path | None, Path | None]:
    """Its photographs, in the order of the numbers in their names; its lamps; and its mask."""
    from geoscale.reflectance.photometric.lamp_files import DIRECTIONS

    def order(path: Path) -> list[Any]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]

    files = sorted((path for path in folder.iterdir() if path.name[0] != "."), key=order)
    lamps = [f for f in files if f.suffix.lower() == ".lp" or f.name.lower() == DIRECTIONS]
    given = {path.resolve() for path in others if path is not None}
    pictures = [f for f in files if f.suffix.lower() in _PHOTOGRAPHS and f.resolve() not in given]
    masks = [path for path in pictures if path.stem.lower() == "mask"]
    for kind in (lamps, masks):
        if len(kind) > 1:
            raise gs.InputError(
                f"{folder}: it has both {kind[0].name} and {kind[1].name}; name the files"
            )
    photos = [path for path in pictures if not _OTHER_PICTURES.search(path.stem)]
    return photos, next(iter(lamps), None), next(iter(masks), None)


def _facts(paths: list[Path], found: "gs.reflectance.PhotometricStereo") -> dict[str, Any]:
    return {
        "format": "geoscale photometric",
        "version": 1,
        "trusted": bool(found),
        "reason": found.reason,
        "error": found.error if isfinite(found.error) else None,
        "uncertainty_degrees": degrees(found.uncertainty),
        "left_out": [str(paths[number]) for number in found.left_out],
        "lamp_distance": found.lamp_distance if isfinite(found.lamp_distance) else None,
        "room_light": found.room_light,
        "exposure": found.exposure,
        "pixels": int(found.normal_map.mask.sum()),
        "albedo": found.brdf.albedo().tolist(),
        "photographs": [
            {"name": str(path), **{name: each.tolist() for name, each in vars(lamp).items()}}
            for path, lamp in zip(paths, found.lamps, strict=True)
        ],
    }


def _summary(facts: dict[str, Any], source: str) -> list[str]:
    count = len(facts["photographs"]) - len(facts["left_out"])
    lines = [] if facts["trusted"] else [f"not trusted: {facts['reason']}"]
    lines.append(f"{facts['pixels']:,} normals from {count} photographs, with the lamps {source}")
    lines += [f"left out {name}, which disagrees with the others" for name in facts["left_out"]]
    if facts["trusted"]:
        lines.append(f"a typical normal is within about {facts['uncertainty_degrees']:.1f}°")
    if facts["lamp_distance"] is not None:
        lines.append(f"the lamps were {facts['lamp_distance']:.1f} picture widths away")
    if facts["room_light"] > _NOTICED:
        lines.append(f"other light was on, {facts['room_light']:.2f} times as bright as a lamp")
    return [*lines, "a material of albedo {:.3f} {:.3f} {:.3f}".format(*facts["albedo"])]


def _write_surface(
    folder: "Folder", found: "gs.reflectance.PhotometricStereo", photo: Path, camera: Path | None
) -> None:
    """The heights in pixels and as grey levels, the mesh, and the range image."""
    import numpy as np

    from geoscale.cli.pictures import integrated
    from geoscale.io.images import write_image

    progress("integrating the normals")
    write_image(folder.file("height.tif"), found.height)
    rises = np.nan_to_num(found.height - np.nanmin(found.height))
    write_image(folder.file("height.png"), (65535 * rises / (rises.max() or 1)).astype("u2"))
    gs.write(folder.file("surface_mesh.ply"), found.mesh())
    if camera is None:
        rows, cols = np.indices(rises.shape)
        points = np.dstack([cols - cols.mean(), rows - rows.mean(), -found.height])
        sensor = gs.Sensor.looking_along((0, 0, 1))
        scan = gs.Surface.from_grid(points, found.normal_map.normals, sensor)
    else:
        scan = integrated(found.normal_map, photo, camera)
    gs.write(folder.file("surface.ply"), scan)


def _write(
    folder: "Folder",
    photo: Any,
    found: "gs.reflectance.PhotometricStereo",
    new_light: "gs.reflectance.Light",
    facts: dict[str, Any],
) -> None:
    from geoscale.cli.pictures import write_albedo, write_normals
    from geoscale.plot.decomposition import draw_photometric
    from geoscale.plot.figures import save

    write_normals(folder, found.normal_map)
    write_albedo(folder, found.albedo)
    for name in ("material.json", "material.glb"):
        found.brdf.save(folder.file(name))
    gs.write_photo(folder.file("relit.exr"), relit := found.relit(new_light))
    save(draw_photometric(photo, found, relit), folder.file("photometric.png"))
    folder.write_json("photometric.json", facts)
