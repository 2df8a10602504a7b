"""What a pixel shows under each lamp.

    I = E cos θi (ρ D(θh, θd) + s S(θh, θd)) + E ρ b + ρ (A + n · w)

D and S are the diffuse and the specular part of one material. Each pixel has its own normal n, RGB
albedo ρ, specular strength s, and share b of light that is bounced from the rest of the object.
A and w are the room's light, to first order. A near lamp's direction and irradiance E differ from
pixel to pixel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._types import Floats, Integers, Vector
from geoscale.reflectance.photometric.stack import ToneCurve
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.reflectance.rendering.pictures import VIEW
from geoscale.reflectance.rendering.quadrature import between
from geoscale.reflectance.rendering.tables import ACROSS, ALONG
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import add_times, cross, dot, perpendicular, put, row, times, unit

#: The columns of a pixel's state that hold its normal.
NORMAL = slice(0, 3)
#: Those of its albedo ρ.
ALBEDO = slice(3, 6)
#: That of its specular strength s.
STRENGTH = 6
#: That of its bounced share b.
INTERREFLECTION = 7


class ShadingModel(NamedTuple):
    """The light of all photographs, and the material at each lamp's θd."""

    starts: Integers  #: (photographs + 1,) each photograph's first lamp
    directions: Floats  #: (lamps, 3)
    intensities: Floats  #: (lamps, 3)
    diffuse: Floats  #: (lamps, ACROSS)
    specular: Floats  #: (lamps, ACROSS, 3)
    nearness: float
    room: Floats  #: (4, 3) w in each channel, and then A
    scales: Floats  #: (photographs,) the factor that puts the room's light in each one's units


class Capture(NamedTuple):
    """All that the pixels share."""

    lamps: Sequence[PointLights]
    diffuse: Floats  #: (entries,) of albedo 1
    specular: Floats  #: (3, entries)
    nearness: float  #: the picture's longer side, over the lamps' distance
    room: Floats  #: (4, 3) w in each channel, and then A
    curve: ToneCurve

    def model(self, exposures: Floats) -> ShadingModel:
        """With each photograph's values in units of its exposure."""
        counts = [len(each.directions) for each in self.lamps]
        directions = np.vstack([each.directions for each in self.lamps])
        intensities = np.vstack([each.intensities for each in self.lamps])
        cosines = normalised(directions + VIEW) @ VIEW
        places = np.sqrt(np.maximum(1 - cosines, 0)) * (ALONG - 1)
        shares = np.maximum(1 - np.abs(places[:, None] - np.arange(ALONG)), 0)
        return ShadingModel(
            np.cumsum([0, *counts]),
            directions,
            intensities / exposures.repeat(counts)[:, None],
            shares @ self.diffuse.reshape(ACROSS, ALONG).T,
            np.ascontiguousarray((self.specular.reshape(3, ACROSS, ALONG) @ shares.T).T),
            self.nearness,
            self.room,
            1 / exposures,
        )

    def room_light(self, states: Floats) -> Floats:
        """(n, 3) what pixels show with no lamp on."""
        return states[:, ALBEDO] * (states[:, NORMAL] @ self.room[:3].T + self.room[3])


@kernel
def linearised(
    model: ShadingModel, states: Floats, places: Floats
) -> tuple[Floats, Floats, Floats]:
    """The values (n, photographs, 3), their derivatives (n, photographs, 3, 5), and tangents.

    The derivatives are by turns of the normal along its two tangents (n, 2, 3), by the channel's
    own albedo, by s and by b.
    """
    count, photos = len(states), len(model.starts) - 1
    values = np.empty((count, photos, 3))
    slopes = np.empty((count, photos, 3, 5))
    tangents = np.empty((count, 2, 3))
    rays = np.empty((len(model.directions), 3, 3))
    for pixel in range(count):
        aim(model, row(places, pixel), rays)
        frame = frame_of(states[pixel])
        put(tangents[pixel], 0, frame[1])
        put(tangents[pixel], 1, frame[2])
        for photo in range(photos):
            own = values[pixel, photo], slopes[pixel, photo]
            linearise(model, rays, states[pixel], frame, photo, *own)
    return values, slopes, tangents


