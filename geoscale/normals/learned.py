"""The built-in predictor: frozen DINOv2-small, and a head of our own."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from geoscale._extras import import_extra
from geoscale._types import AnyPath, Booleans
from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, naming, read_bytes
from geoscale.normals.framing import is_object, object_crop, room_crop
from geoscale.normals.prediction import HALF_SURE, Prediction

#: The backbone's name at huggingface.co.
BACKBONE = "facebook/dinov2-small"
#: The head that the package ships, as `geoscale.training` writes it.
HEAD = Path(__file__).parent / "data/head.npz"
#: The backbone's revision that the head was trained on.
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
#: The `weights_checksum` of that revision's model.safetensors.
_CHECKSUM = "c323e901ac246eccfbbb9e63feb2c7b88b1ba8c9d6f8f4d9d19e800a94015ccd"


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
        confidence = 1 / (1 + (np.exp(planes[..., 3]) / HALF_SURE) ** 2)
        return Prediction(planes[..., :3], mask, confidence, expit(planes[..., 4:]), photo)


@cache
def load_backbone(folder: Path | None) -> Any:
    import_extra("torch", "normals")
    transformers = import_extra("transformers", "normals")
    if folder is not None and not (folder / "config.json").is_file():
        raise InputError(f"{folder}: it holds no config.json, as a copy of {BACKBONE} does")
    if folder is not None and weights_checksum(folder / "model.safetensors") != _CHECKSUM:
        raise InputError(f"{folder}: the head was trained on {BACKBONE}, and these weights differ")
    logging = transformers.utils.logging
    shows_bars = logging.is_progress_bar_enabled()
    try:
        logging.disable_progress_bar()
        backbone = transformers.Dinov2Model.from_pretrained(
            str(folder or BACKBONE), revision=REVISION, use_safetensors=True
        )
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{folder or BACKBONE} cannot be loaded; name a copy with --backbone: {cause}"
        ) from error
    finally:
        if shows_bars:
            logging.enable_progress_bar()
    if (backbone.config.hidden_size, backbone.config.num_hidden_layers) != (384, 12):
        raise InputError(f"{folder}: the head was trained on {BACKBONE}, and this is another model")
    return backbone.eval()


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
