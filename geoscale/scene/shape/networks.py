"""The networks of the space of shapes (Girdhar, Fouhey, Rodriguez and Gupta, ECCV 2016)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Booleans
from geoscale.normals.framing import object_crop
from geoscale.scene.shape.layers import Layers, folded, residual, unfolded

#: ModelNet10's classes, in its order.
KINDS = (
    *("bathtub", "bed", "chair", "desk", "dresser"),
    *("monitor", "night stand", "sofa", "table", "toilet"),
)
#: The kinds whose models have their backs towards +y. The others have them towards +x.
BACKS_TO_Y = "bed", "chair", "toilet"
#: The voxels along a side of a shape.
SIDE = 32
#: The numbers of a code.
CODE = 64
#: The pixels along a side of the picture that DINOv2 is shown.
_PICTURE = 112
#: The grey that a thing is shown on.
_BACKGROUND = 128


def encoded(layers: Layers, grids: Any, hints: Any) -> Any:
    """(n, `CODE`) from voxels (n, 32, 32, 32, 2) that are known to be full, and to be empty.

    `hints` (n, 10) has a 1 for a kind that is known.
    """
    signal = layers.dense("blocks", folded(layers, grids, 4), 64)
    signal = layers.convolution("fine", signal, 48)
    signal = residual(layers, "middle again", layers.convolution("middle", signal, 80, 2))
    signal = layers.dense("coarse", folded(layers, signal, 2), 128).reshape(len(grids), -1)
    signal = layers.dense("whole", layers.xp.concat([signal, hints], axis=1), 320)
    return layers.linear("code", signal + layers.dense("whole again", signal, 320), CODE)


def decoded(layers: Layers, codes: Any) -> Any:
    """(n, 32, 32, 32) the log odds that each voxel is full."""
    signal = layers.dense("up coarse", layers.dense("up whole", codes, 256), 8 * 128)
    signal = layers.dense("up middle", signal.reshape(len(codes), 2, 2, 2, -1), 8 * 80)
    signal = residual(layers, "up middle again", unfolded(layers, signal, 2))
    signal = unfolded(layers, layers.dense("up fine", signal, 8 * 48), 2)
    signal = layers.dense("up blocks", residual(layers, "up fine again", signal), 128)
    return unfolded(layers, layers.linear("voxels", signal, 4**3), 4)[..., 0]


def kind_logits(layers: Layers, codes: Any) -> Any:
    return layers.linear("kind", layers.dense("traits", codes, 128), len(KINDS))


def pictured(layers: Layers, tokens: Any) -> Any:
    """(n, `CODE`) from `picture_tokens`."""
    signal = layers.dense("tokens", tokens, 64).reshape(len(tokens), -1)
    signal = layers.dense("whole", signal, 320)
    return layers.linear("code", signal + layers.dense("whole again", signal, 320), CODE)


def picture_of(photo: NDArray[np.uint8], mask: Booleans) -> NDArray[np.uint8]:
    """(112, 112, 4) a thing on grey, and its mask."""
    crop = object_crop(mask, _PICTURE)
    shares = crop.cut(255 * mask.astype(np.uint8))[..., None] / 255
    colors = crop.cut(photo * mask[..., None]) + (1 - shares) * _BACKGROUND
    return np.dstack([colors.clip(0, 255), 255 * shares]).astype(np.uint8)


def picture_tokens(backbone: Any, pictures: Any) -> Any:
    """(n, 4, 4, k) DINOv2's features and the mask, for a tensor of `picture_of`."""
    import torch
    from torch.nn import functional

    from geoscale.normals.network import tokens_of

    images = pictures.permute(0, 3, 1, 2) / 255
    tokens = functional.avg_pool2d(tokens_of(backbone, images[:, :3]), 2)
    outline = functional.pixel_unshuffle(functional.avg_pool2d(images[:, 3:], 4), 7)
    return torch.cat([tokens, 8 * outline - 4], dim=1).permute(0, 2, 3, 1)
