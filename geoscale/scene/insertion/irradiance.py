"""A frame's irradiance as a sum: of its own surfaces' light, of patches of sky, and of lamps.

The first is known, since the photograph shows it. The weights of the others are fitted. All is in
grey, and over π, so that a radiance over an irradiance is an albedo.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from geoscale._tables import sphere_points
from geoscale._types import Floats, Integers
from geoscale.scene.insertion.shading import Shading
from geoscale.scene.insertion.transport import Sites, Transport, batches, cosine_directions, matte

#: The soft patches that the sky is made of.
PATCHES = 20
#: A patch falls off as exp(κ cos), with this κ.
_SHARPNESS = 8.0
#: The rays of a pixel.
_RAYS = 96
#: The points that stand for the sources of light in the picture.
_SOURCES = 32
#: No pixel gets more than so many times what a lamp gives the object.
_NEAREST = 30.0
#: The usual albedo of the brightest parts of a room.
USUAL = 0.65
#: The share of a room that stays under that albedo.
BRIGHTEST = 0.78
#: The spread of that albedo among rooms, in logarithms.
SPREAD = 0.2
#: The radiance of a white that faces a lamp, over that of the picture's brightest parts.
_STRONGEST = 3.0
#: The shares of the unknown light that a lamp is tried with.
_SHARES = 0.3, 0.6, 0.85, 0.98
#: The weight of the assumption that the sky is even.
_EVEN = 3.0
#: The weight of the assumption that the sky is about as bright as the picture.
_ALIKE = 1.5
#: The sky's radiance in closed rooms, over the picture's.
_SKY = 0.75
#: Added to that ratio before its logarithm is taken.
_FLOOR = 0.3
#: Where that logarithm is off by more than this, the assumption counts less.
_SKY_SPREAD = 0.25
#: The Gauss–Newton steps.
_STEPS = 3


def patches(directions: Floats) -> Floats:
    """(..., PATCHES) each patch's share of the sky in directions (..., 3)."""
    weights = np.exp(_SHARPNESS * directions @ sphere_points(PATCHES).T, dtype=np.float32)
    return weights / weights.sum(axis=-1, keepdims=True)


def gathered(transport: Transport, sites: Sites, bright: float) -> tuple[Floats, Floats]:
    """(n, 3) the irradiance from the frame, and (n, PATCHES) that from each patch of the sky."""
    frame, random, bounced, sky = transport.frame, np.random.default_rng(0), [], []
    grey = transport.radiance.mean(axis=1, keepdims=True)
    capped = transport.radiance * (bright / np.maximum(grey, bright))
    excess = (transport.radiance - capped)[: frame.depth.size].reshape(frame.radiance.shape)
    excess *= frame.is_seen[..., None]
    for batch in batches(sites, _RAYS):
        directions = cosine_directions(batch.normals, _RAYS, random)
        found = transport.arrivals(batch, directions)
        bounced.append(capped[found.cells].mean(axis=1))
        sky.append((found.is_open[:, None] @ patches(directions))[:, 0] / _RAYS)
    return np.vstack(bounced) + _from_sources(transport, sites, excess), np.vstack(sky)


def _from_sources(transport: Transport, sites: Sites, excess: Floats) -> Floats | float:
    """Few rays would meet a window or a lamp in the picture, so rays are aimed at them."""
    frame, pixels = transport.frame, np.nonzero(excess.any(axis=2))
    if not len(pixels[0]):
        return 0.0
    points, normals = frame.points[pixels], frame.normals[pixels]
    slants = np.maximum(-np.vecdot(points, normals) / points[:, 2], 0.2)
    areas = (points[:, 2] / frame.camera.matrix[0, 0]) ** 2 / slants
    chosen = evenly_by(excess[pixels].sum(axis=1) * areas, _SOURCES)
    directions, falloffs = transport.lamplight(sites, 0.97 * points[chosen])
    falloffs = np.minimum(falloffs, _SOURCES / areas.sum())
    falloffs *= np.maximum(-np.vecdot(directions, normals[chosen]), 0)
    return np.outer((matte(sites, directions) * falloffs).mean(axis=1), areas @ excess[pixels])


def evenly_by(weights: Floats, count: int) -> Integers:
    """So many indices, each as often as its weight asks."""
    sums = np.cumsum(weights)
    return np.searchsorted(sums, (np.arange(count) + 0.5) / count * sums[-1])


