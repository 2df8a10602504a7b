"""Units of length: their names, lengths that are typed with one, and lengths that are printed.

A unit is one of the names in `METRES`. `None` stands for a unit that is not known.
"""

import math
import re
from collections.abc import Iterable
from itertools import permutations
from typing import NamedTuple, TypeAlias

from geoscale.errors import InputError

#: A number in the unit of the data that it is used on, or text that names a unit: "0.1 mm".
Length: TypeAlias = float | str

#: The length of each unit.
METRES = {
    "m": 1.0,
    "mm": 0.001,
    "cm": 0.01,
    "dm": 0.1,
    "km": 1000.0,
    "µm": 1e-6,
    "nm": 1e-9,
    "in": 0.0254,
    "ft": 0.3048,
    "us-ft": 1200 / 3937,
    "yd": 0.9144,
    "mil": 2.54e-5,
}
#: Other spellings, folded as by `_folded`. One of several letters may also end in s.
_SPELLINGS = {
    "m": "meter",
    "mm": "millimeter",
    "cm": "centimeter",
    "dm": "decimeter",
    "km": "kilometer",
    "µm": "um micron micrometer",
    "nm": "nanometer",
    "in": 'inch inches " ″',
    "ft": "foot feet ' ′ intlft internationalfoot internationalfeet",
    "us-ft": "ftus usfoot usfeet footus ussurveyfoot ussurveyfeet surveyfoot surveyfeet sft",
    "yd": "yard",
    "mil": "thou",
}
#: A number or a fraction, and whatever follows it.
_LENGTH = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:/([1-9]\d{0,8}))?\s*(\D*)")
#: A stated length names a unit within this share. The two feet differ by 2e-6, and the nearer wins.
_ROUNDED = 1e-4
#: A scale within this share of 1 comes from a rounded pose, and does not change the unit.
_RIGID = 0.02
#: A scale within this share of the ratio of two units was computed from them.
_EXACT = 1e-9

#: The units that may be guessed, and how much less likely than millimetres each is, as a logarithm.
_RARITY = {"mm": 0.0, "m": 0.0, "in": 0.1, "cm": 0.4, "ft": 1.0, "µm": 1.0}
#: How much less likely it is that two units differ than that they are the same, as a logarithm.
_DIFFERENT = 0.3
#: The number by which a DXF file states each unit, in `$INSUNITS`.
DXF_UNITS = {
    "in": 1,
    "ft": 2,
    "mm": 4,
    "cm": 5,
    "m": 6,
    "km": 7,
    "mil": 9,
    "yd": 10,
    "nm": 12,
    "µm": 13,
    "dm": 14,
    "us-ft": 21,
}


def _folded(text: str) -> str:
    return re.sub(r"[\s_.-]", "", text.casefold()).replace("metre", "meter")


_NAMES = {
    _folded(word) + plural: unit
    for unit, words in _SPELLINGS.items()
    for word in (unit, *words.split())
    for plural in ("", "s" * (len(word) > 2))
}


def unit_named(text: str) -> str | None:
    """The unit that a word spells, in any case, or None."""
    return _NAMES.get(_folded(text))


def as_unit(unit: str | None, name: str = "unit") -> str | None:
    """A caller's unit by its name in `METRES`. None stays None.

    Examples
    --------
    >>> as_unit("Millimetres"), as_unit("US survey foot")
    ('mm', 'us-ft')
    """
    found = unit_named(unit) if isinstance(unit, str) else None
    if found is None and unit is not None:
        raise InputError(f"{name} must be one of {', '.join(METRES)}, not {unit!r}")
    return found


def unit_of_length(metres: float | None) -> str | None:
    """The unit that is so many metres long, as a file may state it; None if there is none."""
    if metres is None or not 0 < metres < math.inf:
        return None
    misfits = {unit: abs(math.log(length / metres)) for unit, length in METRES.items()}
    nearest = min(misfits, key=misfits.__getitem__)
    return nearest if misfits[nearest] < _ROUNDED else None


def unit_after(unit: str | None, scale: float) -> str | None:
    """The unit of coordinates that were multiplied by `scale` and describe the same object."""
    if unit is None:
        return None
    metres = METRES[unit] / scale
    found = unit_of_length(metres)
    is_exact = found is not None and math.isclose(METRES[found], metres, rel_tol=_EXACT)
    return unit if abs(scale - 1) < _RIGID and not is_exact else found


def common_unit(units: Iterable[str | None]) -> str | None:
    """The first unit that is known. Several scans are converted to it to be used together."""
    return next(filter(None, units), None)


def factor_between(source: str | None, target: str | None) -> float | None:
    """The target's units to one of the source's, or None unless both are known.

    Examples
    --------
    >>> factor_between("in", "mm"), factor_between("m", "m"), factor_between("m", None)
    (25.4, 1.0, None)
    """
    if source is None or target is None:
        return None
    return float(f"{METRES[source] / METRES[target]:.15g}")


def parse_length(length: Length, name: str = "length") -> tuple[float, str | None]:
    """A length's number, and the unit that it names, if it names one."""
    if not isinstance(length, str):
        try:
            return float(length), None
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a length, not {length!r}") from None
    match = _LENGTH.fullmatch(length.strip().replace("−", "-"))
    if match is None:
        raise InputError(f"{name} must be a length such as 0.5 or '0.5 mm', not {length!r}")
    number, divisor, word = match.groups()
    return float(number) / int(divisor or 1), as_unit(word or None, f"the unit of {name}")


