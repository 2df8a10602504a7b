"""The shape attributes of Fouhey, Gupta and Zisserman (2016), measured on a model."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull
from trimesh.bounds import oriented_bounds

from geoscale._tables import sphere_points
from geoscale._types import Floats
from geoscale.alignment.models.symmetry import symmetry
from geoscale.alignment.models.whole import Whole, level_with
from geoscale.errors import InputError
from geoscale.features.described import Features, Matchable, describe
from geoscale.features.primitives.faces import primitives
from geoscale.features.primitives.result import Primitives
from geoscale.scene.shape.contact import contact_of, standing_up
from geoscale.scene.shape.solid import Solid
from geoscale.surface.checks import as_finite
from geoscale.surface.graph.samples import links_from
from geoscale.surface.transforms import normalised

#: A kind of surface counts if it has this share of the area.
_SOME = 0.1
#: A normal within 3° of a plane's, or of its reverse, is on a face too narrow to be found itself.
_PARALLEL = np.cos(np.radians(3))
#: The spacings of the cells on which hollows are sought, as shares of the model's size.
_GRAINS = 0.007, 0.015, 0.03
#: In a hollow, the normals close in by more than this angle from cell to cell.
_HOLLOW = np.radians(3)
#: The least share of a rough surface that lies in hollows.
_ROUGH = 0.2
#: A contact is a point or a line if it ends less bluntly than this.
_BLUNT = 0.7
#: So it is if it has less than this share of the footprint.
_SMALL = 0.025
#: A mainly empty model fills less than this share of its hull.
_FILLED = 0.5
#: How far a thin part reaches at least, over the model's size.
_REACH = 0.12
#: The shortest side of a cubic model's box over its longest, at least.
_CUBIC = 2 / 3
#: Over the model's width: how far a point's mirror image may be from the surface.
_MIRRORED = 0.01
#: A surface is a part of a whole only if its gaps span more than this share of its area.
_OPEN = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class Attributes:
    """Twelve facts about a shape. It is false if the model is not whole, and they are then guesses.

    Attributes
    ----------
    planar, non_planar, cylindrical, rough : bool
        It has such surfaces.
    point_contact : bool
        It touches the ground only at points or along lines.
    multiple_contacts : bool
    mainly_empty : bool
        It fills less than half of its convex hull.
    multiple_pieces, holes, thin, mirror_symmetry, cubic_aspect : bool
    measures : {name: float}
        For each of the twelve, the number that decided it.
    up : (3,)
        The way in which it was taken to stand.
    reason : str or None
    """

    planar: bool
    non_planar: bool
    cylindrical: bool
    rough: bool
    point_contact: bool
    multiple_contacts: bool
    mainly_empty: bool
    multiple_pieces: bool
    holes: bool
    thin: bool
    mirror_symmetry: bool
    cubic_aspect: bool
    measures: dict[str, float]
    up: Floats
    reason: str | None

    @property
    def names(self) -> tuple[str, ...]:
        """Those that it has."""
        return tuple(each.name for each in fields(self) if getattr(self, each.name) is True)

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return f"<Attributes: {self.reason or ', '.join(self.names)}>"


def attributes(model: Matchable, *, up: ArrayLike | None = None) -> Attributes:
    """The twelve shape attributes of a whole model, whatever its size.

    Parameters
    ----------
    model : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry
        A mesh, or a cloud of all its sides.
    up : (3,), optional
        Against gravity, for its contacts. By default z or else y, if it could stand so.

    Examples
    --------
    >>> import trimesh
    >>> attributes(trimesh.creation.box())
    <Attributes: planar, mirror_symmetry, cubic_aspect>
    """
    features = describe(model)
    whole, samples = Whole.of(features), features.space.original.samples
    points = samples.points - whole.centre
    hull = ConvexHull(points, qhull_options="QJ")
    box_from_model, sides = oriented_bounds(_extremes(points[hull.vertices], whole.radius))
    solid = Solid(samples, features.space.spacing, box_from_model[:3, :3])
    if up is None:
        upward = standing_up(samples._replace(points=points), hull, np.zeros(3), solid.size)
    elif not (upward := normalised(as_finite(up, "up", (3,)))).any():
        raise InputError("up cannot be zero")

    faces, area = primitives(features), samples.areas.sum()
    flat = _flat_share(features, faces)
    round_ = sum(each.area for each in faces.cylinders) / area
    hollow, filled = _hollow_share(features, solid.size), solid.volume / hull.volume
    contacts, touching, bluntness = contact_of(samples, upward, solid.size, solid.voxel)
    (pieces, holes), reach = solid.pieces_and_holes(), solid.thin_reach()
    tolerance = max(_MIRRORED * whole.width, features.space.spacing)
    mirrors = len(symmetry(features, tolerance=tolerance).mirrors)
    aspect = sides.min() / sides.max()
    facts = {
        "planar": (flat, flat > _SOME),
        "non_planar": (1 - flat, 1 - flat > _SOME),
        "cylindrical": (round_, round_ > _SOME),
        "rough": (hollow, hollow > _ROUGH),
        "point_contact": (touching, bluntness < _BLUNT or touching < _SMALL),
        "multiple_contacts": (contacts, contacts > 1),
        "mainly_empty": (filled, filled < _FILLED),
        "multiple_pieces": (pieces, pieces > 1),
        "holes": (holes, holes > 0),
        "thin": (reach, reach > _REACH),
        "mirror_symmetry": (mirrors, mirrors > 0),
        "cubic_aspect": (aspect, aspect > _CUBIC),
    }
    is_open = np.linalg.norm(samples.areas @ samples.normals) > _OPEN * area
    return Attributes(
        **{name: bool(fact[1]) for name, fact in facts.items()},
        measures={name: float(fact[0]) for name, fact in facts.items()},
        up=upward,
        reason="it shows one side only; assemble scans of all sides first" if is_open else None,
    )


def _extremes(points: Floats, radius: float) -> Floats:
    """A few hundred points with about the same hull, with a little depth even if it is flat."""
    ways = sphere_points(300)
    return points[(ways @ points.T).argmax(axis=1)] + 1e-4 * radius * ways


def _flat_share(features: Features, faces: Primitives) -> float:
    _, normals, areas, *_ = features.space.original.samples
    if not faces.planes:
        return 0.0
    found = sum(each.area for each in faces.planes)
    ways = np.array([each.normal for each in faces.planes[:50]])
    is_along = np.abs(normals @ ways.T).max(axis=1) > _PARALLEL
    # A curved face also passes through those directions.
    curved = sum(each.area for each in faces) - found
    return min(max(found, areas[is_along].sum()), areas.sum() - curved) / areas.sum()


def _hollow_share(features: Features, size: float) -> float:
    """The share of the area that lies in small hollows, at the grain at which that is most."""
    shares = []
    for level in {level_with(features, each * size) for each in _GRAINS}:
        cells = features.space.cells(max(level, 0)).samples
        ours, theirs = links_from(cells, np.arange(len(cells.areas)))
        steps = normalised(cells.points[theirs] - cells.points[ours])
        turns = np.vecdot(cells.normals[theirs] - cells.normals[ours], steps)
        sums, counts = (np.bincount(ours, each, len(cells.areas)) for each in (turns, None))
        # A hollow has a bump beside it, unlike the wall of a bore or an inner corner.
        is_hollow = sums < -_HOLLOW * counts
        is_raised = sums > _HOLLOW * counts
        is_beside = np.bincount(ours, is_raised[theirs], len(cells.areas)) > 0
        shares.append(cells.areas[is_hollow & is_beside].sum() / cells.areas.sum())
    return float(max(shares))
