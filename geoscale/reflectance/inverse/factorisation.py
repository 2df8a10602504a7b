"""Materials and lights from the pixels of one or more photographs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from geoscale._tables import rows_of
from geoscale._types import Floats, Integers, Progress
from geoscale.errors import InputError
from geoscale.reflectance.brdf import BRDF
from geoscale.reflectance.inverse.appearance import Material, Scene, Sight, fit_appearance
from geoscale.reflectance.inverse.environment import fit_environment
from geoscale.reflectance.inverse.lamps import fit_lamps
from geoscale.reflectance.inverse.pixels import Photo, Pixels, binned
from geoscale.reflectance.inverse.prior import Prior
from geoscale.reflectance.inverse.sketch import albedos_of, lobes_of, sketch_of
from geoscale.reflectance.lights import Light

#: Bins across the picture of a ball, for the statistics.
_GUESSED = 64
#: How far the model is from a picture, relatively, with a material that is guessed or known.
_GUESS_ERROR, _KNOWN_ERROR = 0.04, 0.005
#: How far a light that was found from a guess may move it, in standard deviations of all materials.
_HELD = 0.1
#: Rounds of light and materials in turn, which only several regions or photographs gain from.
_ALTERNATIONS = 2
#: The gauge: the albedo of the brightest channel of the brightest material.
ALBEDO = 0.5
#: An albedo beyond these, under a given light, shows a mistake in exposure.
_DARKEST, _BRIGHTEST = 0.002, 10.0


@dataclass(frozen=True, eq=False)
class Factorisation:
    """What is known beforehand, and what is assumed of the rest."""

    prior: Prior
    brdf: BRDF | None
    lights: Sequence[Light] | None
    lamps: int | None
    smoothness: int
    progress: Progress

    def solve(
        self,
        photos: Sequence[Photo],
        labels: Integers | None = None,
        colors: Floats | None = None,
        *,
        rough: bool = False,
    ) -> tuple[list[BRDF], list[Light]]:
        """Each material and each photograph's light.

        A single photograph may have a label for each pixel, and a first colour for each label.
        """
        regions = whole = [Sight(photo.pixels, 0, number) for number, photo in enumerate(photos)]
        if labels is not None:
            regions = [
                Sight(rows_of(photos[0].pixels, labels == k), k, 0) for k in range(labels.max() + 1)
            ]
        sights = [region._replace(pixels=binned(region.pixels)) for region in regions]
        if self.brdf is not None:
            return [self.brdf], list(
                self.lights or self._lights_on(sketch_of(self.brdf), photos, sights)
            )
        lights = list(self.lights or ())
        if self.lamps:
            self.progress("finding the lamps")
            lights = fit_lamps(photos, self.lamps, self._guesses(whole, None)[0], self.prior)[1]
        self.progress("judging the material")
        materials = self._polished(sights, self._guesses(regions, colors), lights)
        sketches = np.array([material.sketch(self.prior) for material in materials])
        if self.lights and not _DARKEST < (albedo := albedos_of(sketches).max()) < _BRIGHTEST:
            raise InputError(
                f"under this light the albedo would be {albedo:.3g}: the light and the photograph "
                "must be in the same units, which light.scaled() can mend"
            )
        gains = np.ones(3) if self.lights else _gauge(regions, sketches)
        brdfs: list[BRDF] = [lobes_of(gains[:, None] * sketch) for sketch in sketches]
        if lights:
            return brdfs, [light.scaled(1 / gains) for light in lights]
        self.progress("finding the light")
        return brdfs, self._environments(
            sights, list(map(sketch_of, brdfs)), _GUESS_ERROR, 3 - rough
        )

    def _guesses(self, regions: list[Sight], colors: Floats | None) -> list[Material]:
        """From the statistics of each region, with its mean colour as if the light were white."""
        materials = []
        for label in range(regions[-1].material + 1):
            own = [region.pixels for region in regions if region.material == label]
            coordinates = np.mean(
                [self.prior.guess(binned(each, _GUESSED)) for each in own], axis=0
            )
            color = _mean_color(own) if colors is None else colors[label]
            materials.append(
                Material(coordinates, color / albedos_of(self.prior.sketch(coordinates)))
            )
        return materials

    def _polished(
        self, sights: list[Sight], guesses: list[Material], lights: list[Light]
    ) -> list[Material]:
        """Let the pixels correct the guesses, as far as the light is pinned down."""
        if lights:
            return fit_appearance(sights, Scene(guesses, lights), self.prior).materials
        for _ in range(_ALTERNATIONS if len(sights) > 1 else 0):
            lights = self._environments(
                sights, [each.sketch(self.prior) for each in guesses], 2 * _GUESS_ERROR, 1
            )
            guesses = fit_appearance(
                sights, Scene(guesses, lights), self.prior, spread=_HELD, least_noise=_GUESS_ERROR
            ).materials
        return guesses

    def _lights_on(
        self, sketch: Floats, photos: Sequence[Photo], sights: list[Sight]
    ) -> list[Light]:
        """The lights on a known material, which to the fit of lamps is a prior with one member."""
        self.progress("finding the light")
        if not self.lamps:
            return self._environments(sights, [sketch], _KNOWN_ERROR, 3)
        only = Prior(np.log(sketch + 1e-12), np.zeros((1, sketch.shape[1])), [])
        material, lamps = fit_lamps(
            photos, self.lamps, Material(np.zeros((3, 1)), np.ones(3)), only
        )
        return [each.scaled(material.albedos) for each in lamps]

    def _environments(
        self, sights: list[Sight], sketches: list[Floats], error: float, levels: int
    ) -> list[Light]:
        return [
            fit_environment(*own, self.smoothness, error, levels)
            for own in _by_light(sights, sketches)
        ]


def _by_light(
    sights: list[Sight], sketches: list[Floats]
) -> Iterator[tuple[list[Pixels], list[Floats]]]:
    for light in range(sights[-1].light + 1):
        own = [sight for sight in sights if sight.light == light]
        yield [sight.pixels for sight in own], [sketches[sight.material] for sight in own]


def _mean_color(parts: list[Pixels]) -> Floats:
    color = np.vstack([each.values for each in parts]).mean(axis=0)
    return np.maximum(color, 1e-3 * color.max() + 1e-30)


def _gauge(regions: list[Sight], sketches: Floats) -> Floats:
    """Factors on the channels that give the object the photographs' mean colour, and `ALBEDO`."""
    albedos = albedos_of(sketches)[[region.material for region in regions]]
    mean = np.average(albedos, axis=0, weights=[len(region.pixels.weights) for region in regions])
    gains = _mean_color([region.pixels for region in regions]) / mean
    return gains * ALBEDO / (gains * albedos).max()
