"""Materials and lights from the pixels of one or more photographs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from geoscale._compiled import lazy
from geoscale._tables import rows_of
from geoscale._types import Floats, Integers, Progress
from geoscale.reflectance.inverse.appearance import (
    Appearance,
    Material,
    MaterialRegion,
    fit_appearance,
)
from geoscale.reflectance.inverse.dichromatic import (
    Colors,
    dichromatic,
    gloss_shares,
    shows_light_color,
    under_lamps,
)
from geoscale.reflectance.inverse.environment import fit_environment
from geoscale.reflectance.inverse.lamps import fit_lamps, initial_lamps, turned_to_highlights
from geoscale.reflectance.inverse.prior import Estimate, Prior
from geoscale.reflectance.inverse.reflectance_map import Photo, Pixels, binned, thinned
from geoscale.reflectance.inverse.regions import colors_of, unshaded
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Light, PointLights
from geoscale.reflectance.rendering.pictures import shade
from geoscale.reflectance.rendering.tables import albedos_of, table_of
from geoscale.surface.transforms import normalised

#: The bins across the picture of a ball, for its statistics.
ESTIMATE_BINS = 64
#: The same for the light's colour.
_COLOR_BINS = 32
#: How far the model is from a picture, relatively, with a material that is guessed.
_ESTIMATE_ERROR = 0.04
#: The same with a material that is known.
_KNOWN_ERROR = 0.005
#: How far a light that was found from a guess may move it, in standard deviations of all materials.
_HELD = 0.1
#: Rounds of light and materials in turn, which only several regions or photographs gain from.
_ALTERNATIONS = 2
#: The bins on which a light's level is set.
_LEVELLED = 400
#: Pixels whose normals lie within this many radians of a highlight's show the gloss.
_ROUND_HIGHLIGHT = np.radians(6)
#: Each weighs as much as so many others.
_HIGHLIGHT_WEIGHT = 15.0


class Factors(NamedTuple):
    tables: Floats  #: (materials, 3, entries)
    lights: list[Light]  #: one for each photograph

    def with_tables(self, tables: Floats) -> "Factors":
        """With other materials, and the lights dimmed by as much as the first is brighter."""
        ratios = albedos_of(self.tables[0]) / (albedos_of(tables[0]) + 1e-300)
        return Factors(tables, [light.scaled(ratios) for light in self.lights])


@dataclass(frozen=True, eq=False)
class Factorisation:
    """The pixels to explain, and what is assumed. The scale ambiguity is left open.

    A single photograph may have a label for each used pixel.
    """

    photos: Sequence[Photo]
    labels: Integers | None
    prior: Prior
    table: Floats | None  #: the material's, if it is known
    smoothness: int
    progress: Progress

    @lazy
    def regions(self) -> list[MaterialRegion]:
        if self.labels is None:
            return [
                MaterialRegion(photo.pixels, 0, number) for number, photo in enumerate(self.photos)
            ]
        count, pixels = self.labels.max() + 1, self.photos[0].pixels
        return [MaterialRegion(rows_of(pixels, self.labels == k), k, 0) for k in range(count)]

    @lazy
    def guesses(self) -> list[Estimate]:
        """One for each region."""
        return [self.prior.guess(binned(region.pixels, ESTIMATE_BINS)) for region in self.regions]

    @lazy
    def materials(self) -> list[Material]:
        """From the statistics of each label's regions, with their mean colour."""
        materials = []
        for label in range(self.regions[-1].material + 1):
            own = [k for k, region in enumerate(self.regions) if region.material == label]
            coordinates = np.mean([self.guesses[k].coordinates for k in own], axis=0)
            color = mean_color([self.regions[k].pixels for k in own])
            materials.append(
                Material(coordinates, color / albedos_of(self.prior.table(coordinates)))
            )
        return materials

    @lazy
    def _bins(self) -> list[MaterialRegion]:
        return [
            region._replace(pixels=_stressed(binned(region.pixels), self.photos[region.light]))
            for region in self.regions
        ]

    @lazy
    def _plain(self) -> Sequence[Photo]:
        """The photographs, with every region in the colour of the first."""
        if self.labels is None:
            return self.photos
        photo = self.photos[0]
        logs = colors_of(unshaded(photo), self.labels)
        values = photo.pixels.values * np.exp(logs[0] - logs)[self.labels]
        return [photo._replace(pixels=photo.pixels._replace(values=values))]

    def under(self, lights: list[Light]) -> Factors:
        """The materials under known lights."""
        if self.table is not None:
            return Factors(self.table[None], lights)
        materials = fit_appearance(
            self._bins, Appearance(self.materials, lights), self.prior
        ).materials
        return Factors(self._tables(materials), lights)

    def initial_lamps(self, most: int) -> list[Factors]:
        """Rough guesses with one lamp for each photograph, two, and so on to `most`."""
        tables = self._tables(self.materials) if self.table is None else self.table[None]
        sets = [initial_lamps(binned(photo.pixels), tables[0], most) for photo in self._plain]
        return [Factors(tables, list(lamps)) for lamps in zip(*sets, strict=True)]

    def with_lamps(self, first: Factors) -> Factors:
        self.progress("finding the lamps")
        if self.table is None:
            lamps = fit_lamps(self._plain, first.lights, self.materials[0], self.prior)[1]
            return self.under(list(map(_with_highlights, lamps, self.photos)))
        # To the fit of lamps, a known material is a prior with one member.
        only = Prior(np.log(self.table + 1e-12), np.zeros((1, self.table.shape[1])), [], [])
        start = Material(np.zeros((3, 1)), np.ones(3))
        material, lamps = fit_lamps(self._plain, first.lights, start, only)
        return self.under([each.scaled(material.albedos) for each in lamps])

    def tables_in_environments(self) -> Floats:
        """The materials under unknown environments. Several regions correct each other's guess."""
        if self.table is not None:
            return self.table[None]
        materials = self.materials
        for _ in range(_ALTERNATIONS if len(self.regions) > 1 else 0):
            lights = self._environments(self._tables(materials), 2 * _ESTIMATE_ERROR, 1)
            materials = fit_appearance(
                self._bins,
                Appearance(materials, lights),
                self.prior,
                spread=_HELD,
                least_noise=_ESTIMATE_ERROR,
            ).materials
        return self._tables(materials)

    def colors(self, factors: Factors) -> tuple[MaterialRegion, Colors] | None:
        """By the glossiest region whose highlights show the light's colour, if any does."""
        tables = self._tables(self.materials)[[region.material for region in self.regions]]
        for index in np.argsort([-gloss_shares(table).max() for table in tables], kind="stable"):
            region, guess, table = self.regions[index], self.guesses[index], tables[index]
            if not shows_light_color(guess, table):
                continue
            if isinstance(light := factors.lights[region.light], PointLights):
                colors = under_lamps(
                    self._bins[index].pixels, factors.tables[region.material], light
                )
                return None if colors is None else (region, colors)
            pixels = binned(region.pixels, _COLOR_BINS)
            light = fit_environment([pixels], [table], self.smoothness, _ESTIMATE_ERROR, 2)
            return region, dichromatic(pixels, table, light, guess.tint)
        return None

    def environments_on(self, materials: list[BRDF]) -> list[Light]:
        """In full detail, and levelled on the materials themselves, which tables only sample."""
        tables = np.array([table_of(each) for each in materials])
        lights = self.with_environments(tables, 2 if self.photos[0].is_rough else 3).lights
        for number, light in enumerate(lights):
            region = next(each for each in self._bins if each.light == number)
            few = thinned(region.pixels, _LEVELLED)
            shown = shade(few.normals, materials[region.material], light)
            floor = 0.02 * few.values.mean()
            lights[number] = light.scaled(np.median((few.values + floor) / (shown + floor), axis=0))
        return lights

    def with_environments(self, tables: Floats, levels: int) -> Factors:
        error = _ESTIMATE_ERROR if self.table is None else _KNOWN_ERROR
        return Factors(tables, self._environments(tables, error, levels))

    def _tables(self, materials: list[Material]) -> Floats:
        return np.array([material.table(self.prior) for material in materials])

    def _environments(self, tables: Floats, error: float, levels: int) -> list[Light]:
        return [
            fit_environment(*own, self.smoothness, error, levels)
            for own in _by_light(self._bins, tables)
        ]


def _stressed(bins: Pixels, photo: Photo) -> Pixels:
    """Highlights are all that shows a painted object's gloss, and a sharp one has few pixels."""
    if not len(photo.mirrors):
        return bins
    is_near = (bins.normals @ normalised(photo.mirrors).T).max(axis=1) > np.cos(_ROUND_HIGHLIGHT)
    weights = bins.weights * np.where(is_near, _HIGHLIGHT_WEIGHT, 1)
    return bins._replace(weights=weights / weights.mean())


def _with_highlights(lamps: Light, photo: Photo) -> Light:
    if not photo.is_rough or not len(photo.mirrors):
        return lamps
    return turned_to_highlights(cast(PointLights, lamps), photo.mirrors)


def _by_light(
    bins: list[MaterialRegion], tables: Floats
) -> Iterator[tuple[list[Pixels], list[Floats]]]:
    for light in range(bins[-1].light + 1):
        own = [region for region in bins if region.light == light]
        yield [region.pixels for region in own], [tables[region.material] for region in own]


def mean_color(parts: Sequence[Pixels]) -> Floats:
    color = np.vstack([each.values for each in parts]).mean(axis=0)
    return np.maximum(color, 1e-3 * color.max() + 1e-30)
