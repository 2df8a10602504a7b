"""Where registration's time goes, and how it changes with threads, points and a cold start."""

import os
import resource
import subprocess
import sys
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numba
import numpy as np
import typer

import geoscale as gs
from benchmarks.datasets.scans import TOLERANCES, Pair, related_pairs
from benchmarks.registration.pairs import measure, ours
from benchmarks.simulators.scenes import library_models
from benchmarks.tables import print_table
from geoscale.features.search import best_scores
from geoscale.surface.transforms import apply, inverted

_STAGES = {
    "Normals and links": "geoscale.registration.pair.paired",
    "The search": "geoscale.registration.steps.search_poses",
    "Rivals": "geoscale.registration.steps.challenged",
    "Last ICP": "geoscale.registration.last_fit.fit_points",
}

app = typer.Typer(add_completion=False)


def _pairs(data: Path, group: str, low: float = 0.3, high: float = 2.0) -> list[Pair]:
    return [p for p in related_pairs(data) if p.source.group == group and low <= p.overlap < high]


def _child(*arguments: object, **variables: str) -> tuple[str, float]:
    start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=True
    )
    return done.stdout, time.perf_counter() - start


@app.command()
def stages(data: Path) -> None:
    """Median milliseconds of a call to each stage, over the pairs that overlap by 30 % or more."""

    def timed(times: list[float], function: Callable) -> Callable:
        def call(*arguments: object, **options: object) -> object:
            start, result = time.perf_counter(), function(*arguments, **options)
            times.append(1000 * (time.perf_counter() - start))
            return result

        return call

    columns = []
    for group in TOLERANCES:
        times = defaultdict(list)
        with ExitStack() as stack:
            for name, target in _STAGES.items():
                stack.enter_context(patch(target, timed(times[name], resolve_name(target))))
            measure(ours, _pairs(data, group))
        columns.append([f"{np.median(times[name]):.1f}" for name in _STAGES])
    print_table(["Milliseconds", *TOLERANCES], list(zip(_STAGES, *columns, strict=True)))


def _on_threads(make_call: Callable[[], Callable[[], object]]) -> list[float]:
    """The median seconds on one thread and on two, which take turns."""
    times: dict[int, list[float]] = {1: [], 2: []}
    for count in [1, 2] * 4:
        call = make_call()
        with patch.object(numba.config, "NUMBA_NUM_THREADS", count):
            times[count].append(timeit.timeit(call, number=1))
    return [float(np.median(each[1:])) for each in times.values()]


@app.command()
def threads(data: Path) -> None:
    """Dragon pairs that overlap and that do not, and one long kernel, which shows the machine."""
    pairs, rows = _pairs(data, "dragon"), []
    scan = gs.describe(pairs[0].read()[0])
    search = partial(best_scores, scan.spectra(6), scan.spectra(6), scan.space.cells(6).samples)
    works = {
        "A pair": [partial(_registering, each) for each in pairs[::3]],
        "A refusal": [partial(_registering, each) for each in _pairs(data, "dragon", 0, 0.02)[:5]],
        "The descriptor search alone": [lambda: search] * 5,
    }
    for name, own in works.items():
        one, two = np.median([_on_threads(each) for each in own], axis=0)
        rows.append([name, f"{one:.3f}", f"{two:.3f}", f"{one / two:.2f}"])
    print_table(["Seconds", "One thread", "Two", "Ratio"], rows)


def _registering(pair: Pair) -> Callable[[], object]:
    return partial(gs.register, *pair.read())


@app.command()
def sizes() -> None:
    """Two scans of a boulder, as range images and as bare clouds. Memory includes the scans."""
    mesh, rows = gs.synthetic.boulder(subdivisions=7), []
    gs.register(*(view.points for view in gs.synthetic.turntable(mesh, (0, 40))))
    gs.register(*gs.synthetic.turntable(mesh, (0, 40)))
    for side in (456, 1440, 4550):
        views = gs.synthetic.turntable(mesh, (0, 40), shape=(side, side))
        truth, row = inverted(views[1].pose) @ views[0].pose, [f"{len(views[0].points):,}"]
        for scans in (views, [view.points for view in views]):
            start, result = time.perf_counter(), gs.register(*scans)
            row.append(f"{time.perf_counter() - start:.2f}")
            if (
                np.abs(
                    apply(result.transform, views[0].points[::999])
                    - apply(truth, views[0].points[::999])
                ).max()
                > 2e-4
            ):
                row[-1] += " (wrong)"
        rows.append([*row, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB"])
    print_table(["Points in a scan", "Seconds, range images", "Bare clouds", "Peak memory"], rows)


@app.command()
def library(data: Path, models: int = 20) -> None:
    """What each model adds. The models are those of the rendered clutter, in several sizes."""
    meshes = list(library_models(data).values())
    gs.Library({"first": meshes[0].transformed(np.eye(4))})
    resized = {
        str(k): meshes[k % len(meshes)].transformed(np.diag([1 + k / models] * 3 + [1]))
        for k in range(models)
    }
    start, processor = time.perf_counter(), time.process_time()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gs.Library(resized)
    costs = [time.perf_counter() - start, time.process_time() - processor]
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6
    row = [*(f"{each / models:.2f}" for each in costs), f"{grown / models:.0f}"]
    print_table(["Seconds for a model", "CPU seconds", "Peak memory, MB"], [row])


@app.command()
def startup(data: Path) -> None:
    """Whole processes."""
    scans = [data / f"range/stanford_bunny/bun{angle}.ply" for angle in ("000", "045")]
    with TemporaryDirectory() as folder:
        register = "-m", "geoscale", "register", *scans
        rows = []
        for name, arguments in {
            "`geoscale register`": register,
            "The same with `-o`, which writes files and pictures": (
                *register,
                "-o",
                folder + "/out",
            ),
        }.items():
            with TemporaryDirectory() as kernels:
                first, *later = (_child(*arguments, NUMBA_CACHE_DIR=kernels)[1] for _ in range(4))
            second = np.median(later)
            rows.append([name, f"{second:.2f}", f"{first:.1f}", f"{first / second:.1f}"])
        for name, arguments in {
            "`geoscale --help`": ("-m", "geoscale", "--help"),
            "`import geoscale`": ("-c", "import geoscale"),
        }.items():
            rows.append(
                [name, f"{np.median([_child(*arguments)[1] for _ in range(3)]):.2f}", "", ""]
            )
    print_table(["Process", "Seconds", "The first time", "Ratio"], rows)


if __name__ == "__main__":
    app()
