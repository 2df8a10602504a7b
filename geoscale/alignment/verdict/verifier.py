"""The fitted model that turns the measurements of a pose into the odds that it is right.

It is a network with one small hidden layer. Its weights have fixed signs, so that more agreement
never lowers the odds, and more conflict never raises them. `benchmarks/fit_verifier.py` fits it.
"""

import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geoscale._types import Floats

#: The least probability at which a pose is trusted.
TRUSTED = 0.92
TRUSTED_LOG_ODDS = math.log(TRUSTED / (1 - TRUSTED))
#: Support grows with this power of the odds, which keeps it within a few digits.
_POWER = 0.5


class Network(NamedTuple):
    """log-odds = bias + direct · x + outputs · tanh(weights x + offsets), for standardised x."""

    names: list[str]  #: of the measurements
    means: Floats
    spreads: Floats
    weights: Floats  #: (hidden units, measurements)
    offsets: Floats
    outputs: Floats
    direct: Floats
    bias: float

    def __call__(self, values: Floats) -> Floats:
        """The log-odds for measurements (..., k) in the order of `names`."""
        standard = (values - self.means) / self.spreads
        hidden = np.tanh(standard @ self.weights.T + self.offsets)
        return self.bias + standard @ self.direct + hidden @ self.outputs

    def on(self, measurements: Mapping[str, float]) -> float:
        return float(self(np.array([measurements[name] for name in self.names])))

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "Network":
        arrays = (np.array(entry[field]) for field in cls._fields[1:-1])
        return cls(entry["names"], *arrays, entry["bias"])  # type: ignore[call-arg,arg-type]


class Verifier(NamedTuple):
    right: Network  #: that a pose is right
    #: That the scans agree under it. This one sees only conflicts, and not how much is shared.
    agreeing: Network

    @classmethod
    def read(cls, path: Path) -> "Verifier":
        entries = json.loads(path.read_bytes())
        return cls(*(Network.from_json(entries[field]) for field in cls._fields))


@cache
def fitted() -> Verifier:
    return Verifier.read(Path(__file__).with_name("data") / "verifier.json")


def log_odds(measurements: Mapping[str, float]) -> float:
    """That a pose is right, against that none is."""
    return fitted().right.on(measurements)


def support(log_odds: float) -> float:
    """1 at the odds that trust takes, if there is no rival."""
    return math.exp(_POWER * (log_odds - TRUSTED_LOG_ODDS))


def is_contradicted(measurements: Mapping[str, float]) -> bool:
    """Whether the scans conflict more than they do under nearly all right poses."""
    return fitted().agreeing.on(measurements) < 0
