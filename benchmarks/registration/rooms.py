"""Rooms, streets and survey stations as bare arrays, and the kinds of scene that mislead."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

import geoscale as gs
from benchmarks.datasets.field import FieldPair, different_buildings, field_pairs, read_points
from benchmarks.fitting.folds import left_out
from benchmarks.tables import print_table

_KINDS = "rooms", "rooms-low", "vehicle", "terrestrial"
_CONFIDENCES = 0.2, 0.5, 0.8, 0.95
HEADER = (
    "Pairs",
    "Trusted and right",
    "Best candidate right",
    "Trusted and near",
    "Trusted and wrong",
)

app = typer.Typer(add_completion=False)


class Outcome(NamedTuple):
    is_trusted: bool
    error: float  #: of the best candidate, in tolerances
    confidence: float
    seconds: float  #: of the processor, over all threads


def outcome(scans: tuple, error: Callable, scale: bool = False) -> Outcome:
    start = time.process_time()
    result = gs.register(*scans, scale=scale)
    seconds = time.process_time() - start
    best = error(result.candidates[0].transform) if result.candidates else np.inf
    return Outcome(bool(result), float(best), result.confidence, seconds)


def _registered(pair: FieldPair) -> Outcome:
    with left_out(*pair.sites):
        return outcome(pair.read(), pair.error)


@lru_cache(4)
def _described(path: Path) -> gs.Features:
    return gs.describe(read_points(path))


def _registered_with_kept_target(pair: FieldPair) -> Outcome:
    """The same answer sooner, since many pairs in a row have one target."""
    with left_out(*pair.sites):
        return outcome((pair.read()[0], _described(pair.target)), pair.error)


def mapped(function: Callable, items: Sequence, workers: int) -> list:
    if workers == 1:
        return list(map(function, items))
    with ProcessPoolExecutor(workers) as pool:
        return list(pool.map(function, items, chunksize=1 + len(items) // 200))


def counts(outcomes: list[Outcome]) -> list[object]:
    trusted, errors = (np.array(column) for column in list(zip(*outcomes, strict=True))[:2])
    marks = (
        trusted & (errors <= 1),
        errors <= 1,
        trusted & (errors > 1) & (errors <= 3),
        trusted & (errors > 3),
    )
    return [
        len(outcomes),
        *(f"{each.sum()} ({each.mean():.1%})" if each.any() else 0 for each in marks),
    ]


def calibration_error(outcomes: list[Outcome]) -> float:
    """Σ over bins of |Σ confidence − number right|, over the number of pairs."""
    confidences = np.array([each.confidence for each in outcomes])
    misses = confidences - [each.error <= 1 for each in outcomes]
    return float(
        np.abs(np.bincount(np.digitize(confidences, _CONFIDENCES), misses)).sum() / len(misses)
    )


@app.command()
def field(
    data: Path,
    every: int = typer.Option(1, help="Take one in so many of the rooms' pairs."),
    workers: int = 1,
    details: Path | None = None,
) -> None:
    """All the pairs of field_pairs.csv, and 500 from different buildings."""
    pairs = field_pairs(data) + different_buildings(data, 500)
    pairs = [
        p for i, p in enumerate(pairs) if i % every == 0 or p.kind in ("vehicle", "terrestrial")
    ]
    outcomes, rows = mapped(_registered_with_kept_target, pairs, workers), []
    for kind in [*_KINDS, "unrelated"]:
        own = [each for pair, each in zip(pairs, outcomes, strict=True) if pair.kind == kind]
        rows.append([kind, *counts(own), f"{calibration_error(own):.3f}"])
    print_table(["Set", *HEADER, "Calibration error"], rows)
    related = [each for pair, each in zip(pairs, outcomes, strict=True) if pair.truth is not None]
    print(f"Calibration error: {calibration_error(related):.3f} over the pairs that overlap,")
    print(f"and {calibration_error(outcomes):.3f} over all.")
    entries = [
        {"set": pair.kind, "source": str(pair.source), "target": str(pair.target)} | each._asdict()
        for pair, each in zip(pairs, outcomes, strict=True)
    ]
    for entry in entries:
        if entry["is_trusted"] and entry["error"] > 3:
            print("Wrong: {source} on {target}, confidence {confidence:.3f}".format(**entry))
    if details is not None:
        details.write_text(json.dumps(entries))


@app.command()
def peers(
    data: Path, each: int = typer.Option(40, help="Pairs of each set, at even steps.")
) -> None:
    """Beside Open3D and KISS-Matcher, which get the sensor's position and a voxel size."""
    from benchmarks.registration.peers import FIELD_VOXELS, kiss_pose, open3d_pose

    rows = []
    for kind, voxel in FIELD_VOXELS.items():
        pairs = [pair for pair in field_pairs(data) if pair.kind == kind]
        pairs = [pairs[i] for i in np.unique(np.linspace(0, len(pairs) - 1, each).astype(int))]
        _registered(pairs[0])
        results = [list(map(_registered, pairs))]
        results += [
            [_by_peer(peer, pair, voxel) for pair in pairs] for peer in (open3d_pose, kiss_pose)
        ]
        tallies = [
            "{} / {}".format(
                *np.sum([(o.error <= 1, o.error > 3) for o in run if o.is_trusted], axis=0)
            )
            for run in results
        ]
        seconds = ", ".join(f"{np.median([o.seconds for o in run]):.2f}" for run in results)
        rows.append([kind, len(pairs), *tallies, seconds])
    print_table(["Right / wrong", "Pairs", "geoscale", "Open3D", "KISS-Matcher", "Seconds"], rows)


def _by_peer(peer: Callable, pair: FieldPair, voxel: float) -> Outcome:
    source, target = (
        gs.Surface.from_points(read_points(path), sensor=(0, 0, 0))
        for path in (pair.source, pair.target)
    )
    source, start = source.transformed(pair.motion), time.process_time()
    pose = peer(source, target, voxel)
    seconds = time.process_time() - start
    return Outcome(True, pair.error(pose), 1.0, seconds)


def _virtual(kind: str, seed: int) -> list[Outcome]:
    from benchmarks.simulators.procedural import FORMS, case

    made = case(kind, seed)
    # In a corridor the true pose is still the true one, though nothing could show it.
    is_other = kind == "look-alikes" or kind.startswith("other")
    error = (lambda pose: np.inf) if is_other else made.error
    return [outcome(made.read(form), error, made.scale) for form in FORMS]


@app.command()
def kinds(seeds: int = 8, workers: int = 1, only: list[str] | None = None) -> None:
    """Virtual scans of each kind: gridded, as clouds with their sensor, and bare."""
    from benchmarks.simulators.procedural import FORMS, KINDS

    rows = []
    for kind in only or KINDS:
        results = mapped(partial(_virtual, kind), range(seeds), workers)
        trusted = np.array([[each.is_trusted for each in own] for own in results])
        errors = np.array([[each.error for each in own] for own in results])
        near, wrong = trusted & (errors > 1) & (errors <= 3), trusted & (errors > 3)
        rows.append([kind, *(trusted & (errors <= 1)).sum(axis=0), near.sum(), wrong.sum()])
        for seed, form in np.argwhere(wrong | near):
            print(
                f"{kind}, seed {seed}, {FORMS[form]}: {errors[seed, form]:.1f} tolerances off",
                flush=True,
            )
    print_table([f"Trusted and right, of {seeds}", *FORMS, "Near", "Wrong"], rows)


if __name__ == "__main__":
    app()
