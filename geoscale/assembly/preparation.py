"""The scans of a pile, made ready for matching: in one unit, described, without backdrop."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

import numpy as np

from geoscale._threads import parallel_map
from geoscale._types import Booleans, Floats, Progress
from geoscale.assembly.backdrop import find_backdrops
from geoscale.assembly.cluster import is_dask_client
from geoscale.assembly.groups import Group
from geoscale.assembly.resemblance import prepare_for_ranking
from geoscale.assembly.workers import Task, workers
from geoscale.errors import InputError
from geoscale.features.described import Features, Matchable
from geoscale.io.conversion import as_surface
from geoscale.registration.steps import described
from geoscale.scalespace.space import ScaleSpace
from geoscale.surface.surface import Surface
from geoscale.surface.thinning import thinned
from geoscale.surface.transforms import scale_of
from geoscale.units import common_unit, factor_between

#: Scans are matched and meshed on no fewer points than this, which a mesh 400 cells across needs.
_POINTS = 100_000
#: A pose whose scale is within this share of 1 is rigid, but for rounding.
_ROUNDING = 1e-9


class Prepared(NamedTuple):
    """The scans of `onto`, if there is one, and then those of the pile."""

    numbers: list[int]  #: by which the result knows them
    given: list[Surface]
    subjects: list[Surface]  #: the same without their backdrop
    features: list[Features]  #: of those, or of thinned copies, all in one unit
    factors: list[float]  #: by which each scan was enlarged to that unit
    backdrop: dict[int, Booleans]

    def scaling(self, index: int) -> Floats:
        """(4, 4) from a scan as it was given to its features."""
        return np.diag([self.factors[index]] * 3 + [1.0])

    def own_features(self, index: int, matched: Features) -> Features:
        """The features of a scan in its own unit."""
        if self.factors[index] == 1:
            return matched
        return matched_features([self.subjects[index]])[0]


def prepared(
    pile: list[Matchable],
    onto: Group | None,
    scale: bool,
    keep_backdrop: bool,
    executor: Executor | None,
    progress: Progress,
) -> Prepared:
    progress(f"describing {len(pile)} scans")
    loaded = parallel_map(lambda pair: _loaded(*pair), enumerate(pile))
    given = list(map(_surface_of, loaded))
    factors = [1.0] * len(given) if scale else _factors(given, onto)
    scaled = list(map(_scaled, loaded, factors))
    features = _described(dict(enumerate(scaled)), executor)
    backdrop: dict[int, Booleans] = {}
    if not keep_backdrop:
        backdrop = find_backdrops(list(features.values()), list(map(_surface_of, scaled)))
    subjects = {index: given[index].selected(~mask) for index, mask in backdrop.items()}
    if subjects:
        progress(f"setting aside the backdrop of {len(subjects)} scans")
        features |= _described(
            {i: _scaled(each, factors[i]) for i, each in subjects.items()}, executor
        )
    everything = [subjects.get(index, scan) for index, scan in enumerate(given)]
    numbers = list(range(len(given)))
    new = Prepared(numbers, given, everything, list(features.values()), factors, backdrop)
    return new if onto is None else _after(onto, new, executor)


def matched_features(scans: list[Surface]) -> list[Features]:
    """The features that a group keeps of its scans."""
    return list(_described(dict(enumerate(scans)), None).values())


def _after(onto: Group, new: Prepared, executor: Executor | None) -> Prepared:
    factors = [_rounded(scale_of(pose)) for pose in onto.poses.values()]
    scans = map(_scaled, onto._features, factors)
    features = list(_described(dict(enumerate(scans)), executor).values())
    return Prepared(
        [*onto.poses, *(max(onto.poses) + 1 + number for number in new.numbers)],
        onto._scans + new.given,
        onto._scans + new.subjects,
        features + new.features,
        factors + new.factors,
        {len(factors) + index: mask for index, mask in new.backdrop.items()},
    )


def _factors(scans: list[Surface], onto: Group | None) -> list[float]:
    """To the first unit that is known; or to that of `onto`, as its own first scan was brought."""
    if onto is None:
        unit = common_unit(scan.unit for scan in scans)
        return [factor_between(scan.unit, unit) or 1.0 for scan in scans]
    unit, first = onto._scans[0].unit, _rounded(scale_of(next(iter(onto.poses.values()))))
    if unit is None:
        return [factor_between(scan.unit, onto.unit) or first for scan in scans]
    return [_rounded(first * (factor_between(scan.unit, unit) or 1.0)) for scan in scans]


def _rounded(factor: float) -> float:
    return 1.0 if abs(factor - 1) < _ROUNDING else factor


def _surface_of(scan: Surface | ScaleSpace | Features) -> Surface:
    return scan if isinstance(scan, Surface) else scan.surface


def _scaled(
    scan: Surface | ScaleSpace | Features, factor: float
) -> Surface | ScaleSpace | Features:
    return scan if factor == 1 else _surface_of(scan).transformed(np.diag([factor] * 3 + [1.0]))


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
