"""What a search may have missed, in words."""

from collections.abc import Callable, Iterator, Mapping

from geoscale._types import Floats
from geoscale.alignment.verdict.decision import Known, Ranking
from geoscale.recognition.choice import Chooser
from geoscale.surface.transforms import mirrors, scale_of
from geoscale.units import unit_text


def doubts_of(
    chooser: Chooser[Known],
    place_of: Callable[[Known], Floats],
    unit: str | None,
    unfit: Mapping[str, float],
    pose_of: Callable[[Known], Floats],
) -> Iterator[str]:
    """`unfit` has the models that cannot be found, each with its size over the scene's."""
    for ranking in chooser.choice.doubtful:
        best = ranking.best.evidence
        place = "({:.4g}, {:.4g}, {:.4g}) ".format(*place_of(best)) + unit_text(unit, "scene")
        name = chooser.model_of(best).name
        if ranking.decoy is None:
            yield f"ambiguous: at {place}, {name} fits no better than {_rival(chooser, ranking)}"
        elif mirrors(pose := pose_of(ranking.decoy.evidence)):
            yield f"mirror image: at {place}, {name} fits only if it is mirrored"
        else:
            yield f"another size: at {place}, {name} fits only at {scale_of(pose):.0%} of its size"
    for name, ratio in list(unfit.items())[:1]:
        yield (
            f"{name}{f' and {len(unfit) - 1} more' * (len(unfit) > 1)} cannot be found at "
            f"{ratio:.3g} times the size of the scene with this many points; "
            "if the units differ, give the library factors (--factor), or use scale=True (--scale)"
        )


def _rival(chooser: Chooser[Known], ranking: Ranking[Known]) -> str:
    own = other = chooser.model_of(ranking.best.evidence)
    if not ranking.best.is_free and len(ranking.hypotheses) > 1:
        other = chooser.model_of(ranking.hypotheses[1 + ranking.confidences[1:].argmax()].evidence)
    return "itself in another pose" if other is own else other.name
