"""The object under a new light: by the model, and by interpolation between the photographs.

The model knows where a highlight or a shadow goes, and the photographs know all that the model
leaves out. With W the weights of Gaussian-process regression over the lamps' directions, a new
picture is a blend of the model's m, the photographs' W y, and the corrected model's m + W (y − m).
The kernel and the blend are those that best predict photographs that were left out. All is done on
the square roots of the values, which the eye weighs about evenly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from geoscale._compiled import lazy
from geoscale._types import Floats, Integers
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.photometric.model import (
    ALBEDO,
    INTERREFLECTION,
    NORMAL,
    STRENGTH,
    Capture,
    predicted,
)
from geoscale.reflectance.photometric.pixels import SHADOW
from geoscale.reflectance.photometric.stack import Stack
from geoscale.reflectance.photometric.verdict import HeldOut
from geoscale.reflectance.rendering.height_field import (
    HeightField,
    interreflected_power,
    shade_parts,
)
from geoscale.reflectance.rendering.lights import Environment, PointLights
from geoscale.reflectance.rendering.tables import Tabulated, flattened
from geoscale.surface.normal_map import NormalMap

#: A picture is interpolated from so many photographs.
_NEAREST = 16
#: The kernel's lengths that are tried, as distances between unit vectors.
_LENGTHS = 0.15, 0.3, 0.6, 1.2, 2.4
#: The shares of the variance that are tried as each photograph's own.
_NUGGETS = 0.001, 0.01, 0.05, 0.3
#: A highlight that is sharper than the normals are sure would fall on the wrong pixels. So it is
#: spread over this many radians for each unit of error.
_UNCERTAINTY = 9.0
#: The most that it is spread, in radians.
_WIDEST = 0.25
#: Pixels are relit this many at a time.
_BATCH = 50_000


class Kernel(NamedTuple):
    """Matérn's covariance of order 3/2, between pictures under two directions."""

    length: float
    nugget: float

    def weights(self, known: Floats, direction: Floats, without: int | None = None) -> Floats:
        """(k,) for pictures under directions (k, 3). They sum to 1, and few are not zero."""
        near = np.argsort(-known @ direction)
        near = near[near != without][:_NEAREST]
        system = np.ones((len(near) + 1, len(near) + 1))
        system[:-1, :-1] = self._between(known[near, None], known[near])
        system += np.diag([*[self.nugget] * len(near), -1])
        wanted = np.append(self._between(known[near], direction), 1)
        weights = np.zeros(len(known))
        weights[near] = np.linalg.solve(system, wanted)[:-1]
        return weights

    def left_out(self, known: Floats) -> Floats:
        """(k, k) the weights that predict each picture from the others."""
        return np.array([self.weights(known, own, number) for number, own in enumerate(known)])

    def _between(self, first: Floats, second: Floats) -> Floats:
        distances = np.sqrt(3) * np.linalg.norm(first - second, axis=-1) / self.length
        return (1 + distances) * np.exp(-distances)


#: The kernels that are tried.
_KERNELS = [Kernel(*each) for each in product(_LENGTHS, _NUGGETS)]


