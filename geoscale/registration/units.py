"""Telling whether a refusal comes from scans in different units."""

import numpy as np

from geoscale.alignment.pairing import Pairing
from geoscale.alignment.search import search_poses
from geoscale.io.crs import stated_factor

MILLIMETRES = {"µm": 0.001, "mm": 1.0, "cm": 10.0, "in": 25.4, "ft": 304.8, "m": 1000.0}
#: Surfaces that differ in size by more than this may be in different units. Beyond the second
#: ratio they probably are.
_MAYBE, SUSPECT = 2.0, 8.0
#: Factors that bring the sizes within this ratio are tried, the nearest first, with so many rounds.
_ALIKE, _TRIED, _ROUNDS = 3.0, 3, 3


def _option(factor: float) -> str:
    return f"factor={factor:.8g} (--factor {factor:.8g})"


def units_advice(pairing: Pairing) -> str:
    """The end of a reason, which names the factor between standard units that fits, if one does."""
    source, target = pairing.source, pairing.target
    if pairing.is_guess:
        return ""
    stated = stated_factor(source.surface.crs, target.surface.crs)
    if stated and not np.isclose(stated, pairing.factor):
        return f"; their files state other units, so give {_option(stated)}"
    ratio = pairing.area_ratio**0.5
    if ratio < _MAYBE:
        return ""
    factors = np.unique(
        [round(a / b, 12) for a in MILLIMETRES.values() for b in MILLIMETRES.values()]
    )
    misfits = np.abs(np.log(factors * source.space.size / target.space.size))
    order = np.argsort(misfits, kind="stable")[:_TRIED]
    likely = factors[order[misfits[order] < np.log(min(_ALIKE, 0.9 * ratio))]].tolist()
    for factor in likely:
        if search_poses(Pairing(source, target, factor), rounds=_ROUNDS).is_trusted:
            return f"; they fit in other units, with {_option(factor)}"
    if ratio < SUSPECT:
        return ""
    return (
        f"; one scan is {ratio:.3g} times the size of the other, so if their units differ, give "
        "factor= (--factor), the target's units to one of the source's"
    )
