"""Samples of a BRDF as a table of text."""

from pathlib import Path

import numpy as np

from geoscale._tables import sums_by
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.io.delimited import read_table
from geoscale.io.headers import Header, Vocabulary, unit_of
from geoscale.reflectance.formats.spectra import rgb_weights
from geoscale.reflectance.materials.angles import half_difference
from geoscale.reflectance.materials.measured import DARK, Samples

#: What may follow θ or φ in a title: for the half, difference, incoming and outgoing angles.
_ENDS = {
    "h": ["h", "half"],
    "d": ["d", "diff"],
    "i": ["i", "in", "inc", "incident", "l", "light"],
    "o": ["o", "out", "r", "ref", "reflected", "s", "scatter", "v", "view"],
}
#: Each column's titles, in lower case without punctuation or units.
_TITLES = {
    **{f"theta_{k}": [w + e for w in ("theta", "θ") for e in ends] for k, ends in _ENDS.items()},
    **{f"phi_{k}": [w + e for w in ("phi", "φ") for e in _ENDS[k]] for k in "dio"},
    "phi": ["phi", "φ", "dphi", "deltaphi", "azimuth", "relativeazimuth"],
    "r": ["r", "red"],
    "g": ["g", "green"],
    "b": ["b", "blue"],
    "value": ["value", "brdf", "f", "fr"],
    "wavelength": ["wavelength", "wavelengthnm", "wavelengthum", "lambda", "lambdanm", "wl", "nm"],
}
_TITLES["theta_i"] += ["aoi", "incidence", "incidenceangle", "incidentangle", "angleofincidence"]
_TITLES["theta_o"] += ["viewangle", "viewingangle", "scatterangle", "detectorangle"]
#: The column that each title stands for.
_ALIASES = {title: name for name, titles in _TITLES.items() for title in titles}
#: The columns that a table of half and difference angles needs.
_HALF = {"theta_h", "theta_d"}
#: The columns that a table of incoming and outgoing angles needs.
_PAIR = {"theta_i", "theta_o"}
#: The radians in a unit, by the first letters of its name.
_UNITS = {"deg": np.pi / 180, "°": np.pi / 180, "rad": 1.0}
#: Wavelengths under this are in micrometres.
_MICROMETRES = 30.0
#: In the plane of incidence, the mirror side is the one that is this many times as bright.
_BRIGHTER = 1.2
#: Rows that repeat their angles are repeated measurements if they agree within this, in ln f.
_REPEATABLE = 0.15


def read_samples(path: Path) -> Samples:
    header, cells = read_table(path, Vocabulary(_ALIASES, [_HALF, _PAIR]))
    numeric = [place for place, each in cells.items() if each.dtype.kind != "U"]
    table = np.stack(
        [cells[place] for place in (header.names if header else numeric)], 1, dtype=float
    )
    table = table[np.isfinite(table).all(axis=1)]
    if not len(table):
        raise InputError("there are no measured values")
    columns = dict(
        zip(header.names.values() if header else _bare_names(table), table.T, strict=True)
    )
    if header is not None:
        _check_header(header, {place: cells[place] for place in numeric})
    values = np.stack([columns[name if name in columns else "value"] for name in "rgb"], axis=1)
    angles = {name: each for name, each in columns.items() if name.startswith(("theta", "phi"))}
    _, firsts, groups = np.unique(
        np.array(list(angles.values())).T, axis=0, return_index=True, return_inverse=True
    )
    if "wavelength" in columns:
        values = _colors(groups.ravel(), columns["wavelength"], values.mean(axis=1))
        angles = {name: each[firsts] for name, each in angles.items()}
    else:
        _check_repeats(groups.ravel(), values, list(angles))
    theta_h, theta_d, phi_d = _half_difference(_in_radians(angles, header), values)
    return Samples(theta_h, theta_d, values, phi_d)


def _check_header(header: Header, numbers: dict[int, Floats]) -> None:
    """A column that is not known may be passed over, unless it might be the missing azimuth."""
    names = set(header.names.values())
    listed = ", ".join(map(repr, header.titles))[:200]
    if not (names >= set("rgb") or "value" in names):
        raise InputError(f"its header has {listed}, but neither r, g and b nor value")
    if names >= _HALF or names & {"phi_o", "phi"}:
        return
    for place, column in numbers.items():
        counts = np.array_equal(np.diff(column), np.ones(len(column) - 1))
        if place not in header.names and np.nanmax(np.abs(column)) > 1 and not counts:
            raise InputError(
                f"its header has {listed}, which names no azimuth and a column that is not "
                "understood; name that phi_o if it is the azimuth, or delete it"
            )


