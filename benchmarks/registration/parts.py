"""Machine parts against their CAD models: real printed ones, virtual scans, and bins."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import typer

import geoscale as gs
from benchmarks.fitting.folds import left_out
from benchmarks.simulators import part_scans
from benchmarks.tables import print_table

Result = TypeVar("Result")

app = typer.Typer(add_completion=False)


@app.callback()
def main(context: typer.Context, held_out: bool = False) -> None:
    """With --held-out, poses are judged by a verifier that never saw the printed parts' camera."""
    if held_out:
        context.with_resource(left_out("printed"))


class Tally:
    """Prints each case that is not right as it comes, and then the counts."""

    def __init__(self) -> None:
        self.counts, self.seconds = Counter[str](), list[float]()

    def timed(self, function: Callable[..., Result], *arguments: object) -> Result:
        start = time.process_time()
        result = function(*arguments)
        self.seconds.append(time.process_time() - start)
        return result

    def add(self, name: str, outcome: str, remark: object = "") -> None:
        self.counts[outcome] += 1
        if outcome != "right":
            print(f"{name}: {outcome} {remark}", flush=True)

    def print(self) -> None:
        row = [*self.counts.values(), f"{np.median(self.seconds):.2f}"]
        print_table([*self.counts, "CPU seconds"], [row])


def _printed_outcome(error: float) -> str:
    return "right" if error <= 1 else "near" if error <= 2 else "wrong"


@app.command()
def printed(data: Path) -> None:
    """The 28 cropped scans against their own models."""
    tally = Tally()
    for case in part_scans.printed(data, "clean"):
        result = tally.timed(gs.register, case.model, case.read())
        outcome = _printed_outcome(case.error(result.transform)) if result else "refused"
        tally.add(case.name, outcome, result)
    tally.print()


@app.command()
def other_parts(data: Path, every: int = 1) -> None:
    """Each cropped scan against the four models that it is not a scan of."""
    tally, models = Tally(), part_scans.printed_models(data)
    described = {name: gs.describe(model) for name, model in models.items()}
    for case in list(part_scans.printed(data, "clean"))[::every]:
        for name in sorted(models.keys() - {case.part}):
            result = tally.timed(gs.register, described[name], case.read())
            tally.add(f"{case.name} on {name}", "wrong" if result else "right", result)
    tally.print()


@app.command()
def cluttered(data: Path) -> None:
    """The 10 uncropped scans, with all five models in the library."""
    tally, library = Tally(), gs.Library(part_scans.printed_models(data))
    for case in part_scans.printed(data, "cluttered"):
        found = tally.timed(gs.recognize, case.read(), library)
        for each in found:
            error = case.error(each.transform) if each.name == case.part else np.inf
            tally.add(case.name, _printed_outcome(error), each)
        if not found:
            tally.add(case.name, "missed", found.reason)
    tally.print()


@app.command()
def virtual(data: Path, seed: int = 0) -> None:
    """Each T-LESS model against a bare cloud from eight corners, from four, and from one."""
    tally = Tally()
    for name, model in part_scans.tless_models(data).items():
        for views in (8, 4, 1):
            points, _ = part_scans.virtual_scan(model, views, seed)
            result, outcome = tally.timed(gs.register, model, points), "refused"
            if result:
                off = part_scans.points_off(points, model, result.transform)
                outcome = "right" if off <= 1 else "wrong"
            tally.add(f"{name} from {views}", outcome, result)
    tally.print()


@app.command()
def bins(data: Path, seed: int = 0, only: str = "") -> None:
    """Ten copies of each T-LESS model in a bin. Those that are at least half visible count."""
    tally, misjudged = Tally(), []
    for name, model in part_scans.tless_models(data).items():
        if only and name not in only.split(","):
            continue
        case = part_scans.filled_bin(model, 100 * seed + int(name))
        missed = set(np.flatnonzero(case.shown >= 0.5).tolist())
        found = tally.timed(gs.recognize, case.read(), gs.Library({name: model}))
        for each in found:
            copy, off = case.grade(each.transform)
            if off > 1 or copy in missed:
                tally.add(f"{name}, copy {copy}", "right" if off <= 1 else "wrong", f"{off:.1f}")
            missed.discard(copy)
            misjudged.append(abs(each.hidden - (1 - case.shown[copy])))
        for copy in missed:
            tally.add(f"{name}, copy {copy}", "missed", f"{case.shown[copy]:.0%} {found.doubts}")
    tally.print()
    print(f"The hidden share is off by {np.mean(misjudged):.3f} on average.")


if __name__ == "__main__":
    app()
