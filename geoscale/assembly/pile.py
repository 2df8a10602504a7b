"""`assemble`: multiway registration of scans in no order.

As in Open3D's recipe, pairs are registered, their poses form a pose graph, and all poses are then
refined together. Here a link is an edge of that graph, and a group is a connected component. Only
likely pairs are tried, and an edge is used only if the other scans that it makes overlap fit too.
"""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from geoscale._threads import serial_blas
from geoscale._types import AnyPath, Progress
from geoscale.assembly.conclusion import conclude
from geoscale.assembly.fixed import FixedScans
from geoscale.assembly.groups import Assembly, Group
from geoscale.assembly.joint import refine_jointly
from geoscale.assembly.journal import Journal
from geoscale.assembly.layout import Poses
from geoscale.assembly.pair_selection import EFFORTS, PairSelection
from geoscale.assembly.pose_graph import PoseGraph
from geoscale.assembly.preparation import Prepared, prepared
from geoscale.assembly.resemblance import resemblance
from geoscale.assembly.workers import workers
from geoscale.errors import InputError
from geoscale.features.described import Matchable
from geoscale.io.reading import read_all
from geoscale.surface.transforms import as_rigid, as_similarity, inverted, scale_of

#: Ranking compares every pair, and would take half an hour beyond this.
MOST_SCANS = 3000

InitialPoses = Sequence[ArrayLike | None] | Mapping[int, ArrayLike]


@serial_blas()
def assemble(
    scans: Iterable[Matchable] | AnyPath,
    *,
    scale: bool = False,
    initial: InitialPoses | None = None,
    onto: Group | None = None,
    keep_backdrop: bool = False,
    executor: Executor | None = None,
    resume: AnyPath | None = None,
    progress: Progress = lambda step: None,
) -> Assembly:
    """Sort scans in no order into objects, and find the poses of each object's scans.

    Parameters
    ----------
    scans : iterable of surfaces or features, or the path of a folder or a file of scans
    scale : bool
        Every scan has its own unknown size. Otherwise those that state a unit are converted.
    initial : a (4, 4) or None for each scan, or {index: (4, 4)}, optional
        Rough world-from-scan poses, such as `[scan.pose for scan in scans]`. They settle what a
        symmetric shape leaves open. Scans that do not fit near them are searched for as usual.
        A group's `world` leads back to their frame.
    onto : Group, optional
        A group to add the scans to. Its poses and its frame stay exactly as they are, the new scans
        are numbered after its own, and it comes first among the result's groups.
    keep_backdrop : bool
        Match the scans whole. By default, where a fixed sensor saw one thing move, as on a
        turntable, the table and all else that stays put are set aside.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Registers the pairs; a `Client` also describes the scans and refines the groups. The result
        is the same with any.
    resume : path, optional
        A folder that keeps each finished pair, so that a second run does not register it again.
    progress : callable, optional
        Called with a few words as each step starts.

    Returns
    -------
    Assembly
        Its groups, the scans that fit none, and the links and loops that hold the groups together.

    Examples
    --------
    >>> from geoscale.synthetic import boulder, turntable
    >>> assembly = assemble(turntable(boulder(subdivisions=5), (0, 40, 80), shape=(80, 80)))
    >>> assembly
    <Assembly: groups of [3] scans, unplaced []>
    >>> [loop.misclosure < 0.001 for loop in assembly.loops]
    [True]
    """
    given = _listed(scans, onto)
    pile = prepared(given, onto, scale, keep_backdrop, executor, progress)
    initial_poses = _initial_poses(initial, pile, len(given), scale)
    graph = PoseGraph(pile.features, scale, _fixed_scans(pile, onto))
    journal = None if resume is None else Journal(Path(resume), [f.surface for f in pile.features])
    progress("ranking the pairs")
    likeness = resemblance(pile.features, scale)
    with workers(pile.features, executor, journal) as run:
        selection = PairSelection(graph, likeness, run, scale, progress)
        _register_pairs(selection, _rough_poses(initial_poses, pile, onto))
        progress("refining all poses together")
        refined = [
            refine_jointly(graph.features, poses, scale, run, graph.fixed.poses)
            for poses in _groups_of(graph)
        ]
    return conclude(pile, graph, refined, initial_poses, onto)


def _register_pairs(selection: PairSelection, rough: Poses) -> None:
    """Add edges to the pose graph, the likeliest pairs first, while groups can still be joined."""
    selection.link_posed(rough)
    selection.link_in_order()
    selection.link_likeliest()
    for effort in EFFORTS:
        selection.link_groups(effort)
        selection.link_leftovers(effort)
        selection.link_loops()
        selection.graph.reconsider()
    selection.graph.leave_out_undecided()


def _groups_of(graph: PoseGraph) -> list[Poses]:
    """Those of two scans or more: the one with the fixed scans, and then the largest first."""
    groups = [poses for poses in graph.groups if len(poses) > 1]
    return sorted(groups, key=lambda poses: (min(poses) not in graph.fixed.poses, -len(poses)))


def _listed(scans: Iterable[Matchable] | AnyPath, onto: Group | None) -> list[Matchable]:
    if onto is not None and not isinstance(onto, Group):
        raise InputError(f"onto must be a Group, such as groups[0], not {type(onto).__name__}")
    given = list(read_all(scans) if isinstance(scans, str | PathLike) else scans)
    count = len(given) + (0 if onto is None else len(onto.poses))
    if not given or count > MOST_SCANS:
        raise InputError(f"a pile has 1 to {MOST_SCANS:,} scans, not {count * bool(given):,}")
    return given


def _delivered_poses(pile: Prepared, onto: Group | None) -> Poses:
    """Those of `onto`, for its scans as they are matched."""
    poses = [] if onto is None else onto.poses.values()
    return {index: pose @ inverted(pile.scaling(index)) for index, pose in enumerate(poses)}


def _fixed_scans(pile: Prepared, onto: Group | None) -> FixedScans:
    poses = _delivered_poses(pile, onto)
    return FixedScans.of(pile.features, {i: inverted(poses[0]) @ pose for i, pose in poses.items()})


def _initial_poses(initial: InitialPoses | None, pile: Prepared, count: int, scale: bool) -> Poses:
    """Checked, and by their places in the pile, of which the given scans are the last `count`."""
    if initial is None:
        return {}
    given = dict(initial.items() if isinstance(initial, Mapping) else enumerate(initial))
    is_complete = isinstance(initial, Mapping) or len(given) == count
    if not is_complete or not set(given) <= set(range(count)):
        raise InputError(f"initial must have a pose or None for each of the {count} scans")
    first, poses = len(pile.given) - count, {}
    for index, pose in given.items():
        check = as_similarity if scale or pile.factors[first + index] != 1 else as_rigid
        if pose is not None:
            poses[first + index] = check(pose, f"the initial pose of scan {index}")
    return poses


def _rough_poses(initial: Poses, pile: Prepared, onto: Group | None) -> Poses:
    """For the scans as they are matched. With `onto`, the initial poses lead to its world."""
    rough = dict(initial)
    for index, pose in initial.items():
        if pile.factors[index] != 1:
            rough[index] = pose @ np.diag([1 / scale_of(pose)] * 3 + [1.0])
            if onto is None:  # a rigid pose leads to a world in its own scan's unit
                rough[index][:3, 3] *= pile.factors[index] / scale_of(pose)
    if rough and onto is not None:
        world = np.eye(4) if onto.world is None else onto.world
        rough |= {index: world @ pose for index, pose in _delivered_poses(pile, onto).items()}
    return rough
