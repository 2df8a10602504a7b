"""The answer to what material, paint and light made some posed photographs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geoscale._compiled import lazy
from geoscale._images import image_of
from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.storage import replacing
from geoscale.queries.tracer import Tracer
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.formats.glb import mesh_glb
from geoscale.reflectance.inverse.multiview.texturing import (
    Paint,
    ShadowedPhoto,
    atlas_of,
    blended,
    estimate_albedo,
)
from geoscale.reflectance.rendering.lights import Environment
from geoscale.reflectance.rendering.tables import albedos_of, split_table, table_of


@dataclass(frozen=True, eq=False, repr=False)
class TexturedModel:
    """A mesh's material and paint, and the light. It is true only if it can be trusted.

    Attributes
    ----------
    brdf : DSBRDF
        The material in its commonest paint.
    environment : Environment
        In the first camera's axes, and that photograph's exposure.
    error, reason, color_known
        As a `Decomposition` has them.
    """

    brdf: DSBRDF
    environment: Environment
    error: float
    reason: str | None
    color_known: bool
    _tracer: Tracer
    _photos: list[ShadowedPhoto]

    def __bool__(self) -> bool:
        return self.reason is None

    @lazy
    def albedo(self) -> Floats:
        """(vertices, 3) in linear RGB. A vertex that no photograph shows has the material's."""
        return self._albedo_at(self._tracer.mesh.points)

    @property
    def count(self) -> int:
        """The number of photographs."""
        return len(self._photos)

    def pictures(self, number: int) -> tuple[Floats, Floats]:
        """A photograph as it was used, cropped to the mesh; and the albedo seen from its camera."""
        view = self._paints[number].view
        albedo = image_of(view.hits.mask, self._albedo_at(view.hits.points))
        return np.nan_to_num(view.values), albedo

    def save(self, path: AnyPath) -> None:
        """Write the mesh as `.glb`, with `brdf.to_gltf()` and a texture of its paint."""
        if Path(path).suffix.lower() != ".glb":
            raise InputError(f"{path}: a textured model is written as .glb")
        vertices, faces, normals, factors, places = atlas_of(self._tracer, self._paints)
        with replacing(path) as stream:
            stream.write(mesh_glb(self.brdf.to_gltf(), vertices, faces, normals, (factors, places)))

    def _albedo_at(self, points: Floats) -> Floats:
        diffuse, specular = map(albedos_of, split_table(table_of(self.brdf)))
        return blended(self._paints, points)[0] * diffuse + specular

    @lazy
    def _paints(self) -> list[Paint]:
        return estimate_albedo(self._tracer, self._photos, table_of(self.brdf), self.environment)

    def __repr__(self) -> str:
        verdict = "" if self else f", not trusted: {self.reason}"
        return f"<TexturedModel: {self.brdf!r} from {self.count} photographs{verdict}>"
