"""The answer of photometric stereo."""

from dataclasses import dataclass

import numpy as np

from geoscale._compiled import lazy
from geoscale._images import image_of
from geoscale._types import Floats
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.from_tables import lobes_of
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.photometric.model import ALBEDO, INTERREFLECTION, NORMAL, SHADOW, STRENGTH
from geoscale.reflectance.photometric.stack import Stack
from geoscale.reflectance.rendering.height_field import (
    HeightField,
    interreflected_power,
    shade_parts,
)
from geoscale.reflectance.rendering.lights import Environment, Light, PointLights, as_light
from geoscale.reflectance.rendering.tables import Tabulated, flattened
from geoscale.surface.normal_map import NormalMap

#: What the model leaves out of a photograph is alike under lamps within this many radians.
_REACH = 0.5
#: The share of its variance that is each photograph's own.
_NUGGET = 0.3
#: The photographs from which it is interpolated.
_NEAREST = 6
#: A highlight that is sharper than the normals are sure would fall on the wrong pixels. So it is
#: spread over this many radians for each unit of error.
_UNCERTAINTY = 6.0


@dataclass(frozen=True, eq=False, repr=False)
class PhotometricStereo:
    """Normals, paint and a material. It is true only if it can be trusted.

    Attributes
    ----------
    normal_map : NormalMap
        Its confidence falls where the photographs are not explained.
    lamps : list of PointLights
        One for each photograph, as given or as found.
    error : float
        The median error of a value that was left out of its pixel's fit, over the pixel's
        brightness. NaN for three photographs, which leave none to spare.
    reason : str or None
        Why it is not trusted. All the rest is still there.
    """

    normal_map: NormalMap
    lamps: list[PointLights]
    error: float
    reason: str | None
    _stack: Stack
    _states: Floats  #: (n, 8) for the pixels of the mask
    _diffuse: Floats  #: (entries,)
    _specular: Floats  #: (3, entries)

    def __bool__(self) -> bool:
        return self.reason is None

    @lazy
    def albedo(self) -> Floats:
        """(rows, cols, 3) the diffuse albedo in linear RGB; zero outside the mask."""
        return image_of(self.normal_map.mask, self._states[:, ALBEDO])

    @lazy
    def brdf(self) -> DSBRDF:
        """The material with the median albedo and gloss."""
        typical = np.median(self._states, axis=0)
        return lobes_of(typical[ALBEDO, None] * self._diffuse + typical[STRENGTH] * self._specular)

    def relit(self, light: Light) -> Floats:
        """(rows, cols, 3) the object under another light, with its paint and its own shadows.

        A lamp near those of the photographs also gets their share of what the model leaves out.
        """
        if isinstance(light := as_light(light), Environment):
            return image_of(self.normal_map.mask, self._rendered(light))
        weights = self._photo_weights(light)
        values, pixels = self._rendered(light), np.flatnonzero(self.normal_map.mask)
        for photo in np.flatnonzero(weights.any(axis=1)).tolist():
            lamp = self.lamps[photo]
            rest = self._stack.values_of(photo, pixels) - self._rendered(lamp)
            # A channel in which that lamp was dark has nothing to pass on.
            shown = lamp.intensities[0] > 0.01 * lamp.intensities.max()
            values[:, shown] += (
                np.nan_to_num(rest[:, shown]) * weights[photo, shown] / lamp.intensities[0, shown]
            )
        return image_of(self.normal_map.mask, np.maximum(values, 0))

    def _rendered(self, light: Light) -> Floats:
        states, labels = self._states, np.zeros(len(self._states), int)
        gloss = flattened(self._specular, _UNCERTAINTY * np.nan_to_num(self.error, nan=0.02))
        parts: list[BRDF] = [Tabulated(self._diffuse), Tabulated(gloss)]
        shaded = shade_parts(states[:, NORMAL], labels, [parts], light, self._height_field)
        diffuse = shaded[:, 0] + states[:, INTERREFLECTION, None] * interreflected_power(light)
        return states[:, ALBEDO] * diffuse + states[:, STRENGTH, None] * shaded[:, 1]

    def _photo_weights(self, light: PointLights) -> Floats:
        """(photographs, 3) by Gaussian-process regression on the nearest single lamps."""
        weights = np.zeros((len(self.lamps), 3))
        single = np.flatnonzero([len(each.directions) == 1 for each in self.lamps])
        ours = np.array([each.directions[0] for each in self.lamps])
        for direction, intensity in zip(light.directions, light.intensities, strict=True):
            near = single[np.argsort(-ours[single] @ direction)[:_NEAREST]]
            among = np.exp((ours[near] @ ours[near].T - 1) / _REACH**2) + _NUGGET * np.eye(
                len(near)
            )
            shares = np.linalg.solve(among, np.exp((ours[near] @ direction - 1) / _REACH**2))
            weights[near] += shares[:, None] * intensity
        return weights

    @lazy
    def _height_field(self) -> HeightField:
        height_field, mask = HeightField(self.normal_map), self.normal_map.mask
        on_grid = np.zeros(mask.shape, bool)
        on_grid[:: height_field.step, :: height_field.step] = True
        states, shadows = self._states[on_grid[mask]], []
        for photo, lamp in enumerate(self.lamps):
            if len(lamp.directions) == 1:
                cosines = states[:, NORMAL] @ lamp.directions[0]
                matte = cosines * (states[:, ALBEDO] @ lamp.intensities[0]) / np.pi
                seen = self._stack.values_of(photo, np.flatnonzero(mask & on_grid)).sum(axis=1)
                shadows.append((lamp.directions[0], (seen < SHADOW * matte) | (cosines < 0.05)))
        height_field.fit_shadows(shadows)
        return height_field

    def __repr__(self) -> str:
        verdict = f"error {self.error:.1%}" if self else f"not trusted: {self.reason}"
        count = len(self._states)
        return (
            f"<PhotometricStereo: {count:,} normals from {len(self.lamps)} photographs, {verdict}>"
        )
