"""Layouts and their plans: in NYU's labelled frames, in real sites, and in simulated homes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import geoscale as gs
from benchmarks.assembly.sites import scans_of
from benchmarks.registration.hololens import frames as hololens_frames
from benchmarks.simulators.homes import Home, home
from benchmarks.tables import print_table
from geoscale._types import Floats, Integers
from geoscale.io.images import read_image
from geoscale.scene.layouts.room import layout_of
from geoscale.scene.layouts.scanned import scanned_room
from geoscale.scene.semantics.scores import NAMES, SURFACES
from geoscale.surface.transforms import apply, inverted
from geoscale.training.rooms import CROP, nyu_scan

SITES = "hotel1", "home1", "lab", "kitchen", "hololens"
#: The classes that are never part of an empty room.
_FURNITURE = [NAMES.index(name) for name in ("bed", "chair", "sofa", "table")]
#: Two plans' walls are the same wall if their middles are within this many metres.
_SAME_WALL = 0.5

app = typer.Typer(add_completion=False)


def frame_score(found: Floats, measured: Floats, labels: Integers) -> float:
    """The floor, wall and ceiling that are on a layout, over those and the furniture on it."""
    is_on = (np.abs(measured / found - 1) < 0.05)[CROP]
    is_surface, is_furniture = (np.isin(labels[CROP], each) for each in (SURFACES, _FURNITURE))
    return float(np.sum(is_surface & is_on) / max(np.sum(is_surface | is_furniture & is_on), 1))


def score_row(name: str, scores: Iterable[float]) -> list:
    """A refusal's score is NaN."""
    values = np.array(list(scores))
    kinds = values >= 0.8, (values >= 0.6) & (values < 0.8), values < 0.6, np.isnan(values)
    return [name, len(values), *(f"{each.sum()} ({each.mean():.0%})" for each in kinds)]


def labelled_layouts(data: Path) -> Iterator[tuple[gs.Surface, Integers, list["gs.scene.Layout"]]]:
    """Each of NYU's labelled frames, its labels, and its layouts with its photograph and without.

    The photograph's classes are from a head that did not see it.
    """
    from benchmarks.scene.classes import held_out
    from geoscale.training.classes import labelled_views

    nyu = data / "normals/nyuv2"
    for view, seen, _ in held_out(list(labelled_views(nyu))):
        scanned = scanned_room(scan := nyu_scan(nyu, view.frame), None)
        labels = read_image(nyu / f"classes/{view.frame[-5:]}.png")
        yield scan, labels, [layout_of(scanned, seen), layout_of(scanned)]


@app.command()
def frames(data: Path) -> None:
    """NYU's labelled frames."""
    scores = []
    for scan, labels, rooms in labelled_layouts(data):
        depth = np.where(scan.grid >= 0, scan.points[scan.grid, 2], np.nan)
        scores.append([frame_score(r.depth, depth, labels) if r else np.nan for r in rooms])
    rows = map(score_row, ("Depth and photograph", "Depth"), np.transpose(scores))
    print_table(["From", "Frames", "Right", "Between", "Trusted and wrong", "Refused"], list(rows))


def posed_scans(data: Path, name: str) -> list[gs.Surface]:
    if name == "hololens":
        return [replace(scan, pose=pose) for scan, pose in hololens_frames(data)]
    return [replace(gs.read(path), pose=pose) for path, pose in scans_of(data, name)]


def merged(scans: list[gs.Surface]) -> gs.Surface:
    """One bare cloud."""
    points = np.vstack([apply(scan.pose, scan.points) for scan in scans])
    return gs.Surface.from_points(gs.Surface.from_points(points).thinned(0.025).points)


def length_differences(one: "gs.scene.Layout", other: "gs.scene.Layout") -> Iterator[float]:
    """For each wall that is whole in both."""
    onto = one.transform @ inverted(other.transform)
    for wall in (each for each in one.plan.walls if each.is_whole):
        for twin in (each for each in other.plan.walls if each.is_whole):
            ends = apply(onto, np.column_stack([twin[:2], (0, 0)]))[:, :2]
            is_near = np.linalg.norm(ends.mean(axis=0) - np.mean(wall[:2], axis=0)) < _SAME_WALL
            is_alike = np.diff(ends, axis=0)[0] @ (wall.end - wall.start) > 0.9 * (
                wall.length * twin.length
            )
            if is_near and is_alike:
                yield abs(wall.length - twin.length)


def halves(scans: list[gs.Surface]) -> Iterator[tuple[list[gs.Surface], list[gs.Surface]]]:
    """Alternate scans, and alternate pairs of scans."""
    for run in (1, 2):
        is_odd = np.arange(len(scans)) // run % 2 == 1
        yield tuple([scans[k] for k in np.flatnonzero(each)] for each in (~is_odd, is_odd))


@app.command()
def sites(data: Path) -> None:
    """Two halves of each site's scans, at their true poses, as posed scans and as bare clouds."""
    rows = []
    for name in SITES:
        gaps, refused = [], 0
        for parts in halves(posed_scans(data, name)):
            for form in (list, merged):
                rooms = [gs.scene.layout(form(each)) for each in parts]
                refused += sum(not each for each in rooms)
                gaps += length_differences(*rooms) if all(rooms) else []
        worst = f"{100 * max(gaps):.0f} cm" if gaps else ""
        rows.append([name, refused, len(gaps), sum(each <= 0.05 for each in gaps), worst])
    print_table(["Site", "Refused, of 8", "Walls whole in both", "Within 5 cm", "Worst"], rows)


def openings_found(built: Home, room: "gs.scene.Layout", pose: Floats) -> tuple[int, int, int]:
    """Of a home's doors and windows: how many there are, are marked, and are marked besides."""
    true = [each for each in built.fittings if each.kind in ("door", "window")]
    onto, right = pose @ inverted(room.transform), 0
    for opening in room.plan.openings:
        middle = apply(onto, np.append((opening.start + opening.end) / 2, 0))[:2]
        right += any(
            each.kind == opening.kind and np.linalg.norm((each.start + each.end) / 2 - middle) < 0.3
            for each in true
        )
    return len(true), right, len(room.plan.openings) - right


@app.command()
def homes(first: int = 100, count: int = 60) -> None:
    """Rooms with windows, mirrors, open doors and sloping ceilings. An open plan has no area."""
    rows = []
    for form in ("One station", "Three stations, as a bare cloud"):
        errors, openings = [], np.zeros(3, int)
        for seed in range(first, first + count):
            built = home(seed)
            scan = built.station(seed) if form == "One station" else built.cloud(seed)
            room = gs.scene.layout(replace(scan, pose=None))
            is_closed = room and room.plan.is_closed
            errors.append(abs(room.plan.area / built.area - 1) if is_closed else np.nan)
            if room:
                pose = np.eye(4) if scan.pose is None else scan.pose
                openings += openings_found(built, room, pose)
        found = np.array(errors)
        counts = np.sum(found <= 0.02), np.sum(found > 0.02), np.isnan(found).sum()
        worst, marked = f"{np.nanmax(found):.1%}", "{1} of {0}".format(*openings)
        rows.append([form, *counts, worst, marked, openings[2]])
    header = "Area within 2 %", "Further off", "Refused or open", "Worst", "Openings marked"
    print_table([f"Of {count} rooms", *header, "False openings"], rows)


if __name__ == "__main__":
    app()