def in_unit(length: Length, unit: str | None, name: str = "length", whose: str = "scan") -> float:
    """A length as a number in `unit`, which is that of the data. A bare number is in it already.

    `name` is the option, and `whose` the data, for the error if the data's unit is not known.

    Examples
    --------
    >>> in_unit("2 cm", "mm"), in_unit('1/8"', "mm"), in_unit(2, None), in_unit("2", "m")
    (20.0, 3.175, 2.0, 2.0)
    """
    number, named = parse_length(length, name)
    if named is None:
        return number
    factor = factor_between(named, unit)
    if factor is None:
        raise InputError(
            f"{name} is in {named}, but the {whose}'s unit is not known; state it with unit= "
            f"(--unit), or give a bare number in the {whose}'s units"
        )
    return number * factor


def unit_text(unit: str | None, whose: str = "scan", power: int = 1) -> str:
    """What follows a figure or heads a column: of a length, or with `power` of an area or volume.

    Examples
    --------
    >>> unit_text("mm"), unit_text("m", power=3), unit_text(None, "model", 2)
    ('mm', 'm³', 'model units²')
    """
    return (unit or f"{whose} units") + ("", "²", "³")[power - 1]


def number_text(value: float, digits: int = 3) -> str:
    """So many significant digits, but 1234 in place of 1.23e+03."""
    text = f"{value:z.{digits}g}"
    return f"{value:.0f}" if "e+" in text and abs(value) < 1e15 else text


def length_text(value: float, unit: str | None, whose: str = "scan", digits: int = 3) -> str:
    """A length with its unit or, if that is not known, with whose units it is in.

    Examples
    --------
    >>> length_text(1234.5678, "mm"), length_text(0.012345, None, "target")
    ('1235 mm', '0.0123 target units')
    """
    return f"{number_text(value, digits)} {unit_text(unit, whose)}"


def lengths_text(
    values: Iterable[float], unit: str | None, whose: str = "scan", digits: int = 3
) -> str:
    """The sides of a box, as in 10 × 20 × 5 mm."""
    sides = " × ".join(number_text(value, digits) for value in values)
    return f"{sides} {unit_text(unit, whose)}"


def area_text(value: float, unit: str | None, whose: str = "scan", digits: int = 3) -> str:
    return f"{number_text(value, digits)} {unit_text(unit, whose, 2)}"


def volume_text(value: float, unit: str | None, whose: str = "scan", digits: int = 3) -> str:
    return f"{number_text(value, digits)} {unit_text(unit, whose, 3)}"


class UnitFactor(NamedTuple):
    """The target's units to one of the source's, and the likeliest two units in that ratio."""

    factor: float
    source: str | None  #: None where the factor is 1 and neither unit is known
    target: str | None
    is_guess: bool  #: False if both units are known


def likely_factors(
    ratio: float,
    source: str | None = None,
    target: str | None = None,
    *,
    expected: tuple[float, float] = (1.0, 1.0),
    plausible: tuple[float, float] = (1 / 3, 3.0),
) -> list[UnitFactor]:
    """The factors between standard units that make two sizes agree, the likeliest first.

    Two known units give their one factor, whatever the sizes. Otherwise the list may be empty.

    Parameters
    ----------
    ratio : float
        The source's size over the target's, each in its own unit.
    source, target : str or None
        The units, where they are known.
    expected : (float, float)
        The usual range of that ratio when both are in one unit.
    plausible : (float, float)
        A wider range. A factor that leaves the ratio outside it is not listed.

    Examples
    --------
    >>> likely_factors(0.04, target="mm")[0]
    UnitFactor(factor=25.4, source='in', target='mm', is_guess=True)
    """
    if known := factor_between(source, target):
        return [UnitFactor(known, source, target, is_guess=False)]
    same = source or target
    costs = {UnitFactor(1.0, same, same, is_guess=True): 0.0}
    for ours, theirs in permutations(dict.fromkeys([*_RARITY, same or "mm"]), 2):
        if source in (None, ours) and target in (None, theirs):
            guess = UnitFactor(factor_between(ours, theirs) or 1.0, ours, theirs, is_guess=True)
            costs[guess] = _DIFFERENT + sum(
                _RARITY.get(each, 0.0) for each in {ours, theirs} - {same}
            )
    # The two ends of the plausible range are equally surprising.
    steepness = math.log(expected[0] / plausible[0]) / math.log(plausible[1] / expected[1])

    def surprise(guess: UnitFactor) -> float:
        too_small = math.log(expected[0] / (guess.factor * ratio))
        too_large = math.log(guess.factor * ratio / expected[1])
        return costs[guess] + max(0.0, too_small, steepness * too_large)

    fitting = [each for each in costs if plausible[0] <= each.factor * ratio <= plausible[1]]
    distinct: dict[float, UnitFactor] = {}
    for guess in sorted(fitting, key=surprise):
        distinct.setdefault(guess.factor, guess)
    return list(distinct.values())
