"""The built-in predictor: frozen DINOv2-small, and a head of our own."""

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
from geoscale.normals.framing import is_object, object_crop, room_crop
from geoscale.normals.prediction import Prediction, confidence_of
from geoscale.normals.pretrained import load_pretrained


class Backbone(NamedTuple):
    """A pretrained network whose features a head reads."""

    name: str  #: at huggingface.co
    revision: str  #: the one that our heads were trained on
    checksum: str  #: the `weights_checksum` of that revision's model.safetensors


#: DINOv2 with 22 million weights.
SMALL = Backbone(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "c323e901ac246eccfbbb9e63feb2c7b88b1ba8c9d6f8f4d9d19e800a94015ccd",
)
#: The head that the package ships, as `geoscale.training` writes it.
HEAD = Path(__file__).parent / "data/head.npz"


class Learned:
    """Predicts normals, a confidence and edges, for a room or for a masked object.

    Parameters
    ----------
    backbone : path, optional
        A folder with DINOv2-small's `config.json` and `model.safetensors`. By default they come
        from huggingface.co, once.
    head : path, optional
        Another head, as `python -m geoscale.training normals` writes.
    """

    def __init__(self, backbone: AnyPath | None = None, head: AnyPath = HEAD) -> None:
        self._backbone = load_backbone(None if backbone is None else Path(backbone))
        self._head = load_head(Path(head))

    def __call__(self, photo: NDArray[np.uint8], mask: Booleans | None, /) -> Prediction:
        """The mean of the predictions for the picture and for its mirror image."""
        import torch

        from geoscale.normals.network import tokens_of

        if mask is not None and is_object(mask):
            crop, photo = object_crop(mask), photo * mask[..., None]
        else:
            crop = room_crop(*photo.shape[:2])
        image = torch.from_numpy(crop.cut(photo)).permute(2, 0, 1) / 255
        images = torch.stack([image, image.flip(2)])
        with torch.inference_mode():
            plain, mirrored = self._head(tokens_of(self._backbone, images), images).numpy()
        mirrored = mirrored[..., ::-1] * np.array([-1, 1, 1, 1, 1, 1, 1], np.float32)[:, None, None]
        planes = crop.pasted((plain + mirrored) / 2, photo.shape)
        confidence = confidence_of(np.exp(planes[..., 3]))
        return Prediction(planes[..., :3], mask, confidence, expit(planes[..., 4:]), photo)


@cache
def load_backbone(folder: Path | None, backbone: Backbone = SMALL) -> Any:
    """From huggingface.co, or from a folder with an unchanged copy."""
    name = backbone.name
    if folder is not None and not (folder / "config.json").is_file():
        raise InputError(f"{folder}: it holds no config.json, as a copy of {name} does")
    if folder is not None and weights_checksum(folder / "model.safetensors") != backbone.checksum:
        raise InputError(f"{folder}: the head was trained on {name}, and these weights differ")
    return load_pretrained("Dinov2Model", folder or name, backbone.revision, "--backbone")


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
        head = Head()
        head.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return head.eval()
