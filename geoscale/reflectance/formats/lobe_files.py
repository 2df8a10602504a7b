"""A DSBRDF's lobes as JSON."""

import json
import re
from pathlib import Path

import numpy as np

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.storage import (
    blamed_on_format,
    naming,
    read_text,
)
from geoscale.reflectance.materials.lobes import Lobe, LobeSum

#: What a file calls its format.
_FORMAT = "geoscale dsbrdf"
#: The version that is written. Version 1 has no azimuthal terms and no attenuation.
_VERSION = 2


def json_of(brdf: LobeSum) -> str:
    """A line for each curve, after a summary that is for people and is not read back."""
    lobes = [
        {
            "at_normal_incidence": {
                name: [float(f"{x:.4g}") for x in each]
                for name, each in (("kappa", lobe.kappa()), ("gamma", lobe.gamma()))
            },
            "log_kappa": lobe.log_kappa.tolist(),
            "log_gamma": lobe.log_gamma.tolist(),
            **({"azimuthal": lobe.azimuthal.tolist()} if lobe.azimuthal.any() else {}),
        }
        for lobe in brdf.lobes
    ]
    facts = {
        "format": _FORMAT,
        "version": _VERSION,
        "grazing": brdf.grazing.tolist(),
        "lobes": lobes,
        **({} if brdf.attenuation is None else {"attenuation": brdf.attenuation.tolist()}),
    }
    return re.sub(r"\s+(?=[-\d])|(?<=\d)\s+(?=\])", " ", json.dumps(facts, indent=2)) + "\n"


def read_lobes(path: AnyPath) -> LobeSum:
    with (
        naming(Path(path)),
        blamed_on_format("JSON of a DSBRDF", LookupError, TypeError, RecursionError),
    ):
        facts = json.loads(read_text(Path(path)))
        if not isinstance(facts, dict) or facts.get("format") != _FORMAT:
            raise InputError("it is not a geoscale DSBRDF")
        if facts["version"] not in (1, _VERSION):
            raise InputError(f"it is a DSBRDF of version {facts['version']}; update geoscale")
        lobes = [
            Lobe(each["log_kappa"], each["log_gamma"], each.get("azimuthal", np.zeros((2, 3, 6))))
            for each in facts["lobes"]
        ]
        return LobeSum(lobes, facts["grazing"], facts.get("attenuation"))
