"""Materials on disk: MERL's tables and their slices, samples as text, and lobes as JSON."""

import json
import re
from pathlib import Path

import numpy as np

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.delimited import read_delimited
from geoscale.io.storage import (
    blamed_on_format,
    naming,
    read_bytes,
    read_text,
    replacing,
    suffix_of,
)
from geoscale.reflectance.angles import cosines, half_difference
from geoscale.reflectance.brdf import BRDF
from geoscale.reflectance.dsbrdf import DSBRDF, Lobe
from geoscale.reflectance.measured import PHI_D, THETA_D, THETA_H, Samples, Table

#: MERL's stored values times these are in 1/sr.
_SCALES = np.array([1.0, 1.15, 1.66]) / 1500
_SHAPE = 90, 90, 180
_FORMAT, _VERSION = "geoscale dsbrdf", 1
_HALF, _PAIR = ("theta_h", "theta_d"), ("theta_i", "phi_i", "theta_o", "phi_o")
_ALIASES = {
    **{
        f"{word}{end}": f"theta_{end[0]}"
        for word in ("theta", "θ")
        for end in ["h", "d", "i", "o", "half", "diff", "in", "out"]
    },
    **{
        f"{word}{end}": f"phi_{end[0]}"
        for word in ("phi", "φ")
        for end in ["d", "i", "o", "diff", "in", "out"]
    },
    **{title: name[0] for name in ("red", "green", "blue") for title in (name, name[0])},
    **dict.fromkeys(["value", "brdf", "f"], "value"),
}


def read_brdf(path: AnyPath) -> Samples:
    """Read a measured material from MERL's `.binary`, a `.slice` of one, or `.csv`."""
    with naming(path := Path(path)):
        path.stat()
        if suffix_of(path) not in READERS:
            raise InputError(f"a measured material's name ends in one of {', '.join(READERS)}")
        return READERS[suffix_of(path)](path)


def _read_merl(path: Path) -> Table:
    data, size = read_bytes(path), 12 + 24 * np.prod(_SHAPE)
    if data[:12] != np.array(_SHAPE, "<i4").tobytes():
        raise InputError("it does not start with 90, 90 and 180, as a MERL table does")
    _check_length(data, int(size))
    return Table(
        np.moveaxis(np.frombuffer(data, "<f8", offset=12).reshape(3, *_SHAPE), 0, -1) * _SCALES
    )


def _read_slice(path: Path) -> Table:
    _check_length(data := read_bytes(path), 90 * 90 * 12)
    return Table(np.frombuffer(data, "<f4").reshape(90, 90, 1, 3).swapaxes(0, 1))


def _check_length(data: bytes, size: int) -> None:
    if len(data) != size:
        fault = "is truncated" if len(data) < size else "is too long"
        raise InputError(f"it {fault}: it has {len(data):,} bytes, not {size:,}")


def _read_text(path: Path) -> Samples:
    names, table = read_delimited(path, _ALIASES, [set(_HALF), set(_PAIR)])
    if not names and table.shape[1] != 5:
        raise InputError(
            f"it needs a header that names {', '.join(_HALF)} (or {', '.join(_PAIR)}), r, g and b"
        )
    table = table[np.isfinite(table).all(axis=1)]
    columns = dict(zip(names or [*_HALF, *"rgb"], table.T, strict=True))
    if not (set("rgb") <= set(columns) or "value" in columns):
        raise InputError("its header names neither r, g and b nor value")
    values = np.stack([columns[name if name in columns else "value"] for name in "rgb"], axis=1)
    polar = [each for name, each in columns.items() if name.startswith("theta")]
    # No measurement stays within 1.6° of the normal, so the unit shows in the numbers.
    unit = np.pi / 180 if np.abs(polar).max(initial=0) > np.pi / 2 + 1e-3 else 1.0
    angles = {name: unit * each for name, each in columns.items()}
    if set(_HALF) <= set(columns):
        return Samples(angles["theta_h"], angles["theta_d"], values, angles.get("phi_d", np.pi / 2))
    theta_h, theta_d, phi_d = half_difference(
        *(_direction(angles[f"theta_{end}"], angles[f"phi_{end}"]) for end in "io")
    )
    return Samples(theta_h, theta_d, values, phi_d)


def _direction(theta: Floats, phi: Floats) -> Floats:
    return np.stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)], -1)


READERS = {
    ".binary": _read_merl,
    ".slice": _read_slice,
    ".csv": _read_text,
    ".tsv": _read_text,
    ".txt": _read_text,
}


def write_brdf(path: AnyPath, brdf: BRDF) -> None:
    """Write any material as MERL's `.binary`, or a DSBRDF's lobes as `.json`."""
    suffix = Path(path).suffix.lower()
    if suffix == ".binary":
        content = (
            np.array(_SHAPE, "<i4").tobytes()
            + np.moveaxis(_stored(brdf), -1, 0).astype("<f8").tobytes()
        )
    elif suffix == ".json" and isinstance(brdf, DSBRDF):
        content = _as_json(brdf).encode()
    else:
        raise InputError(f"{path}: a material is written as .binary or, if it is a DSBRDF, .json")
    with replacing(path) as stream:
        stream.write(content)


def _stored(brdf: BRDF) -> Floats:
    """Bins that were not measured, or lie below the horizon, are −1."""
    if isinstance(brdf, Table):
        bins = np.broadcast_to(brdf.bins, (*_SHAPE, 3))
        return np.where(bins >= 0, bins / _SCALES, -1.0)
    angles = THETA_H[:, None, None], THETA_D[:, None], PHI_D
    return np.where(
        np.minimum(*cosines(*angles))[..., None] >= 0, brdf.evaluate(*angles) / _SCALES, -1.0
    )


def _as_json(brdf: DSBRDF) -> str:
    """A line for each curve, after a summary that is for people and is not read back."""
    lobes = [
        {
            "at_normal_incidence": {
                name: [float(f"{x:.4g}") for x in each]
                for name, each in (("kappa", lobe.kappa()), ("gamma", lobe.gamma()))
            },
            "log_kappa": lobe.log_kappa.tolist(),
            "log_gamma": lobe.log_gamma.tolist(),
        }
        for lobe in brdf.lobes
    ]
    facts = {
        "format": _FORMAT,
        "version": _VERSION,
        "grazing": brdf.grazing.tolist(),
        "lobes": lobes,
    }
    return re.sub(r"\s+(?=[-\d])|(?<=\d)\s+(?=\])", " ", json.dumps(facts, indent=2)) + "\n"


def read_dsbrdf(path: AnyPath) -> DSBRDF:
    with (
        naming(Path(path)),
        blamed_on_format("JSON of a DSBRDF", LookupError, TypeError, RecursionError),
    ):
        facts = json.loads(read_text(Path(path)))
        if not isinstance(facts, dict) or facts.get("format") != _FORMAT:
            raise InputError("it is not a geoscale DSBRDF")
        if facts["version"] != _VERSION:
            raise InputError(f"it is a DSBRDF of version {facts['version']}; update geoscale")
        lobes = [Lobe(each["log_kappa"], each["log_gamma"]) for each in facts["lobes"]]
        return DSBRDF(lobes, facts["grazing"])
