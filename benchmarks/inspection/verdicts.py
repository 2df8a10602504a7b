"""Verdicts on seeded parts, sound and faulty, thin and thick, from one side and from all round.

Models are meshes in millimetres. Scans have 0.02 mm of noise, and are in a camera's frame.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

import numpy as np
import typer
from numpy.random import Generator

import geoscale as gs
from benchmarks.inspection.solids import block, cone, made, meshed, rod, slot
from benchmarks.simulators.shapes import box
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.transforms import apply, inverted, normalised
from geoscale.synthetic import look_at, merged, scan

#: The standard deviation of a depth.
_NOISE = 0.02
#: The tolerances of the parts, in turn.
_TOLERANCES = 0.1, 0.15, 0.25
#: The scans of each design, of which the first are sound.
_SCANS = 10
#: The number of those that are sound.
_SOUND = 4
#: A fault is in view if it changes this many rays by twice the tolerance.
_IN_VIEW = 25
#: The ways to scan a part.
_WAYS = list(product(("range image", "bare cloud", "all round"), (False, True)))
#: The faults that move the surface of a sound part.
_WARPS = "dent", "bump", "chatter", "bent", "too large", "too small", "scratch", "twisted"

app = typer.Typer(add_completion=False)


@dataclass(frozen=True)
class Design:
    """A part, whose top is at `height`, and the solids by which it may be made wrongly."""

    kind: str
    bodies: dict[str, Any]
    cuts: dict[str, Any]
    #: The bodies and cuts that each replaces; None for none. One called "excess" is a new body.
    faults: dict[str, dict[str, Any]]
    height: float
    spot: Floats  #: (x, y) of a plain place on the top

    def mesh(self, fault: str = "") -> gs.Surface:
        changes = self.faults.get(fault, {})
        names = {*self.bodies, "excess"}
        bodies = self.bodies | {k: v for k, v in changes.items() if k in names}
        cuts = self.cuts | {k: v for k, v in changes.items() if k not in names}
        solid = meshed(made(*([v for v in each.values() if v] for each in (bodies, cuts))))
        return gs.Surface.from_mesh(solid.points, solid.faces)


def design(number: int) -> Design:
    random = np.random.default_rng(number)
    kind = ("blank", "block", "bracket", "disc")[number % 4]
    x, y = random.uniform((32, 22), (45, 28))
    z = random.uniform(0.7, 1.6) if kind in ("blank", "bracket") else random.uniform(7, 14)
    bore, at = random.uniform(6, 10), np.array([-0.55 * x, random.uniform(0.2, 0.4) * y, -1])
    spot = np.array([random.uniform(-0.2, -0.05) * x, -0.25 * y])
    bodies = {"body": block((-x, -y, 0), (x, y, z))}
    cuts = {"bore": rod(at, bore, z + 2), "hole": rod((-0.7 * x, -0.55 * y, -1), 4, z + 2)}
    faults: dict[str, dict[str, Any]] = {
        "bore too wide": {"bore": rod(at, bore + random.uniform(1.2, 2), z + 2)},
        "bore too narrow": {"bore": rod(at, bore - random.uniform(0.9, 1.5), z + 2)},
        "bore moved": {"bore": rod(np.add(at, (random.uniform(0.6, 1), 0, 0)), bore, z + 2)},
        "hole missing": {"hole": None},
        "extra hole": {"extra": rod((*spot, -1), random.uniform(5, 8), z + 2)},
    }
    if kind == "blank":
        bodies["tab"] = block((x - 1, -2, 0), (x + random.uniform(6, 10), 9, z))
        cuts["slot"] = slot((0.3 * x, 0.5 * y, -1), 0.35 * x, 5, z + 2)
        faults |= {"tab missing": {"tab": None}, "slot missing": {"slot": None}}
    if kind == "bracket":
        bodies["wall"] = block((-x, y - z, 0), (0.4 * x, y, random.uniform(12, 20)))
        bodies["tab"] = block((x - 1, -12, 0), (x + random.uniform(6, 10), -2, z))
        faults |= {"tab missing": {"tab": None}}
    if kind == "block":
        cuts["pocket"] = block((0.3 * x, -0.6 * y, z - 3), (0.8 * x, 0.1 * y, z + 1))
        faults |= {"pocket missing": {"pocket": None}}
        faults["pocket too deep"] = {
            "pocket": block((0.3 * x, -0.6 * y, z - 3.6), (0.8 * x, 0.1 * y, z + 1))
        }
    if kind == "disc":
        bodies["body"] = rod((0, 0, 0), 2.2 * x, z)
        bodies["boss"] = block((0.3 * x, -0.3 * y, 1), (0.75 * x, 0.2 * y, z + 9))
        faults |= {"boss missing": {"boss": None}}
    if kind in ("block", "disc"):
        bodies["pin"] = rod((0.15 * x, 0.6 * y, 1), random.uniform(1.5, 2.5), z + 7)
        faults |= {"pin missing": {"pin": None}}
    if kind != "disc":
        faults["corner broken"] = {"chip": rod((x, -y, z - 4), 14, 5)}
        faults["burr"] = {"excess": block((-10, -y, z / 2), (15, 0.6 - y, z + 0.8))}
        faults["flash"] = {"excess": block((-10, -y - 2, 0), (15, 1 - y, min(z, 0.8)))}
        faults["notch"] = {"notch": block((5, -y - 1, -1), (10, 2.5 - y, z + 1))}
    faults["extra pin"] = {"excess": rod((*spot, z / 2), 3, z / 2 + 4)}
    faults["bore not through"] = {"bore": rod((*at[:2], max(z / 2, z - 3)), bore, z)}
    faults["bore countersunk"] = {"sink": cone((*at[:2], z - 1), bore - 0.2, bore + 3.8, 2)}
    return Design(kind, bodies, cuts, faults, z, spot)


def warp(fault: str, part: Design, tolerance: float) -> Callable[[Floats], Floats]:
    """How far a fault moves each of the part's points. Sheet is moved through its thickness."""
    is_thin = part.kind in ("blank", "bracket")

    def moves(points: Floats) -> Floats:
        x, y = (points[:, :2] - part.spot).T
        is_top = is_thin | (np.abs(points[:, 2] - part.height) < 0.2)
        depth = max(4 * tolerance, 1.3 * part.height * is_thin)
        heights = {
            "dent": -depth * np.exp(-(x**2 + y**2) / 40) * is_top,
            "bump": 3 * tolerance * np.exp(-(x**2 + y**2) / 12) * is_top,
            "chatter": 2.5 * tolerance * np.sin(4 * x) * (np.abs(x) < 6) * (np.abs(y) < 9) * is_top,
            "scratch": -4 * tolerance * (np.abs(x - y / 3) < 0.7) * (np.abs(y) < 9) * is_top,
            "bent": 0.08 * (x - 22).clip(0),
            "twisted": tolerance / 150 * points[:, 0] * points[:, 1],
        }
        if fault in ("too large", "too small"):
            return (1 if fault == "too large" else -1) * tolerance / 10 * points
        return np.outer(heights.get(fault, 0 * x), (0, 0, 1))

    return moves


