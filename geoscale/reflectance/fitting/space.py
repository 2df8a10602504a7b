"""The space of materials: principal components of their logarithms, and a density over them.

The components are of ln(f + 0.001) on a grid of angles, and not of the lobes' parameters, which
would need every material's lobes to mean the same. Each colour channel counts as a material.
"""

import difflib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from geoscale._compiled import lazy
from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.editing import blended
from geoscale.reflectance.fitting.energy import conserve_energy
from geoscale.reflectance.fitting.lobe_search import fit_lobes
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.materials.lobes import Lobe
from geoscale.reflectance.materials.measured import DARK, GRID, Samples
from geoscale.surface.checks import as_finite

#: The fits of MERL's materials, as `geoscale.training` writes them.
MATERIALS = Path(__file__).parents[1] / "data/materials.npz"
#: The most principal components.
_COMPONENTS = 40
#: How far, in ln f, a new material's samples stray from the best mixture of the known ones.
_MODEL_ERROR = 0.12
#: The error of a completion is that of so many of the most alike channels.
_ALIKE = 24
#: The folds of that cross-validation.
_FOLDS = 10


class MaterialSpace(Mapping[str, DSBRDF]):
    """Materials by name, and the space that they span. `material_space()` is that of MERL's.

    Coordinates are (3, k), a row for each channel, in standard deviations along each component.
    """

    def __init__(self, materials: Mapping[str, DSBRDF]) -> None:
        if len(materials) < 2:
            raise InputError("a space of materials needs at least two")
        self._materials = dict(materials)

    def __getitem__(self, name: str) -> DSBRDF:
        return self._materials[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._materials)

    def __len__(self) -> int:
        return len(self._materials)

    def __repr__(self) -> str:
        return f"<MaterialSpace of {len(self)} materials>"

    def _logs_at(self, *angles: Floats) -> Floats:
        return np.vstack([_logs(each, *angles) for each in self.values()])

    @lazy
    def _tables(self) -> Floats:
        return self._logs_at(*GRID)

    @lazy
    def mean(self) -> Floats:
        """(nodes,) the mean of ln(f + 0.001) on the grid."""
        return self._tables.mean(axis=0)

    @lazy
    def components(self) -> Floats:
        """(k, nodes) what one standard deviation of each coordinate adds to it."""
        _, sizes, directions = np.linalg.svd(self._tables - self.mean, full_matrices=False)
        kept = min(_COMPONENTS, int(np.count_nonzero(sizes > 1e-8 * sizes[0])))
        signs = np.sign(directions[np.arange(kept), np.abs(directions[:kept]).argmax(axis=1)])
        return directions[:kept] * (signs * sizes[:kept])[:, None] / np.sqrt(len(self._tables))

    def project(self, brdf: BRDF) -> Floats:
        """A material's coordinates."""
        return (
            (_logs(brdf, *GRID) - self.mean)
            @ self.components.T
            / np.square(self.components).sum(axis=1)
        )

    def at(self, coordinates: ArrayLike) -> DSBRDF:
        """The material with some coordinates."""
        logs = (
            self.mean
            + as_finite(coordinates, "coordinates", (3, len(self.components))) @ self.components
        )
        return _fitted(logs)

    def log_density(self, brdf: BRDF) -> float:
        """The logarithm of the prior density, a standard normal, at a material's coordinates."""
        return float(-np.sum(self.project(brdf) ** 2 + np.log(2 * np.pi)) / 2)

    def blend(self, first: BRDF, second: BRDF, share: float = 0.5) -> DSBRDF:
        """The material that lies `share` of the way from one to another."""
        if not 0 <= share <= 1:
            raise InputError(f"share must lie between 0 and 1, not {share}")
        return _fitted(np.log(blended(first, second, share, *GRID) + DARK).T)

    def nearest(self, brdf: BRDF, count: int = 1) -> list[tuple[str, float]]:
        """The names of the most alike materials, each with its log-RMS difference."""
        gaps = self._tables.reshape(len(self), -1) - _logs(brdf, *GRID).ravel()
        distances = np.sqrt(np.mean(gaps**2, axis=1)).tolist()
        return sorted(zip(self, distances, strict=True), key=lambda each: each[1])[:count]

    def complete(self, samples: Samples) -> Samples:
        """The most probable values on the whole grid, given a few samples."""
        known = self._logs_at(samples.theta_h, samples.theta_d, samples.phi_d)
        return _on_grid(_completed(known, self._tables, np.log(samples.values + DARK).T))

    def completion_errors(self, samples: Samples) -> Floats:
        """(nodes,) the mean squared error that `complete` makes at these angles, on like materials.

        Each known material is completed from those in the other folds.
        """
        known = self._logs_at(samples.theta_h, samples.theta_d, samples.phi_d)
        folds = np.arange(len(known)) // 3 % _FOLDS
        squares = np.empty(self._tables.shape)
        for fold in np.unique(folds):
            own = folds == fold
            completed = _completed(known[~own], self._tables[~own], known[own])
            squares[own] = (completed - self._tables[own]) ** 2
        gaps = np.square(known[:, None] - np.log(samples.values + DARK).T).mean(axis=2)
        return squares[np.argsort(gaps, axis=0)[:_ALIKE]].mean(axis=(0, 1))


def _completed(known: Floats, tables: Floats, logs: Floats) -> Floats:
    """Regress the rows of `tables` on those of `known`, and apply that to the rows of `logs`."""
    deviations = known - known.mean(axis=0)
    system = deviations @ deviations.T + len(known) * _MODEL_ERROR**2 * np.eye(len(known))
    mixtures = np.linalg.solve(system, deviations @ (logs - known.mean(axis=0)).T)
    return tables.mean(axis=0) + mixtures.T @ (tables - tables.mean(axis=0))


def _logs(brdf: BRDF, *angles: Floats) -> Floats:
    return np.log(brdf.evaluate(*angles) + DARK).T


def _on_grid(logs: Floats) -> Samples:
    return Samples(GRID[0], GRID[1], np.maximum(np.exp(logs.T.clip(max=25)) - DARK, 0))


def _fitted(logs: Floats) -> DSBRDF:
    return conserve_energy(fit_lobes(_on_grid(logs), np.ones(logs.shape[1]), None, True))


@cache
def material_space() -> MaterialSpace:
    """The fits of the 100 materials that Matusik, Pfister, Brand and McMillan measured at MERL.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> space = reflectance.material_space()
    >>> len(space), space.nearest(space["chrome"])[0][0]
    (100, 'chrome')
    """
    with np.load(MATERIALS) as arrays:
        lobes = np.split(arrays["lobes"].astype(float), np.cumsum(arrays["counts"])[:-1])
        parts = zip(arrays["names"].tolist(), lobes, arrays["grazing"], strict=True)
    return MaterialSpace({name: DSBRDF([Lobe(*each) for each in own], p) for name, own, p in parts})


def material(name: str) -> DSBRDF:
    """One of MERL's materials, such as "gold-paint"; `list(material_space())` names them all.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> red, green, blue = reflectance.material("gold-paint").albedo()
    >>> bool(red > green > blue)
    True
    """
    if name.lower() not in (space := material_space()):
        close = difflib.get_close_matches(name.lower(), list(space), cutoff=0.0)
        raise InputError(f"no material is named {name!r}; the closest names are {', '.join(close)}")
    return space[name.lower()]
