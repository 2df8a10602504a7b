"""`geoscale recognize`"""

import math
import time
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import Camera, Color, DepthScale, Json, Masks, Output, Scale, Units, Up
from geoscale.cli.register import symmetry_facts
from geoscale.units import length_text, unit_text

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
    path: Annotated[
        Path,
        Argument(
            metavar="SCENE", help="A scan of the scene, uncropped, or a folder of frames to follow."
        ),
    ],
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
    units: Units = None,
    model_unit: Annotated[
        str | None, Option(metavar="UNIT", help="The unit of models whose files state none.")
    ] = None,
    up: Up = None,
    as_json: Json = False,
) -> None:
    """Find every copy of known objects in a cluttered scan."""
    from geoscale.cli.files import Folder, Inputs

    with running():
        if save_library and output is None:
            raise gs.InputError("--save-library needs -o, the folder to write it to")
        inputs = Inputs([path], camera, depth_scale, masks, color, units, up)
        frames = inputs.read_each(0) if path.is_dir() else iter([inputs.read_one(0)])
        first = next(frames)
        surfaces = {} if models[0].suffix.lower() == ".npz" else _read_models(models, model_unit)
        read = [*inputs.files([first]), *Inputs(models, None, None, None).files(surfaces.values())]
        read += path.glob("*") if path.is_dir() else []
        names = _RESULTS + (_LIBRARY,) * save_library
        folder = None if output is None else Folder(output, names, read)
        library = _library(models, surfaces, factors or [], model_unit)
        run = _Run(library, scale, is_sequence=path.is_dir())
        for frame in chain([first], frames):
            run.add(frame)
        summary, facts = run.summary, run.facts()
        if folder is not None:
            run.write(folder)
            folder.write_json("detections.json", facts)
            if save_library:
                library.save(folder.file(_LIBRARY))
            summary.append(folder.finish())
        report(summary, facts, as_json)
        if not run.rows:
            raise Exit(NO_ANSWER)


class _Run:
    """The frames so far. Only the last is kept whole, so that a sequence may be of any length."""

    scene: "gs.Surface"

    def __init__(self, library: "gs.Library", scale: bool, *, is_sequence: bool) -> None:
        self.library, self.scale, self.is_sequence = library, scale, is_sequence
        self.found: gs.Recognition | None = None
        self.summary, self.rows = list[str](), list[str]()
        self._frames = list[dict[str, Any]]()

    def add(self, scene: "gs.Surface") -> None:
        from geoscale.recognition.bop import bop_rows

        name, start = Path(str(scene.name)), time.perf_counter()
        found = gs.recognize(
            scene,
            self.library,
            scale=self.scale,
            previous=self.found,
            progress=lambda step: progress(f"{name.name}: {step}" if self.is_sequence else step),
        )
        self.scene, self.found = scene, found
        self.rows += bop_rows(found, self.library, name, time.perf_counter() - start)
        self._frames.append(_facts(found, scene))
        lines = _summary(found, self.scale)
        self.summary += [f"{name.name}: {line}" for line in lines] if self.is_sequence else lines

    def facts(self) -> dict[str, Any]:
        if self.is_sequence:
            return {"format": "geoscale recognition sequence", "version": 1, "frames": self._frames}
        return {"format": "geoscale recognition", "version": 1, **self._frames[0]}

    def write(self, folder: "Folder") -> None:
        """The table has all frames, and the rest is of the last."""
        import numpy as np

        from geoscale.io.storage import replacing
        from geoscale.plot.figures import save
        from geoscale.plot.recognition import draw_recognition
        from geoscale.recognition.bop import BOP_HEADER
        from geoscale.viewer.view import recognition_view

        progress("writing the results")
        scene, found = self.scene, self.found
        assert found is not None
        with replacing(folder.file("detections.csv")) as stream:
            stream.write("\n".join([BOP_HEADER, *self.rows, ""]).encode())
        if found:
            labels = sum(
                k * np.isin(scene.indices, each.indices) for k, each in enumerate(found, 1)
            )
            gs.write(folder.file("explained.ply"), scene, values={"detection": labels})
        save(draw_recognition(scene, self.library, found), folder.file("recognition.png"))
        recognition_view(scene, found).save(folder.file("recognition.html"))


def _library(
    paths: list[Path], surfaces: dict[str, "gs.Surface"], factors: list[str], unit: str | None
) -> "gs.Library":
    if surfaces:
        return gs.Library(surfaces, factors=_factors(factors, surfaces), progress=progress)
    if factors or unit or len(paths) > 1:
        raise gs.InputError(
            f"{paths[0]}: a saved library takes no --factor, no --model-unit and no more --models"
        )
    return gs.Library.load(paths[0])


def _read_models(paths: list[Path], unit: str | None) -> dict[str, "gs.Surface"]:
    from geoscale.io.storage import stem_of

    models: dict[str, gs.Surface] = {}
    for path in paths:
        progress(f"reading {path}")
        for model in gs.read_all(path):
            model = model if model.unit or unit is None else model.to_unit(unit)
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
        "{} at ({:.4g}, {:.4g}, {:.4g}) ".format(found.name, *found.points.mean(axis=0))
        + f"{unit_text(found.unit, 'scene')}: "
        + f"score {found.score:.3g}, {found.visible:.0%} visible, "
        + f"{found.hidden:.0%} hidden by other things, " * (not math.isnan(found.hidden))
        + f"residual {length_text(found.rmse, found.unit, 'scene')}"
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
        "scene": scene.name,
        "unit": found.unit,
        "reason": found.reason,
        "doubts": found.doubts,
        "detections": list(map(_detection_facts, found)),
        "candidates": list(map(_detection_facts, found.candidates)),
    }
