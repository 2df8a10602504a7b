"""Recognition in cluttered scenes, beside Open3D."""

import time
from collections.abc import Callable, Iterable
from itertools import compress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import typer

import geoscale as gs
from benchmarks.fitting.folds import left_out
from benchmarks.simulators import scenes
from benchmarks.simulators.scenes import Scene
from benchmarks.tables import print_table
from geoscale._tables import joined, rows_of
from geoscale._types import Booleans, Floats
from geoscale.plot.figures import panels, save
from geoscale.recognition.index import Index
from geoscale.recognition.proposals import Proposals

Method = Callable[[gs.Surface], list[tuple[str, Floats]]]

_HEADER = ["Found", "Occluded ≤ 84 %", "More", "False", "Seconds"]
_VOXEL = 0.005
#: The distances at which Open3D's fitness is tried as a test of its poses, in metres.
_REACHES = 0.0005, 0.001, 0.0015, 0.0025, 0.005, 0.0075

app = typer.Typer(add_completion=False)


class Tally(NamedTuple):
    hits: Booleans
    occlusions: Floats
    false: int
    seconds: float

    def row(self) -> list[object]:
        bands = self.hits, self.hits[self.occlusions <= 0.84], self.hits[self.occlusions > 0.84]
        shares = [f"{band.sum()} / {len(band)}" if len(band) else "" for band in bands]
        return [*shares, self.false, f"{self.seconds:.2f}"]


def ours(library: gs.Library, scale: bool = False) -> Method:
    return lambda scene: [(d.name, d.transform) for d in gs.recognize(scene, library, scale=scale)]


def measure(method: Method, cases: Iterable[Scene], models: gs.Library, warm: bool = True) -> Tally:
    hits, occlusions, false, times = [], [], 0, []
    for scene in cases:
        if warm and not times:
            method(scene.read())
        surface, start = scene.read(), time.perf_counter()
        found = method(surface)
        times.append(time.perf_counter() - start)
        own, wrong = scene.grade(found, models)
        hits, false = hits + own, false + wrong
        occlusions += [instance.occlusion for instance in scene.instances]
    return Tally(np.array(hits, bool), np.array(occlusions), false, float(np.median(times)))


def open3d_tallies(models: dict[str, gs.Surface], cases: list[Scene]) -> dict[str, Tally]:
    """Open3D with a pose for every model, and with only those whose fitness passes a threshold.

    The threshold and its distance are those that leave the fewest missed and false detections in
    these same scenes, which favours Open3D.
    """
    from benchmarks.registration.peers import open3d_averaged, open3d_detect, open3d_distances

    described = {name: open3d_averaged(model, _VOXEL) for name, model in models.items()}
    poses, fitness, times = [], [], []
    for case in cases:
        scene, start = case.read(), time.perf_counter()
        features = open3d_averaged(scene, _VOXEL)
        poses.append({n: open3d_detect(features, each, _VOXEL) for n, each in described.items()})
        times.append(time.perf_counter() - start)
        gaps = [open3d_distances(scene, described[n], pose) for n, pose in poses[-1].items()]
        fitness.append([np.mean(each[:, None] < _REACHES, axis=0) for each in gaps])
    # (scenes, models, reaches), and (scenes, models)
    fitnesses = np.array(fitness)
    right = np.array(
        [
            [not case.grade([each], models)[1] for each in own.items()]
            for case, own in zip(cases, poses, strict=True)
        ]
    )

    def tally(kept: Booleans) -> Tally:
        hits = [
            case.grade(list(compress(own.items(), row)), models)[0]
            for case, own, row in zip(cases, poses, kept, strict=True)
        ]
        occlusions = np.array([each.occlusion for case in cases for each in case.instances])
        return Tally(np.hstack(hits), occlusions, int(np.sum(kept & ~right)), np.median(times))

    _, column, least = min(
        (np.sum((fitnesses[..., column] >= least) != right), column, least)
        for column in range(len(_REACHES))
        for least in np.unique(fitnesses[..., column])
    )
    tuned = f"Open3D, fitness ≥ {least:.3f} at {1000 * _REACHES[column]:g} mm"
    return {
        tuned: tally(fitnesses[..., column] >= least),
        "Open3D, every pose": tally(np.ones_like(right)),
    }


