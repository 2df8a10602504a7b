"""The layers of `geoscale.scene.shape.layers` in PyTorch. Each is made when it is first called."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geoscale.io.storage import replacing


class TrainedLayers(nn.Module):
    """Those with a ReLU have batch normalisation, which is folded into the weights when saved."""

    xp: Any = torch

    def __init__(self) -> None:
        super().__init__()
        self.maps, self.norms = nn.ModuleDict(), nn.ModuleDict()

    def linear(self, name: str, signal: Tensor, width: int) -> Tensor:
        if name not in self.maps:
            self._map(name, signal.shape[-1], width, signal.device).weight.data /= 4
        return self.maps[name](signal).float()

    def dense(self, name: str, signal: Tensor, width: int) -> Tensor:
        weight = self._map(name, signal.shape[-1], width, signal.device, False).weight
        return self._rectified(name, functional.linear(signal, weight))

    def convolution(self, name: str, signal: Tensor, width: int, stride: int = 1) -> Tensor:
        count = signal.ndim - 2
        weight = self._map(name, 3**count * signal.shape[-1], width, signal.device, False).weight
        convolve: Callable[..., Tensor] = functional.conv2d if count == 2 else functional.conv3d
        kernel = weight.reshape(width, *[3] * count, -1).movedim(-1, 1)
        return self._rectified(
            name, convolve(signal.movedim(-1, 1), kernel, None, stride, 1).movedim(1, -1)
        )

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        for name, each in self.maps.items():
            state = {key: value.cpu().numpy() for key, value in each.state_dict().items()}
            weight, bias = state["weight"], state.get("bias")
            if name in self.norms:
                norm = {key: v.cpu().numpy() for key, v in self.norms[name].state_dict().items()}
                gains = norm["weight"] / np.sqrt(norm["running_var"] + 1e-5)
                weight, bias = weight * gains[:, None], norm["bias"] - gains * norm["running_mean"]
            scale = np.abs(weight).max(axis=1) / 127 + np.float32(1e-30)
            arrays[name] = np.rint(weight / scale[:, None]).astype(np.int8)
            arrays |= {f"{name}.scale": scale, f"{name}.bias": bias}
        with replacing(path) as stream:
            np.savez_compressed(stream, **arrays)

    def _map(self, name: str, inputs: int, width: int, device: Any, bias: bool = True) -> Any:
        if name not in self.maps:
            self.maps[name] = nn.Linear(inputs, width, bias).to(device)
        return self.maps[name]

    def _rectified(self, name: str, signal: Tensor) -> Tensor:
        if name not in self.norms:
            self.norms[name] = nn.BatchNorm1d(signal.shape[-1], momentum=0.03).to(signal.device)
        return self.norms[name](signal.reshape(-1, signal.shape[-1])).relu_().reshape(signal.shape)
