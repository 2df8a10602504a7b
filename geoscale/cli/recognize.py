"""`geoscale recognize`"""

import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import Camera, Color, DepthScale, Json, Masks, Output, Scale
from geoscale.cli.register import symmetry_facts

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_RESULTS = (
    "detections.json",
    "detections.csv",
    "explained.ply",
    "recognition.png",
    "recognition.html",
)
_LIBRARY = "library.npz"


def recognize(
    path: Annotated[Path, Argument(metavar="SCENE", help="A scan of the scene, uncropped.")],
    models: Annotated[
        list[Path],
        Option(metavar="PATH", help="A folder of models, a model, or a saved library.npz."),
    ],
    output: Output = None,
    scale: Scale = False,
    factors: Annotated[
        list[str] | None,
        Option(
            "--factor",
            metavar="[NAME=]NUMBER",
            help="The scene's units to one of all models', or of one: 0.001 from mm to metres.",
        ),
    ] = None,
    save_library: Annotated[
        bool, Option("--save-library", help="Write library.npz too, for --models to load.")
    ] = False,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Find every copy of known objects in a cluttered scan."""
    from geoscale.cli.files import Folder, Inputs

    with running():
        if save_library and output is None:
            raise gs.InputError("--save-library needs -o, the folder to write it to")
        inputs = Inputs([path], camera, depth_scale, masks, color)
        scene = inputs.read_one(0)
        surfaces = {} if models[0].suffix.lower() == ".npz" else _read_models(models)
        read = [*inputs.files([scene]), *Inputs(models, None, None, None).files(surfaces.values())]
        folder = (
            None if output is None else Folder(output, _RESULTS + (_LIBRARY,) * save_library, read)
        )
        if surfaces:
            library = gs.Library(
                surfaces, factors=_factors(factors or [], surfaces), progress=progress
            )
        elif factors or len(models) > 1:
            raise gs.InputError(
                f"{models[0]}: a saved library takes no --factor and no more --models"
            )
        else:
            library = gs.Library.load(models[0])
        start = time.perf_counter()
        found = gs.recognize(scene, library, scale=scale, progress=progress)
        summary, facts = _summary(found, scale), _facts(found, scene)
        if folder is not None:
            _write(folder, scene, library, found, time.perf_counter() - start)
            folder.write_json("detections.json", facts)
            if save_library:
                library.save(folder.file(_LIBRARY))
            summary.append(folder.finish())
        report(summary, facts, as_json)
        if not found:
            raise Exit(NO_ANSWER)


def _read_models(paths: list[Path]) -> dict[str, "gs.Surface"]:
    from geoscale.io.storage import stem_of

    models: dict[str, gs.Surface] = {}
    for path in paths:
        progress(f"reading {path}")
        for model in gs.read_all(path):
            name = stem_of(Path(str(model.name)))
            if models.setdefault(name, model) is not model:
                raise gs.InputError(f"{models[name].name} and {model.name} are both named {name}")
    return models


def _factors(options: list[str], models: dict[str, Any]) -> dict[str, float]:
    """A model's own factor comes before the one for all."""
    factors: dict[str, float] = {}
    for option in sorted(options, key=lambda option: "=" in option):
        name, _, number = option.rpartition("=")
        try:
            factors |= dict.fromkeys([name] if name else models, float(number))
        except ValueError as error:
            raise gs.InputError(f"--factor takes a number or NAME=NUMBER, not {option}") from error
    return factors


def _summary(found: "gs.Recognition", scale: bool) -> list[str]:
    if not found:
        candidates = [f"  not trusted: {_line(each, scale)}" for each in found.candidates]
        return [f"nothing found: {found.reason}", *candidates]
    return [*(_line(each, scale) for each in found), *found.doubts]


def _line(found: "gs.Detection", scale: bool) -> str:
    return (
        "{} at ({:.4g}, {:.4g}, {:.4g}): ".format(found.name, *found.points.mean(axis=0))
        + f"score {found.score:.3g}, {found.visible:.0%} visible, "
        + f"{found.hidden:.0%} hidden by other things, " * (not math.isnan(found.hidden))
        + f"residual {found.rmse:.3g}"
        + f", scale {found.scale:.4g}" * scale
    )


def _detection_facts(found: "gs.Detection") -> dict[str, Any]:
    numbers = "name", "scale", "score", "confidence", "visible", "rmse"
    return {key: getattr(found, key) for key in numbers} | {
        "hidden": None if math.isnan(found.hidden) else found.hidden,
        "transform": found.transform.tolist(),
        "symmetry": symmetry_facts(found.symmetry),
        "points": len(found.points),
    }


def _facts(found: "gs.Recognition", scene: "gs.Surface") -> dict[str, Any]:
    return {
        "format": "geoscale recognition",
        "version": 1,
        "scene": scene.name,
        "reason": found.reason,
        "doubts": found.doubts,
        "detections": list(map(_detection_facts, found)),
        "candidates": list(map(_detection_facts, found.candidates)),
    }


def _write(
    folder: "Folder",
    scene: "gs.Surface",
    library: "gs.Library",
    found: "gs.Recognition",
    seconds: float,
) -> None:
    import numpy as np

    from geoscale.io.storage import replacing
    from geoscale.plot.figures import save
    from geoscale.plot.recognition import draw_recognition
    from geoscale.recognition.bop import BOP_HEADER, bop_rows
    from geoscale.viewer.view import recognition_view

    progress("writing the results")
    rows = bop_rows(found, library, Path(str(scene.name)), seconds)
    with replacing(folder.file("detections.csv")) as stream:
        stream.write("\n".join([BOP_HEADER, *rows, ""]).encode())
    if found:
        labels = sum(k * np.isin(scene.indices, each.indices) for k, each in enumerate(found, 1))
        gs.write(folder.file("explained.ply"), scene, values={"detection": labels})
    save(draw_recognition(scene, library, found), folder.file("recognition.png"))
    recognition_view(scene, found).save(folder.file("recognition.html"))