@dataclass(frozen=True, eq=False)
class Relighting:
    """What relighting needs. Pictures are values (n, 3) at the pixels of the mask."""

    stack: Stack
    capture: Capture
    states: Floats  #: (n, 8)
    normal_map: NormalMap
    tested: HeldOut
    is_measured: bool  #: whether the lamps' intensities were given

    def under_environment(self, light: Environment) -> Floats:
        """The model's radiance."""
        parts: list[BRDF] = [Tabulated(self.capture.diffuse), Tabulated(self._smooth.specular)]
        normals = self.states[:, NORMAL].astype(float)
        labels = np.zeros(len(normals), int)
        shaded = shade_parts(normals, labels, [parts], light, self._height_field)
        diffuse = shaded[:, 0] + self.states[:, INTERREFLECTION, None] * interreflected_power(light)
        return self.states[:, ALBEDO] * diffuse + self.states[:, STRENGTH, None] * shaded[:, 1]

    def under_lamps(self, lamps: PointLights) -> Floats:
        """What the camera would have recorded, in the same room."""
        room = self.capture.room_light(self.states)
        total = room.copy()
        for direction, intensity in zip(lamps.directions, lamps.intensities, strict=True):
            if not self.is_measured and np.allclose(intensity, 1):
                intensity = self._usual_intensity(direction)
            total += (self._under_lamp(direction) - room) * (intensity / self._intensity)
        return self.capture.curve.values_of(np.maximum(total, 0))

    @lazy
    def directions(self) -> Floats:
        """(k, 3) of the photographs that can be interpolated."""
        directions = [self.capture.lamps[photo].directions for photo in self._photos]
        return np.reshape(directions, (-1, 3))

    def evened(self, places: Integers | slice) -> Floats:
        """(k, n, 3) those photographs, as under lamps of one intensity."""
        states, numbers = self.states[places], np.arange(len(self._photos))
        roots = self._photographed(numbers, states, self._pixels[places])
        return self.capture.curve.values_of(np.square(roots))

    def _under_lamp(self, direction: Floats) -> Floats:
        """The light under a lamp of the mean intensity, and the room's."""
        weights, (modelled, copied, corrected) = self._weights(direction)
        near = np.flatnonzero(weights)
        ways = np.vstack([direction, self.directions[near]])
        of_model = np.append(modelled + corrected, -corrected * weights[near])
        of_photos = (copied + corrected) * weights[near]
        shadows = [self._height_field.shadow_map(way) for way in ways]
        roots = np.empty((len(self.states), 3))
        for start in range(0, len(roots), _BATCH):
            batch = slice(start, start + _BATCH)
            own = self.states[batch], self._pixels[batch]
            roots[batch] = np.tensordot(of_model, self._modelled(ways, shadows, *own), 1)
            roots[batch] += np.tensordot(of_photos, self._photographed(near, *own), 1)
        return np.square(np.maximum(roots, 0))

    def _weights(self, direction: Floats) -> tuple[Floats, Floats]:
        """Those of the photographs, and the blend. Far from all lamps the model stands alone."""
        alone = np.array([1.0, 0.0, 0.0])
        if len(self._photos) < 3:
            return np.zeros(len(self._photos)), alone
        kernel, blend = self._chosen
        apart = np.linalg.norm(self.directions[:, None] - self.directions, axis=2)
        widest = np.sort(apart, axis=1)[:, 1].max() + 1e-6
        distance = np.linalg.norm(self.directions - direction, axis=1).min()
        share = float(np.clip(3 - distance / widest, 0, 1.5)) / 1.5
        weights = kernel.weights(self.directions, direction) * (share > 0)
        return weights, share * blend + (1 - share) * alone

    @lazy
    def _chosen(self) -> tuple[Kernel, Floats]:
        """The kernel and blend that best predict each tested pixel's photograph left out."""
        is_usable = np.isin(self.tested.photos, self._photos)
        own = self.tested.states[is_usable], self.tested.pixels[is_usable]
        photos = np.searchsorted(self._photos, self.tested.photos[is_usable])
        shadows = [self._height_field.shadow_map(way) for way in self.directions]
        modelled = self._modelled(self.directions, shadows, *own)
        seen = self._photographed(np.arange(len(self._photos)), *own)
        left_out = photos, np.arange(len(photos))
        tries = []
        for kernel in _KERNELS:
            weights = kernel.left_out(self.directions)[photos]
            copied = np.einsum("nk,knc->nc", weights, seen)
            corrected = modelled[left_out] + np.einsum("nk,knc->nc", weights, seen - modelled)
            errors = (np.array([modelled[left_out], copied, corrected]) - seen[left_out]).T
            tries.append(_best_blend(errors.reshape(-1, 3), photos))
        best = int(np.argmin([cost for cost, _ in tries]))
        return _KERNELS[best], tries[best][1]

    def _usual_intensity(self, direction: Floats) -> Floats:
        """(3,) that of a lamp of this capture in a direction, as far as its neighbours tell."""
        if len(self._photos) < 3:
            return self._intensity
        kernel, logs = self._intensity_kernel
        return np.exp(kernel.weights(self.directions, direction) @ logs)

    @lazy
    def _intensity_kernel(self) -> tuple[Kernel, Floats]:
        logs = np.log([self.capture.lamps[photo].intensities[0] for photo in self._photos])
        misses = [np.abs(each.left_out(self.directions) @ logs - logs).mean() for each in _KERNELS]
        return _KERNELS[int(np.argmin(misses))], logs

    def _modelled(
        self,
        ways: Floats,
        shadows: list[Callable[[Integers], Floats]],
        states: Floats,
        pixels: Integers,
    ) -> Floats:
        """(k, n, 3) the roots of the model's light, under lamps of the mean intensity."""
        lamps = [PointLights(way, self._intensity) for way in ways]
        model = self._smooth._replace(lamps=lamps).model(np.ones(len(ways)))
        values = predicted(model, states.astype(float), self.stack.places_of(pixels)).swapaxes(0, 1)
        room = self.capture.room_light(states)
        bounced = states[:, ALBEDO] * states[:, INTERREFLECTION, None] * self._intensity
        lit = np.array([shadow(pixels) for shadow in shadows])[..., None]
        values = room + bounced + lit * (values - room - bounced)
        return np.sqrt(np.maximum(values, 0))

    def _photographed(self, numbers: Integers, states: Floats, pixels: Integers) -> Floats:
        """(k, n, 3) the same for some photographs."""
        room = self.capture.room_light(states).astype(np.float32)
        roots = np.empty((len(numbers), len(pixels), 3), np.float32)
        for own, photo in zip(roots, self._photos[numbers], strict=True):
            light = self.capture.curve.light_of(self.stack.values_of(photo, pixels))
            gain = self._intensity / self.capture.lamps[photo].intensities[0]
            own[:] = np.sqrt(np.fmax(room + (light - room) * gain.astype(np.float32), 0))
        return roots

    @lazy
    def _pixels(self) -> Integers:
        return np.flatnonzero(self.stack.mask)

    @lazy
    def _photos(self) -> Integers:
        """The photographs that had one lamp, which shone in every channel."""
        powers = [each.intensities for each in self.capture.lamps]
        return np.flatnonzero([len(own) == 1 and own.min() > 0.01 * own.max() for own in powers])

    @lazy
    def _intensity(self) -> Floats:
        """(3,) the mean of the lamps'."""
        return np.vstack([each.intensities for each in self.capture.lamps]).mean(axis=0) + 1e-30

    @lazy
    def _smooth(self) -> Capture:
        radius = min(_UNCERTAINTY * np.nan_to_num(self.tested.error, nan=0.02), _WIDEST)
        return self.capture._replace(specular=flattened(self.capture.specular, radius))

    @lazy
    def _height_field(self) -> HeightField:
        height_field, mask = HeightField(self.normal_map), self.normal_map.mask
        on_grid = np.zeros(mask.shape, bool)
        on_grid[:: height_field.step, :: height_field.step] = True
        states, pixels = self.states[on_grid[mask]], np.flatnonzero(mask & on_grid)
        room = self.capture.room_light(states).sum(axis=1)
        shadows = []
        for number, direction in enumerate(self.directions):
            cosines = states[:, NORMAL] @ direction
            matte = cosines * (states[:, ALBEDO] @ self._intensity) / np.pi
            seen = np.square(self._photographed(np.array([number]), states, pixels)[0]).sum(axis=1)
            shadows.append((direction, (seen - room < SHADOW * matte) | (cosines < 0.05)))
        height_field.fit_shadows(shadows)
        return height_field


def _best_blend(errors: Floats, photos: Integers) -> tuple[float, Floats]:
    """The least mean ln of each photograph's squared error, and the shares (3,) that give it.

    `errors` (3 n, 3) are those of the three predictions, a channel at a time. The logarithm keeps
    a few photographs with glare from deciding for all.
    """
    labels = np.unique(np.tile(photos, 3), return_inverse=True)[1]
    shares = np.full(3, 1 / 3)
    for _ in range(3):
        squares = np.bincount(labels, np.square(errors @ shares)) / np.bincount(labels) + 1e-12
        weighted = errors / np.sqrt(squares[labels, None] * len(labels))
        # With a row that asks for a sum of 1, the answer is the best blend times some factor.
        shares = nnls(np.vstack([weighted, np.ones(3)]), np.append(np.zeros(len(labels)), 1))[0]
        shares /= shares.sum()
    squares = np.bincount(labels, np.square(errors @ shares)) / np.bincount(labels) + 1e-12
    return float(np.log(squares).mean()), shares