def without_scale_constraint(method: Method) -> Method:
    """Each keypoint takes its best matches of any radius, and lays them unresized."""
    levels, matches, looked_up = Proposals.levels, Proposals.matches, Index.matches

    def best_of_all(proposals: Proposals, *arguments: object) -> list:
        if not (parts := matches(proposals, *arguments)):
            return []
        every = joined(parts)
        keys = np.unique(every.points, axis=0, return_inverse=True)[1]
        order = np.lexsort((-every.scores, keys))
        ranks = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
        return [rows_of(every, order[ranks < 3])]

    def unresized(index: Index, keys: object, sigma: float) -> object:
        found = looked_up(index, keys, index.table.sigma)
        return found._replace(radii=found.radii * sigma / index.table.sigma)

    def run(scene: gs.Surface) -> list[tuple[str, Floats]]:
        with (
            patch.object(
                Proposals, "levels", lambda h: [(s, h.library.indexes) for s, _ in levels(h)]
            ),
            patch.object(Proposals, "matches", best_of_all),
            patch.object(Index, "matches", unresized),
        ):
            return method(scene)

    return run


@app.command()
@left_out("clutter", "cyberware")
def clutter(data: Path, figure: Path | None = None) -> None:
    """The 50 scenes: beside Open3D, with 45 more models, and without the scale constraint."""
    models, cases = scenes.library_models(data), list(scenes.cluttered(data, resized=False))
    more = {str(k): scenes.standard(gs.synthetic.boulder(k, subdivisions=5)) for k in range(45)}
    library = gs.Library(models)
    methods = {
        "geoscale": ours(library),
        "without the scale constraint": without_scale_constraint(ours(library)),
    }
    tallies = {name: measure(method, cases, library) for name, method in methods.items()}
    tallies |= open3d_tallies(models, cases)
    large = measure(ours(gs.Library(models | more)), cases, library)
    rows = [
        [name, *tally.row()] for name, tally in {**tallies, "with 45 more models": large}.items()
    ]
    print_table(["", *_HEADER], rows)
    if figure is not None:
        _plot(tallies, figure)


@app.command()
def peer(data: Path) -> None:
    """Open3D alone on the 50 scenes."""
    cases = list(scenes.cluttered(data, resized=False))
    tallies = open3d_tallies(scenes.library_models(data), cases)
    print_table(["", *_HEADER], [[name, *tally.row()] for name, tally in tallies.items()])


def _plot(tallies: dict[str, Tally], path: Path) -> None:
    figure, (axes,) = panels(1, 1, "")
    edges = np.array([0.55, 0.7, 0.75, 0.8, 0.84, 0.88, 0.95])
    for (name, tally), style in zip(tallies.items(), ("o-", "x--", "s:", "+:"), strict=True):
        bands = [
            np.digitize(tally.occlusions, edges, right=True) == k for k in range(1, len(edges))
        ]
        places = [100 * tally.occlusions[band].mean() for band in bands]
        axes.plot(places, [100 * tally.hits[band].mean() for band in bands], style, label=name)
    axes.set(xlabel="occlusion, %", ylabel="instances found, %", ylim=(0, 104))
    axes.legend()
    save(figure, path)


@app.command()
@left_out("clutter", "cyberware")
def resized(data: Path) -> None:
    """The 50 scenes whose instances are resized by 0.6–1.5."""
    library = gs.Library(scenes.library_models(data))
    tally = measure(ours(library, scale=True), scenes.cluttered(data, resized=True), library)
    print_table(_HEADER, [tally.row()])


@app.command()
def others(data: Path) -> None:
    """The real scenes, noisy tabletops, and real scenes that hold none of the models."""
    (rs1, rs1_models), folder = scenes.rs1(data), data / "range/bop_lmo"
    ours_, theirs = (scenes.library_models(data, distractors=which) for which in (False, True))
    household = gs.Library(scenes.bop_models(folder))
    empty = list(scenes.without_models(data))
    sets = {
        "UWA rs1": ("uwa", gs.Library(rs1_models), [rs1]),
        "LM-O frame": ("lmo", household, scenes.bop_scenes(folder)),
        "Tabletops": (
            "clutter",
            gs.Library(ours_),
            scenes.tabletops(ours_, list(theirs.values()), 20),
        ),
        "The kitchen": ("kitchen", household, [each for site, each in empty if site == "kitchen"]),
        "PCL's frames": ("pcl", household, [each for site, each in empty if site == "pcl"]),
    }
    tallies = {}
    for name, (site, library, cases) in sets.items():
        with left_out(site):
            tallies[name] = measure(ours(library), cases, library, name == "UWA rs1")
    rows = [[name, tally.row()[0], *tally.row()[3:]] for name, tally in tallies.items()]
    print_table(["", "Found", "False", "Seconds"], rows)


@app.command()
def bop(folder: Path) -> None:
    """A whole set in BOP's layout."""
    library = gs.Library(scenes.bop_models(folder))
    print_table(_HEADER, [measure(ours(library), scenes.bop_scenes(folder), library).row()])


@app.command()
def uwa(folder: Path) -> None:
    """The whole UWA set."""
    cases, models = scenes.uwa_scenes(folder)
    library = gs.Library(models)
    print_table(_HEADER, [measure(ours(library), cases, library).row()])


if __name__ == "__main__":
    app()
