"""The built-in predictor: frozen DINOv2, and a head of our own."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from geoscale._extras import import_extra
from geoscale._types import AnyPath, Booleans
from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, naming, read_bytes
from geoscale.normals.framing import DETAIL_SIDE, Crop, is_object, object_crop, room_crop
from geoscale.normals.prediction import Prediction, confidence_of
from geoscale.normals.pretrained import load_pretrained


class Backbone(NamedTuple):
    """A pretrained network whose features a head reads."""

    name: str  #: at huggingface.co
    revision: str  #: the one that our heads were trained on
    checksum: str  #: the `weights_checksum` of that revision's model.safetensors
    width: int  #: the channels of a token


#: DINOv2 with 22 million weights.
SMALL = Backbone(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "c323e901ac246eccfbbb9e63feb2c7b88b1ba8c9d6f8f4d9d19e800a94015ccd",
    384,
)
#: DINOv2 with 87 million.
BASE = Backbone(
    "facebook/dinov2-base",
    "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "f52f057ea87aa48af89d264d29a7620804cfd3f9251638517f288b63b315bb96",
    768,
)
#: The heads that the package ships, as `geoscale.training` writes them.
HEADS = {
    BASE: Path(__file__).parent / "data/base.npz",
    SMALL: Path(__file__).parent / "data/small.npz",
}


class Learned:
    """Predicts normals, a confidence and edges, for a room or for a masked object.

    Parameters
    ----------
    backbone : path, optional
        A folder with the `config.json` and `model.safetensors` of DINOv2-base, or of the faster
        and rougher DINOv2-small. By default the first comes from huggingface.co, once.
    head : path, optional
        Another head, as `python -m geoscale.training normals` writes for either.
    """

    def __init__(self, backbone: AnyPath | None = None, head: AnyPath | None = None) -> None:
        folder = None if backbone is None else Path(backbone)
        if head is None:
            head = HEADS[BASE if folder is None else backbone_in(folder, *HEADS)]
        self._head = load_head(Path(head))
        self._backbone = load_backbone(folder, backbone_of(Path(head)))

    def __call__(self, photo: NDArray[np.uint8], mask: Booleans | None, /) -> Prediction:
        """The mean of the predictions for the picture and for its mirror image."""
        if mask is not None and is_object(mask):
            crops = object_crop(mask), object_crop(mask, DETAIL_SIDE)
            photo = photo * mask[..., None]
        else:
            crops = 2 * (room_crop(*photo.shape[:2]),)
        plain = self._planes(crops[0].cut(photo), crops[1])
        mirrored = self._planes(crops[1].cut(photo)[:, ::-1].copy(), crops[1])[..., ::-1]
        mirrored[0] *= -1
        planes = crops[1].pasted((plain + mirrored) / 2, photo.shape)
        confidence = confidence_of(np.exp(planes[..., 3]))
        return Prediction(planes[..., :3], mask, confidence, expit(planes[..., 4:]), photo)

    def _planes(self, picture: NDArray[np.uint8], crop: Crop) -> NDArray[np.float32]:
        """(7, ·, ·) what the head gives, at half the size of a crop."""
        import torch

        from geoscale.normals.network import resized, tokens_of

        images = torch.from_numpy(picture).permute(2, 0, 1)[None] / 255
        with torch.inference_mode():
            found = self._head(tokens_of(self._backbone, images), images)
            return resized(found, (crop.size[1] // 2, crop.size[0] // 2))[0].numpy()


@cache
def load_backbone(folder: Path | None, backbone: Backbone = SMALL) -> Any:
    """From huggingface.co, or from a folder with an unchanged copy."""
    if folder is not None:
        backbone_in(folder, backbone)
    return load_pretrained("Dinov2Model", folder or backbone.name, backbone.revision, "--backbone")


def backbone_of(head: Path) -> Backbone:
    """The one whose features a head reads."""
    return next(each for each in HEADS if each.width == load_head(head).token_width)


def backbone_in(folder: Path, *wanted: Backbone) -> Backbone:
    """Which of some backbones a folder holds an unchanged copy of."""
    names = " or ".join(each.name for each in wanted)
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder}: it holds no config.json, as a copy of {names} does")
    checksum = weights_checksum(folder / "model.safetensors")
    for each in wanted:
        if each.checksum == checksum:
            return each
    raise InputError(f"{folder}: the head was trained on {names}, and these weights differ")


@cache
def weights_checksum(path: Path) -> str:
    """Of the tensors alone, since a copy that was saved again may name and order them otherwise."""
    safetensors = import_extra("safetensors", "normals")
    with naming(path), blamed_on_format("safetensors", safetensors.SafetensorError):
        tensors = safetensors.deserialize(read_bytes(path))
    digests = sorted(hashlib.sha256(tensor["data"]).digest() for _, tensor in tensors)
    return hashlib.sha256(b"".join(digests)).hexdigest()


@cache
def load_head(path: Path) -> Any:
    import torch

    from geoscale.normals.network import Head

    with torch.random.fork_rng([]), np.load(path) as arrays:
        head = Head(arrays["layout.enter.weight"].shape[1])
        head.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return head.eval()
