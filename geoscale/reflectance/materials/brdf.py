"""What every material can do, whether it is measured or modelled."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from geoscale._compiled import lazy
from geoscale._types import Floats
from geoscale.reflectance.materials.angles import as_directions, half_angles, half_difference
from geoscale.surface.transforms import normalised

#: Edges of the rings of half vectors over which lobes are integrated and sampled.
_RINGS = np.cos(half_angles(257))
#: The sectors of half of each ring.
_SECTORS = 48
#: The share of samples that follow the cosine, so that no direction is left out.
_DIFFUSE = 0.3


class BRDF(ABC):
    """An isotropic material in linear RGB. A subclass gives `evaluate`, and gets the rest.

    Examples
    --------
    >>> import numpy as np
    >>> from geoscale import reflectance
    >>> class Grey(reflectance.BRDF):
    ...     def evaluate(self, theta_h, theta_d, phi_d=np.pi / 2):
    ...         return np.full((*np.broadcast(theta_h, theta_d, phi_d).shape, 3), 0.2 / np.pi)
    >>> Grey().albedo().round(2).tolist()
    [0.2, 0.2, 0.2]
    """

    @abstractmethod
    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        """(..., 3) in 1/sr, without the cosine, for angles in radians."""

    def __call__(self, incoming: ArrayLike, outgoing: ArrayLike) -> Floats:
        """The same for directions (..., 3) about the normal +z; zero below the horizon."""
        values = self.evaluate(*half_difference(incoming, outgoing))
        return values * (
            (np.asarray(incoming)[..., 2:] >= 0) & (np.asarray(outgoing)[..., 2:] >= 0)
        )

    def albedo(self, theta: ArrayLike = 0.0) -> Floats:
        """(..., 3) the share that is reflected of light that comes at `theta` from the normal."""
        return integrated(self, np.asarray(theta, np.float64), len(_RINGS) - 1, _SECTORS)

    def sample(self, outgoing: ArrayLike, random: np.random.Generator) -> tuple[Floats, Floats]:
        """An incoming direction for each outgoing one, drawn mostly where the material is bright.

        With them comes their density in 1/sr. Some lie below the horizon, where the BRDF is zero.
        """
        view = as_directions(outgoing, "outgoing")
        kind, share, turn = random.random((3, *view.shape[:-1]))
        half = _unit(np.interp(share, self._ring_shares, _RINGS), 2 * np.pi * turn)
        mirrored = 2 * np.sum(half * view, axis=-1, keepdims=True) * half - view
        incoming = np.where(
            (kind < _DIFFUSE)[..., None], _unit(np.sqrt(share), 2 * np.pi * turn), mirrored
        )
        return incoming, self.density(incoming, view)

    def density(self, incoming: ArrayLike, outgoing: ArrayLike) -> Floats:
        """The density in 1/sr with which `sample` draws the incoming directions."""
        light, view = as_directions(incoming, "incoming"), as_directions(outgoing, "outgoing")
        half = normalised(light + view)
        ring = np.searchsorted(-_RINGS[1:-1], -np.abs(half[..., 2]))
        of_half = (np.diff(self._ring_shares) / -np.diff(_RINGS))[ring] / (2 * np.pi)
        mirrored = of_half / np.maximum(4 * np.sum(half * view, axis=-1), 1e-12)
        return _DIFFUSE * np.maximum(light[..., 2], 0) / np.pi + (1 - _DIFFUSE) * mirrored

    @lazy
    def _ring_shares(self) -> Floats:
        height = (_RINGS[1:] + _RINGS[:-1]) / 2
        profile = self.evaluate(np.arccos(height), np.radians(30)).mean(axis=-1) + 1e-9
        sums = np.cumsum(profile * height**4 * -np.diff(_RINGS))
        return np.append(0.0, sums / sums[-1])


def integrated(brdf: BRDF, angles: Floats, rings: int, sectors: int) -> Floats:
    """(..., 3) the albedo at some angles, summed over so many rings and sectors of half vectors."""
    edges = np.cos(half_angles(rings + 1))
    half = _unit(
        (edges[1:] + edges[:-1])[:, None] / 2, (np.arange(sectors) + 0.5) * np.pi / sectors
    )
    areas = -np.diff(edges)[:, None] * 2 * np.pi / sectors
    albedos = []
    for fixed in _unit(np.cos(angles.ravel()), np.zeros(angles.size)):
        reflected = 2 * (half @ fixed)[..., None] * half - fixed
        weights = 4 * (half @ fixed) * reflected[..., 2] * areas  # dω = 4 cos θd dh
        albedos.append(np.einsum("ijc,ij->c", brdf(reflected, fixed), weights))
    return np.reshape(albedos, (*angles.shape, 3))


def _unit(height: Floats, turn: Floats) -> Floats:
    radius = np.sqrt(1 - height**2)
    return np.stack(np.broadcast_arrays(radius * np.cos(turn), radius * np.sin(turn), height), -1)
