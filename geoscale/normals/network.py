"""The head on DINOv2: a global network, a local one, and one that fuses them.

The design is Wang, Fouhey and Gupta's. This module needs the `normals` extra to import.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

#: The backbone's blocks whose tokens the head reads.
LAYERS = 5, 9, 12
#: The pixels along a token's side.
PATCH = 14
#: The channels of the global network.
_WIDE = 128
#: The channels of the local and the fusing network.
_NARROW = 24
#: The further channels that the global network hands to the fusion.
_HINTS = 12
#: The mean colour of the pictures that the backbone was trained on.
_MEAN = 0.485, 0.456, 0.406
#: Their standard deviation.
_DEVIATION = 0.229, 0.224, 0.225


def tokens_of(backbone: nn.Module, images: Tensor) -> Tensor:
    """(n, channels, rows, cols) for images (n, 3, ·, ·) from 0 to 1, each token normalised."""
    pixels = (images - torch.tensor(_MEAN)[:, None, None]) / torch.tensor(_DEVIATION)[:, None, None]
    with torch.no_grad():
        states = backbone(pixels, output_hidden_states=True).hidden_states
    width = states[0].shape[2:]
    tokens = torch.cat([functional.layer_norm(states[k][:, 1:], width) for k in LAYERS], dim=2)
    return torch.unflatten(tokens, 1, [side // PATCH for side in images.shape[2:]]).permute(
        0, 3, 1, 2
    )


def resized(images: Tensor, shape: tuple[int, ...]) -> Tensor:
    return functional.interpolate(
        images, shape, mode="bilinear", antialias=shape[0] < images.shape[2]
    )


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)

    def forward(self, signal: Tensor) -> Tensor:
        return signal + self.convolution(functional.gelu(signal))


class Global(nn.Module):
    """The layout, at 2 × 2 places a token: a normal, ln of its error, and hints for the fusion."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = nn.Conv2d(channels, _WIDE, 1)
        self.place = nn.Conv2d(2, _WIDE, 1)
        self.before = _Residual(_WIDE)
        self.after = nn.Sequential(_Residual(_WIDE, 2), _Residual(_WIDE))
        self.attend = nn.TransformerEncoderLayer(
            _WIDE, 4, 2 * _WIDE, 0.0, "gelu", batch_first=True, norm_first=True
        )
        self.leave = nn.Sequential(
            nn.GELU(), nn.Conv2d(_WIDE, 4 * (4 + _HINTS), 1), nn.PixelShuffle(2)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        places = torch.meshgrid(
            [torch.linspace(-2, 2, side) for side in tokens.shape[2:]], indexing="ij"
        )
        signal = self.before(self.enter(tokens) + self.place(torch.stack(places)[None]))
        attended = self.attend(signal.flatten(2).mT)
        return self.leave(self.after(attended.mT.unflatten(2, signal.shape[2:])))


class Fusion(nn.Module):
    """From the picture and the layout at its size: a normal, ln of its error, and three edges."""

    def __init__(self) -> None:
        super().__init__()
        self.local = nn.Sequential(nn.Conv2d(6, _NARROW, 3, padding=1), _Residual(_NARROW))
        self.join = nn.Conv2d(_NARROW + 4 + _HINTS, _NARROW, 1)
        self.fuse = nn.Sequential(
            *(_Residual(_NARROW, k) for k in (2, 4, 1)), nn.GELU(), nn.Conv2d(_NARROW, 7, 1)
        )

    def forward(self, images: Tensor, layout: Tensor) -> Tensor:
        logs = torch.log(images + 0.05)
        detail = logs - functional.avg_pool2d(logs, 7, 1, 3, count_include_pad=False)
        local = self.local(torch.cat([logs + 1, 6 * detail], dim=1))
        layout = torch.cat([functional.normalize(layout[:, :3]), layout[:, 3:]], dim=1)
        fused = self.fuse(self.join(torch.cat([local, layout], dim=1)))
        return torch.cat([layout[:, :4] + 0.3 * fused[:, :4], fused[:, 4:] - 2], dim=1)


class Head(nn.Module):
    """For tokens with so many channels, from all the `LAYERS`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layout, self.fusion = Global(channels), Fusion()
        self.token_width = channels // len(LAYERS)

    def forward(self, tokens: Tensor, images: Tensor) -> Tensor:
        """(n, 7, ·, ·) at half the size of the images."""
        half = images.shape[2] // 2, images.shape[3] // 2
        return self.fusion(resized(images, half), resized(self.layout(tokens), half))
