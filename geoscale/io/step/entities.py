"""The entities of a STEP file (ISO 10303-21), and the units that they state.

Open CASCADE reads the geometry. Its reader of tolerances leaves out, without a word, those that it
does not know and datum features of several faces, so tolerances are read from these entities.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

from geoscale._compiled import lazy
from geoscale.errors import InputError

#: The attributes of an entity under each of its types. A complex entity has several types.
Entity: TypeAlias = dict[str, list[Any]]

_TEXT_OR_COMMENT = re.compile(r"('[^']*')|/\*.*?\*/", re.DOTALL)
_STATEMENT = re.compile(r"#(\d+)\s*=((?:[^;']++|'[^']*+')*+);")
_TOKEN = re.compile(r"(?:'[^']*')+|[()]|[^\s(),']+")
#: The powers of ten of the SI prefixes.
_PREFIXES = {"KILO": 3, "DECI": -1, "CENTI": -2, "MILLI": -3, "MICRO": -6, "NANO": -9}


class Entities:
    """Each is parsed when it is asked for. References are ints, and other numbers are floats."""

    def __init__(self, data: bytes) -> None:
        if b"ISO-10303-21;" not in data[:4096] or b"END-ISO-10303-21" not in data:
            raise InputError(
                "it is truncated, or not STEP: it must start and end with ISO-10303-21"
            )
        text = _TEXT_OR_COMMENT.sub(r"\1", data.decode(errors="replace"))
        self._texts = {int(number): body for number, body in _STATEMENT.findall(text)}
        # Open CASCADE leaves out whatever refers to a missing entity, and reads the rest.
        used = set(map(int, re.findall(r"#(\d{1,18})", _TEXT_OR_COMMENT.sub("", text))))
        if missing := used - self._texts.keys() - {0}:
            raise InputError(f"it is damaged: the entity #{min(missing)} is missing")

    @property
    def numbers(self) -> list[int]:
        """In the order of the file."""
        return list(self._texts)

    def __getitem__(self, number: int) -> Entity:
        tokens = iter(_TOKEN.findall(self._texts[number]))
        first = next(tokens, "")
        if first != "(":
            next(tokens, "")
            return {first.upper(): _values(tokens)}
        entity = {}
        while (name := next(tokens, ")")) != ")":
            next(tokens, "")
            entity[name.upper()] = _values(tokens)
        return entity

    def attributes(self, number: int) -> list[Any]:
        """Those of a simple entity, or of the longest part of a complex one."""
        return max(self[number].values(), key=len)

    def of_type(self, pattern: str) -> list[int]:
        """The entities that have a type whose whole name matches a regular expression."""
        matching = (own for name, own in self._by_type.items() if re.fullmatch(pattern, name))
        return sorted({number for own in matching for number in own})

    @lazy
    def _by_type(self) -> dict[str, list[int]]:
        numbers = defaultdict(list)
        for number, text in self._texts.items():
            name = text.partition("(")[0].strip().upper()
            for each in [name] if name else self[number]:
                numbers[each].append(number)
        return numbers

    def measure(self, number: int) -> float:
        """A length in metres, or an angle in radians."""
        own = [each for name, each in self[number].items() if "MEASURE" in name]
        value, unit = max(own, key=len)[-2:]
        return (value[0] if isinstance(value, list) else value) * self.size_of_unit(unit)

    def size_of_unit(self, number: int) -> float:
        """In metres or radians. A named unit is known by its factor, whatever its name."""
        unit = self[number]
        if "CONVERSION_BASED_UNIT" in unit:
            return self.measure(unit["CONVERSION_BASED_UNIT"][-1])
        return math.pow(10, _PREFIXES.get(unit["SI_UNIT"][-2], 0))

    def length_unit(self, representation: int) -> float | None:
        """The metres in the unit of a representation's context."""
        context = self[self.attributes(representation)[2]]
        units = context.get("GLOBAL_UNIT_ASSIGNED_CONTEXT", [[]])[-1]
        return next((self.size_of_unit(k) for k in units if "LENGTH_UNIT" in self[k]), None)


def _values(tokens: Iterator[str]) -> list[Any]:
    """Up to the closing bracket. A typed value, such as LENGTH_MEASURE(2.), is a list of one."""
    values: list[Any] = []
    for token in tokens:
        if token == ")":
            break
        if token == "(":
            values.append(_values(tokens))
        elif token[0] == "#":
            values.append(int(token[1:]))
        elif token[0] == "'":
            values.append(token[1:-1].replace("''", "'"))
        elif token[0] == "." and token[-1] == ".":
            values.append(token[1:-1].upper())
        elif token in "$*":
            values.append(None)
        elif not token[0].isalpha():
            values.append(float(token))
    return values
