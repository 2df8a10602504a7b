"""glTF's metallic-roughness material, with KHR_materials_specular and KHR_materials_clearcoat."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.reflectance.materials.angles import cosines
from geoscale.reflectance.materials.brdf import BRDF

#: A dielectric's reflectance head-on, at glTF's default index of 1.5.
_DIELECTRIC = 0.04


@dataclass(frozen=True, eq=False)
class GltfMaterial(BRDF):
    """A material as glTF 2.0 defines it.

    Attributes
    ----------
    base_color : (3,)
        Linear RGB.
    metallic, roughness, specular : float
        From 0 to 1. The last is the `specularFactor` of KHR_materials_specular.
    error : float
        The RMS relative difference between balls of this and of the original, in the studio.
    log_rms : float
        The same for the values themselves, as `log_rms` measures a fit.
    specular_color : (3,)
        The factor on a dielectric's gloss head-on, which may exceed 1.
    clearcoat, clearcoat_roughness : float
        From 0 to 1: the strength and the roughness of a colourless second highlight.
    """

    base_color: Floats
    metallic: float
    roughness: float
    specular: float
    error: float = 0.0
    log_rms: float = 0.0
    specular_color: Floats = field(default_factory=lambda: np.ones(3))
    clearcoat: float = 0.0
    clearcoat_roughness: float = 0.1

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        """Gloss mixed with a matte base by Schlick's Fresnel term, under the coat."""
        both = np.maximum(cosines(theta_h, theta_d, phi_d), 1e-6)
        gloss = _ggx(theta_h, both, self.roughness)
        rise = (1 - np.cos(theta_d))[..., None] ** 5
        head_on = np.minimum(_DIELECTRIC * np.asarray(self.specular_color), 1)
        fresnel = self.specular * (head_on + (1 - head_on) * rise)
        passed = 1 - fresnel.max(axis=-1, keepdims=True)
        dielectric = passed * self.base_color / np.pi + fresnel * gloss
        metal = (self.base_color + (1 - self.base_color) * rise) * gloss
        base = (1 - self.metallic) * dielectric + self.metallic * metal
        # The extension takes the coat's Fresnel term at the view's angle to the normal.
        coat = self.clearcoat * (_DIELECTRIC + (1 - _DIELECTRIC) * (1 - both[1][..., None]) ** 5)
        return (1 - coat) * base + coat * _ggx(theta_h, both, self.clearcoat_roughness)


def _ggx(theta_h: ArrayLike, both: Floats, roughness: float) -> Floats:
    """(..., 1) with height-correlated masking, for the cosines (2, ...) of light and view."""
    alpha2 = roughness**4
    normals = alpha2 / (np.pi * (np.cos(theta_h) ** 2 * (alpha2 - 1) + 1) ** 2)
    visibility = 0.5 / np.sum(both * np.sqrt(alpha2 + (1 - alpha2) * both[::-1] ** 2), axis=0)
    return (normals * visibility)[..., None]
