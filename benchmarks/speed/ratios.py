"""Registration's speed beside Open3D, KISS-Matcher and small_gicp.

Every method is timed from plain arrays to its pose, so geoscale's time includes making its
`Surface` from a whole grid. The peers get the measured points alone. The methods take turns on each
pair, so that all meet the machine in the same state.
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import small_gicp
import typer
from numba.core.dispatcher import Dispatcher
from scipy.spatial.transform import Rotation
from scipy.stats import gmean

import geoscale as gs
from benchmarks.datasets.field import FieldPair, field_pairs, read_points
from benchmarks.datasets.scans import Pair, related_pairs
from benchmarks.registration.peers import FIELD_VOXELS, VOXELS, kiss_pose, open3d_pose
from benchmarks.simulators import procedural
from benchmarks.tables import print_table
from geoscale._threads import thread_count
from geoscale._types import Floats
from geoscale.surface.transforms import from_parts, inverted

#: A method with its input, ready to be timed.
Call = Callable[[], object]
Clock = Callable[[], float]

#: Pairs with less overlap than this are refused.
_NO_OVERLAP = 0.02
#: The seconds before each call, in which the threads of the last method stop spinning.
_PAUSE = 0.15
#: In metres: the peers' voxel for indoor stations. Open3D is still right for all of eight pairs.
_STATION_VOXEL = 0.3
#: In metres: small_gicp's voxel, its reach, and how far off the start is.
_GICP_VOXEL, _GICP_REACH, _START_OFF = 0.003, 0.004, 0.003


def even(items: Sequence, count: int) -> list:
    """At most `count`, at even steps."""
    return [
        items[i] for i in np.unique(((np.arange(count) + 0.5) * len(items) / count).astype(int))
    ]


def in_turns(
    pairs: Sequence, calls_for: Callable[..., list[Call]], clock: Clock
) -> tuple[Floats, list[list]]:
    """Each method's median time, and each pair's results.

    A pair on which geoscale compiled or loaded a kernel is timed again.
    """
    for call in calls_for(pairs[0]):
        call()
    times, results = [], []
    for pair in pairs:
        kernels = None
        while kernels != _kernels_in_use():
            kernels = _kernels_in_use()
            own = [_timed(call, clock) for call in calls_for(pair)]
        times.append([seconds for seconds, _ in own])
        results.append([result for _, result in own])
    return np.median(times, axis=0), results


def _kernels_in_use() -> int:
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("geoscale.")]
    things = (thing for module in modules for thing in vars(module).values())
    return sum(len(each.overloads) for each in things if isinstance(each, Dispatcher))


def _timed(call: Call, clock: Clock) -> tuple[float, object]:
    time.sleep(_PAUSE)
    start, result = clock(), call()
    return clock() - start, result


def _from_arrays(scans: Sequence[gs.Surface]) -> Callable[[], list[gs.Surface]]:
    """What makes range images anew from (rows, cols, 3) arrays with NaN in their holes."""
    grids = [np.where(scan.grid[..., None] >= 0, scan.points[scan.grid], np.nan) for scan in scans]
    return lambda: [
        gs.Surface.from_grid(grid, sensor=scan.sensor)
        for grid, scan in zip(grids, scans, strict=True)
    ]


def _gridded(pair: Pair, peers: Sequence[Callable]) -> list[Call]:
    scans, voxel = pair.read(), VOXELS[pair.source.group][0]
    surfaces = _from_arrays(scans)
    return [lambda: gs.register(*surfaces()), *(partial(peer, *scans, voxel) for peer in peers)]


def _bare(pair: FieldPair) -> list[Call]:
    source, target = (
        gs.Surface.from_points(read_points(path), sensor=(0, 0, 0))
        for path in (pair.source, pair.target)
    )
    scans = source.transformed(pair.motion), target, FIELD_VOXELS[pair.kind]
    peers = (partial(peer, *scans) for peer in (open3d_pose, kiss_pose))
    return [partial(gs.register, *pair.read()), *peers]


def _stations(seed: int) -> list[Call]:
    """Two simulated laser stations in a furnished room, where rivals are many."""
    scans = procedural.case("stations", seed).read("with a sensor")
    peers = (partial(peer, *scans, _STATION_VOXEL) for peer in (open3d_pose, kiss_pose))
    return [partial(gs.register, *(each.points for each in scans)), *peers]


def _refining(pair: Pair) -> list[Call]:
    """From 5° and 3 mm off."""
    source, target = scans = pair.read()
    axis, way = pair.motion[:2, :3]
    turn, centre = Rotation.from_rotvec(np.radians(5) * axis), target.points.mean(axis=0)
    nudge = from_parts(turn.as_matrix(), centre - turn.apply(centre) + _START_OFF * way)
    start, surfaces = nudge @ pair.truths[0] @ inverted(pair.motion), _from_arrays(scans)
    options = {"downsampling_resolution": _GICP_VOXEL, "max_correspondence_distance": _GICP_REACH}
    gicp = partial(small_gicp.align, target.points, source.points, start, **options)
    return [
        lambda: gs.refine(*surfaces(), start).candidates[0].transform,
        lambda: gicp(num_threads=thread_count()).T_target_source,
        lambda: gicp(num_threads=1).T_target_source,
    ]


def _print_ratios(title: str, medians: dict[str, Floats]) -> None:
    ratios = {name: min(times[1:]) / times[0] for name, times in medians.items()}
    rows = [
        [name, *(f"{each:.3f}" for each in times), f"{ratios[name]:.1f}"]
        for name, times in medians.items()
    ]
    rows.append(["Geometric mean", "", "", "", f"{gmean(list(ratios.values())):.1f}"])
    print_table([title, "geoscale", "Open3D", "KISS-Matcher", "The faster, over ours"], rows)


def main(
    data: Path,
    each: int = typer.Option(12, help="Pairs of each set, at even steps."),
    cpu: bool = typer.Option(False, help="Count the processor's time, as on a busy machine."),
) -> None:
    clock, pairs = time.process_time if cpu else time.perf_counter, related_pairs(data)

    def chosen(groups: Sequence[str], low: float, high: float, count: int) -> list[Pair]:
        return even(
            [p for p in pairs if p.source.group in groups and low <= p.overlap < high], count
        )

    calls = partial(_gridded, peers=(open3d_pose, kiss_pose))
    medians = {name: in_turns(chosen([name], 0.3, 2, 2 * each), calls, clock)[0] for name in VOXELS}
    _print_ratios("Range images, seconds", medians)

    kinds = {kind: [p for p in field_pairs(data) if p.kind == kind] for kind in FIELD_VOXELS}
    del kinds["rooms-low"]
    medians = {kind: in_turns(even(own, each), _bare, clock)[0] for kind, own in kinds.items()}
    medians["indoor stations"] = in_turns(range(each), _stations, clock)[0]
    _print_ratios("Bare clouds, seconds", medians)

    rows, calls = [], partial(_gridded, peers=(open3d_pose,))
    for name in VOXELS:
        apart = chosen([name], -1, _NO_OVERLAP, (each + 1) // 2)
        (ours, theirs), results = in_turns(apart, calls, clock)
        refused = f"{sum(not result for result, _ in results)} of {len(apart)}"
        rows.append([name, refused, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.1f}"])
    print_table(["No overlap, seconds", "Refused", "geoscale", "Open3D", "Ours, over Open3D"], rows)

    near = chosen(["bunny", "dragon"], 0.3, 2, 3 * each)
    times, poses = in_turns(near, _refining, clock)
    errors = [list(map(pair.error, own)) for pair, own in zip(near, poses, strict=True)]
    columns = 1000 * np.array([times, *np.quantile(errors, (0.5, 0.9), axis=0)])
    rows = [
        [name, f"{milliseconds:.1f}", f"{median:.3f}", f"{high:.3f}"]
        for name, (milliseconds, median, high) in zip(
            ("`gs.refine`", "small_gicp, 3 mm voxels", "The same on one thread"),
            columns.T,
            strict=True,
        )
    ]
    print_table(["ICP", "Milliseconds", "Median error, mm", "90th percentile"], rows)


if __name__ == "__main__":
    typer.run(main)
