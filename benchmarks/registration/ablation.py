"""What each source of poses adds to the search, and whether corners could come first."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import typer

import geoscale as gs
from benchmarks.datasets.field import field_pairs
from benchmarks.datasets.scans import SITES, TOLERANCES, Pair, related_pairs
from benchmarks.fitting.folds import left_out
from benchmarks.registration.rooms import Outcome, outcome
from benchmarks.tables import print_table
from geoscale.alignment.proposals.descriptors import from_corners, from_even_keypoints
from geoscale.alignment.proposals.planes import from_planes
from geoscale.alignment.search import ROUNDS, Round

app = typer.Typer(add_completion=False)


class Case(NamedTuple):
    read: Callable[[], tuple]
    error: Callable  #: of a pose, in tolerances
    sites: tuple[str, ...]
    scale: bool = False


def _images(data: Path, low: float, high: float = 2, *, scale: bool = False) -> Iterator[Case]:
    def error(pair: Pair, pose: np.ndarray) -> float:
        return pair.error(pose) / TOLERANCES[pair.source.group]

    random = np.random.default_rng(1)
    for pair in related_pairs(data):
        if low <= pair.overlap < high:
            pair = pair.resized(random) if scale else pair
            yield Case(pair.read, partial(error, pair), (SITES[pair.source.group],), scale)


def _rooms(data: Path, kind: str) -> list[Case]:
    """The fifth of the pairs that the other benchmarks take."""
    return [Case(p.read, p.error, p.sites) for p in field_pairs(data) if p.kind == kind][::5]


def _only(*sources: Callable) -> tuple[Round, ...]:
    return tuple(each for each in ROUNDS if each.source.func in sources)


def _corners(*bands: tuple[range, int], most: int) -> Callable:
    return partial(from_corners, bands=bands, most=most)


def _run(case: Case, scans: tuple, rounds: Sequence[Round]) -> Outcome:
    with left_out(*case.sites), patch("geoscale.alignment.search.ROUNDS", rounds):
        return outcome(scans, case.error, case.scale)


def _tally(outcomes: Sequence[Outcome]) -> str:
    trusted = [each.error for each in outcomes if each.is_trusted]
    wrong = sum(error > 3 for error in trusted)
    return f"{sum(error <= 1 for error in trusted)}" + f", {wrong} wrong" * bool(wrong)


@app.command()
def sources(data: Path, every: int = typer.Option(1, help="Take every so many pairs.")) -> None:
    """The whole search, without some of its sources of poses."""
    (corners,) = _only(from_corners)
    variants = {
        "All sources": ROUNDS,
        "Without corners": _only(from_planes, from_even_keypoints),
        "Without evenly spread keypoints": _only(from_planes, from_corners),
        "Corners alone, at their selected scales": [corners],
        "Corners alone, at one scale": [corners._replace(source=_corners((range(8), 6), most=100))],
    }
    sets = {
        "Range images, ≥ 30 %": _images(data, 0.3),
        "10–30 %": _images(data, 0.1, 0.3),
        "Unknown scale, ≥ 30 %": _images(data, 0.3, scale=True),
        "rooms-low": _rooms(data, "rooms-low"),
    }
    header, columns = ["Trusted and right"], [list(variants)]
    for name, cases in sets.items():
        outcomes = []
        for case in list(cases)[::every]:
            scans = tuple(map(gs.describe, case.read()))
            outcomes.append([_run(case, scans, rounds) for rounds in variants.values()])
        header.append(f"{name}, of {len(outcomes)}")
        columns.append(list(map(_tally, zip(*outcomes, strict=True))))
    print_table(header, list(zip(*columns, strict=True)))


@app.command()
def first_round(data: Path, every: int = typer.Option(1, help="Take every so many pairs.")) -> None:
    """The easy pairs that one round settles, and its CPU time from scans not yet described."""
    first = ROUNDS[0]
    variants = {
        "48 evenly spread keypoints": first,
        "Coarse corners": first._replace(source=_corners((range(4), 3), most=14)),
        "Corners of six levels": first._replace(source=_corners((range(6), 3), most=14)),
        "Corners in two bands of scale": _only(from_corners)[0],
    }
    sets = {"Range images": list(_images(data, 0.3)), "rooms": _rooms(data, "rooms")}
    header, rows = ["First round"], [[name] for name in variants]
    for name, cases in sets.items():
        outcomes = [
            [_run(case, case.read(), [each]) for each in variants.values()]
            for case in cases[::every]
        ]
        header += [f"{name}, of {len(outcomes)}", "Median ms"]
        for row, own in zip(rows, zip(*outcomes, strict=True), strict=True):
            row += [_tally(own), f"{1000 * np.median([each.seconds for each in own]):.0f}"]
    print_table(header, rows)


if __name__ == "__main__":
    app()
