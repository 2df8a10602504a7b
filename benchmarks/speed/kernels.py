"""How far the main kernels are from the machine's limits for arithmetic and for memory.

Each kernel's operations are counted from its formulas, and its bytes are those of its inputs and
outputs, once. The limit is the longer of the two times that those would take at the peak rates.
Run it with `NUMBA_NUM_THREADS=1`.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from threadpoolctl import threadpool_limits

import geoscale as gs
from benchmarks.datasets.scans import related_pairs
from benchmarks.tables import print_table
from geoscale.alignment.icp.step import icp
from geoscale.alignment.pairing import Pairing
from geoscale.features.polar import RADIUS, sample_grids
from geoscale.features.search import best_scores
from geoscale.surface.graph.grid import sample_grid
from geoscale.surface.graph.neighbours import MOST_NEIGHBOURS, nearest_points, tree_of
from geoscale.surface.graph.samples import thin
from geoscale.surface.transforms import inverted


class Work(NamedTuple):
    name: str
    unit: str
    run: Callable[[], object]
    count: float  #: of units
    operations: float  #: for each unit, in double precision; one in single counts a half
    size: int  #: bytes in all


def _fastest(run: Callable[[], object]) -> float:
    times = []
    for _ in range(12):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times)


def _size(*things: object) -> int:
    return sum(
        _size(*each) if isinstance(each, tuple) else getattr(each, "nbytes", 0) for each in things
    )


def _works(data: Path) -> Iterator[Work]:
    pair = next(p for p in related_pairs(data) if p.source.group == "dragon" and p.overlap > 0.7)
    source, target = pair.read()
    pairing = Pairing(gs.describe(source), gs.describe(target))
    small, large, points = pairing.small, pairing.large, target.points

    # Four links measured twice, two differences, a cross product and its length.
    size = _size(points, target.grid, target.samples[1:])
    run = lambda: sample_grid(points, target.grid)  # noqa: E731
    yield Work("Links and normals of a grid", "point", run, len(points), 100, size)

    def neighbours() -> object:
        tree = tree_of(points)
        return nearest_points(tree, tree, MOST_NEIGHBOURS)

    # At the least, a distance to each neighbour.
    size = _size(points, neighbours())
    yield Work("16 neighbours in a cloud", "point", neighbours, len(points), 8 * 16, size)

    # A distance to a seed and to a centroid, a cosine, and the sums of a cell.
    fine, cells = large.space.original, large.space.cells(9)
    size = _size(fine.samples, cells)
    run = lambda: thin(fine, cells.spacing)  # noqa: E731
    yield Work("Merging into cells", "point", run, len(fine.seeds), 35, size)

    # For each cell of a disc: three links of the exponential map, and four bins.
    level = small.space.smoothed(6)
    centres, radius = np.arange(len(level.seeds)), RADIUS * level.sigma
    members = np.pi * radius**2 / level.samples.areas.mean()
    run = lambda: sample_grids(level, centres, radius)  # noqa: E731
    size = _size(level.samples[1:3], level.connection, run())
    yield Work("Descriptors", "descriptor", run, len(centres), members * (3 * 35 + 80), size)

    # 25 terms of 6 complex products, and 7 turns of 3 series and 4 scores.
    keys, searched = large.spectra(3), small.spectra(6)
    run = lambda: best_scores(keys, searched, level.samples)  # noqa: E731
    count, operations = len(keys.points) * len(centres), (25 * 6 * 8 + 7 * (3 * 40 + 4 * 10)) / 2
    yield Work("Their search", "pair", run, count, operations, _size(keys.blocks, searched.blocks))

    # Placing a point, two rings of 8 in single precision, its height, and half of an 8 × 8 product.
    pose = pairing.converted(pair.truths[0] @ inverted(pair.motion))[None]
    fitted, index = small.sample_points(9, 1500), large.index(pairing.large_level(9))
    run = lambda: icp(pose, fitted, index, np.full(8, pairing.unit))  # noqa: E731
    size = _size(fitted[:2], index.samples[:3], index.rings.places)
    yield Work("ICP", "point and step", run, 8 * 1500, 45 + 2 * 32 + 50 + 72, size)


def main(data: Path) -> None:
    matrix, (source, copy) = np.ones((600, 600)), np.ones((2, 2**24))
    with threadpool_limits(1):
        arithmetic = 2 * len(matrix) ** 3 / _fastest(lambda: matrix @ matrix)
    memory = 2 * source.nbytes / _fastest(lambda: np.copyto(copy, source))
    print(f"One core multiplies matrices at {arithmetic / 1e9:.0f} GFLOP/s in double precision,")
    print(f"and copies memory at {memory / 1e9:.0f} GB/s.\n")
    rows = []
    for work in _works(data):
        seconds = _fastest(work.run)
        limits = {
            "arithmetic": work.count * work.operations / arithmetic,
            "memory": work.size / memory,
        }
        nearer = max(limits, key=limits.__getitem__)
        each = f"{1e9 * seconds / work.count:,.0f} ns a {work.unit}"
        rows.append([work.name, each, nearer, f"{seconds / limits[nearer]:.1f}"])
    print_table(["Kernel", "Time", "Its limit", "Its time, over the limit's"], rows)


if __name__ == "__main__":
    typer.run(main)
