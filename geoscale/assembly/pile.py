"""What a pile of scans adds up to."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from geoscale._threads import serial_blas
from geoscale._types import AnyPath, Progress
from geoscale.assembly.groups import Assembly, Group
from geoscale.assembly.joint import refine_jointly
from geoscale.assembly.journal import Journal
from geoscale.assembly.layout import Poses
from geoscale.assembly.links import Link
from geoscale.assembly.pair_selection import EFFORTS, PairSelection
from geoscale.assembly.pose_graph import PoseGraph
from geoscale.assembly.preparation import prepared
from geoscale.assembly.relaxation import loops_of
from geoscale.assembly.resemblance import resemblance
from geoscale.assembly.uncertainty import assess
from geoscale.assembly.workers import workers
from geoscale.errors import InputError
from geoscale.features.described import Features, Matchable
from geoscale.io.reading import read_all
from geoscale.registration.units import SUSPECT
from geoscale.surface.transforms import as_rigid, as_similarity
from geoscale.units import factor_between

#: Ranking compares every pair, and would take half an hour beyond this.
MOST_SCANS = 3000

_SET_ASIDE = (
    "; what stays put in the scans was set aside, which keep_backdrop=True (--keep-backdrop) stops"
)


@serial_blas()
def assemble(
    scans: Iterable[Matchable] | AnyPath,
    *,
    scale: bool = False,
    initial: Sequence[ArrayLike | None] | Mapping[int, ArrayLike] | None = None,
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
        Every scan has its own unknown size.
    initial : a (4, 4) or None for each scan, or {index: (4, 4)}, optional
        Rough world-from-scan poses, such as `[scan.pose for scan in scans]`. They settle what a
        symmetric shape leaves open. Scans that do not fit near them are searched for as usual.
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
    pile = list(read_all(scans) if isinstance(scans, str | PathLike) else scans)
    if not 0 < len(pile) <= MOST_SCANS:
        raise InputError(f"a pile has 1 to {MOST_SCANS:,} scans, not {len(pile):,}")
    rough = _rough_poses(initial, len(pile), scale)
    given, subjects, features, backdrop = prepared(pile, keep_backdrop, executor, progress)
    journal = None if resume is None else Journal(Path(resume), [each.surface for each in features])
    graph = PoseGraph(features, scale)
    progress("ranking the pairs")
    likeness = resemblance(features, scale)
    with workers(features, executor, journal) as run:
        _link(PairSelection(graph, likeness, run, scale, progress), rough)
        progress("refining all poses together")
        refined = [
            refine_jointly(graph.features, poses, scale, run)
            for poses in sorted(graph.groups, key=len, reverse=True)
            if len(poses) > 1
        ]
    poses = {index: pose for each in refined for index, pose in each.poses.items()}
    tried = graph.links
    used = [link for link in tried if not link.reason]
    loops = loops_of(features, poses, used)
    groups, assessed = [], dict[Link, Link]()
    for each in refined:
        own = [link for link in used if link.source in each.poses]
        uncertainties, measured = assess(features, each, own, loops)
        assessed.update(zip(own, measured, strict=True))
        members = [graph.features[index] for index in each.poses]
        own_scans = [subjects[index] for index in each.poses]
        groups.append(Group(each.poses, each.residuals, members, own_scans, uncertainties))
    links = [assessed.get(link, link) for link in tried]
    alone = [index for index in range(len(pile)) if index not in poses]
    reasons = {index: _why_alone(features, links, index, scale) for index in alone}
    reasons |= {index: reasons[index] + _SET_ASIDE for index in alone if index in backdrop}
    return Assembly(groups, reasons, links, loops, backdrop, given)


def _link(selection: PairSelection, rough: Poses) -> None:
    selection.link_posed(rough)
    selection.link_in_order()
    selection.link_likeliest()
    for effort in EFFORTS:
        selection.link_groups(effort)
        selection.link_leftovers(effort)
        selection.link_loops()
        selection.graph.reconsider()
    selection.graph.leave_out_undecided()


def _rough_poses(
    initial: Sequence[ArrayLike | None] | Mapping[int, ArrayLike] | None, count: int, scale: bool
) -> Poses:
    if initial is None:
        return {}
    given = dict(initial.items() if isinstance(initial, Mapping) else enumerate(initial))
    if not set(given) <= set(range(count)) or not (
        isinstance(initial, Mapping) or len(given) == count
    ):
        raise InputError(f"initial must have a pose or None for each of the {count} scans")
    check = as_similarity if scale else as_rigid
    return {
        i: check(pose, f"the initial pose of scan {i}")
        for i, pose in given.items()
        if pose is not None
    }


def _why_alone(features: list[Features], links: list[Link], index: int, scale: bool) -> str:
    links = [link for link in links if index in (link.source, link.target)]
    if not links:
        return "there is no other scan"
    best = max(links, key=lambda link: (link.transform is not None, link.support, link.overlap))
    other = best.source + best.target - index
    sizes = [features[each].space.size for each in (index, other)]
    hint = ""
    stated = factor_between(*(features[each].surface.unit for each in (index, other)))
    if not scale and stated not in (None, 1):
        hint = "; their files state different units, so use scale=True (--scale)"
    elif not scale and max(sizes) > SUSPECT * min(sizes):
        hint = (
            f"; one scan is {max(sizes) / min(sizes):.3g} times the size of the other, so if their "
            "units differ, use scale=True (--scale)"
        )
    return f"against scan {other}, its best partner: {best.reason}{hint}"
