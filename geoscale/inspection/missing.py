"""Material that a sensor saw through, such as a tab that broke off, or a hole too many."""

import numpy as np
from scipy.spatial import KDTree

from geoscale.alignment.evidence.free_space import clearances, free_space_of
from geoscale.inspection.judgement import Judgement
from geoscale.inspection.neighbourhoods import Neighbourhoods
from geoscale.inspection.nominal import Nominal
from geoscale.inspection.result import Region
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, inverted, scale_of

#: The sensor must have seen this many times the noise beyond a place, and beyond so many together.
_PER_NOISE, _FEWEST = 5.0, 4


def missing_material(
    scan: Surface, found: Judgement, model: Nominal, tolerance: float
) -> list[Region]:
    """Such a gap may have no point in it. Its region has the points around it."""
    if scan.sensor is None:
        return []
    places = np.flatnonzero(~found.seen)
    # Only what lies deeper in the model than the tolerance has to be there.
    inner = model.points[places] - 1.01 * tolerance * model.normals[places]
    scan_from_model, factor = inverted(found.pose), scale_of(found.pose)
    normals = model.normals[places] @ scan_from_model[:3, :3].T * factor
    space = free_space_of(scan.samples, scan.sensor, np.inf)
    depths = factor * clearances(space, apply(scan_from_model, inner), normals)
    is_missing = depths > tolerance + _PER_NOISE * found.noise.sigma
    is_missing[is_missing] = model.feet(inner[is_missing]).distances < -tolerance
    places, depths = places[is_missing], depths[is_missing]
    if len(places) < _FEWEST:
        return []
    kept, area = np.flatnonzero(~found.ignored), model.area / len(model.points)
    tree, regions = KDTree(found.points[kept], balanced_tree=False), []
    for piece in Neighbourhoods(model.points).pieces(places, depths > 0, np.inf):
        if len(piece) >= _FEWEST:
            own = model.points[places[piece]]
            around = kept[np.unique(tree.query(own)[1])]
            regions.append(
                Region(around, own.mean(axis=0), area * len(own), -float(depths[piece].max()))
            )
    return sorted(regions, key=lambda each: each.peak)