class IrradianceModel:
    """A lamp is named by its arm from a centre, and its weight is its irradiance there."""

    def __init__(self, transport: Transport, shading: Shading, centre: Floats) -> None:
        self.transport, self.shading, self.centre = transport, shading, centre
        self.sites = transport.sites(shading.pixels)
        bounced, self.sky = (
            shading.blur @ each for each in gathered(transport, self.sites, shading.bright)
        )
        self.shown = shading.shown.mean(axis=1)
        colors = shading.shown / shading.shown.sum(axis=1, keepdims=True)
        #: The most that a lamp is expected to weigh. Nothing else bounds one that lights little.
        self.strongest = _STRONGEST * float(np.quantile(self.shown, 0.98))
        self.bounced = np.vecdot(bounced, colors) + shading.dark

    def lamps(self, arms: Floats) -> Floats:
        """(n, k) the irradiance from lamps (k, 3) that weigh 1."""
        parts = []
        for batch in batches(self.sites, len(arms)):
            directions, falloffs = self.transport.lamplight(batch, self.centre + arms)
            falloffs = np.minimum(falloffs * np.vecdot(arms, arms), _NEAREST)
            parts.append(np.pi * matte(batch, directions) * falloffs)
        return np.vstack(parts).astype(np.float32)

    def tried(self, lamps: Floats) -> tuple[Floats, Floats]:
        """Each lamp (n, k) alone under an even sky, so bright that the albedos are usual.

        It gives the misfits (k, blocks), and the weights (k, 2) of the sky and of the lamp.
        """
        sky = self.sky.sum(axis=1, keepdims=True)
        some = np.flatnonzero(~self.shading.is_source)[::7]
        lacking = (self.shown / USUAL - self.bounced)[some, None]
        misfits, weights = [], []
        for share in _SHARES:
            of_sky = (1 - share) / (sky.mean() + 1e-3)
            of_lamps = share / (lamps.mean(axis=0) + 1e-3)
            mixed = of_sky * sky + of_lamps * lamps
            gains = np.quantile(lacking / (mixed[some] + 1e-3), BRIGHTEST, axis=0)
            gains = np.maximum(gains, 0.1 * self.shading.mean)
            of_sky = gains * of_sky
            of_lamps = np.minimum(gains * of_lamps, self.strongest)
            irradiance = self.bounced[:, None] + of_sky * sky + of_lamps * lamps
            misfits.append(self.shading.misfits(self.shown[:, None] / irradiance).T)
            weights.append(np.column_stack([of_sky, of_lamps]))
        best = np.sum(misfits, axis=2).argmin(axis=0), np.arange(lamps.shape[1])
        return np.array(misfits)[best], np.array(weights)[best]

    def albedos(self, lamps: Floats, weights: Floats) -> Floats:
        """(n,) for the weights of the sky's patches and then of lamps (n, k)."""
        return self.shown / (
            self.bounced + self.sky @ weights[:PATCHES] + lamps @ weights[PATCHES:]
        )

    def fitted(self, lamps: Floats, start: Floats, counts: Floats, usual: float) -> Floats:
        """Those weights, by Gauss-Newton, with each block counted as so many measurements."""
        shading, unit = self.shading, self.shading.mean
        columns = unit * np.hstack([self.sky, lamps])
        weights = start / unit
        strengths = shading.weights * len(counts) * counts[shading.blocks]
        for _ in range(_STEPS):
            irradiance = self.bounced + columns @ weights
            logs = np.log(self.shown / irradiance)
            slopes = columns / irradiance[:, None]
            steps, tolerances = shading.steps(logs), shading.tolerances
            roots = np.sqrt(strengths) * tolerances / (steps**2 + tolerances**2)
            rows, errors = self._assumptions(weights, logs - np.log(usual), slopes)
            rows = np.vstack([roots[:, None] * shading.steps(slopes), rows])
            errors = np.concatenate([roots * steps, errors])
            root = cholesky(rows.T @ rows + 0.02 * np.eye(len(weights)))
            target = root @ weights + solve_triangular(root, errors @ rows, trans="T")
            change = nnls(root, target, maxiter=100 * len(weights))[0] - weights
            # The logarithm is far from linear where a step takes most of the light away.
            weights = weights + change * 0.7 / max(-np.quantile(slopes @ change, 0.01), 0.7)
        return unit * weights

    def _assumptions(
        self, weights: Floats, excess: Floats, slopes: Floats
    ) -> tuple[Floats, Floats]:
        """Equations for a change of the weights. `excess` is of the log albedos over the usual."""
        low, high = np.quantile(
            excess[~self.shading.is_source], [BRIGHTEST - 0.12, BRIGHTEST + 0.12], method="nearest"
        )
        is_top = (excess >= low) & (excess <= high)
        even = np.eye(PATCHES, len(weights))
        mean = self.sky.sum(axis=0) @ even / (self.sky.sum() + 1e-300)
        even = (even - even.mean(axis=0)) * np.sqrt(_EVEN) / (1 + weights[:PATCHES].mean())
        level = mean @ weights + _FLOOR
        lack = np.log((_SKY + _FLOOR) / level)
        root = np.sqrt(_ALIKE / (_SKY_SPREAD**2 + lack**2))
        weak = (np.arange(len(weights)) >= PATCHES) * self.shading.mean / self.strongest
        rows = np.vstack([slopes[is_top].mean(axis=0) / SPREAD, root * mean / level, weak, even])
        return rows, np.r_[excess[is_top].mean() / SPREAD, root * lack, -rows[2:] @ weights]
