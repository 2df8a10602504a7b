"""Materials on disk: which format a name stands for; MERL's tables, and lobes as JSON."""

import json
import re
from pathlib import Path

import numpy as np

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.storage import (
    blamed_on_format,
    naming,
    read_bytes,
    read_text,
    replacing,
    suffix_of,
)
from geoscale.reflectance.formats.glsl import glsl_of
from geoscale.reflectance.formats.rgl import read_rgl
from geoscale.reflectance.formats.text import read_samples
from geoscale.reflectance.materials.angles import cosines
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.materials.dsbrdf import DSBRDF, Lobe
from geoscale.reflectance.materials.measured import PHI_D, THETA_D, THETA_H, Samples, Table

#: MERL's stored values times these are in 1/sr.
_SCALES = np.array([1.0, 1.15, 1.66]) / 1500
_SHAPE = 90, 90, 180
_FORMAT, _VERSION = "geoscale dsbrdf", 2


def read_brdf(path: AnyPath) -> Samples:
    """Read a measured material from MERL's `.binary` or a `.slice`, RGL's `.bsdf`, or `.csv`.

    Returns
    -------
    Samples
        With angles (n,) in radians, and linear RGB values (n, 3) in 1/sr.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> reflectance.read_brdf("data_samples/reflectance/paint.csv").values.shape
    (1500, 3)
    """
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


READERS = {
    ".binary": _read_merl,
    ".slice": _read_slice,
    ".bsdf": read_rgl,
    ".csv": read_samples,
    ".tsv": read_samples,
    ".txt": read_samples,
}


def write_brdf(path: AnyPath, brdf: BRDF) -> None:
    """Write any material as MERL's `.binary` or as `.glb`; a DSBRDF also as `.json` or `.glsl`.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> reflectance.write_brdf("grey.json", reflectance.DSBRDF.matte(0.4))
    >>> reflectance.DSBRDF.load("grey.json").albedo().round(2).tolist()
    [0.4, 0.4, 0.4]
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".binary":
        content = (
            np.array(_SHAPE, "<i4").tobytes()
            + np.moveaxis(_stored(brdf), -1, 0).astype("<f8").tobytes()
        )
    elif suffix == ".json" and isinstance(brdf, DSBRDF):
        content = _as_json(brdf).encode()
    elif suffix == ".glsl" and isinstance(brdf, DSBRDF):
        content = glsl_of(brdf).encode()
    elif suffix == ".glb":
        from geoscale.reflectance.formats.gltf import ball_glb, fit_gltf

        content = ball_glb(brdf.to_gltf() if isinstance(brdf, DSBRDF) else fit_gltf(brdf))
    else:
        raise InputError(
            f"{path}: a material is written as .binary or .glb and a DSBRDF also as .json or .glsl"
        )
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


def read_dsbrdf(path: AnyPath) -> DSBRDF:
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
        return DSBRDF(lobes, facts["grazing"], facts.get("attenuation"))
