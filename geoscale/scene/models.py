"""The fitted networks of up and of a layout. `benchmarks.fitting.layouts` fits them."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.verdict.verifier import Network

#: The file that the package ships.
MODELS = Path(__file__).parent / "data/models.json"
#: A class's chance is taken to be at least this, which limits what a photograph can overrule.
_LEAST_CHANCE = 0.02


class LayoutModels(NamedTuple):
    """Each gives log-odds."""

    up: Network  #: that a direction is up
    level: Network  #: that a plane is the floor or the ceiling
    strip: Network  #: that an upright strip of a plane is wall
    wall: Network  #: that a side of an outline is a wall
    layout: Network  #: that a layout is right


@cache
def fitted_models() -> LayoutModels:
    entries = json.loads(MODELS.read_bytes())
    return LayoutModels(*(Network.from_json(entries[name]) for name in LayoutModels._fields))


def log_odds_of(network: Network, measurements: Mapping[str, Floats]) -> Floats:
    """(n,) for measurements that are each (n,)."""
    return network(np.column_stack([measurements[name] for name in network.names]))


def class_log_odds(chance: Floats, against: Floats) -> Floats:
    """What a photograph adds to the log-odds that shape gives. With both chances 0, nothing."""
    return np.log((chance + _LEAST_CHANCE) / (against + _LEAST_CHANCE))
