"""The objects of one frame, followed into the next."""

from dataclasses import replace
from itertools import product

import numpy as np

from geoscale._tables import some
from geoscale._types import Floats
from geoscale.alignment.challenge_in_frame import verified_in
from geoscale.alignment.evidence.image.outline import values_at
from geoscale.alignment.evidence.image.sighting import Sighting
from geoscale.alignment.frames.drawing import is_drawable, window_of
from geoscale.alignment.frames.frame import DepthFrame
from geoscale.alignment.models.whole import Whole
from geoscale.recognition.choice import Chooser
from geoscale.recognition.model import Model
from geoscale.recognition.result import Detection, Recognition, Track
from geoscale.recognition.shortlist import shortlist, tried_near
from geoscale.surface.transforms import apply, inverted

#: A thing is sought at these shifts across the image, as shares of its width. Each draws in a pose
#: from half as far again.
_SHIFTS = np.array([(x, y, 0) for x, y in product(np.arange(-3, 4) * 0.15, repeat=2)])
#: The best so many of the poses that they lead to are drawn.
_DRAWN = 2
#: The log-odds that a pose gains if the frame shows just what it showed around a trusted one. A
#: search draws a right pose once in 30 times, and a thing stays near for all but one frame in 200.
_CONTINUITY = 8.5
#: A thing's points are kept within this share of its width from its centre...
_AROUND = 0.6
#: ...and so many of them.
_POINTS = 500
#: A thing that is lost is looked for in its place for so many frames, as a hand may be passing.
_PATIENCE = 5
#: An untrusted pose is followed from this confidence, as a later frame may show it better.
_HOPEFUL = 0.5


def follow(
    frame: DepthFrame,
    models: dict[str, Model],
    tracks: tuple[Track, ...],
    chooser: Chooser[Sighting],
) -> None:
    """Add the best pose near each of the last frame's."""
    for track in (each for each in tracks if each.name in models):
        model, starts = Whole.of(models[track.name]), np.tile(track.pose, (len(_SHIFTS), 1, 1))
        starts[:, :3, 3] += model.width * _SHIFTS
        poses = [each.pose for each in shortlist(tried_near(model, frame, starts))[:_DRAWN]]
        found = verified_in(model, frame, np.reshape([*poses, track.pose], (-1, 4, 4)))
        found = [
            replace(each, log_odds=each.log_odds + _CONTINUITY * _kept(track, each.evidence) ** 2)
            for each in found
        ]
        for best in sorted(found, key=lambda each: -each.log_odds)[:1]:
            chooser.accept(best) if track.is_trusted else chooser.add([best])


def _kept(track: Track, sighting: Sighting) -> float:
    """The share of a trusted thing's points that the frame has again, under its new pose.

    A sensor's errors mostly repeat, so this tells more than the model can.
    """
    if not (track.is_trusted and len(track.points)):
        return 0.0
    frame, points = sighting.frame, apply(sighting.pose, track.points)
    depths = np.abs(values_at(frame.image(np.inf).depths, frame.places_of(points)))
    return float(np.mean(np.abs(depths - points[:, 2]) < 2 * sighting.overlay.tolerance))


def tracks_after(
    frame: DepthFrame, models: dict[str, Model], found: Recognition, before: tuple[Track, ...]
) -> tuple[Track, ...]:
    def track_of(detection: Detection, is_trusted: bool) -> Track:
        model = models[detection.name]
        pose = frame.camera_from_scan @ detection.transform @ inverted(model.resizing)
        return Track(model.name, pose, is_trusted, _points_around(Whole.of(model), frame, pose))

    def is_near(track: Track, others: list[Track]) -> bool:
        model = Whole.of(models[track.name])
        centres = [apply(each.pose, model.centre) for each in others if each.name == track.name]
        gaps = np.reshape(centres, (-1, 3)) - apply(track.pose, model.centre)
        return bool((np.linalg.norm(gaps, axis=1) < _AROUND * model.width).any())

    tracks = [track_of(each, True) for each in found if each.name in models]
    tracks += [
        each._replace(missed=each.missed + 1)
        for each in before
        if each.is_trusted
        and each.missed < _PATIENCE
        and each.name in models
        and not is_near(each, tracks)
    ]
    hopeful = [
        each for each in found.candidates if each.confidence > _HOPEFUL and each.name in models
    ]
    hopes = [track_of(each, False) for each in hopeful]
    return *tracks, *(each for each in hopes if not is_near(each, tracks))


def _points_around(model: Whole, frame: DepthFrame, pose: Floats) -> Floats:
    """In the model's frame."""
    if not is_drawable(model, pose):
        return np.empty((0, 3))
    low, high = window_of(model, pose, frame.matrix)
    indices = some(frame.points_in(low[::-1], high[::-1], model.width), _POINTS)
    points = apply(inverted(pose), frame.points[indices])
    return points[np.linalg.norm(points - model.centre, axis=1) < _AROUND * model.width]
