"""The answer to what material and light made a photograph."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from geoscale._compiled import lazy
from geoscale._images import image_of
from geoscale._types import Floats, Integers
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.from_tables import lobes_of
from geoscale.reflectance.inverse.full_size import Band, FullSize
from geoscale.reflectance.inverse.gauss_newton import observed_of
from geoscale.reflectance.inverse.highlights import Highlights
from geoscale.reflectance.inverse.reflectance_map import Photo
from geoscale.reflectance.inverse.spatially_varying import (
    Lighting,
    PaintMap,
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
from geoscale.reflectance.rendering.lights import Environment, Light, PointLights, as_light
from geoscale.reflectance.rendering.pictures import facing
from geoscale.reflectance.rendering.tables import table_of
from geoscale.surface.normal_map import NormalMap


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """Materials, paint and a light. It is true only if it can be trusted.

    Pictures are (rows, cols, 3) linear RGB in float32, and zero outside the mask.

    Attributes
    ----------
    materials : list of BRDF
        The one that covers most comes first. They are DSBRDFs, unless another was given.
    environment : Environment or PointLights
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
    error: float
    reason: str | None
    color_known: bool
    _full: FullSize
    _photo: Photo  #: the small one, on which all was solved
    _labels: Integers  #: its pixels'
    _highlights: Highlights | None  #: its own, if they were found apart from the material
    _priors: tuple[int, int]  #: on the strengths
    _painted: int | None  #: None if the rendering is to show whether it is

    def __bool__(self) -> bool:
        return self.reason is None

    @property
    def brdf(self) -> BRDF:
        """The material or, if there are several, the commonest."""
        return self.materials[0]

    @lazy
    def image(self) -> Floats:
        """The photograph."""
        return self._full.picture(map(self._full.values, self._full.bands()))

    @property
    def normal_map(self) -> NormalMap:
        """The object's normals, and its `.mask`."""
        return self._full.shape

    @property
    def refined(self) -> bool:
        """Whether the normals were predicted, or a depth camera's, and served only as a prior."""
        return self._photo.is_rough

    @lazy
    def labels(self) -> Integers:
        """(rows, cols) each pixel's material; −1 outside the mask."""
        small = self._full.reduction
        labels = np.zeros(self.normal_map.mask.shape, np.int8)
        labels[small.box] = small.repeated(self._labels.astype(np.int8))
        return np.where(self.normal_map.mask, labels, -1)

    @lazy
    def painted(self) -> bool:
        """Whether each pixel has its own strength of its material."""
        if self._painted is not None or self.materials[1:]:
            return bool(self._painted or self.materials[1:])
        return has_varying_albedo(self._photo, self._small_parts)

    @lazy
    def albedo(self) -> Floats:
        """Each pixel's share of reflected light, head-on, with its paint and without shadows."""
        albedos = np.array([[part.albedo() for part in own] for own in self._split], np.float32)
        # Only a given light that is too dim makes a material brighter than 1, and that is to show.
        most = np.inf if albedos.sum(axis=1).max() > 1 else 1.0
        return self._full.picture(
            np.minimum(np.sum(albedos[self.labels[band]] * self.strengths[band], axis=2), most)
            for band in self._full.bands()
        )

    @lazy
    def rendering(self) -> Floats:
        """The object under the light that was found."""
        # Another material than a DSBRDF is only approximately the sum of its parts.
        if self.painted or isinstance(self.brdf, DSBRDF):
            return self.diffuse + self.specular
        return self.relit(self.environment)

    def relit(self, light: Light) -> Floats:
        """The object under another light, with its paint and its own shadows."""
        lights = [as_light(light)]
        if isinstance(light, PointLights):
            lights = list(map(PointLights, light.directions, light.intensities))
        shares = [self._unoccluded(each) if self._lighting.shadows else None for each in lights]
        materials = self._split if self.painted else [[each] for each in self.materials]
        bands = zip(self._full.bands(), self._shaded(materials, lights, shares), strict=True)
        return self._full.picture(
            np.sum(parts * self.strengths[band], axis=2) if self.painted else parts[:, :, 0]
            for band, parts in bands
        )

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
            return np.broadcast_to(np.float32(1), (*self.labels.shape, 2, 3))
        # Rough normals place their shadows too badly for those to be taken off.
        parts, lit = self._small_parts, self._lighting.lit
        if self.refined:
            parts, lit = self._unshadowed, np.ones(lit.shape)
        texture = fit_texture(self._photo, parts, lit, self._highlights, self._labels, self._priors)
        return self._full.picture(self._strengths(texture, band) for band in self._full.bands())

    @lazy
    def residual(self) -> float:
        """The RMS difference of the photograph and the materials without paint, over its RMS."""
        values, rendered = (
            self._photo.pixels.values,
            self._small_parts[self._photo.used].sum(axis=1),
        )
        rendered = np.where(self._photo.pixels.clipped, np.minimum(rendered, values), rendered)
        return float(np.linalg.norm(rendered - values) / np.linalg.norm(values))

    @lazy
    def noise(self) -> float:
        """The relative standard deviation of a typical pixel about the materials without paint."""
        pixels = self._photo.pixels
        observed = observed_of(pixels.values, pixels.clipped, pixels.weights, 0.02)
        return observed.noise(self._small_parts[self._photo.used].sum(axis=1).T.ravel())

    @lazy
    def _split(self) -> list[list[BRDF]]:
        lobes = (b if isinstance(b, DSBRDF) else lobes_of(table_of(b)) for b in self.materials)
        return [list(split(each)) for each in lobes]

    @lazy
    def _height_field(self) -> HeightField:
        return HeightField(self._photo.shape)

    @lazy
    def _unshadowed(self) -> Floats:
        return _parts_of(self._photo.shape.normals, self._labels, self._split, self.environment)

    @lazy
    def _lighting(self) -> Lighting:
        light = self.environment
        body = self._bodies[self._labels] * (self._labels >= 0)[..., None]
        bounce = None if isinstance(light, Environment) else body * interreflected_power(light)
        rendering = self._unshadowed.sum(axis=2)
        return lighting_of(self._photo, rendering, self._unoccluded(light), bounce)

    @lazy
    def _bodies(self) -> Floats:
        """Each material's diffuse albedo."""
        return np.array([diffuse.albedo() for diffuse, _ in self._split])

    @lazy
    def _small_parts(self) -> Floats:
        parts = self._unshadowed * self._lighting.lit[..., None, None]
        parts[:, :, 0] += self._interreflected(self._labels, self.environment)
        return parts

    @lazy
    def _parts(self) -> Floats:
        """(rows, cols, 2, 3) the diffuse and the specular rendering, without paint."""
        if self._full.reduction.step == 1:
            return self._full.picture(self._full.cut(self._small_parts))
        shaded = self._shaded(self._split, [self.environment], [self._lighting.lit])
        return self._full.picture(shaded)

    def _strengths(self, texture: PaintMap, band: Band) -> Floats:
        """With the detail that the photograph has beyond the small one, and the shading lacks."""
        small = self._full.reduction
        strengths = small.enlarged(texture.strengths, band)
        if small.step > 1:
            fine = self._full.values(band), self._parts[band][:, :, 0]
            coarse = self._photo.values, self._small_parts[:, :, 0]
            seen, shown = (
                (own + texture.floor) / (small.enlarged(pooled, band) + texture.floor)
                for own, pooled in zip(fine, coarse, strict=True)
            )
            strengths[:, :, 0] *= (seen / shown) ** small.enlarged(texture.clarity, band)[..., None]
        return strengths

    def _unoccluded(self, light: Light) -> Floats:
        return image_of(self._labels >= 0, self._height_field.unoccluded(light), 1)

    def _interreflected(self, labels: Integers, light: Light) -> Floats:
        bounce = self._lighting.interreflection * self._bodies * interreflected_power(light)
        return bounce[labels] * (labels >= 0)[..., None]

    def _shaded(
        self, materials: list[list[BRDF]], lights: list[Light], shares: list[Floats | None]
    ) -> Iterator[Floats]:
        """Bands (rows, cols, parts, 3), under lights of which the small picture's shares arrive."""
        for band in self._full.bands():
            labels = self.labels[band]
            total = np.zeros((*labels.shape, len(materials[0]), 3), np.float32)
            for light, lit in zip(lights, shares, strict=True):
                parts = _parts_of(self.normal_map.normals[band], labels, materials, light)
                if lit is not None:
                    parts *= self._full.reduction.enlarged(lit, band)[..., None, None]
                parts[:, :, 0] += self._interreflected(labels, light)
                total += parts
            yield total

    def __repr__(self) -> str:
        what = f"{len(self.materials)} materials" if self.materials[1:] else repr(self.brdf)
        notes = "" if self.color_known else ", the light taken to be white"
        notes += "" if self else f", not trusted: {self.reason}"
        return f"<Decomposition: {what} under {self.environment!r}{notes}>"


def _parts_of(
    normals: Floats, labels: Integers, materials: list[list[BRDF]], light: Light
) -> Floats:
    """(rows, cols, parts, 3) for each material's parts, without shadows."""
    mask = labels >= 0
    return image_of(mask, shade_parts(facing(normals[mask]), labels[mask], materials, light, None))
