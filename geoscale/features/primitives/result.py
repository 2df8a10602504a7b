"""Planes, cylinders and spheres with their sizes."""

from dataclasses import dataclass, field

from geoscale._types import Floats, Integers
from geoscale.units import area_text, length_text, lengths_text


@dataclass(frozen=True, eq=False, repr=False)
class Primitive:
    """A connected face of a surface. Lengths are in the surface's units.

    Attributes
    ----------
    centre : (3,)
        Of a plane's rectangle, of the part of a cylinder's axis that it spans, or of a sphere.
    area : float
        Of the part that was seen.
    rmse : float
        The distance of its points from the ideal shape.
    indices : (k,) int
        Its points among the surface's `points`; of a mesh, the corners of its triangles.
    unit : str or None
        The surface's.
    """

    centre: Floats
    area: float
    rmse: float
    indices: Integers
    unit: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False, repr=False)
class Plane(Primitive):
    """A flat face.

    Attributes
    ----------
    normal : (3,)
        On the same side as the surface's normals.
    axes : (2, 3)
        Along the sides of the smallest rectangle around it, the longer first.
    extents : (2,)
        The lengths of those sides.
    """

    normal: Floats
    axes: Floats
    extents: Floats

    def __repr__(self) -> str:
        sides = lengths_text(self.extents, self.unit, digits=4)
        return f"<Plane: {sides}, area {area_text(self.area, self.unit, digits=4)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Cylinder(Primitive):
    """A shaft, a hole or a fillet.

    Attributes
    ----------
    axis : (3,)
        A unit vector, whose largest coordinate is positive.
    radius, length : float
    arc : float
        The angle about the axis that it spans, in radians: about 2π for a whole one.
    concave : bool
        Whether the surface faces the axis, as that of a hole does.
    """

    axis: Floats
    radius: float
    length: float
    arc: float
    concave: bool

    def __repr__(self) -> str:
        side = ", concave" * self.concave
        length = length_text(self.length, self.unit, digits=4)
        return f"<Cylinder: radius {self.radius:.4g}, length {length}{side}>"


@dataclass(frozen=True, eq=False, repr=False)
class Sphere(Primitive):
    """A ball or a cap.

    Attributes
    ----------
    radius : float
    concave : bool
        Whether the surface faces the centre.
    """

    radius: float
    concave: bool

    def __repr__(self) -> str:
        radius = length_text(self.radius, self.unit, digits=4)
        return f"<Sphere: radius {radius}{', concave' * self.concave}>"


class Primitives(tuple[Plane | Cylinder | Sphere, ...]):
    """A tuple of planes, cylinders and spheres, by falling area."""

    @property
    def unit(self) -> str | None:
        """That of their lengths."""
        return self[0].unit if self else None

    @property
    def planes(self) -> tuple[Plane, ...]:
        """The planes alone."""
        return tuple(each for each in self if isinstance(each, Plane))

    @property
    def cylinders(self) -> tuple[Cylinder, ...]:
        """The cylinders alone."""
        return tuple(each for each in self if isinstance(each, Cylinder))

    @property
    def spheres(self) -> tuple[Sphere, ...]:
        """The spheres alone."""
        return tuple(each for each in self if isinstance(each, Sphere))
