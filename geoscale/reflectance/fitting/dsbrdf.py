"""The DSBRDF as users get it: the model of `materials.lobes`, with its conversions."""

from pathlib import Path
from typing import Any

from geoscale._compiled import lazy
from geoscale._types import AnyPath
from geoscale.reflectance.fitting.export import write_brdf
from geoscale.reflectance.fitting.gltf import fit_gltf
from geoscale.reflectance.formats.lobe_files import read_lobes
from geoscale.reflectance.formats.mitsuba import bsdf_of
from geoscale.reflectance.materials.gltf import GltfMaterial
from geoscale.reflectance.materials.lobes import LobeSum


class DSBRDF(LobeSum):
    """A sum of lobes.

    Attributes
    ----------
    lobes : tuple of Lobe
        A fit's come widest first.
    grazing : (3,)
        The exponent p of each channel.
    attenuation : (17, 3) or None
        The factor g at cos θ = (i/16)², which keeps a fit from creating energy.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> body, gloss = reflectance.Lobe.constant(0.1, 0), reflectance.Lobe.constant(2, 500)
    >>> reflectance.DSBRDF([body, gloss]).save("glossy.json")
    >>> reflectance.DSBRDF.load("glossy.json").evaluate(theta_h=[0, 0.3], theta_d=0).shape
    (2, 3)
    """

    def to_gltf(self) -> GltfMaterial:
        """The nearest material that glTF can describe, with the error of the conversion.

        >>> from geoscale import reflectance
        >>> nearest = reflectance.material("chrome").to_gltf()
        >>> nearest.roughness < 0.1, nearest.error < 0.15, nearest.base_color.shape
        (True, True, (3,))
        """
        return self._gltf

    @lazy
    def _gltf(self) -> GltfMaterial:
        return fit_gltf(self)

    def to_mitsuba(self) -> Any:
        """A BSDF for Mitsuba 3's current RGB variant, to put in a scene's dictionary.

        Examples
        --------
        >>> import mitsuba as mi
        >>> from geoscale import reflectance
        >>> mi.set_variant("scalar_rgb")
        >>> ball = mi.load_dict({"type": "sphere", "bsdf": reflectance.DSBRDF.matte().to_mitsuba()})
        >>> round(ball.surface_area(), 2)
        12.57
        """
        return bsdf_of(self)

    def save(self, path: AnyPath) -> None:
        """Write `.json`, a shader as `.glsl`, a ball as `.glb`, `.mtlx` or `.binary`."""
        is_fitted = Path(path).suffix.lower() in (".glb", ".mtlx")
        write_brdf(path, self.to_gltf() if is_fitted else self)

    @classmethod
    def load(cls, path: AnyPath) -> "DSBRDF":
        """Read lobes that were saved as `.json`."""
        model = read_lobes(path)
        return cls(model.lobes, model.grazing, model.attenuation)

    def __repr__(self) -> str:
        return "<DSBRDF: {} lobes, albedo {:.3f} {:.3f} {:.3f}>".format(
            len(self.lobes), *self.albedo()
        )