@dataclass(frozen=True)
class Case:
    name: str
    design: Design
    model: gs.Features
    fault: str  #: empty for a sound part
    way: str
    has_table: bool
    tolerance: float
    seed: tuple[int, int]

    def scanned(self) -> tuple[gs.Surface, bool]:
        """The scan, and whether its fault was in view."""
        random = np.random.default_rng(self.seed)
        sound = self.model.surface
        own = self.design.mesh(self.fault) if self.fault in self.design.faults else sound
        moves, size = warp(self.fault, self.design, self.tolerance), np.ptp(sound.points, axis=0)
        table = [box((2.2 * size[0], 2.2 * size[0], 2), (0, 0, -1))] * self.has_table
        views = _views(self.way, self.has_table, np.linalg.norm(size), random)
        side = 150 if len(views) > 1 else 260
        camera = [[2.7 * side, 0, side / 2], [0, 2.7 * side, side / 2], [0, 0, 1]]
        changed, clouds = 0, []
        for view in views:
            options = {"shape": (side, side), "camera": camera, "seed": random.integers(10**6)}
            image = other = scan(merged([own, *table]), view, noise=_NOISE, **options)
            if own is not sound:
                other = scan(merged([sound, *table]), view, noise=_NOISE, **options)
            points = apply(inverted(view), image.points)
            shifts = moves(points) * (points[:, 2:] > 5 * _NOISE if table else 1)
            changed += np.count_nonzero(np.linalg.norm(shifts, axis=1) > 2 * self.tolerance)
            changed += np.count_nonzero(
                np.abs(_depths(image) - _depths(other)) > 2 * self.tolerance
            )
            clouds.append(apply(views[0], points + shifts))
        if self.way != "range image":
            return gs.Surface.from_points(np.vstack(clouds)), changed >= _IN_VIEW
        grid = np.vstack([clouds[0], np.full(3, np.nan)])[image.grid]
        return gs.Surface.from_grid(grid, sensor=(0, 0, 0)), changed >= _IN_VIEW


