"""A noisy field on a surface, averaged at each place over the widest window that it allows.

The windows double in width. In each, a linear function is fitted by least squares. A window is
used as far as its fit agrees with that of the next narrower one, within the noise (Lepski's rule).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoscale._types import Floats, Integers
from geoscale.surface.graph.samples import Cells, thin
from geoscale.survey.changes.heights import links_of

#: The spacings of the cells, in those of the samples. A window is a cell and its neighbours: about
#: 60, 250, 1,000 and 4,000 samples.
_SPACINGS = 2.5, 5.0, 10.0, 20.0
#: A window is used in full up to this mean squared difference from the narrower one, in the
#: variances of that. Noise alone gives about 0.7.
_AGREES = 1.2
#: From this difference on, it is not used at all.
_DISAGREES = 2.2
#: Holds the gradient where a window's samples lie on a line, relative to their spread.
_RIDGE = 1e-3


class SurfaceField(NamedTuple):
    """A value for each sample."""

    values: Floats  #: NaN where there is none
    variances: Floats
    gradients: Floats  #: (n, 3) along the surface


def smoothed(field: SurfaceField, noise: Floats, cells: Cells) -> SurfaceField:
    """`noise` is the variance that each sample adds to a mean, as if all were independent."""
    known = np.flatnonzero(np.isfinite(field.values) & (cells.samples.areas > 0))
    if not len(known):
        return field
    result = SurfaceField(*(column.copy() for column in field))
    narrower = SurfaceField(*(column[known] for column in field))
    points = cells.samples.points[known] - cells.samples.points[known[0]]
    terms = np.column_stack([np.ones(len(known)), points, narrower.values])
    sums: Floats = (terms[:, :4, None] / noise[known, None, None] * terms[:, None]).reshape(-1, 20)
    blend, trust = narrower, np.ones(len(known))
    owners: Integers = known
    members, spacing = known, cells.spacing
    for factor in _SPACINGS:
        cells = thin(cells, factor * spacing)
        count, links = len(cells.seeds), links_of(cells.samples)
        sums = _sums_by(cells.owners[members], sums, count)
        owners, members = cells.owners[owners], np.arange(count)
        wider = _linear_fits(links @ sums + sums, cells, owners, points)
        squares = (wider.values - narrower.values) ** 2 / narrower.variances
        totals = _sums_by(owners, np.column_stack([squares, terms[:, 0]]), count)
        totals += links @ totals
        misfits = (totals[:, 0] / totals[:, 1].clip(min=1))[owners]
        trust = np.minimum(trust, ((_DISAGREES - misfits) / (_DISAGREES - _AGREES)).clip(0, 1))
        wider = wider._replace(variances=np.minimum(wider.variances, narrower.variances))
        # What the noise does not explain of a misfit is the wider window's bias.
        variances = wider.variances + (misfits - 1).clip(0, 1) * narrower.variances
        blend = SurfaceField(
            blend.values + trust * (wider.values - blend.values),
            blend.variances + trust * (variances - blend.variances),
            blend.gradients + trust[:, None] * (wider.gradients - blend.gradients),
        )
        narrower = wider
    for column, values in zip(result, blend, strict=True):
        column[known] = values
    return result


def _sums_by(owners: Integers, rows: Floats, count: int) -> Floats:
    """(count, k) sums of rows (n, k). An owner of −1 is none."""
    places = np.flatnonzero(owners >= 0)
    entries = np.ones(len(places)), (owners[places], places)
    return csr_array(entries, shape=(count, len(rows))) @ rows


def _linear_fits(sums: Floats, cells: Cells, owners: Integers, points: Floats) -> SurfaceField:
    """At some points, the fits of their cells' windows, from Σ w (1, p) (1, p, value)ᵀ of each."""
    moments, normals, spacing = sums.reshape(-1, 4, 5), cells.samples.normals, cells.spacing
    weights = moments[:, 0, 0].clip(min=1e-300)
    means = moments[:, 0, 1:] / weights[:, None]
    spread = moments[:, 1:, 1:] / weights[:, None, None] - means[:, :3, None] * means[:, None]
    size = np.trace(spread[..., :3], axis1=1, axis2=2).clip(min=spacing**2)[:, None, None]
    # The field has no gradient along the normal, where the samples spread only by their noise.
    held = spread[..., :3] + size * (normals[:, :, None] * normals[:, None] + _RIDGE * np.eye(3))
    inverses = np.linalg.inv(held)
    gradients = (inverses @ spread[..., 3:])[owners, :, 0]
    arms = points - means[owners, :3]
    leverages = np.einsum("ni,nij,nj->n", arms, inverses[owners], arms)
    values = means[owners, 3] + np.vecdot(gradients, arms)
    return SurfaceField(values, (1 + np.abs(leverages)) / weights[owners], gradients)
