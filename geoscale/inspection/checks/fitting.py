"""A face of the model, fitted to the points that were measured on it.

The face may move as a rigid body and, if it is round, grow. Every later step is linear in those
small motions. So the uncertainty of the fit is carried as a set of *draws* from its covariance: row
0 of every such array is the estimate, and a check's scatter over the others is its uncertainty.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geoscale._compiled import lazy
from geoscale._tables import middle, some
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.icp.refinement import REACH
from geoscale.features.primitives.exact import Cone
from geoscale.inspection.deviations.judgement import SurfaceVerdict
from geoscale.inspection.model.faces import ModelFace
from geoscale.inspection.model.nominal import Nominal, beyond, hull_planes
from geoscale.inspection.neighbourhoods import spreads_of
from geoscale.surface.frames import tangent_frames
from geoscale.surface.transforms import normalised

#: The number of draws. Their quantile at 95 % is then right to a tenth.
_DRAWS = 128
#: The most points of a face that are used.
_MOST_POINTS = 30_000
#: A face needs this many more points than its fit has parameters.
_SPARE = 2
#: With fewer points than this, its margin is only what the noise calls for.
_FEW = 12
#: The margin along a face's border is at least this many times the noise.
_MARGIN_PER_NOISE = 5.0
#: It is also at least this share of the scan's `Noise.reach`.
_MARGIN_PER_REACH = 0.25
#: But it leaves out no more than this share of the face.
_MOST_MARGIN = 0.4
#: A round face is sought within this share of its radius.
_SEARCHED = 0.8
#: A point is on a face if it is within this many times the noise.
_ON = 3.5
#: A point that is off its face counts only if its neighbours face that way within this cosine.
_FACING = 0.9
#: Faces that meet at a cosine below this make an edge.
_EDGE = 0.9
#: The steps of a robust fit.
_STEPS = 6
#: A motion moves a face if its eigenvalue is above this share of the largest.
_MOVES = 1e-8
#: The largest window of a filter. Noise of σ then leaves a range of about σ.
_LARGEST_WINDOW = 49
#: A face is filtered with at least this many windows.
_WINDOWS = 40
#: The number of places at which a filtered face is known.
_PROBES = 1200
#: The number of its most deviant points that are added to those.
_EXTREMES = 100
#: A line on a face has the points within this many times the scan's `Noise.reach`.
_LINE = 1.5


class NotMeasuredError(Exception):
    """Its text ends the sentence "It is not measured, since ..."."""


class Filtered(NamedTuple):
    """A face's form with the noise filtered out."""

    places: Floats  #: (k, 3) on the model
    normals: Floats  #: (k, 3)
    residuals: Floats  #: (k,) from the fitted shape
    noise: float  #: about the range that noise alone leaves in those


def slopes_of(model: Nominal, places: Floats, normals: Floats) -> Floats:
    """(n, 6) how far each motion moves places along their normals.

    A motion is a turn about the model's centre, as its speed at the model's width, and a shift.
    """
    return np.hstack([np.cross((places - model.centre) / model.width, normals), normals])


def shifts_of(model: Nominal, motions: Floats, places: Floats) -> Floats:
    """(m, n, 3) how some motions (m, 6) move some places."""
    arms = (places - model.centre) / model.width
    return np.cross(motions[:, None, :3], arms) + motions[:, None, 3:]


