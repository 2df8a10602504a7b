"""`georeference`: put a scan or a group on the map, by points whose places were surveyed."""

import math
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np

from geoscale._tables import some
from geoscale._types import AnyPath, Floats
from geoscale.assembly.groups import Assembly, Group, transformed
from geoscale.assembly.layout import balls
from geoscale.assembly.uncertainty import Uncertainty
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.surface.crs import units_of
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, scale_of
from geoscale.survey.control.adjustment import Tie, TieProblem, blunders_of, fitted, magnifications
from geoscale.survey.control.result import Georeference, TiedScans
from geoscale.survey.control.table import ControlTable, read_control
from geoscale.units import factor_between, length_text, unit_of_length

#: The number of each scan's points that stand for it.
_POINTS = 4000
#: A motion is free if the control's errors grow by more than this factor over the scans.
_MOST_MAGNIFIED = 100.0
#: Control does not fit if its coordinates miss by more than this share of its spread.
_MOST_MISSED = 0.01
#: It may also miss by this many times the residual of a group's scans.
_PER_RESIDUAL = 3.0
#: Control is in another frame if most of it is this many times as far from the scans' centre as any
#: of their points.
_ELSEWHERE = 3.0
#: A tie turns the scans over if it tilts their z by more than 155° (this cosine).
_OVERTURNED = -0.9
#: The mirror image of the control fits as well within this factor of the deviation.
_AS_WELL = 2.0
_UP = np.array([0.0, 0.0, 1.0])


def georeference(
    scans: Group | SurfaceLike,
    control: AnyPath,
    *,
    crs: str | None = None,
    level: bool = False,
    scale: bool = False,
) -> Georeference:
    """Tie a group or a scan to control points by least squares, and leave out blunders.

    Parameters
    ----------
    scans : Group, Surface, (n, 3) array, path, or trimesh or Open3D geometry
    control : path
        A CSV file or a workbook with the columns `name, x, y, z, east, north, height`. An optional
        `scan` says whose frame x, y and z are in, by its number or its file; otherwise they are in
        the group's. An optional `check` keeps a point out of the fit.
    crs : str, optional
        The map's coordinate system, such as "EPSG:2056". The scans are converted to its unit.
    level : bool
        The scanner was levelled: its z stays upright, and two points are enough.
    scale : bool
        Fit a scale too, for a model of unknown size or for a map's grid scale factor.

    Returns
    -------
    Georeference
        False, with a `reason`, if the control leaves a motion free or does not fit.

    Examples
    --------
    >>> from pathlib import Path
    >>> import geoscale as gs
    >>> rows = ["name,x,y,z,east,north,height", "A,0,0,0.5,5,8,1.5", "B,0.1,0,0.5,5,8.1,1.5"]
    >>> _ = Path("control.csv").write_text("\\n".join(rows))
    >>> tied = gs.georeference("data_samples/pebble_000.ply", "control.csv", level=True)
    >>> tied.transform[:3, 3].round(6).tolist(), tied.rejected
    ([5.0, 8.0, 1.0], ())
    """
    if isinstance(scans, Assembly):
        raise InputError("an assembly may have several frames; tie one of its groups")
    thing = scans if isinstance(scans, Group) else as_surface(scans)
    table, on_map, unit = checked_control(control, crs)
    unit = unit or (None if scale else thing.unit or table.local_unit)
    to_unit = np.diag([factor_between(thing.unit or table.local_unit, unit) or 1.0] * 3 + [1.0])
    local, extent = apply(to_unit, _local(table, thing)), apply(to_unit, _points_of(thing))
    everything = TieProblem(local, on_map, level, scale)
    used = np.flatnonzero(~table.is_check)
    problem = everything.only(used)
    if reason := _why_unusable(problem, extent):
        return Georeference(reason, unit, crs)
    is_blunder = blunders_of(problem)
    rejected = tuple(table.names[index] for index in used[is_blunder])
    problem = problem.only(~is_blunder)
    tie = fitted(problem)
    magnification = float(np.sqrt(np.mean(magnifications(problem, tie.transform, extent)[0] ** 2)))
    residual = np.median(list(thing.residuals.values())) if isinstance(thing, Group) else 0.0
    if reason := _why_refused(problem, tie, magnification, residual * to_unit[0, 0], unit):
        without = f", once the blunders {', '.join(rejected)} are left out" * bool(rejected)
        return Georeference(reason + without, unit, crs)
    transform, places = tie.transform @ to_unit, apply(tie.transform, local)
    misses = (places - on_map).tolist()
    found = TiedScans(
        transform,
        _on_map(thing, transform, problem, tie, crs, unit),
        {name: (x, y, z) for name, (x, y, z) in zip(table.names, misses, strict=True)},
        rejected,
        tuple(name for name, is_check in zip(table.names, table.is_check, strict=True) if is_check),
        tie.deviation,
        tie.deviation * magnification,
        places,
        apply(tie.transform, extent),
    )
    return Georeference(None, unit, crs, found)


def checked_control(path: AnyPath, crs: str | None) -> tuple[ControlTable, Floats, str | None]:
    """The file; its points on the map, with all three in one unit; and that unit."""
    table, stated = read_control(Path(path)), units_of(crs)
    if stated.in_degrees:
        raise InputError(f"{crs[:60] if crs else crs} is in degrees; give a projected system")
    if crs is not None and stated.horizontal is None:
        raise InputError(f"crs must name a coordinate system, as EPSG:2056 does, not {crs[:60]!r}")
    unit = unit_of_length(stated.horizontal) or table.map_unit
    if table.map_unit is not None:
        return table, table.on_map * (factor_between(table.map_unit, unit) or 1.0), unit
    return table, table.on_map * (1, 1, stated.height_factor), unit


