"""`geoscale register`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import geoscale as gs
from geoscale.cli.aligned import ALIGNED, write_aligned
from geoscale.cli.console import NO_ANSWER, progress, report, running
from geoscale.cli.options import (
    Camera,
    Color,
    DepthScale,
    Initial,
    Json,
    Masks,
    Output,
    Scale,
    Sensors,
    Units,
    Up,
)
from geoscale.units import length_text

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_RESULTS = "pose.txt", "result.json", "registration.png", "registration.html", *ALIGNED
#: A picture has room for this many cells of a grid. Larger scans are thinned for it.
_SHOWN = 80_000


def register(
    source: Annotated[Path, Argument(help="The scan to move.")],
    target: Annotated[Path, Argument(help="The scan or model to lay it on.")],
    output: Output = None,
    scale: Scale = False,
    factor: Annotated[
        float | None,
        Option(
            help="The target's units to one of the source's: 1000 from metres to millimetres.",
            show_default="from their units, or 1",
        ),
    ] = None,
    units: Units = None,
    up: Up = None,
    sensors: Sensors = None,
    initial: Initial = None,
    distances: Annotated[
        bool,
        Option(
            "--distances", help="Add each point's signed distance to the target to aligned.ply."
        ),
    ] = False,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    color: Color = None,
    as_json: Json = False,
) -> None:
    """Find the pose that lays one scan on another."""
    from geoscale.cli.files import Folder, Inputs, read_pose, with_sensors

    with running(registers=True):
        if distances and output is None:
            raise gs.InputError("--distances needs -o, the folder to write them to")
        inputs = Inputs([source, target], camera, depth_scale, masks, color, units, up)
        pose = read_pose(initial)
        # Distances are to all of the target's points.
        scans = [
            gs.Pieces(inputs.read_one(i)) if distances else inputs.read_pieces(i) for i in (0, 1)
        ]
        scans = with_sensors(scans, sensors or [])
        samples = [scan.sample for scan in scans]
        read = inputs.files(samples) + ([] if initial is None else [initial])
        folder = None if output is None else Folder(output, _RESULTS, read)
        result = gs.register(*samples, factor=factor, scale=scale, initial=pose, progress=progress)
        _conclude(result, scans, folder, as_json, distances)


def _conclude(
    result: "gs.Registration",
    pieces: "list[gs.Pieces]",
    folder: "Folder | None",
    as_json: bool,
    distances: bool,
) -> None:
    """Write and print a result, and exit with 1 if it is a refusal."""
    scans = pieces[0].sample, pieces[1].sample
    summary, facts = _summary(result, scans[0].unit), _facts(result, scans)
    if folder is not None:
        from geoscale.plot.figures import save
        from geoscale.plot.pair import draw_registration
        from geoscale.surface.thinning import thinned
        from geoscale.viewer.view import pair_view

        progress("writing the results")
        if result:
            summary += write_aligned(folder, pieces[0], scans[1], result.transform, distances)
            gs.write_poses(folder.file("pose.txt"), {"source": result.transform})
        folder.write_json("result.json", facts)
        shown = thinned(scans[0], _SHOWN), thinned(scans[1], _SHOWN)
        save(draw_registration(*shown, result), folder.file("registration.png"))
        pair_view(*shown, result).save(folder.file("registration.html"))
        summary.append(folder.finish())
    report(summary, facts, as_json)
    if not result:
        raise Exit(NO_ANSWER)


def _summary(result: "gs.Registration", unit: str | None) -> list[str]:
    if not result:
        return [f"refused: {result.reason}"]
    converts = bool(unit and result.unit and unit != result.unit)
    conversion = f", from {unit} to {result.unit}" * converts
    residual = length_text(result.rmse, result.unit, "target")
    return [
        f"trusted pose, source onto target{conversion}:",
        *("".join(f"{value:z19.9f}" for value in row) for row in result.transform),
        f"overlap {result.overlap:.1%}, residual {residual}, "
        f"confidence {result.confidence:.3f}"
        + f", {result.moved:.0%} moved" * (result.moved >= 0.005)
        + f", scale {result.scale:.6g}" * (result.scale != 1),
        *["the model is symmetric, so this is one of its equal poses"] * bool(result.symmetry),
    ]


def symmetry_facts(symmetry: "gs.Symmetry") -> dict[str, Any] | None:
    if not symmetry:
        return None
    return {
        "centre": symmetry.centre.tolist(),
        "transforms": symmetry.transforms.tolist(),
        "continuous": symmetry.continuous.tolist(),
    }


def _facts(result: "gs.Registration", scans: "tuple[gs.Surface, gs.Surface]") -> dict[str, Any]:
    return {
        "format": "geoscale registration",
        "version": 1,
        "source": scans[0].name,
        "target": scans[1].name,
        "trusted": bool(result),
        "reason": result.reason,
        "confidence": result.confidence,
        "moved": result.moved if result else None,
        "transform": result.transform.tolist() if result else None,
        "overlap": result.overlap if result else None,
        "unit": result.unit,
        "rmse": result.rmse if result else None,
        "scale": result.scale if result else None,
        "symmetry": symmetry_facts(result.symmetry) if result else None,
        "information": result.information.tolist() if result else None,
        "candidates": [
            vars(candidate) | {"transform": candidate.transform.tolist()}
            for candidate in result.candidates
        ],
    }