@dataclass(frozen=True, eq=False)
class FittedFace:
    face: ModelFace
    members: Integers  #: its points among the scan's
    places: Floats  #: (n, 3) under those, on the model
    normals: Floats  #: (n, 3) there
    residuals: Floats  #: (n,) from the fitted shape
    motions: Floats  #: (draws, 6) from the model's face to the fitted one
    #: (draws,) the material that was added to a cylinder or a sphere; for a cone, along its axis.
    growths: Floats
    sigma: float  #: of the white noise that would disturb a fit as much as the scan's does
    samples: Floats  #: (k, 3) spread over as much of the face as is to be measured
    seen: float  #: the share of those that has points
    reach: float  #: within which a place has points

    def heights(self, places: Floats, normals: Floats) -> Floats:
        """(draws, n) of the fitted shape over the model's."""
        moved = self.motions @ slopes_of(self.face.model, places, normals).T
        return moved + np.outer(self.growths, _growth(self.face, places))

    @lazy
    def _tree(self) -> KDTree:
        return KDTree(self.places)

    def filtered(self, largest: int = _LARGEST_WINDOW, count: int = _PROBES) -> Filtered:
        """Medians of the residuals, at some points and at the corners that are near any."""
        window = int(np.clip(len(self.places) // _WINDOWS, 3, min(largest, _LARGEST_WINDOW))) | 1
        rows = np.arange(len(self.places))
        rows = np.union1d(some(rows, count), np.argsort(-np.abs(self.residuals))[:_EXTREMES])
        corners = self.face.corners
        places = np.vstack([self.places[rows], corners[self._tree.query(corners)[0] < self.reach]])
        residuals = np.median(self.residuals[self._tree.query(places, window)[1]], axis=1)
        # The range of m normal values is about 2 √(2 ln m) σ, and a median has 1.25 σ / √window.
        independent = max(min(len(self.places) / window, len(rows)), 3)
        noise = 2.5 * self.sigma * np.sqrt(2 * np.log(independent) / window)
        return Filtered(places, self.face.offsets(places)[1], residuals, float(noise))


def fit_face(found: SurfaceVerdict, face: ModelFace, outline: Floats | None) -> FittedFace:
    """By least squares, to the points that are on it, less a margin along its border."""
    fit = _FaceFit(found, face, outline)
    labels = found.model.faces.labels
    near = np.flatnonzero(~found.ignored & _is_near(face, found.points))
    is_own = labels[found.footings.facets[near]] == face.label
    own = fit.inner(some(near[is_own], _MOST_POINTS))
    others = near[:0]
    if face.has_axis or face.kind == "sphere":
        # In thin sheet, the wall of a hole that has moved is nearer to the sheet's faces.
        others = near[~is_own & (np.abs(found.footings.distances[near]) > fit.noise * _ON)]
        others = others[
            np.abs(face.offsets(found.points[others])[0]) < _SEARCHED * abs(face.radius)
        ]
    if len(own) < _FEW:
        fit.margin = min(fit.margin, _MARGIN_PER_NOISE * fit.noise + found.smear)
        own = fit.inner(np.r_[near[is_own], others])
    fit.settle(own)
    others = others[np.abs(fit.residuals(others)) < _ON * max(fit.scatter, fit.noise)]
    members = fit.inner(np.r_[some(near[is_own], _MOST_POINTS), others])
    members = members[~fit.is_foreign(members)]
    return fit.finished(members)


def _is_near(face: ModelFace, points: Floats) -> Booleans:
    arms = points - face.centre
    return np.vecdot(arms, arms) < (2 * face.size) ** 2


def _growth(face: ModelFace, places: Floats) -> Floats:
    """The height that a growth of 1 adds at some places."""
    if isinstance(face.shape, Cone):
        return (places - face.centre) @ face.axis
    return np.full(len(places), 1.0 * (face.kind in ("cylinder", "sphere")))


class _FaceFit:
    """The parameters are the amounts of the motions that move the face, and then its growth."""

    def __init__(self, found: SurfaceVerdict, face: ModelFace, outline: Floats | None) -> None:
        self.found = found
        self.face = face
        self.outline = outline
        self.noise = max(found.noise.sigma, found.model.lift / _ON)
        margin = max(_MARGIN_PER_NOISE * self.noise, _MARGIN_PER_REACH * found.noise.reach)
        widest = np.quantile(face.from_border(face.samples).clip(max=face.size), _MOST_MARGIN)
        self.margin = min(margin, widest) + found.smear
        slopes = self._slopes(face.samples, face.offsets(face.samples)[1])
        values, vectors = np.linalg.eigh(slopes.T @ slopes)
        self.basis = vectors[:, values > _MOVES * values[-1]]
        self.grows = face.kind in ("cylinder", "sphere", "cone")
        self.parameters = np.zeros(self.basis.shape[1] + self.grows)
        self.scatter = 0.0

    def _slopes(self, places: Floats, normals: Floats) -> Floats:
        """About the face's own centre, so that a small face is well conditioned."""
        return np.hstack([np.cross((places - self.face.centre) / self.face.size, normals), normals])

    def _state(self, members: Integers) -> tuple[Floats, Floats, Floats]:
        """Some points' places on the model, its normals there, and their residuals."""
        motion = self.basis @ self.parameters[: self.basis.shape[1]]
        turn = Rotation.from_rotvec(motion[:3] / self.face.size).as_matrix()
        centre = self.face.centre
        points = (self.found.points[members] - centre - motion[3:]) @ turn + centre
        heights, normals = self.face.offsets(points)
        places = points - heights[:, None] * normals
        return (
            places,
            normals,
            heights - self.grows * self.parameters[-1] * _growth(self.face, places),
        )

    def residuals(self, members: Integers) -> Floats:
        return self._state(members)[2]

    def _columns(self, places: Floats, normals: Floats) -> Floats:
        columns = self._slopes(places, normals) @ self.basis
        return np.column_stack([columns, _growth(self.face, places)]) if self.grows else columns

    def inner(self, members: Integers) -> Integers:
        """Those of some points that lie over the face, within its margin and its outline."""
        places, normals, _ = self._state(members)
        labels = self.found.model.faces.labels[self.found.model.footings(places, normals).facets]
        is_inner = (labels == self.face.label) & (self.face.from_border(places) > self.margin)
        return members[is_inner & self._is_outlined(places)]

    def _is_outlined(self, places: Floats) -> Booleans:
        if self.outline is None:
            return np.ones(len(places), bool)
        start, end = self.outline[:2]
        if len(self.outline) == 2:
            along = ((places - start) @ normalised(end - start)).clip(
                0, np.linalg.norm(end - start)
            )
            gaps = np.linalg.norm(places - start - np.outer(along, normalised(end - start)), axis=1)
            return gaps < _LINE * self.found.noise.reach
        axes = tangent_frames(self.face.offsets(self.outline.mean(axis=0)[None])[1][0])[:2]
        return beyond(hull_planes(self.outline @ axes.T), places @ axes.T) < 0

    def settle(self, members: Integers, is_robust: bool = True) -> None:
        """Gauss–Newton steps, with Tukey's weights if it is robust."""
        if len(members) < len(self.parameters) + _SPARE:
            raise NotMeasuredError("the scan has too few points on {}")
        for _ in range(_STEPS if is_robust else 2):
            places, normals, residuals = self._state(members)
            self.scatter = 1.4826 * middle(np.abs(residuals))
            reach = REACH * max(self.scatter, self.noise) if is_robust else np.inf
            roots = (1 - (residuals / reach) ** 2).clip(0)
            columns = roots[:, None] * self._columns(places, normals)
            self.parameters += np.linalg.lstsq(columns, roots * residuals, rcond=1e-6)[0]

    def is_foreign(self, members: Integers) -> Booleans:
        """The points that are off the face because they are on a neighbour that has moved."""
        found = self.found
        _, normals, residuals = self._state(members)
        is_foreign = np.abs(residuals) > _ON * max(self.scatter, self.noise)
        if not is_foreign.any():
            return is_foreign
        around = found.neighbours.around(members[is_foreign])[1]
        cosines = np.vecdot(found.footings.normals[around], normals[is_foreign, None])
        is_at_edge = (np.abs(cosines) < _EDGE).any(axis=1)
        # The far face of a thin wall is left out of a neighbourhood.
        around = np.where(cosines > 0, around, around[:, :1])
        facing = np.abs(np.vecdot(spreads_of(found.points[around])[1], normals[is_foreign]))
        is_foreign[is_foreign] = is_at_edge | (facing < _FACING)
        return is_foreign

    def finished(self, members: Integers) -> FittedFace:
        self.settle(members, is_robust=False)
        face, model = self.face, self.found.model
        places, normals, residuals = self._state(members)
        tree = KDTree(places)
        sigma = _white_noise(tree, residuals)
        if len(members) < _LARGEST_WINDOW:
            sigma *= np.sqrt(len(members) / (len(members) - len(self.parameters)))
            sigma = max(sigma, self.found.noise.sigma)
        columns = self._columns(places, normals)
        values, vectors = np.linalg.eigh(columns.T @ columns)
        if values[0] < _MOVES**2 * values[-1]:
            raise NotMeasuredError("the scan shows too little of {}")
        draws = np.random.default_rng(face.label).normal(size=(_DRAWS, len(values)))
        draws[0] = 0
        parameters = self.parameters + sigma * draws / np.sqrt(values) @ vectors.T
        local = parameters[:, : self.basis.shape[1]] @ self.basis.T
        turns = local[:, :3] / face.size
        shifts = local[:, 3:] + np.cross(turns, model.centre - face.centre)
        reach = self.found.noise.reach + self.margin
        samples = face.samples[self._is_outlined(face.samples)]
        samples = samples if len(samples) >= _FEW else places
        return FittedFace(
            face,
            members,
            places,
            normals,
            residuals,
            motions=np.hstack([model.width * turns, shifts]),
            growths=self.grows * parameters[:, -1],
            sigma=sigma,
            samples=samples,
            seen=float(np.mean(tree.query(samples)[0] < reach)),
            reach=reach,
        )


def _white_noise(tree: KDTree, residuals: Floats) -> float:
    """From single points and from small groups, since a camera smooths its noise."""
    wide = min(_LARGEST_WINDOW, len(residuals))
    values = residuals[tree.query(some(tree.data, _PROBES), wide)[1]]
    values -= np.median(values, axis=1, keepdims=True)
    small = max(wide // 7, 1)
    groups = np.sqrt(small) * values[:, :small].mean(axis=1)
    scatter = max(np.sqrt(np.mean(values[:, 0] ** 2)), 1.4826 * middle(np.abs(groups)))
    return float(scatter)
