"""glTF's metallic-roughness material, with KHR_materials_specular."""

from dataclasses import dataclass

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
    """

    base_color: Floats
    metallic: float
    roughness: float
    specular: float
    error: float = 0.0
    log_rms: float = 0.0

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        """GGX with height-correlated masking, mixed with a matte base by Schlick's Fresnel term."""
        alpha2 = self.roughness**4
        both = np.maximum(cosines(theta_h, theta_d, phi_d), 1e-6)
        normals = alpha2 / (np.pi * (np.cos(theta_h) ** 2 * (alpha2 - 1) + 1) ** 2)
        visibility = 0.5 / np.sum(both * np.sqrt(alpha2 + (1 - alpha2) * both[::-1] ** 2), axis=0)
        gloss = (normals * visibility)[..., None]
        rise = (1 - np.cos(theta_d))[..., None] ** 5
        fresnel = self.specular * (_DIELECTRIC + (1 - _DIELECTRIC) * rise)
        dielectric = (1 - fresnel) * self.base_color / np.pi + fresnel * gloss
        metal = (self.base_color + (1 - self.base_color) * rise) * gloss
        return (1 - self.metallic) * dielectric + self.metallic * metal