@kernel
def predicted(model: ShadingModel, states: Floats, places: Floats) -> Floats:
    """The values (n, photographs, 3) alone."""
    values = np.empty((len(states), len(model.starts) - 1, 3))
    slopes = np.empty((3, 5))
    rays = np.empty((len(model.directions), 3, 3))
    for pixel in range(len(states)):
        aim(model, row(places, pixel), rays)
        frame = frame_of(states[pixel])
        for photo in range(len(model.starts) - 1):
            linearise(model, rays, states[pixel], frame, photo, values[pixel, photo], slopes)
    return values


@inner
def aim(model: ShadingModel, place: Vector, rays: Floats) -> None:
    """`rays` (lamps, 3, 3) get each lamp's direction, half vector and irradiance at a place."""
    for lamp in range(len(rays)):
        ray = add_times(row(model.directions, lamp), place, -model.nearness)
        falloff = 1 / max(dot(ray, ray), 1e-4)
        direction = times(ray, np.sqrt(falloff))
        put(rays[lamp], 0, direction)
        put(rays[lamp], 1, unit((direction[0], direction[1], direction[2] - 1)))
        put(rays[lamp], 2, times(row(model.intensities, lamp), falloff))


@inner
def frame_of(state: Floats) -> tuple[Vector, Vector, Vector]:
    """The normal and its two tangents."""
    normal = (state[0], state[1], state[2])
    first = perpendicular(normal)
    return normal, first, cross(normal, first)


@inner
def linearise(
    model: ShadingModel,
    rays: Floats,
    state: Floats,
    frame: tuple[Vector, Vector, Vector],
    photo: int,
    values: Floats,
    slopes: Floats,
) -> None:
    """One pixel's `values` (3,) in one photograph, and their `slopes` (3, 5)."""
    normal, first, second = frame
    scale = model.scales[photo]
    strength = state[STRENGTH]
    bounced = state[INTERREFLECTION]
    for channel in range(3):
        lean = times(row(model.room, channel), scale)
        albedo = state[3 + channel]
        ambient = scale * model.room[3, channel] + dot(lean, normal)
        values[channel] = albedo * ambient
        slopes[channel, 0] = albedo * dot(lean, first)
        slopes[channel, 1] = albedo * dot(lean, second)
        slopes[channel, 2] = ambient
        slopes[channel, 3] = 0.0
        slopes[channel, 4] = 0.0
    for lamp in range(model.starts[photo], model.starts[photo + 1]):
        direction = row(rays[lamp], 0)
        half = row(rays[lamp], 1)
        cosine = max(dot(normal, direction), 0.0)
        fall = min(max(1.0 - dot(normal, half), 1e-9), 1.0)
        place = np.sqrt(np.sqrt(fall))
        entry, share = between(place, ACROSS)
        by_cosine = -(ACROSS - 1) * place / (4 * fall)  # of the place in the table, by cos θh
        diffuse_step = model.diffuse[lamp, entry + 1] - model.diffuse[lamp, entry]
        diffuse = model.diffuse[lamp, entry] + share * diffuse_step
        for channel in range(3):
            power = rays[lamp, 2, channel]
            albedo = state[3 + channel]
            step = model.specular[lamp, entry + 1, channel] - model.specular[lamp, entry, channel]
            specular = model.specular[lamp, entry, channel] + share * step
            brdf = albedo * diffuse + strength * specular if cosine > 0 else 0.0
            by_half = (albedo * diffuse_step + strength * step) * by_cosine * cosine
            values[channel] += power * (brdf * cosine + albedo * bounced)
            slopes[channel, 0] += power * (
                by_half * dot(half, first) + brdf * dot(direction, first)
            )
            slopes[channel, 1] += power * (
                by_half * dot(half, second) + brdf * dot(direction, second)
            )
            slopes[channel, 2] += power * (diffuse * cosine + bounced)
            slopes[channel, 3] += power * specular * cosine
            slopes[channel, 4] += power * albedo
