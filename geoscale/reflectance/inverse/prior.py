"""What materials are like, and which of them a picture suggests when the light is unknown.

Maximising over material and light together ends in a mirror, which explains any picture. The light
must be integrated out instead. A small network has learned to do that: it was trained, on pictures
of MERL's materials under many lights, to give the material of least expected error. A
second one gives the light's colour, and whether the picture can tell it at all.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._types import Floats
from geoscale.io.storage import replacing
from geoscale.reflectance.inverse.reflectance_map import Pixels
from geoscale.reflectance.inverse.statistics import CHROMA, color_statistics, statistics

#: The prior that the package ships, as `geoscale.training` writes it.
PRIOR = Path(__file__).parents[1] / "data/prior.npz"
#: The turns of a picture over which a guess is averaged.
_TURNS = 4


#: A network's weights and biases, layer by layer.
Layers = list[tuple[Floats, Floats]]


class Estimate(NamedTuple):
    coordinates: Floats  #: (3, k) of the material
    tint: Floats  #: (3,) the light's colour as the object gets it, with a geometric mean of 1
    tint_odds: float  #: ln of the odds that the object is a glossy dielectric, which shows that


def mean_of(guesses: list[Estimate]) -> Estimate:
    coordinates, tints, odds = zip(*guesses, strict=True)
    return Estimate(
        np.mean(coordinates, axis=0), np.exp(np.log(tints).mean(axis=0)), float(np.mean(odds))
    )


class Prior(NamedTuple):
    """A channel's table is exp(mean + coordinates · components), times its albedo."""

    mean: Floats  #: (entries,)
    components: Floats  #: (k, entries), each one standard deviation
    layers: Layers  #: from statistics to coordinates
    color_layers: Layers  #: to the light's chroma and its odds; without any, the light is white

    def table(self, coordinates: Floats) -> Floats:
        return np.exp(np.minimum(self.mean + coordinates @ self.components, 20.0))

    def guess(self, pixels: Pixels) -> Estimate:
        """The mean over a few turns of the picture, whose pixels then fall in other cells."""
        turns = Rotation.from_euler(
            "z", np.arange(_TURNS)[:, None] * np.pi / 2 / _TURNS
        ).as_matrix()
        return mean_of([self._guess(pixels._replace(normals=pixels.normals @ r)) for r in turns])

    def _guess(self, pixels: Pixels) -> Estimate:
        values = pixels.values.T[None]
        contrasts = statistics(pixels.normals, values, pixels.clipped.mean(axis=0)[None])
        coordinates = _outputs(self.layers, contrasts[0]).clip(-4, 4)
        if not self.color_layers:
            return Estimate(coordinates, np.ones(3), -np.inf)
        colors = color_statistics(pixels.normals, values, pixels.clipped.max(axis=1)[None])
        *chroma, odds = _outputs(self.color_layers, color_inputs(contrasts, colors))[0]
        return Estimate(coordinates, np.exp(np.clip(chroma, -3, 3) @ CHROMA), float(odds))

    def save(self, path: Path) -> None:
        arrays = [part.astype(np.float32) for layer in self.layers for part in layer]
        colors = [part.astype(np.float32) for layer in self.color_layers for part in layer]
        named: dict[str, Any] = {f"color_{index}": part for index, part in enumerate(colors)}
        with replacing(path) as stream:
            np.savez_compressed(stream, self.mean, self.components, *arrays, **named)

    @classmethod
    def load(cls, path: Path) -> "Prior":
        with np.load(path) as arrays:
            (mean, components, *rest), colors = (
                [arrays[name] for name in arrays if name.startswith(start)]
                for start in ("arr_", "color_")
            )
        layers = (list(zip(each[::2], each[1::2], strict=True)) for each in (rest, colors))
        return cls(mean, components, *layers)


def color_inputs(contrasts: Floats, colors: Floats) -> Floats:
    """(k, features) from k pictures' `statistics` and `color_statistics`."""
    count = contrasts.shape[2] // 3
    # Every second quantile: of the grey picture, and of how the channels differ from it.
    differences = (CHROMA @ contrasts[:, :, count : 2 * count : 2]).reshape(len(colors), -1)
    grey, clipped = contrasts[:, 0, 2 * count + 1 : -2 : 2], contrasts[:, :, -1]
    return np.hstack([colors, differences, grey, clipped], dtype=np.float32)


def _outputs(layers: Layers, signal: Floats) -> Floats:
    for weights, biases in layers[:-1]:
        signal = np.maximum(signal @ weights + biases, 0)
    return (signal @ layers[-1][0] + layers[-1][1]).astype(float)


@cache
def shipped_prior() -> Prior:
    return Prior.load(PRIOR)
