"""The fitted networks that turn the measurements of a pose into the odds that it is right.

Each has one small hidden layer. Its weights have fixed signs, so that more agreement never lowers
the odds, and more conflict never raises them. `benchmarks/fitting/fit_verifier.py` fits them all.
"""

import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geoscale._types import Floats

FILE = Path(__file__).with_name("data") / "verifier.json"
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
        read = cls(entry["names"], *arrays, entry["bias"])  # type: ignore[call-arg,arg-type]
        return read._replace(weights=read.weights.reshape(-1, len(read.names)))


class Networks(NamedTuple):
    """For one kind of measurements."""

    right: Network  #: that a pose is right, against that none is
    #: That the surfaces agree under it. This one sees only conflicts, and not how much is shared.
    #: It is negative where they conflict more than under nearly all right poses.
    agreeing: Network


class Verifier(NamedTuple):
    scans: Networks  #: for two scans
    models: Networks  #: for a scan and a whole model
    plans: Networks  #: for a scan in a floor plan
    frames: Network  #: that a model's pose in a depth camera's frame is right
    comparator: Network  #: how badly a pose conflicts beside a rival
    #: The log-odds that a pose loses for each that the wrong poses of its search gain.
    per_decoy_level: float

    def of_surfaces(self, measurements: Mapping[str, float]) -> Networks:
        return self.models if measurements["whole"] else self.scans

    @classmethod
    def read(cls, path: Path) -> "Verifier":
        entries = json.loads(path.read_bytes())
        scans, models, plans = (
            Networks(*map(Network.from_json, entries[kind])) for kind in cls._fields[:3]
        )
        frames, comparator = (Network.from_json(entries[kind]) for kind in cls._fields[3:5])
        return cls(scans, models, plans, frames, comparator, entries["per_decoy_level"])


@cache
def fitted() -> Verifier:
    return Verifier.read(FILE)


def support(log_odds: float) -> float:
    """1 at the odds that trust takes, if there is no rival."""
    return math.exp(_POWER * (log_odds - TRUSTED_LOG_ODDS))


def log_odds_at(support: float) -> float:
    return TRUSTED_LOG_ODDS + math.log(support) / _POWER if support else -math.inf
