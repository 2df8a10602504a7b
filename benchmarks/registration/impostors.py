"""Pairs that nearly fit and have no right pose: mirror images, look-alikes, other furniture."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import typer

import geoscale as gs
from benchmarks.datasets.field import field_pairs
from benchmarks.datasets.scans import SITES, related_pairs
from benchmarks.fitting.folds import left_out
from benchmarks.registration.hololens import frame_pairs
from benchmarks.registration.rooms import mapped
from benchmarks.simulators import procedural
from benchmarks.simulators.shapes import mirrored, stretched
from benchmarks.tables import print_table

_FLIP = np.array([-1, 1, 1])


def _one_of(items: list, seed: int) -> object:
    return items[np.random.default_rng(seed).integers(len(items))]


def _fragments(data: Path, seed: int) -> gs.Registration:
    pair = _one_of([each for each in field_pairs(data) if each.kind == "rooms"], seed)
    source, target = pair.read()
    with left_out(*pair.sites):
        return gs.register(source * _FLIP, target)


def _frames(data: Path, seed: int) -> gs.Registration:
    source, target = _one_of([p for p in frame_pairs(data) if p.overlap >= 0.3], seed).read()
    with left_out("hololens"):
        return gs.register(mirrored(source), target)


def _images(change: Callable, data: Path, seed: int) -> gs.Registration:
    pair = _one_of([each for each in related_pairs(data) if each.overlap >= 0.3], seed)
    source, target = pair.read()
    with left_out(SITES[pair.source.group]):
        return gs.register(change(source, np.random.default_rng(seed)), target)


def _mirrored(scan: gs.Surface, random: np.random.Generator) -> gs.Surface:
    return mirrored(scan)


def _virtual(kind: str, data: Path, seed: int) -> gs.Registration:
    return gs.register(*procedural.case(kind, seed).read(procedural.FORMS[seed % 3]))


def _stations(data: Path, seed: int) -> gs.Registration:
    source, target = procedural.case("stations", seed).read(procedural.FORMS[1 + seed % 2])
    sensor = source.sensor and source.sensor.vector * _FLIP
    return gs.register(gs.Surface.from_points(source.points * _FLIP, sensor=sensor), target)


_KINDS = {
    "Mirrored fragments of real rooms": _fragments,
    "Mirrored HoloLens frames": _frames,
    "Mirrored real range images": partial(_images, _mirrored),
    "Mirrored laser stations, simulated": _stations,
    "Real range images, stretched by 8–20 %": partial(_images, stretched),
    "Look-alike objects, simulated": partial(_virtual, "look-alikes"),
    "The same walls with other furniture, simulated frames": partial(_virtual, "other rooms"),
    "The same, simulated laser stations": partial(_virtual, "other stations"),
}


def _reason(kind: str, data: Path, seed: int) -> str | None:
    result = _KINDS[kind](data, seed)
    if result:
        print(f"{kind}, seed {seed}: {result}", flush=True)
    return result.reason


def main(data: Path, each: int = 25, first: int = 0, workers: int = 1) -> None:
    """Real scans are judged without their site. The fit has other seeds of the simulated ones."""
    rows = []
    for kind in _KINDS:
        reasons = mapped(partial(_reason, kind, data), range(first, first + each), workers)
        named = sum(reason.startswith("mirror image") for reason in reasons if reason)
        rows.append([kind, each, reasons.count(None), named])
    print_table(["Kind", "Pairs", "Trusted", "Refused as a mirror image"], rows)


if __name__ == "__main__":
    typer.run(main)
