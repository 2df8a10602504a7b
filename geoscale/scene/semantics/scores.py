"""The chance of each class at each pixel, from the learned head."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.special import softmax
from skimage.color import rgb2lab

from geoscale.normals.framing import room_crop
from geoscale.normals.learned import load_backbone
from geoscale.scene.layouts.scanned import ScannedRoom
from geoscale.scene.semantics.cues import CUES, depth_cues

#: The name of each label of NYU Depth V2's 13 classes. No pixel is given the first.
NAMES = (
    *("none", "bed", "books", "ceiling", "chair", "floor", "furniture"),
    *("objects", "picture", "sofa", "table", "television", "wall", "window"),
)
#: The labels of what may lie behind a pixel.
SURFACES = tuple(NAMES.index(name) for name in ("floor", "wall", "ceiling"))
#: The head that the package ships, as `geoscale.training` writes it.
CLASS_HEAD = Path(__file__).parent / "data/head.npz"
#: The pixels that get scores, along a token's side.
FINE = 7
#: Divides CIELAB's values, to about unit size.
_LAB = 30


class HeadInputs(NamedTuple):
    """What the head is shown of one photograph."""

    tokens: NDArray[Any]  #: (rows, cols, channels)
    pixels: NDArray[Any]  #: (`FINE` × rows, `FINE` × cols, ·) the colour, and then the cues

    @property
    def means(self) -> NDArray[np.float32]:
        """(rows, cols, ·) of each token's pixels."""
        rows, cols = self.tokens.shape[:2]
        return self.pixels.reshape(rows, FINE, cols, FINE, -1).mean(axis=(1, 3), dtype=np.float32)


class Chances(NamedTuple):
    """At the head's own size, which is some 250 pixels across."""

    classes: NDArray[np.float32]  #: (rows, cols, 14) in the order of `NAMES`
    behind: NDArray[np.float32]  #: (rows, cols, 3) in the order of `SURFACES`


def head_inputs(
    photo: NDArray[np.uint8], scanned: ScannedRoom | None, backbone: Path | None = None
) -> HeadInputs:
    model = load_backbone(backbone)
    import torch

    from geoscale.normals.network import tokens_of

    image = room_crop(*photo.shape[:2]).cut(photo)
    tokens = tokens_of(model, torch.from_numpy(image).permute(2, 0, 1)[None] / 255)[0]
    shape = FINE * tokens.shape[1], FINE * tokens.shape[2]
    small = np.asarray(Image.fromarray(image).resize(shape[::-1], Image.Resampling.BOX))
    cues = np.zeros((*shape, CUES)) if scanned is None else depth_cues(scanned, shape)
    pixels = np.dstack([(rgb2lab(small) - (50, 0, 0)) / _LAB, cues])
    return HeadInputs(tokens.permute(1, 2, 0).float().numpy(), pixels.astype(np.float32))


def chances_of(inputs: HeadInputs, head: Path = CLASS_HEAD) -> Chances:
    import torch

    shape = inputs.pixels.shape[:2]
    places = token_places(np.indices(shape).reshape(2, -1).T)
    arrays = inputs.tokens, inputs.means, inputs.pixels.reshape(len(places), -1), places
    with torch.inference_mode():
        scores = _load_head(head)(*(torch.from_numpy(each).float() for each in arrays))
    classes, behind = np.split(scores.numpy().reshape(*shape, -1), [len(NAMES) - 1], axis=2)
    return Chances(np.insert(softmax(classes, axis=2), 0, 0, axis=2), softmax(behind, axis=2))


def token_places(pixels: NDArray[Any]) -> NDArray[Any]:
    """Rows and columns of the head's pixels, in tokens from the first token's centre."""
    return (pixels + 0.5) / FINE - 0.5


@cache
def _load_head(path: Path) -> Any:
    import torch

    from geoscale.scene.semantics.network import ClassHead

    with torch.random.fork_rng([]), np.load(path) as arrays:
        head = ClassHead()
        head.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return head.eval()
