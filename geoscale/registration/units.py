"""Telling whether a refusal comes from scans in different units."""

import numpy as np

from geoscale.alignment.pairing import Pairing
from geoscale.alignment.search import search_poses
from geoscale.units import factor_between, likely_factors

#: Surfaces that differ in size by more than this may be in different units.
_MAYBE = 2.0
#: Beyond this ratio they probably are.
SUSPECT = 8.0
#: Factors that bring the sizes within this ratio are tried, the nearest first.
_ALIKE = 3.0
#: The most that are tried.
_TRIED = 3
#: The rounds of the search that each one gets.
_ROUNDS = 3


def _option(factor: float) -> str:
    return f"factor={factor:.8g} (--factor {factor:.8g})"


def units_advice(pairing: Pairing) -> str:
    """The end of a reason, which names the factor between standard units that fits, if one does."""
    source, target = pairing.source, pairing.target
    if pairing.is_guess:
        return ""
    units = source.surface.unit, target.surface.unit
    stated = factor_between(*units)
    if stated and not np.isclose(stated, pairing.factor):
        return f"; their files state other units, so give {_option(stated)}"
    ratio = pairing.area_ratio**0.5
    if ratio < _MAYBE:
        return ""
    alike = min(_ALIKE, 0.9 * ratio)
    # A file may state its unit wrongly, as a GLB in millimetres does, so every factor is tried.
    likely = likely_factors(source.space.size / target.space.size, plausible=(1 / alike, alike))
    despite = " than {} and {}".format(*units) if stated else ""
    for factor, *_ in likely[:_TRIED]:
        if search_poses(Pairing(source, target, factor), rounds=_ROUNDS).is_trusted:
            return f"; they fit in other units{despite}, with {_option(factor)}"
    if ratio < SUSPECT or stated:
        return ""
    return (
        f"; one scan is {ratio:.3g} times the size of the other, so if their units differ, give "
        "factor= (--factor), the target's units to one of the source's"
    )
