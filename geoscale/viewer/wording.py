"""How the pages write the figures that they have in common."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._types import Floats
from geoscale.surface.transforms import scale_of

#: The one meaning that the word has on every page.
RESIDUAL_NOTE = (
    "A residual is the RMS distance from a scan to what it lies on, where they overlap. Noise is "
    "the scatter of a scan's points about their neighbours, which foliage raises too. A residual "
    "of many times the noise means that a scan is warped, that the shapes differ, or that the pose "
    "is off."
)
#: No probability is given as nearer to 0 or 1 than this.
_SUREST = 0.001
#: The residual of a scan against its own copy is rounding, and would get ever more decimals.
_MOST_DECIMALS = 9


class Lengths(NamedTuple):
    """Writes all the lengths of a page or a table alike: with one unit, and as many decimals."""

    unit: str  #: from `unit_text`
    smallest: float  #: a length that gets two figures, such as a residual or a tolerance

    def number(self, value: float, sign: str = "") -> str:
        decimals = 1 - math.floor(math.log10(self.smallest or 1.0))
        return f"{value:{sign}z.{min(max(decimals, 0), _MOST_DECIMALS)}f}"

    def text(self, value: float, sign: str = "") -> str:
        """With `sign` "+", a positive length has its sign too."""
        return f"{self.number(value, sign)} {self.unit}"

    def place(self, point: Floats) -> str:
        return f"({', '.join(map(self.number, point))}) {self.unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def sentence(text: str) -> str:
    """With a full stop. It keeps its first letter, which may be that of a name."""
    return text.removesuffix(".") + "."


def probability_text(probability: float) -> str:
    """Rounded down, so that nothing is called surer than it is."""
    if math.isnan(probability):
        return "unknown"
    if probability < _SUREST:
        return f"under {_SUREST:.1%}"
    if probability > 1 - _SUREST:
        return f"over {1 - _SUREST:.1%}"
    return f"{math.floor(probability / _SUREST) * _SUREST:.1%}"


def rotation_text(transform: Floats) -> str:
    vector = Rotation.from_matrix(transform[:3, :3] / scale_of(transform)).as_rotvec(degrees=True)
    angle = float(np.linalg.norm(vector))
    if round(angle, 2) == 0:
        return "0°"
    return f"{angle:.2f}° about ({', '.join(f'{value:z.3f}' for value in vector / angle)})"
