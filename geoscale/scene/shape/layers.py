"""The layers of a small network in NumPy, with the weights that the package ships.

Signals have their channels last. `geoscale.training.things` has the same layers in PyTorch.
"""

from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from geoscale._types import Floats

#: The folder with a file of weights for each network.
WEIGHTS = Path(__file__).parent / "data"


class Layers(Protocol):
    """A layer is known by its name, and gives `width` channels."""

    xp: Any  #: `numpy` or `torch`

    def linear(self, name: str, signal: Any, width: int) -> Any:
        """An affine map."""

    def dense(self, name: str, signal: Any, width: int) -> Any:
        """An affine map and a ReLU."""

    def convolution(self, name: str, signal: Any, width: int, stride: int = 1) -> Any:
        """Three wide along each axis between the first and the last, and a ReLU."""


class StoredLayers:
    """A weight is 8 bits, times a scale for each output."""

    xp: Any = np

    def __init__(self, path: Path) -> None:
        with np.load(path) as arrays:
            names = [name for name in arrays if "." not in name]
            self._weights = {name: arrays[name].T * arrays[f"{name}.scale"] for name in names}
            self._biases = {name: arrays[f"{name}.bias"] for name in names}

    def linear(self, name: str, signal: Floats, width: int) -> Floats:
        rows = signal.reshape(-1, signal.shape[-1]).astype(np.float32, copy=False)
        return (rows @ self._weights[name] + self._biases[name]).reshape(*signal.shape[:-1], width)

    def dense(self, name: str, signal: Floats, width: int) -> Floats:
        return np.maximum(self.linear(name, signal, width), 0)

    def convolution(self, name: str, signal: Floats, width: int, stride: int = 1) -> Floats:
        count = signal.ndim - 2
        padded = np.pad(signal, [(0, 0), *[(1, 1)] * count, (0, 0)])
        axes: Any = tuple(range(1, count + 1))
        windows = np.moveaxis(sliding_window_view(padded, (3,) * count, axes), count + 1, -1)
        windows = windows[:, *[slice(None, None, stride)] * count]
        return self.dense(name, windows.reshape(*windows.shape[: count + 1], -1), width)


@cache
def stored(name: str) -> StoredLayers:
    return StoredLayers(WEIGHTS / f"{name}.npz")


def residual(layers: Layers, name: str, signal: Any) -> Any:
    return signal + layers.convolution(name, signal, signal.shape[-1])


def folded(layers: Layers, signal: Any, factor: int) -> Any:
    """Each block of so many cells a side becomes the channels of one cell."""
    count, *sides, _ = signal.shape
    blocks = signal.reshape(count, *(n for side in sides for n in (side // factor, factor)), -1)
    blocks = layers.xp.moveaxis(blocks, *_within_blocks(len(sides)))
    return blocks.reshape(count, *(side // factor for side in sides), -1)


def unfolded(layers: Layers, signal: Any, factor: int) -> Any:
    """The inverse of `folded`."""
    count, *sides, _ = signal.shape
    blocks = signal.reshape(count, *sides, *[factor] * len(sides), -1)
    blocks = layers.xp.moveaxis(blocks, *_within_blocks(len(sides))[::-1])
    return blocks.reshape(count, *(side * factor for side in sides), -1)


def _within_blocks(count: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The axes that run within a block, before and after folding."""
    return tuple(range(2, 2 * count + 1, 2)), tuple(range(count + 1, 2 * count + 1))