def _local(table: ControlTable, thing: Group | Surface) -> Floats:
    """The control's x, y and z in the frame and the unit of the group or the scan."""
    if isinstance(thing, Group):
        members = dict(
            zip(thing.poses, zip(thing._scans, thing.poses.values(), strict=True), strict=True)
        )
    else:
        members = {0: (thing, np.eye(4))}
    local = table.local * (factor_between(table.local_unit, thing.unit) or 1.0)
    for row, label in enumerate(table.scans):
        if label:
            scan, pose = members[_scan_named(label, {i: each for i, (each, _) in members.items()})]
            own = table.local[row] * (factor_between(table.local_unit, scan.unit) or 1.0)
            local[row] = apply(pose, own)
    return local


def _scan_named(label: str, scans: dict[int, Surface]) -> int:
    """By its number, its file with or without folder and suffix, or its station's name."""
    found = []
    for index, scan in scans.items():
        file = PurePath(scan.name or "")
        names = str(index), str(file), file.name, file.stem, *scan.stations
        found += [index] * (label.casefold() in map(str.casefold, names))
    if len(found) != 1:
        problem = f"could be any of the scans {found}" if found else "is none of those to be tied"
        raise InputError(f"the control's scan {label[:60]!r} {problem}; give its file's name")
    return found[0]


def _points_of(thing: Group | Surface) -> Floats:
    if isinstance(thing, Surface):
        return some(thing.points, _POINTS)
    pairs = zip(thing._scans, thing.poses.values(), strict=True)
    return np.vstack([apply(pose, some(scan.points, _POINTS)) for scan, pose in pairs])


def _why_unusable(problem: TieProblem, extent: Floats) -> str | None:
    if (count := np.count_nonzero(problem.is_complete)) < problem.fewest:
        return (
            f"{count} control point{' leaves' if count == 1 else 's leave'} the scans free to "
            "turn; it takes 3 with all their coordinates, or 2 with level=True (--level)"
        )
    centre = extent.mean(axis=0)
    ours, theirs = (np.linalg.norm(each - centre, axis=1) for each in (problem.local, extent))
    if np.median(ours) > _ELSEWHERE * max(theirs.max(), problem.spread):
        return (
            "the control's x, y and z lie far from the scans, and so in another frame; a column "
            "named scan says whose frame each point is in"
        )
    return None


def _why_refused(
    problem: TieProblem, tie: Tie, magnification: float, residual: float, unit: str | None
) -> str | None:
    if not magnification < _MOST_MAGNIFIED:
        if problem.level:
            return "the control lies in one place in plan, which leaves the scans free to turn"
        return (
            "the control lies on one line, which leaves the scans free to turn about it; add a "
            "point beside it, or use level=True (--level)"
        )
    factor = scale_of(tie.transform)
    limit = factor * max(_MOST_MISSED * problem.spread, _PER_RESIDUAL * residual)
    swapped = fitted(problem._replace(on_map=problem.on_map[:, [1, 0, 2]]))
    # Points that lie on the ground fit their mirror image too, upside down.
    is_overturned = tie.transform[2, 2] < _OVERTURNED * factor
    if is_overturned and swapped.deviation < _AS_WELL * tie.deviation + 1e-6 * limit:
        return "the control would turn the scans upside down; east and north seem to be swapped"
    if tie.deviation <= limit:
        return None
    reason = f"the control misses by {length_text(tie.deviation, unit, 'map', 2)}"
    scaled = fitted(problem._replace(scale=True))
    if swapped.deviation <= limit:
        return f"{reason}, but fits its mirror image; east and north seem to be swapped"
    if scaled.deviation <= limit * min(scale_of(scaled.transform), 1) / _AS_WELL:
        return (
            f"{reason}, but fits the scans times {scale_of(scaled.transform):.4g}; state their "
            "unit and the map's, or use scale=True (--scale)"
        )
    if problem.level and problem.is_complete.sum() > 3:
        is_tilted = fitted(problem._replace(level=False)).deviation <= limit
        reason += ", but fits if the scans may tilt" * is_tilted
    return f"{reason}; no blunder can be singled out, so check the points or survey more"


def _on_map(
    thing: Group | Surface,
    transform: Floats,
    problem: TieProblem,
    tie: Tie,
    crs: str | None,
    unit: str | None,
) -> Group | Surface:
    if isinstance(thing, Surface):
        moved = replace(thing, crs=None, pose=None).transformed(transform)
        return replace(moved, crs=crs, unit=unit, up=_UP)
    group = transformed(thing, transform)
    centres = balls(group._features, dict(enumerate(group.poses.values())))[0]
    local = apply(np.linalg.inv(tie.transform), centres)
    shifts, turn = magnifications(problem, tie.transform, local)
    uncertainties = {
        index: Uncertainty(
            math.hypot(group.uncertainties[index].position, tie.deviation * shift),
            math.hypot(group.uncertainties[index].rotation, tie.deviation * turn),
        )
        for index, shift in zip(group.poses, shifts, strict=True)
        if index in group.uncertainties
    }
    return replace(group, uncertainties=uncertainties, crs=crs, unit=unit, up=_UP)
