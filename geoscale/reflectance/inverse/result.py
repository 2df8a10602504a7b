"""The answer to what material and light made a photograph."""

from dataclasses import dataclass

import numpy as np

from geoscale._compiled import lazy
from geoscale._images import image_of
from geoscale._types import Floats, Integers
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.from_tables import lobes_of
from geoscale.reflectance.inverse.gauss_newton import observed_of
from geoscale.reflectance.inverse.reflectance_map import Photo
from geoscale.reflectance.inverse.spatially_varying import (
    Lighting,
    fit_texture,
    has_varying_albedo,
    lighting_of,
    split,
)
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.height_field import (
    HeightField,
    interreflected_power,
    shade_parts,
)
from geoscale.reflectance.rendering.lights import Environment, Light, as_light
from geoscale.reflectance.rendering.pictures import facing
from geoscale.reflectance.rendering.tables import table_of
from geoscale.surface.normal_map import NormalMap


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """Materials, paint and a light. It is true only if it can be trusted.

    Pictures are (rows, cols, 3) linear RGB, and zero outside the mask.

    Attributes
    ----------
    materials : list of BRDF
        The one that covers most comes first. They are DSBRDFs, unless another was given.
    environment : Environment or PointLights
    labels : (rows, cols) int
        Each pixel's material; −1 outside the mask.
    error : float
        The median relative error at pixels that were left out of a fit, without their paint.
    reason : str or None
        Why it is not trusted. All the rest is still there.
    color_known : bool
        False if the picture cannot tell the light's colour from the material's, as that of a metal
        or of a matte object cannot. The light is then taken to be white.
    """

    materials: list[BRDF]
    environment: Light
    labels: Integers
    error: float
    reason: str | None
    color_known: bool
    _photo: Photo
    _priors: tuple[int, int]  #: on the strengths
    _painted: int | None  #: None if the rendering is to show whether it is

    def __bool__(self) -> bool:
        return self.reason is None

    @property
    def brdf(self) -> BRDF:
        """The material or, if there are several, the commonest."""
        return self.materials[0]

    @property
    def image(self) -> Floats:
        """The photograph."""
        return self._photo.values

    @property
    def normal_map(self) -> NormalMap:
        return self._photo.shape

    @lazy
    def painted(self) -> bool:
        """Whether each pixel has its own strength of its material."""
        if self._painted is not None or self.materials[1:]:
            return bool(self._painted or self.materials[1:])
        return has_varying_albedo(self._photo, self._parts)

    @lazy
    def albedo(self) -> Floats:
        """Each pixel's share of reflected light, head-on, with its paint and without shadows."""
        albedos = np.array([[part.albedo() for part in own] for own in self._split])[self.labels]
        return np.sum(albedos * self.strengths, axis=2) * (self.labels >= 0)[..., None]

    @lazy
    def rendering(self) -> Floats:
        """The object under the light that was found."""
        # Another material than a DSBRDF is only approximately the sum of its parts.
        if self.painted or isinstance(self.brdf, DSBRDF):
            return self.diffuse + self.specular
        return self.relit(self.environment)

    def relit(self, light: Light) -> Floats:
        """The object under another light, with its paint and its own shadows."""
        height_field = self._height_field if self._lighting.shadows else None
        materials = self._split if self.painted else [[each] for each in self.materials]
        parts = self._with_interreflection(
            self._shaded(materials, as_light(light), height_field), light
        )
        return np.sum(parts * self.strengths, axis=2) if self.painted else parts[:, :, 0]

    @property
    def diffuse(self) -> Floats:
        """The part of the rendering that comes from lobes wider than 20°."""
        return self._parts[:, :, 0] * self.strengths[:, :, 0]

    @property
    def specular(self) -> Floats:
        """The rest."""
        return self._parts[:, :, 1] * self.strengths[:, :, 1]

    @lazy
    def strengths(self) -> Floats:
        """(rows, cols, 2, 3) each pixel's factors on its material's diffuse and specular lobes."""
        if not self.painted:
            return np.broadcast_to(1.0, (*self.labels.shape, 2, 3))
        return fit_texture(self._photo, self._parts, self._lighting.lit, self.labels, self._priors)

    @lazy
    def residual(self) -> float:
        """The RMS difference of the photograph and the materials without paint, over its RMS."""
        values, rendered = self._photo.pixels.values, self._parts.sum(axis=2)[self._photo.used]
        rendered = np.where(self._photo.pixels.clipped, np.minimum(rendered, values), rendered)
        return float(np.linalg.norm(rendered - values) / np.linalg.norm(values))

    @lazy
    def noise(self) -> float:
        """The relative standard deviation of a typical pixel about the materials without paint."""
        pixels = self._photo.pixels
        observed = observed_of(pixels.values, pixels.clipped, pixels.weights, 0.02)
        return observed.noise(self._parts.sum(axis=2)[self._photo.used].T.ravel())

    @lazy
    def _split(self) -> list[list[BRDF]]:
        lobes = (b if isinstance(b, DSBRDF) else lobes_of(table_of(b)) for b in self.materials)
        return [list(split(each)) for each in lobes]

    @lazy
    def _height_field(self) -> HeightField:
        return HeightField(self.normal_map)

    @lazy
    def _unshadowed(self) -> Floats:
        return self._shaded(self._split, self.environment, None)

    @lazy
    def _lighting(self) -> Lighting:
        light = self.environment
        lit = image_of(self.labels >= 0, self._height_field.unoccluded(light), 1)
        interreflected = (
            None if isinstance(light, Environment) else self._body * interreflected_power(light)
        )
        return lighting_of(self._photo, self._unshadowed.sum(axis=2), lit, interreflected)

    @lazy
    def _body(self) -> Floats:
        """Each pixel's diffuse albedo, without paint."""
        albedos = np.array([diffuse.albedo() for diffuse, _ in self._split])
        return albedos[self.labels] * (self.labels >= 0)[..., None]

    @lazy
    def _parts(self) -> Floats:
        shadowed = self._unshadowed * self._lighting.lit[..., None, None]
        return self._with_interreflection(shadowed, self.environment)

    def _with_interreflection(self, parts: Floats, light: Light) -> Floats:
        parts[:, :, 0] += self._lighting.interreflection * self._body * interreflected_power(light)
        return parts

    def _shaded(
        self, materials: list[list[BRDF]], light: Light, height_field: HeightField | None
    ) -> Floats:
        """(rows, cols, parts, 3) for each material's parts."""
        mask = self.labels >= 0
        normals = facing(self.normal_map.normals[mask])
        parts = shade_parts(normals, self.labels[mask], materials, light, height_field)
        return image_of(mask, parts)

    def __repr__(self) -> str:
        what = f"{len(self.materials)} materials" if self.materials[1:] else repr(self.brdf)
        notes = "" if self.color_known else ", the light taken to be white"
        notes += "" if self else f", not trusted: {self.reason}"
        return f"<Decomposition: {what} under {self.environment!r}{notes}>"
