"""The page of scans that belong to no result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.features.described import describe
from geoscale.plot.assembly import scan_color
from geoscale.plot.figures import PLAIN_COLOR, deviation_limit
from geoscale.plot.upright import Upright, outside_out, upright
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.merging import in_one_unit
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, scale_of
from geoscale.units import common_unit, factor_between, unit_text
from geoscale.viewer.parts import MOST_POINTS, Part, Scene, point_colors, scan_part
from geoscale.viewer.report import report, short, view

#: A cloud with more than this many times the points that can be shown is first cut to that many,
#: at random, since its normals would take long to find.
_OVERSAMPLED = 3
#: The view of points that span no surface.
_ALONG_AXES = Upright(np.array([0.0, 0.0, 1.0]), None, np.array([0.0, 1.0, 0.0]), False)


def scans_report(scans: Sequence[Surface], names: Sequence[str]) -> str:
    title = short(names[0]) if len(names) == 1 else f"{len(names)} scans"
    return report([title], None, [view(scans_scene(scans, names))])


def scans_scene(scans: Sequence[Surface], names: Sequence[str]) -> Scene:
    """Each scan where its pose puts it. Its field `distance`, if it has one, is its deviation."""
    given, scans = scans, in_one_unit(scans)
    parts, placed, most = list[Part](), list[Placed](), MOST_POINTS // len(scans)
    for number, (whole, name) in enumerate(zip(scans, names, strict=True)):
        scan, pose = _cut_down(whole, most), np.eye(4) if whole.pose is None else whole.pose
        tint = scan_color(number) if len(scans) > 1 else PLAIN_COLOR
        factor = factor_between(given[number].unit, scan.unit) or 1.0
        deviations = _distances(scan, factor * scale_of(pose))
        try:
            placed.append(Placed(outside_out(describe(scan)), pose))
        except InputError:  # its points span no surface
            points, colors = apply(pose, scan.points), point_colors(scan, slice(None))
            parts.append(Part(name, tint, points, colors, deviations=deviations))
        else:
            parts.append(scan_part(placed[-1], name, tint, most, deviations))
    parts = [replace(part, role="scan") for part in parts]
    stance = upright(placed) if placed else _ALONG_AXES
    limit = limit_of(parts, min((each.features.space.spacing for each in placed), default=0.0))
    unit = unit_text(common_unit(scan.unit for scan in scans))
    return Scene(parts, stance, "deviations" if limit else own_or_tints(parts), limit, unit=unit)


def limit_of(parts: list[Part], spacing: float) -> float:
    """From the 68th percentile, which is a normal distribution's RMS but ignores outliers."""
    known = [abs(each[~np.isnan(each)]) for part in parts if (each := part.deviations) is not None]
    sizes = np.concatenate([np.empty(0), *known])
    return deviation_limit(float(np.quantile(sizes, 0.68)), spacing) if len(sizes) else 0.0


def own_or_tints(parts: list[Part]) -> str:
    return "colors" if all(each.colors is not None for each in parts) else "tints"


def _cut_down(scan: Surface, most: int) -> Surface:
    count = len(scan.points)
    if scan.kind != "cloud" or count <= _OVERSAMPLED * most:
        return scan
    return scan.selected(np.random.default_rng(0).choice(count, _OVERSAMPLED * most, replace=False))


def _distances(scan: Surface, factor: float) -> Floats | None:
    values = scan.values.get("distance")
    if values is None or values.ndim > 1 or values.dtype.kind not in "iuf":
        return None
    return np.where(np.isfinite(values), factor * values, np.nan)
