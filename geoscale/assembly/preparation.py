"""The scans of a pile, made ready for matching: thinned, described and without their backdrop."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

from geoscale._threads import parallel_map
from geoscale._types import Booleans, Progress
from geoscale.assembly.backdrop import find_backdrops
from geoscale.assembly.cluster import is_dask_client
from geoscale.assembly.resemblance import prepare_for_ranking
from geoscale.assembly.workers import Task, workers
from geoscale.errors import InputError
from geoscale.features.described import Features, Matchable
from geoscale.io.conversion import as_surface
from geoscale.registration.steps import described
from geoscale.scalespace.space import ScaleSpace
from geoscale.surface.surface import Surface
from geoscale.surface.thinning import thinned

#: Scans are matched and meshed on no fewer points than this, which a mesh 400 cells across needs.
_POINTS = 100_000


class Prepared(NamedTuple):
    given: list[Surface]
    subjects: list[Surface]  #: the same without their backdrop
    features: list[Features]  #: of those, or of thinned copies
    backdrop: dict[int, Booleans]


def prepared(
    pile: list[Matchable], keep_backdrop: bool, executor: Executor | None, progress: Progress
) -> Prepared:
    progress(f"describing {len(pile)} scans")
    loaded = parallel_map(lambda pair: _loaded(*pair), enumerate(pile))
    given = [each if isinstance(each, Surface) else each.surface for each in loaded]
    features = _described(dict(enumerate(loaded)), executor)
    backdrop = {} if keep_backdrop else find_backdrops(list(features.values()), given)
    subjects = {index: given[index].selected(~mask) for index, mask in backdrop.items()}
    if subjects:
        progress(f"setting aside the backdrop of {len(subjects)} scans")
        features |= _described(subjects, executor)
    everything = [subjects.get(index, scan) for index, scan in enumerate(given)]
    return Prepared(given, everything, list(features.values()), backdrop)


def _loaded(index: int, scan: Matchable) -> Surface | ScaleSpace | Features:
    """A cluster's workers may not see the caller's files, or know its types."""
    try:
        return scan if isinstance(scan, Features | ScaleSpace) else as_surface(scan)
    except InputError as error:
        if isinstance(scan, str | PathLike):
            raise
        raise InputError(f"scan {index}: {error}") from error


def _described(
    scans: Mapping[int, Surface | ScaleSpace | Features], executor: Executor | None
) -> dict[int, Features]:
    bare = {i: _thinned(scan) for i, scan in scans.items() if not isinstance(scan, Features)}
    with workers(list(bare.values()), executor if is_dask_client(executor) else None) as run:
        found = run.each(_describe, [Task(f"scan {i}", [scan]) for i, scan in bare.items()])
    new = dict(zip(bare, found, strict=True))
    return {i: scan if isinstance(scan, Features) else new[i] for i, scan in scans.items()}


def _thinned(scan: Surface | ScaleSpace) -> Surface | ScaleSpace:
    if isinstance(scan, ScaleSpace) or (fewer := thinned(scan, _POINTS)) is scan:
        return scan
    return replace(fewer, pose=scan.pose, crs=scan.crs)


def _describe(key: str, scan: Matchable) -> Features:
    (features,) = described({key: scan})
    prepare_for_ranking(features)
    return features
