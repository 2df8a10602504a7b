"""The answer of photometric stereo."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import geoscale
from geoscale._compiled import lazy
from geoscale._images import image_of
from geoscale._tables import some
from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.photos import displayed, white_of
from geoscale.io.storage import replacing
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.from_tables import lobes_of
from geoscale.reflectance.formats import rti
from geoscale.reflectance.photometric.height import grid_mesh, height_of
from geoscale.reflectance.photometric.model import ALBEDO, STRENGTH
from geoscale.reflectance.photometric.relighting import Relighting
from geoscale.reflectance.rendering.lights import Environment, Light, PointLights, as_light
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.surface import Surface

#: The pixels whose median is the material.
_SAMPLED = 50_000
#: Lamps further than this many widths of the picture are distant.
_DISTANT = 30.0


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
    uncertainty : float
        The estimated error of a typical normal, in radians.
    reason : str or None
        Why it is not trusted. All the rest is still there.
    left_out : tuple of int
        The photographs that disagree with the others and were not used, counted from 0.
    exposure : float
        The photographs are this many times as bright as `albedo` and `brdf` under `lamps`. It is
        above 1 only if the lamps were not measured, and the albedo would have exceeded 1.
    """

    normal_map: NormalMap
    lamps: list[PointLights]
    error: float
    uncertainty: float
    reason: str | None
    left_out: tuple[int, ...]
    exposure: float
    _relighting: Relighting

    def __bool__(self) -> bool:
        return self.reason is None

    @lazy
    def albedo(self) -> Floats:
        """(rows, cols, 3) the diffuse albedo in linear RGB, at most 1; zero outside the mask."""
        albedos = self._relighting.states[:, ALBEDO].astype(float) / self.exposure
        return image_of(self.normal_map.mask, np.minimum(albedos, 1))

    @lazy
    def brdf(self) -> DSBRDF:
        """The material with the median albedo and gloss."""
        typical = np.median(some(self._relighting.states, _SAMPLED), axis=0) / self.exposure
        capture = self._relighting.capture
        return lobes_of(
            typical[ALBEDO, None] * capture.diffuse + typical[STRENGTH] * capture.specular
        )

    @lazy
    def height(self) -> Floats:
        """(rows, cols) towards the camera, in pixels from the median; NaN outside the mask."""
        return height_of(self.normal_map)

    @property
    def lamp_distance(self) -> float:
        """In units of the picture's longer side; infinite for distant lamps."""
        nearness = self._relighting.capture.nearness
        return 1 / nearness if nearness * _DISTANT > 1 else np.inf

    @property
    def room_light(self) -> float:
        """The irradiance that stayed on in every photograph, over that of a lamp head-on."""
        capture = self._relighting.capture
        lamp = np.mean([each.intensities.sum(axis=0) for each in capture.lamps])
        return float(np.pi * np.mean(capture.room[3] - capture.room[:3, 2]) / lamp)

    def mesh(self) -> Surface:
        """`height` with faces and the albedo's colours: x right, y up and z up from the object."""
        rows, cols = np.indices(self.height.shape)
        points = np.dstack([cols - cols.mean(), rows.mean() - rows, self.height])
        return grid_mesh(points, displayed(self.albedo, 1.0))

    def relit(self, light: Light) -> Floats:
        """(rows, cols, 3) the object under another light, with its paint and its own shadows.

        Under lamps it is as one more photograph would be, with the same room light and tone curve.
        If the capture's lamps were not measured, a lamp of intensity 1 is like those around it.
        """
        if isinstance(light := as_light(light), Environment):
            return image_of(self.normal_map.mask, self._relighting.under_environment(light))
        return image_of(self.normal_map.mask, self._relighting.under_lamps(light).astype(float))

    def save(self, path: AnyPath) -> None:
        """Write a page that relights it (`.html`), or a file for RTI viewers (`.ptm` or `.rti`)."""
        suffix = Path(path).suffix.lower()
        if suffix == ".html":
            geoscale.show(self, path=path)
            return
        if suffix not in (".ptm", ".rti"):
            raise InputError(f"{path}: its name must end in .html, .ptm or .rti")
        if suffix == ".ptm":
            content = rti.ptm_of(self._fitted(rti.polynomial))
        else:
            content = rti.rti_of(self._harmonics)
        with replacing(path) as stream:
            stream.write(content)

    @lazy
    def _harmonics(self) -> rti.Coefficients:
        return self._fitted(rti.harmonics)

    def _fitted(self, terms: Callable[[Floats], Floats]) -> rti.Coefficients:
        relighting = self._relighting
        if len(relighting.directions) < 3:
            raise InputError("relightable files need three photographs with one white lamp each")
        count = len(relighting.states)
        white = 1.0
        if not relighting.stack.is_encoded:
            white = white_of(relighting.evened(some(np.arange(count), _SAMPLED // 10)))

        def batches() -> Iterator[Floats]:
            for batch in relighting.stack.batches(count):
                yield displayed(relighting.evened(batch), white) / np.float32(255)

        return rti.fitted(terms(relighting.directions), self.normal_map.mask, batches())

    def __repr__(self) -> str:
        count = len(self._relighting.states)
        used = len(self.lamps) - len(self.left_out)
        within = f"within about {np.degrees(self.uncertainty):.1f}°"
        verdict = within if self else f"not trusted: {self.reason}"
        return f"<PhotometricStereo: {count:,} normals from {used} photographs, {verdict}>"