def _depths(image: gs.Surface) -> Floats:
    return np.append(image.points[:, 2], 0)[image.grid]


def _views(way: str, has_table: bool, size: float, random: Generator) -> list[Floats]:
    turn, tilt = random.uniform((0, 0.05), (2 * np.pi, 0.9))
    eyes = [(np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt))]
    if way == "all round":
        turns = turn + np.arange(4) * np.pi / 2
        eyes = [(np.cos(k), np.sin(k), z) for z in (1.0, -1.0)[: 2 - has_table] for k in turns]
    return [look_at(3 * size * normalised(np.array(eye))) for eye in eyes]


def cases(first: int, count: int) -> Iterator[Case]:
    for number in range(first, first + count):
        part, random = design(number), np.random.default_rng([1, number])
        model = gs.describe(part.mesh())
        faults = [""] * _SOUND + list(random.permutation([*part.faults, *_WARPS]))
        for place, fault in enumerate(faults[:_SCANS]):
            way, has_table = _WAYS[(number // 4 + number * _SCANS + place) % len(_WAYS)]
            tolerance = _TOLERANCES[number % len(_TOLERANCES)]
            name = f"{number}.{place}"
            yield Case(name, part, model, str(fault), way, has_table, tolerance, (number, place))


@app.command()
def main(
    first: Annotated[int, typer.Option(help="The seed of the first design.")] = 500,
    designs: Annotated[int, typer.Option(help=f"Each is scanned {_SCANS} times.")] = 30,
    only: Annotated[str, typer.Option(help="Scans, as in 103.4,107.0.")] = "",
) -> None:
    tally = defaultdict(list)
    for case in cases(first, designs):
        if only and case.name not in only.split(","):
            continue
        points, is_in_view = case.scanned()
        start = time.process_time()
        report = gs.inspect(points, case.model, tolerance=case.tolerance)
        row = "sound" if not case.fault else case.fault if is_in_view else "a fault out of view"
        tally[row].append(report.verdict)
        if only or report.verdict != ("failed" if case.fault else "passed"):
            scene = f"{case.design.kind}, {case.way}{' on a table' * case.has_table}"
            seconds = f"{time.process_time() - start:.1f} s"
            print(case.name, row, scene, seconds, report, sep=" | ", flush=True)
    verdicts = "passed", "failed", "undecided", "refused"
    rows = [[row, len(own), *map(own.count, verdicts)] for row, own in sorted(tally.items())]
    print_table(["Part", "Scans", *map(str.capitalize, verdicts)], rows)


if __name__ == "__main__":
    app()
