"""Fits the networks of up and of a layout from nothing, each on what those before it find."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import typer
from scipy.special import expit

from benchmarks.fitting.networks import fit
from benchmarks.fitting.room_examples import RoomExample, room_examples
from geoscale._types import Floats
from geoscale.alignment.verdict.verifier import Network
from geoscale.features.directions import dominant_directions
from geoscale.scene.gravity.contents import up_measurements
from geoscale.scene.layouts.copies import without_copies
from geoscale.scene.layouts.levels import find_levels, level_planes
from geoscale.scene.layouts.lines import upright_planes
from geoscale.scene.layouts.plan import signed_area
from geoscale.scene.layouts.shell import NOTHING, RoomSearch, search_room
from geoscale.scene.layouts.sides import cells_of
from geoscale.scene.layouts.strips import between_levels, strips_of
from geoscale.scene.layouts.verdict import layout_measurements, wall_measurements
from geoscale.scene.models import MODELS, LayoutModels

#: The measurements of which more can only speak for a wall or a layout (1), or against it (−1).
_SIGNS = {
    **dict.fromkeys(["chance", "support", "agreement", "agreement_by_photograph", "on_layout"], 1),
    **dict.fromkeys(["on_walls", "walled", "axes", "plumb", "level"], 1),
    **dict.fromkeys(["against", "doubt", "outside", "walls_left_out", "unseen_walls", "skew"], -1),
    **dict.fromkeys(["behind", "just_behind", "alike_behind", "walls_behind", "seen_over"], -1),
}
#: The most strips that are fitted to.
_STRIPS = 60_000

#: Measurements, the chance that they are of a right thing, and their weight.
Row = tuple[dict[str, float], float, float]

app = typer.Typer(add_completion=False)


def _fitted(rows: Sequence[Row], units: int, networks: int, decay: float) -> Network:
    names = list(rows[0][0])
    values = np.array([[each[name] for name in names] for each, _, _ in rows], float)
    targets, weights = np.array([row[1:] for row in rows]).T

    def loss(odds: Floats) -> tuple[float, Floats]:
        return weights @ (np.logaddexp(0, odds) - targets * odds), weights * (expit(odds) - targets)

    return fit(values, {name: _SIGNS.get(name, 0) for name in names}, loss, units, networks, decay)


def _by_shape(examples: Sequence[RoomExample]) -> list[RoomExample]:
    return [each for each in examples if each.truth and not each.scanned.chances]


def fit_up(examples: Sequence[RoomExample]) -> Network:
    rows, random = [], np.random.default_rng(0)
    for kind, scanned, _, _ in _by_shape(examples):
        cells = scanned.cells
        at = random.choice(len(cells.areas), 2000, p=cells.weights / cells.weights.sum())
        faced = dominant_directions(cells.normals[at], 8)
        ways = np.vstack([np.eye(3), faced[np.abs(faced).max(axis=1) < 0.99]])
        for way in np.vstack([ways, -ways]) if kind != "real bare" else ():
            measured = up_measurements(cells.points[at], cells.normals[at], way)
            rows.append((measured, float(way[2] == 1), 1.0))
    return _fitted(rows, 6, 3, 0.3)


def fit_level(examples: Sequence[RoomExample]) -> Network:
    rows = []
    for _, scanned, truth, _ in _by_shape(examples):
        for plane in level_planes(without_copies(scanned.in_metres())):
            own = truth["floor" if plane.facing > 0 else "ceiling"]
            share = np.average(own[plane.held], weights=scanned.cells.weights[plane.held])
            rows.append((plane.measurements, np.clip(2.5 * share - 0.6, 0, 1), 1.0))
    return _fitted(rows, 10, 3, 0.3)


def fit_strip(examples: Sequence[RoomExample], level: Network) -> Network:
    rows, random = [], np.random.default_rng(0)
    for kind, scanned, truth, _ in _by_shape(examples):
        room = without_copies(scanned.in_metres())
        levels = find_levels(room, level).levels
        for strips in strips_of(upright_planes(room, between_levels(room, levels)), room, levels):
            known = 1 - strips.means(truth["unknown"])
            targets = (strips.means(truth["wall"]) / (known + 1e-3)).clip(0, 1)
            weights = known * np.sqrt(np.minimum(np.exp(strips.measurements["seen"]), 1))
            table = np.column_stack([*strips.measurements.values(), targets, weights])
            rows.append(
                table[random.random(len(table)) < weights * (0.5 if kind == "real bare" else 1)]
            )
    names, chosen = list(strips.measurements), random.permutation(np.vstack(rows))[:_STRIPS]
    # Strips were drawn by their weights, and neighbours tell much the same.
    return _fitted(
        [(dict(zip(names, row, strict=False)), row[-2], 0.2) for row in chosen], 20, 2, 0.5
    )


def rightness(example: RoomExample, search: RoomSearch) -> float:
    """1 for a right layout and 0 for a wrong one, by the benchmarks' measures."""
    if not example.truth:
        return 0.0
    shell, cells, truth = search.shell, search.shell.scanned.cells, example.truth
    if example.area is not None and len(shell.walls) == sum(map(len, shell.rings)):
        area = sum(signed_area(np.array([side.start for side in ring])) for ring in shell.rings)
        return float(
            np.interp(abs(area * example.scanned.metre**2 / example.area - 1), (0.02, 0.04), (1, 0))
        )
    is_on, weights = shell.labels(cells) != NOTHING, cells.areas
    if len(shell.scanned.sensors) == 1:
        rays = cells.points - cells.eyes
        is_on = np.abs(shell.cast(cells.eyes, rays)[0] - 1) < 0.05
        weights = weights * np.abs(np.vecdot(rays, cells.normals)) / np.vecdot(rays, rays) ** 1.5
    surface = truth["floor"] + truth["wall"] + truth["ceiling"]
    # The likeliest class stands for the true one.
    surface, thing = surface > 0.5, truth["thing"] > 0.5
    score = weights @ (surface & is_on) / (weights @ (surface | (thing & is_on)) + 1e-12)
    return float(np.interp(score, (0.6, 0.8), (0, 1)))


def fit_verdicts(examples: Sequence[RoomExample], searches: Sequence[RoomSearch]) -> list[Network]:
    walls, layouts = [], []
    for example, search in zip(examples, searches, strict=True):
        if search.shell.walls:
            layouts.append((layout_measurements(search), rightness(example, search), 1.0))
        for side, _ in search.shell.walls if example.truth else ():
            if measured := wall_measurements(side, search):
                held = cells_of(side, search.shell.scanned)
                wall, unknown = (example.truth[name][held].mean() for name in ("wall", "unknown"))
                walls.append(
                    (measured, np.clip(2.5 * wall / (1.001 - unknown) - 0.6, 0, 1), 1 - unknown)
                )
    return [_fitted(walls, 4, 2, 0.5), _fitted(layouts, 2, 4, 2.0)]


def write(models: LayoutModels, path: Path) -> None:
    entries = {
        name: {k: v if k == "names" else np.round(v, 4).tolist() for k, v in each._asdict().items()}
        for name, each in models._asdict().items()
    }
    path.write_text(json.dumps(entries) + "\n")


@app.command()
def main(data: Path, output: Path = MODELS) -> None:
    examples = list(room_examples(data))
    level = fit_level(examples)
    strip = fit_strip(examples, level)
    searches = [
        search_room(each.scanned, LayoutModels(None, level, strip, None, None)) for each in examples
    ]
    write(LayoutModels(fit_up(examples), level, strip, *fit_verdicts(examples, searches)), output)


if __name__ == "__main__":
    app()