def _bare_names(table: Floats) -> list[str]:
    """Five columns are θh, θd and RGB, unless the last three might be two angles and a value."""
    if table.shape[1] == 5:
        logs = np.log(table[(table[:, 2:] >= 0).all(axis=1), 2:] + DARK)
        # A material's channels rise and fall together, or all stay level.
        if not len(logs) or np.diff(logs).std(axis=0).max() <= max(
            0.75 * logs.std(axis=0).max(), 0.2
        ):
            return ["theta_h", "theta_d", "r", "g", "b"]
    raise InputError(
        f"its {table.shape[1]} columns could mean several things; it needs a header that names "
        "theta_h and theta_d, or theta_i and theta_o with any azimuths, and r, g, b or value"
    )


def _colors(groups: Integers, wavelengths: Floats, values: Floats) -> Floats:
    """(groups, 3) from the spectrum of each group of rows; −1 if it has no measured value."""
    nanometres = wavelengths * (1000 if wavelengths.max() < _MICROMETRES else 1)
    bands, places = np.unique(nanometres, return_inverse=True)
    weights = rgb_weights(bands)
    colors = np.full((groups.max() + 1, 3), -1.0)
    order = np.flatnonzero(values >= 0)[np.argsort(groups[values >= 0], kind="stable")]
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else []:
        counts, sums = (
            np.bincount(places[rows], each, len(bands)) for each in (None, values[rows])
        )
        spectrum = np.interp(bands, bands[counts > 0], sums[counts > 0] / counts[counts > 0])
        colors[groups[rows[0]]] = np.maximum(weights @ spectrum, 0)
    return colors


def _check_repeats(groups: Integers, values: Floats, names: list[str]) -> None:
    """Rows that differ at the same angles have a column that was not understood."""
    measured = (values >= 0).all(axis=1)
    groups = groups[measured]
    logs = np.log(values[measured].mean(axis=1) + DARK)
    counts, sums = sums_by(groups, np.column_stack([np.ones(len(logs)), logs]))[groups].T
    repeated = counts > 1
    if 2 * repeated.sum() > len(logs) and np.std((logs - sums / counts)[repeated]) > _REPEATABLE:
        raise InputError(
            f"its rows have different values at the same {', '.join(names)}; name the column that "
            "tells them apart phi_i, phi_o, phi_d or wavelength, or keep only one set of rows"
        )


def _in_radians(angles: dict[str, Floats], header: Header | None) -> dict[str, Floats]:
    """By the unit in a column's title, or else by that of the others, or else by the numbers."""
    titles = (
        {} if header is None else {name: header.titles[at] for at, name in header.names.items()}
    )
    stated = {
        name: _UNITS.get((unit_of(titles.get(name, "")) or "").strip()[:3]) for name in angles
    }
    polar = [each for name, each in angles.items() if name.startswith("theta")]
    # No measurement stays within 1.6° of the normal, so the unit shows in the numbers.
    shown = np.pi / 180 if np.abs(polar).max() > np.pi / 2 + 1e-3 else 1.0
    usual = next(filter(None, stated.values()), shown)
    return {name: each * (stated[name] or usual) for name, each in angles.items()}


def _half_difference(angles: dict[str, Floats], values: Floats) -> tuple[Floats, Floats, Floats]:
    if set(angles) >= _HALF:
        turns = angles.get("phi_d", angles.get("phi", np.full(len(values), np.pi / 2)))
        return angles["theta_h"], angles["theta_d"], turns
    theta_i, theta_o = angles["theta_i"], angles["theta_o"]
    if max(np.abs(theta_i).max(), np.abs(theta_o).max()) > np.pi / 2 + 1e-3:
        raise InputError("theta_i and theta_o must lie within 90° of the normal")
    if "phi_o" in angles or "phi" in angles:
        turns = angles["phi_o"] - angles.get("phi_i", 0.0) if "phi_o" in angles else angles["phi"]
    elif "phi_d" in angles or np.ptp(angles.get("phi_i", 0.0)):
        raise InputError(f"its header has {', '.join(angles)}, and needs phi_o too")
    else:
        turns = np.full(len(values), _in_plane_turn(theta_i * theta_o, values))
    return half_difference(_direction(theta_i, np.zeros(len(values))), _direction(theta_o, turns))


def _in_plane_turn(products: Floats, values: Floats) -> float:
    """φo − φi. The mirror direction has θi's sign, unless the values show otherwise."""
    same, opposite = (values[side].max(initial=0) for side in (products > 0, products < 0))
    return 0.0 if opposite > _BRIGHTER * same else np.pi


def _direction(theta: Floats, phi: Floats) -> Floats:
    return np.stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)], -1)
