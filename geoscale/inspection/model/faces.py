"""One face of a model, as a check measures it."""

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import lazy
from geoscale._tables import some
from geoscale._types import Floats
from geoscale.inspection.model.facets import spread_along
from geoscale.inspection.model.nominal import Nominal
from geoscale.surface.frames import tangent_frames

#: The number of points that stand for a face's area.
_SAMPLES = 500
#: The number of points along its border.
_BORDER_POINTS = 6000
#: The most corners that stand for its extent.
_CORNERS = 150
#: Two directions are parallel above this cosine.
PARALLEL = 1 - 1e-6


class ModelFace:
    """A plane, a cylinder, a cone, a sphere or a free form."""

    def __init__(self, model: Nominal, label: int) -> None:
        assert model.facets is not None
        self.model = model
        self.label = label
        self.shape = model.faces.shapes[label]
        self.kind = "free form" if self.shape is None else self.shape.kind
        self._mesh = model.facets
        self._facets = np.flatnonzero(model.faces.labels == label)
        self.area = float(self._mesh.areas[self._facets].sum())
        self._vertices = self._mesh.vertices[np.unique(self._mesh.faces[self._facets])]

    @classmethod
    def of(cls, model: Nominal, label: int) -> "ModelFace":
        return model.features.cached(("face", int(label)), lambda: cls(model, int(label)))

    @property
    def axis(self) -> Floats:
        """A plane's normal, or the axis of a cylinder or a cone; otherwise zero."""
        return np.zeros(3) if self.shape is None else self.shape.axis

    @property
    def radius(self) -> float:
        """Negative for a hole."""
        return np.inf if self.shape is None else self.shape.radius

    @property
    def has_axis(self) -> bool:
        return self.kind in ("cylinder", "cone")

    def offsets(self, points: Floats) -> tuple[Floats, Floats]:
        """Heights over the true shape, which runs on past the border, and its normals."""
        if self.shape is not None:
            return self.shape.offsets(points)
        return self.model.footings(points)[:2]

    @lazy
    def samples(self) -> Floats:
        """(n, 3) spread over it by area."""
        random = np.random.default_rng(0)
        chosen = random.choice(self._facets, _SAMPLES, p=self._mesh.areas[self._facets] / self.area)
        weights = random.dirichlet(np.ones(3), _SAMPLES)[..., None]
        points = (weights * self._mesh.vertices[self._mesh.faces[chosen]]).sum(axis=1)
        heights, normals = self.offsets(points)
        return points - heights[:, None] * normals

    @lazy
    def corners(self) -> Floats:
        """Some of its vertices, among which are the furthest in each of its own directions."""
        frame = tangent_frames(self.axis) if self.axis.any() else np.eye(3)
        along = self._vertices @ np.r_[frame, frame[:1] + frame[1:2], frame[:1] - frame[1:2]].T
        furthest = self._vertices[np.r_[along.argmin(axis=0), along.argmax(axis=0)]]
        return np.vstack([furthest, some(self._vertices, _CORNERS)])

    @lazy
    def ends(self) -> Floats:
        """The ends (2, 3) of its axis, a sphere's centre (1, 3), or else its corners."""
        if self.shape is None or self.kind == "plane":
            return self.corners
        if self.kind == "sphere":
            return self.shape.centre[None]
        along = (self._vertices - self.shape.centre) @ self.axis
        return self.shape.centre + np.outer([along.min(), along.max()], self.axis)

    @lazy
    def centre(self) -> Floats:
        if self.shape is None:
            return self.samples.mean(axis=0)
        return self.shape.centre if self.kind == "plane" else self.ends.mean(axis=0)

    @lazy
    def size(self) -> float:
        """The distance of its furthest corner from `centre`."""
        return float(np.linalg.norm(self._vertices - self.centre, axis=1).max())

    @lazy
    def _sides(self) -> Floats:
        """(2, k, 3) the starts and ends of the sides of its border."""
        facets = self._mesh.faces[self._facets]
        twins = self._mesh.twins.reshape(-1, 3)[self._facets]
        is_border = (twins < 0) | (self.model.faces.labels[twins // 3] != self.label)
        return self._mesh.vertices[[facets[is_border], np.roll(facets, -1, axis=1)[is_border]]]

    @lazy
    def _border(self) -> tuple[KDTree, Floats]:
        starts, ends = self._sides
        length = np.linalg.norm(ends - starts, axis=1).sum()
        points, owners = spread_along(starts, ends, length / _BORDER_POINTS)
        return KDTree(points), self._sides[:, owners]

    def from_border(self, places: Floats) -> Floats:
        """The distances of some places from its border; ∞ if it has none."""
        if not self._sides.size:
            return np.full(len(places), np.inf)
        tree, sides = self._border
        starts, ends = sides[:, tree.query(places)[1]]
        steps = ends - starts
        shares = (np.vecdot(places - starts, steps) / np.vecdot(steps, steps)).clip(0, 1)
        return np.linalg.norm(places - starts - shares[:, None] * steps, axis=1)

    @lazy
    def neighbours(self) -> list[int]:
        """The labels of the faces that it shares an edge with."""
        twins = self._mesh.twins.reshape(-1, 3)[self._facets]
        labels = np.unique(self.model.faces.labels[twins[twins >= 0] // 3])
        return labels[labels != self.label].tolist()

    @lazy
    def place(self) -> Floats:
        """A point on it that is far from its border."""
        return self.samples[self.from_border(self.samples).argmax()]

    def opposite(self) -> "ModelFace | None":
        """The parallel plane that a plane looks at, as across a slot; or else that behind it."""
        for side in (1, -1):
            rays = np.tile(side * self.axis, (len(self.samples), 1))
            runs = self.model.runs(self.samples, rays)
            is_hit = np.isfinite(runs)
            if is_hit.mean() > 0.5:
                ends = self.samples[is_hit] + runs[is_hit, None] * rays[is_hit]
                labels = self.model.faces.labels[self.model.footings(ends).facets]
                other = ModelFace.of(self.model, int(np.bincount(labels).argmax()))
                if other.kind == "plane" and other.axis @ self.axis < -PARALLEL:
                    return other
        return None
