"""Whether a scanned part is within a tolerance of its model."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from geoscale._types import Floats, Integers, Progress
from geoscale.errors import InputError
from geoscale.inspection.alignment import chosen
from geoscale.inspection.missing import missing_material
from geoscale.inspection.nominal import Nominal
from geoscale.inspection.placing import placements
from geoscale.inspection.result import Inspection, Measurement, Region
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.registration.steps import described
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.surface import Surface

#: A scan is aligned on about this many of its points, or three times as many of a cloud's.
_POINTS = 12_000
#: A scan that is a mesh with fewer vertices than this has triangles that are measured too.
_FEWEST_VERTICES = 40_000


def inspect(
    scan: SurfaceLike,
    model: SurfaceLike,
    *,
    tolerance: float,
    factor: float | None = None,
    initial: ArrayLike | None = None,
    fixture: bool = False,
    progress: Progress = lambda step: None,
) -> Inspection:
    """Lay a scan of a part on its model, and find where it is out of tolerance.

    A table, the things beside the part and stray points are set aside. Defects and fixtures do not
    pull the alignment, and the part's size is never fitted.

    Parameters
    ----------
    scan : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry
    model : the same
        A mesh, or a dense cloud of all its sides. For many scans, give `describe(model)`.
    tolerance : float
        How far the surface may lie to either side of the model's, in the model's units.
    factor : float, optional
        The model's units to one of the scan's. By default it is found among the ratios of µm, mm,
        cm, m, inches and feet.
    initial : (4, 4), optional
        A rough model-from-scan pose, to be improved in place of a search.
    fixture : bool
        Set aside the bodies that touch the part and reach a twentieth of its width beyond its
        hull. By default they fail it, since a clamp looks like a sprue that was left on.
    progress : callable, optional
        Called with a few words as each step starts.

    Returns
    -------
    Inspection
        False, with a `reason`, if there is no verdict. The verdict is `passed`.

    Examples
    --------
    >>> import geoscale as gs
    >>> model = gs.synthetic.boulder(subdivisions=4)
    >>> (scan,) = gs.synthetic.turntable(model, degrees=[0], shape=(80, 80))
    >>> report = gs.inspect(scan, model, tolerance=0.001)
    >>> report.passed, 0.3 < report.coverage < 0.5
    (True, True)
    """
    for name, value in {"tolerance": tolerance, "factor": 1 if factor is None else factor}.items():
        if not 0 < value < np.inf:
            raise InputError(f"{name} must be a positive number, not {value}")
    progress("describing the scan and the model")
    surface = as_surface(scan)
    (features,) = described({"model": model})
    (thinned,) = described({"scan": surface}, _POINTS)
    nominal = Nominal.of(features)
    refusal = Inspection("", float(tolerance), surface, features)
    points, owners = _measured_points(surface)
    poses = placements(thinned, nominal, factor, initial, progress)
    found = chosen(points, poses, nominal, tolerance, fixture)
    if isinstance(found, str):
        return replace(refusal, reason=f"the scan cannot be aligned with the model: {found}")
    regions = found.regions or missing_material(surface, found, nominal, tolerance)
    if not regions and not found.noise.suffices:
        reason = f"the scan's noise, {found.noise.sigma:.2g}, is too great for this tolerance"
        return replace(refusal, reason=reason)
    measurement = Measurement(
        transform=found.pose,
        distances=found.feet.distances[owners],
        ignored=found.ignored[owners],
        regions=_among_own_points(regions, points, owners),
        noise=found.noise.sigma,
        resolution=found.noise.resolution,
        coverage=found.coverage,
        unseen=~found.seen,
    )
    return replace(refusal, reason=None, _found=measurement)


def _measured_points(scan: Surface) -> tuple[Floats, Integers]:
    """Distinct points that stand for a scan, and the place of each of its own among them."""
    first, owners = distinct(scan.points)
    if scan.faces is None or len(first) >= _FEWEST_VERTICES:
        return scan.points[first], owners
    return np.vstack([scan.points[first], scan.samples.points]), owners


def _among_own_points(
    regions: list[Region], points: Floats, owners: Integers
) -> tuple[Region, ...]:
    """With the scan's own numbers for their points. One within a triangle gets a corner."""
    count = int(owners.max()) + 1
    if count == len(owners) == len(points):
        return tuple(regions)
    numbers = np.full(len(points), -1)
    for number, region in enumerate(regions):
        numbers[region.indices] = number
    numbers, tree, renumbered = numbers[owners], KDTree(points[owners]), []
    failing = np.flatnonzero(numbers >= 0)
    for number, region in enumerate(regions):
        own = failing[numbers[failing] == number]
        own = own if len(own) else np.unique(tree.query(points[region.indices])[1])
        renumbered.append(replace(region, indices=own))
    return tuple(renumbered)
