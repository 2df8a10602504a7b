"""Laying a scan on its model with the registration engine, in whichever standard units fit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats, Progress
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.hypotheses import hypotheses_at
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.verdict.decision import Hypothesis
from geoscale.features.described import Features
from geoscale.inspection.model.nominal import Nominal
from geoscale.registration.reasons import why_refused
from geoscale.registration.result import candidates_of
from geoscale.registration.steps import checked_pose, paired, ranked_anywhere, ranked_near
from geoscale.surface.transforms import as_similarity, scale_of
from geoscale.units import UnitFactor, likely_factors

#: A scan of a part alone is between these shares of its width. With a table it is wider.
_CROPPED = 0.7, 1.0
#: A factor is tried only if the scan is between these shares of the model's width with it.
_PLAUSIBLE = 0.15, 30.0
#: Each search: its rounds, or None for all, and the number of factors that it tries.
_SEARCHES = (1, 3), (None, 2)
#: A given pose has a factor if its scale is within this share of it.
_SLACK = 0.02
#: A factor that was given names a unit if it is within this share of a ratio of units.
_ROUNDED = 1e-4


class RoughPoses(NamedTuple):
    """What one search found."""

    pairing: Pairing
    units: UnitFactor  #: from the scan's to the model's
    poses: Floats  #: (k, 4, 4) model from scan: the best, then its rivals
    doubt: str | None = None  #: why no pose is trusted
    is_given: bool = False

    def verified(self, pose: Floats) -> Hypothesis[Evidence] | None:
        """The verifier's word on a model-from-scan pose, with the scan on its better side."""
        found = [
            each
            for side in self.pairing.sides()
            for each in hypotheses_at(side, side.converted(pose)[None])
        ]
        return max(found, key=lambda each: each.log_odds, default=None)


def searches(
    scan: Features,
    model: Nominal,
    unit: str | None,
    factor: float | None,
    initial: ArrayLike | None,
    progress: Progress,
) -> Iterator[RoughPoses]:
    """The cheapest and likeliest first. A later one is worked out only if it is asked for.

    `unit` is the model's.
    """
    factors = _likely_units(scan, model, unit, factor, initial)
    if initial is not None:
        for units in factors[: _SEARCHES[0][1]]:
            pairing = paired(scan, model.features, units.factor, False)
            given = checked_pose(initial, "initial", pairing)
            poses = [found.transform for found in candidates_of(ranked_near(pairing, given))]
            # The given pose stays a rival, since a fixture may drag the wide reach of ICP away.
            for pose in (*poses, given):
                doubt = "the initial pose does not fit"
                yield RoughPoses(pairing, units, np.array([pose, given]), doubt, is_given=True)
    for rounds, count in _SEARCHES:
        for units in factors[:count]:
            progress("aligning" + f" with the factor {units.factor:.8g}" * (units.factor != 1))
            pairing = paired(scan, model.features, units.factor, False)
            ranking = ranked_anywhere(pairing, rounds=rounds)
            progress("measuring")
            found = np.reshape([each.transform for each in candidates_of(ranking)], (-1, 4, 4))
            yield RoughPoses(
                pairing, units, found, None if ranking.is_trusted else why_refused(ranking)
            )


def _likely_units(
    scan: Features,
    model: Nominal,
    unit: str | None,
    factor: float | None,
    initial: ArrayLike | None,
) -> list[UnitFactor]:
    """What was stated, or else by the two widths; the likeliest first."""
    own = scan.surface.unit
    scale = 1.0 if initial is None else scale_of(as_similarity(initial, "initial"))
    if factor is None and abs(scale - 1) > _SLACK:
        near = likely_factors(1 / scale, own, unit, plausible=(1 - _SLACK, 1 + _SLACK))
        factor = near[0].factor if near else 1.0
    if factor is not None:
        named = likely_factors(1 / factor, own, unit, plausible=(1 - _ROUNDED, 1 + _ROUNDED))
        unit = unit or (named[0].target if own and named else None)
        return [UnitFactor(factor, own, unit, is_guess=False)]
    ratio = Whole.of(scan).width / model.width
    found = likely_factors(ratio, own, unit, expected=_CROPPED, plausible=_PLAUSIBLE)
    return found or [UnitFactor(1.0, own or unit, own or unit, is_guess=True)]
