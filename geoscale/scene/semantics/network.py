"""The head that gives classes from DINOv2's tokens and a depth frame's cues.

Each token gets a vector. A pixel mixes those of the tokens round it that are like it in colour,
depth and slope, so that a class ends where its thing does. This module needs the `normals` extra.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoscale.scene.semantics.cues import CUES

#: The scores of a pixel: 13 classes, and then floor, wall and ceiling for what lies behind.
_SCORES = 16
#: The channels of the tokens that the head reads.
_TOKEN = 1152
#: The channels of the layers that work on tokens.
_WIDE = 128
#: The channels that a token hands to its pixels.
_NARROW = 32
#: The values of a pixel: its colour and its cues.
_PIXEL = 3 + CUES
#: The numbers by which a pixel is compared with a token.
_KEY = 8
#: The share of the channels that are dropped in training.
_DROPPED = 0.3


class ClassHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.drop = nn.Dropout(_DROPPED)
        self.enter = nn.Linear(_TOKEN, _WIDE)
        self.geometry = nn.Sequential(
            nn.Linear(_PIXEL + 1, _WIDE), nn.GELU(), nn.Linear(_WIDE, _WIDE)
        )
        self.near = nn.Conv2d(_WIDE, _WIDE, 5, padding=2, groups=_WIDE)
        self.leave = nn.Linear(2 * _WIDE, _NARROW)
        self.key = nn.Linear(_PIXEL, _KEY, bias=False)
        self.reach = nn.Parameter(torch.tensor(0.7))
        self.fuse = nn.Sequential(
            nn.Linear(_NARROW + _PIXEL, 2 * _NARROW), nn.GELU(), nn.Linear(2 * _NARROW, _SCORES)
        )

    def forward(self, tokens: Tensor, means: Tensor, pixels: Tensor, places: Tensor) -> Tensor:
        """(n, 16) the scores of some pixels.

        `tokens` (rows, cols, ·) have the `means` of their pixels' values. `pixels` (n, ·) are at
        `places` (n, 2), in tokens from the first token's centre.
        """
        rows, cols = tokens.shape[:2]
        downward = torch.linspace(-1, 1, rows)[:, None, None].expand(rows, cols, 1)
        kept = self.drop(torch.ones(_TOKEN))
        signal = functional.linear(tokens, self.enter.weight * kept, self.enter.bias)
        signal = functional.gelu(signal + self.geometry(torch.cat([means, downward], dim=2)))
        near = self.near(signal[None].permute(0, 3, 1, 2))[0].permute(1, 2, 0)
        vectors = self.leave(self.drop(torch.cat([signal, functional.gelu(near)], dim=2)))

        steps = torch.cartesian_prod(torch.arange(-1, 3), torch.arange(-1, 3))
        around = (places.floor().long()[:, None] + steps).clamp(min=0)
        around = torch.minimum(around, torch.tensor([rows - 1, cols - 1]))
        numbers = around[..., 0] * cols + around[..., 1]
        keys = functional.embedding(numbers, self.key(means).flatten(0, 1))
        unlike = (3 * (keys - self.key(pixels)[:, None])).square().sum(dim=2)
        apart = (around - places[:, None]).square().sum(dim=2)
        weights = torch.softmax(-unlike - self.reach * apart, dim=1)
        mixed = functional.embedding_bag(
            numbers, vectors.flatten(0, 1), per_sample_weights=weights, mode="sum"
        )
        return mixed[:, :_SCORES] + self.fuse(torch.cat([mixed, pixels], dim=1))
