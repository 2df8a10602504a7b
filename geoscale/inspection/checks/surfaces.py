"""The checks on every point of a face: form, profile, runout, and the orientation of a plane."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoscale._tables import joined
from geoscale._types import Floats, Integers
from geoscale.inspection.checks.datums import DatumFrame
from geoscale.inspection.checks.fitting import FittedFace, NotMeasuredError, slopes_of
from geoscale.inspection.checks.zones import Reading, least_largest, span_of, spread_of, without
from geoscale.inspection.model.faces import ModelFace
from geoscale.inspection.neighbourhoods import grouped
from geoscale.surface.transforms import normalised

#: The least share of a face that must be seen for a check of its surface.
_LEAST_SEEN = 0.4
#: The share of the range of the filtered noise that is taken off a zone, which it widens.
_BIAS = 0.45
#: The share of that range that is a zone's uncertainty.
_SCATTER = 0.6
#: The share of a face's form that the filter and the margin may have cut off.
_CUT_OFF = 0.1
#: The number of sections or lines into which a face is cut.
_SECTIONS = 6
#: The fewest places in a section.
_FEWEST = 10
#: The sections whose narrowest zone is sought, of those that are worst by least squares.
_WORST = 3
#: A tile of a tolerance per unit has this many windows.
_WINDOWS_PER_TILE = 4
#: The most places at which a face is filtered for such a tolerance.
_MOST_PLACES = 12_000


class Deviations(NamedTuple):
    """Of some faces, with the noise filtered out."""

    places: Floats  #: (n, 3)
    normals: Floats  #: (n, 3)
    values: Floats  #: (n, draws) from the model in the datums' frame
    forms: Floats  #: (n,) from each face's own fitted shape
    noises: Floats  #: (n,) the range that noise alone leaves on the face
    slopes: Floats  #: (n, 6) as from `slopes_of`


def deviations_of(faces: Sequence[FittedFace], frame: DatumFrame, *filtering: int) -> Deviations:
    parts = []
    for fitted in faces:
        if fitted.seen < _LEAST_SEEN:
            raise NotMeasuredError(f"the scan shows only {fitted.seen:.0%} of the face")
        places, normals, forms, noise = fitted.filtered(*filtering)
        slopes = slopes_of(fitted.face.model, places, normals)
        values = forms + fitted.heights(places, normals) - frame.motions @ slopes.T
        parts.append(
            Deviations(places, normals, values.T, forms, np.full(len(forms), noise), slopes)
        )
    return joined(parts)


def narrowest(
    found: Deviations, columns: Floats, sections: list[Integers] | None = None
) -> Reading:
    """The width of the narrowest zone, which `columns` may move; of the worst of some sections."""
    columns = np.column_stack([columns, np.ones(len(columns))])
    sections = [np.arange(len(columns))] if sections is None else sections
    sections = [rows for rows in sections if len(rows) >= _FEWEST]
    if not sections:
        raise NotMeasuredError("the scan is too sparse for it")
    spans = [span_of(columns[rows]) for rows in sections]
    widths = [
        np.ptp(without(span, found.values[rows, 0]))
        for span, rows in zip(spans, sections, strict=True)
    ]
    worst = np.argsort(widths)[-_WORST:]
    return max((_zone(found, sections[k], spans[k]) for k in worst), key=lambda each: each.actual)


def _zone(found: Deviations, rows: Integers, span: Floats) -> Reading:
    values = found.values[rows].T
    left = least_largest(values[0], span)
    noise = found.noises[rows].max()
    by_fits = spread_of(np.ptp(without(span, values - values[0]), axis=1))
    form = min(np.ptp(found.forms[rows]), np.ptp(left))
    uncertainty = np.hypot(_SCATTER * noise + _CUT_OFF * form, by_fits)
    place = found.places[rows[np.abs(without(span, values[0])).argmax()]]
    return Reading(max(float(np.ptp(left) - _BIAS * noise), 0.0), float(uncertainty), place)


def profile(faces: Sequence[FittedFace], frame: DatumFrame, middle: float) -> Reading:
    """The deviation that is furthest from the middle of its zone."""
    found = deviations_of(faces, frame)
    span = span_of(found.slopes @ frame.free)
    left = least_largest(found.values[:, 0] - middle, span)
    worst = np.abs(left).argmax()
    noise = found.noises[worst] / 2
    by_fits = spread_of(np.abs(without(span, found.values.T - found.values[:, 0])).max(axis=1))
    uncertainty = np.hypot(_SCATTER * noise + _CUT_OFF * abs(found.forms[worst]), by_fits)
    size = max(abs(left[worst]) - _BIAS * noise, 0.0)
    return Reading(
        float(middle + np.copysign(size, left[worst])), float(uncertainty), found.places[worst]
    )


def form(kind: str, faces: Sequence[FittedFace], per: float | None, line: Floats | None) -> Reading:
    """Of faces that share a zone. `line` has the ends of the one line that is to be straight."""
    first = faces[0]
    filtering: tuple[int, ...] = ()
    if per is not None:
        density = len(first.places) / (first.face.area * first.seen) if line is None else 0.0
        filtering = max(int(density * per**2 / _WINDOWS_PER_TILE), 3), _MOST_PLACES
    found = deviations_of(faces, DatumFrame(np.zeros((1, 6)), np.eye(6)), *filtering)
    arms = found.places - first.face.centre
    axes = np.linalg.svd(first.face.samples - first.face.samples.mean(axis=0), False)[2]
    if kind == "roundness" and first.face.has_axis:
        along = arms @ first.face.axis
        columns = np.column_stack([found.normals, along / first.face.size])
        return narrowest(found, columns, _bands(along))
    labels: Floats = np.zeros((len(arms), 1))
    direction = first.face.axis if first.face.has_axis else axes[0]
    if kind == "straightness" and line is not None:
        direction = normalised(line[1] - line[0])
    elif kind == "straightness":
        labels = _lines(first.face, arms, axes)[:, None]
    if per is None:
        return narrowest(found, found.slopes, _alike(labels))
    tiles = arms @ (direction[None] if kind == "straightness" else axes[:2]).T / per
    # Tiles overlap by half, so that a fault on the border of one is within another.
    sections = [_alike(np.hstack([labels, np.floor(tiles + shift)])) for shift in (0, 0.5)]
    return narrowest(found, arms / per, sections[0] + sections[1])


def runout(fitted: FittedFace, frame: DatumFrame, datum: ModelFace, is_total: bool) -> Reading:
    found = deviations_of([fitted], frame)
    if is_total:
        return narrowest(found, np.empty((len(found.places), 0)))
    arms = found.places - datum.centre
    along = arms @ datum.axis
    # A face that looks along the axis is cut into rings, and any other into slices.
    if np.abs(found.normals @ datum.axis).mean() > np.sqrt(0.5):
        along = np.linalg.norm(arms - np.outer(along, datum.axis), axis=1)
    return narrowest(found, along[:, None] / fitted.face.size, _bands(along))


def _steps(values: Floats, count: int) -> Floats:
    """Each value's place among so many equal steps of their range."""
    return np.floor(count * (values - values.min()) / (1.000001 * np.ptp(values) or 1.0))


def _bands(values: Floats) -> list[Integers]:
    count = int(np.clip(len(values) // (10 * _FEWEST), 1, _SECTIONS))
    return _alike(_steps(values, count)[:, None])


def _lines(face: ModelFace, arms: Floats, axes: Floats) -> Floats:
    """The line that each place is on: along a round face's axis, or a plane's length."""
    count = int(np.clip(len(arms) // (3 * _FEWEST), 1, 2 * _SECTIONS))
    if not face.has_axis:
        return _steps(arms @ axes[1], count)
    across = np.linalg.svd(face.axis[None])[2][1:]
    return _steps(np.arctan2(*(arms @ across.T).T), count)


def _alike(labels: Floats) -> list[Integers]:
    """The places of each distinct row."""
    return grouped(np.unique(labels, axis=0, return_inverse=True)[1].ravel())
