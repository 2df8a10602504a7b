"""The checks of an axis, a centre or a middle plane: position, orientation and straightness."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoscale._tables import sphere_points
from geoscale._types import Floats
from geoscale.inspection.checks.datums import DatumFrame
from geoscale.inspection.checks.fitting import FittedFace, NotMeasuredError, shifts_of
from geoscale.inspection.checks.zones import (
    LEAST_EFFECT,
    Reading,
    least_excess,
    span_of,
    spread_of,
    without,
)
from geoscale.surface.frames import tangent_frames

#: A round zone is a polygon with this many sides, which is within a thousandth of it.
_SIDES = 72
#: The number of sections whose centres show whether an axis is straight.
_SECTIONS = 7
#: The fewest points of such a section.
_FEWEST = 20


class DerivedFeature(NamedTuple):
    """The axis or the centre of a round face, a plane, or the middle of two opposed ones."""

    faces: tuple[FittedFace, ...]
    #: By how much its zone is wider than the check's; for a datum, how much room it has.
    bonus: float = 0.0
    bonus_uncertainty: float = 0.0

    @property
    def directions(self) -> Floats:
        """(k, 3) in which it can be off."""
        face = self.faces[0].face
        if face.kind == "free form":
            raise NotMeasuredError("a free form has no axis or centre")
        if face.kind == "sphere":
            return np.eye(3)
        return face.axis[None] if face.kind == "plane" else tangent_frames(face.axis)[:2]

    @property
    def places(self) -> Floats:
        return np.vstack([each.face.ends for each in self.faces])

    def offsets(self, motions: Floats) -> Floats:
        """(m, places, k) how some motions (m, 6) move it."""
        return shifts_of(self.faces[0].face.model, motions, self.places) @ self.directions.T

    def errors(self, frame: DatumFrame) -> Floats:
        """(draws, places, k) from where the model has it."""
        return self.offsets(np.mean([each.motions for each in self.faces], axis=0) - frame.motions)


def position(
    members: Sequence[DerivedFeature],
    frame: DatumFrame,
    loose: Sequence[DerivedFeature] = (),
    shifts: Floats | None = None,
) -> Reading:
    """The width of the zone that the worst of some features needs, less its bonus.

    They move together by the motions that the frame leaves free. If its last datums apply at
    maximum material, they are `loose`, and the frame may also move by `shifts` within their room.
    """
    errors = [each.errors(frame) for each in members]
    free = frame.free if shifts is None else shifts
    amounts = _best_motion([*members, *loose], len(members), frame, free)
    if amounts is None:
        return position(members, frame)
    widths = [
        2 * np.linalg.norm(own[0] - each.offsets((free @ amounts)[None])[0], axis=-1)
        for each, own in zip(members, errors, strict=True)
    ]
    worst = int(
        np.argmax([own.max() - each.bonus for each, own in zip(members, widths, strict=True)])
    )
    # What the free motions take up of a draw's error is no error.
    columns = np.vstack([_as_rows(each.offsets(frame.free.T)).T for each in members])
    scatter = without(span_of(columns), np.hstack([_as_rows(own - own[0]) for own in errors]))
    start = sum(own[0].size for own in errors[:worst])
    scatter = scatter[:, start : start + errors[worst][0].size].reshape(errors[worst].shape)
    member = members[worst]
    uncertainty = spread_of(2 * np.linalg.norm(scatter, axis=-1).max(axis=1))
    return Reading(
        float(widths[worst].max()),
        float(np.hypot(uncertainty, member.bonus_uncertainty)),
        member.faces[0].face.place,
        bonus=member.bonus,
    )


def orientation(member: DerivedFeature, frame: DatumFrame) -> Reading:
    """A position whose zone may also shift."""
    return position(
        [member], frame._replace(free=span_of(np.hstack([frame.free, np.eye(6)[:, 3:]])))
    )


def _as_rows(offsets: Floats) -> Floats:
    return offsets.reshape(len(offsets), offsets.shape[1] * offsets.shape[2])


def _outward(dimensions: int) -> Floats:
    """The normals of the sides of a zone."""
    if dimensions == 2:
        angles = 2 * np.pi * np.arange(_SIDES) / _SIDES
        return np.column_stack([np.cos(angles), np.sin(angles)])
    return np.array([[1.0], [-1.0]]) if dimensions == 1 else sphere_points(_SIDES**2 // 8)


def _best_motion(
    features: Sequence[DerivedFeature], count: int, frame: DatumFrame, free: Floats
) -> Floats | None:
    """The amounts of some motions that suit the first `count` features best, and that keep the
    others within their room. None if no motion does.
    """
    values, columns, weights = [], [], []
    for number, each in enumerate(features):
        outward = _outward(len(each.directions)).T
        values.append(2 * (each.errors(frame)[0] @ outward).ravel() - each.bonus)
        columns.append(2 * _as_rows(each.offsets(free.T) @ outward).T)
        weights.append(np.full(len(values[-1]), 1.0 * (number < count)))
    stacked = np.vstack(columns)
    span = span_of(stacked)
    scale = np.abs(np.concatenate(values)).max()
    if not span.size or not scale:
        return np.zeros(free.shape[1])
    amounts = least_excess(np.concatenate(values) / scale, span, np.concatenate(weights))
    if amounts is None:
        return None if count < len(features) else np.zeros(free.shape[1])
    return np.linalg.lstsq(stacked, scale * span @ amounts, rcond=LEAST_EFFECT / 10)[0]


def axis_straightness(member: DerivedFeature) -> Reading:
    """The diameter of the thinnest cylinder that holds the centres of a face's sections."""
    fitted, directions = member.faces[0], member.directions
    along = (fitted.places - fitted.face.centre) @ fitted.face.axis / fitted.face.size
    count = min(_SECTIONS, len(along) // _FEWEST)
    if count < 3:
        raise NotMeasuredError("the scan is too sparse for it")
    centres, heights, scatters = [], [], []
    for rows in np.array_split(np.argsort(along), count):
        columns = np.column_stack([fitted.normals[rows] @ directions.T, np.ones(len(rows))])
        inverse = np.linalg.pinv(columns)[:2]
        centres.append(inverse @ fitted.residuals[rows])
        heights.append(along[rows].mean())
        scatters.append(fitted.sigma * np.linalg.norm(inverse))
    line = np.column_stack([np.ones(count), heights])
    outward = _outward(2)
    values = (np.array(centres) @ outward.T).ravel()
    scale = np.abs(values).max() or 1.0
    amounts = least_excess(values / scale, np.kron(line, outward), np.ones(len(values)))
    assert amounts is not None
    width = 2 * np.linalg.norm(centres - scale * line @ amounts.reshape(2, 2), axis=1).max()
    # The outermost sections lie short of the ends, where a bow is greatest.
    ends = np.ptp(fitted.face.ends @ fitted.face.axis) / fitted.face.size
    cut_off = width * ((ends / np.ptp(heights)) ** 2 - 1)
    uncertainty = float(np.hypot(3 * max(scatters) + cut_off, member.bonus_uncertainty))
    return Reading(float(width), uncertainty, fitted.face.place, bonus=member.bonus)
