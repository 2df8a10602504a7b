"""The poses of many models that are worth drawing into a frame."""

from typing import NamedTuple

import numpy as np

from geoscale._threads import parallel_map
from geoscale._types import Booleans, Floats
from geoscale.alignment.frames.frame import DepthFrame
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.proposals.in_frame import best_poses, proposed_poses
from geoscale.features.described import describe
from geoscale.recognition.library import Library
from geoscale.recognition.model import Model
from geoscale.recognition.proposals import Proposals
from geoscale.recognition.scene import SceneFeatures
from geoscale.surface.transforms import apply

#: The points that cast votes, shared among the models.
_REFERENCES = 6000
#: The fewest that a model gets.
_FEWEST_REFERENCES = 400
#: The most.
_MOST_REFERENCES = 1500
#: A pose with a lower rough score is not drawn. One in plain view has about 2.
_LEAST_SCORE = 0.3
#: The most poses that are drawn and measured in one round.
_MOST_DRAWN = 130
#: The most of those that are of one place.
_DRAWN_AT_A_PLACE = 7
#: Poses are of one place if their centres are within this share of the smaller model's width.
_PLACE = 0.35
#: Of a larger library, only so many models are sought in the image.
_MOST_SOUGHT = 32


class Tried(NamedTuple):
    score: float
    model: Whole
    pose: Floats  #: camera from model


def tried_poses(models: list[Whole], frame: DepthFrame, taken: Booleans) -> list[Tried]:
    """The best poses of some models on the pixels that are not taken."""
    references = min(max(_REFERENCES // len(models), _FEWEST_REFERENCES), _MOST_REFERENCES)

    def of_one(model: Whole) -> list[Tried]:
        return tried_near(model, frame, proposed_poses(model, frame, references, taken))

    return [each for own in parallel_map(of_one, models) for each in own]


def tried_near(model: Whole, frame: DepthFrame, rough: Floats) -> list[Tried]:
    poses, scores = best_poses(model, frame, rough)
    return [Tried(score, model, pose) for pose, score in zip(poses, scores, strict=True)]


def shortlist(tried: list[Tried], at_a_place: int = _DRAWN_AT_A_PLACE) -> list[Tried]:
    """The best few of each place, whatever their models."""
    kept, centres, widths = list[Tried](), np.empty((0, 3)), np.empty(0)
    for each in sorted(tried, key=lambda each: -each.score):
        if each.score < _LEAST_SCORE or len(kept) == _MOST_DRAWN:
            break
        centre, reaches = apply(each.pose, each.model.centre), np.minimum(widths, each.model.width)
        near = np.linalg.norm(centres - centre, axis=1) < _PLACE * reaches
        if np.count_nonzero(near) < at_a_place:
            kept.append(each)
            centres, widths = np.vstack([centres, centre]), np.append(widths, each.model.width)
    return kept


def likeliest_models(frame: DepthFrame, library: Library, models: list[Model]) -> list[Model]:
    """All of a few models. Of many, those whose descriptors lead to the best poses."""
    if len(models) <= _MOST_SOUGHT:
        return models
    proposals, findable = (
        Proposals(SceneFeatures.of(describe(frame.scan)), library, scale=False),
        set(models),
    )
    return [each for each in proposals.ranked_models() if each in findable][:_MOST_SOUGHT]
