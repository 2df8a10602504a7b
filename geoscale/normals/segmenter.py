"""The outline of an object in a photograph, by the pretrained SAM 2.1 of Ravi and others."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy.ndimage import label

from geoscale._extras import import_extra
from geoscale._types import AnyPath, Booleans, Floats
from geoscale.errors import InputError
from geoscale.normals.prediction import as_photo, exposed
from geoscale.normals.pretrained import load_pretrained
from geoscale.surface.checks import as_finite

#: The segmenter's name at huggingface.co.
SEGMENTER = "facebook/sam2.1-hiera-tiny"
#: The revision that was tested.
_REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
#: The side of the square that it is shown, in pixels.
_SIDE = 1024
#: The mean of the colours that it was trained on.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
#: Their standard deviation.
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
#: Where the main object is looked for, as shares of the picture's width and height.
_PROMPTS = [(x, y) for x in (0.3, 0.5, 0.7) for y in (0.3, 0.5, 0.7)]
#: Where the background is looked for. What it leaves is a whole object, however unlike its parts.
_BACKGROUND = 0.03, 0.03
#: A mask's score is its quality to this power, so that a clear object beats a larger, vague one.
_QUALITY = 4
#: A mask along this share of the picture's border is worth 1/e of one that is clear of it.
_BORDER = 0.08
#: So is one whose centre is this share of the picture from the middle.
_OFF_CENTRE = 0.35
#: A mask along more of the border than this is the background.
_MOST_BORDER = 0.5
#: Holes and islands under this share of the object's area are the segmenter's noise.
_SPECK = 0.005


def foreground(
    photo: ArrayLike | AnyPath, at: ArrayLike | None = None, *, segmenter: AnyPath | None = None
) -> Booleans:
    """(rows, cols) true on the main object: large, near the middle, and clear of the border.

    It needs the `normals` extra.

    Parameters
    ----------
    photo : (rows, cols, 3) or path
        uint8 is sRGB. uint16 and floats are linear, and are exposed first.
    at : (row, col), optional
        A pixel of the object that is wanted instead.
    segmenter : path, optional
        A folder with a copy of SAM 2.1. By default it comes from huggingface.co, once.

    Examples
    --------
    >>> import geoscale as gs
    >>> mask = gs.normals.foreground("data_samples/reflectance/photo.png")
    >>> bool(mask[80, 80]), bool(mask[0, 0])
    (True, False)
    """
    image = exposed(as_photo(photo))
    rows, cols = image.shape[:2]
    prompts = np.array([*_PROMPTS, _BACKGROUND])
    if at is not None:
        row, col = as_finite(at, "at", (2,))
        if not (0 <= row < rows and 0 <= col < cols):
            raise InputError(
                f"row {row:g} and column {col:g} lie outside the photograph's {rows} × {cols}"
            )
        prompts = np.array([[(col + 0.5) / cols, (row + 0.5) / rows]])
    model = _load(None if segmenter is None else Path(segmenter))
    logits, qualities = _proposals(model, image, prompts)
    if at is None:
        logits[_borders(logits > 0) > _MOST_BORDER] *= -1
    scores = [_score(*each, at is None) for each in zip(logits, qualities, strict=True)]
    best = Image.fromarray(logits[int(np.argmax(scores))])
    mask = np.asarray(best.resize((cols, rows), Image.Resampling.BILINEAR)) > 0
    if not max(scores) > 0 or not mask.any():
        raise InputError("no object stands out in the photograph; point at it, or give its mask")
    least = _SPECK * mask.sum()
    return ~_without_specks(~_without_specks(mask, least), least)


@cache
def _load(folder: Path | None) -> Any:
    return load_pretrained("Sam2Model", folder or SEGMENTER, _REVISION, "--segmenter")


def _proposals(model: Any, image: NDArray[np.uint8], prompts: Floats) -> tuple[Floats, Floats]:
    """Three masks for each point, as ln odds (k, 256, 256), and the quality of each, up to 1."""
    torch = import_extra("torch", "normals")
    square = np.asarray(Image.fromarray(image).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    pixels = torch.from_numpy((square / np.float32(255) - _MEAN) / _DEVIATION).permute(2, 0, 1)
    points = torch.from_numpy(_SIDE * prompts).float()[None, :, None]
    with torch.inference_mode():
        found = model(
            pixel_values=pixels[None],
            input_points=points,
            input_labels=torch.ones(points.shape[:3], dtype=torch.int32),
        )
    return found.pred_masks.flatten(0, 2).numpy(), found.iou_scores.flatten().numpy()


def _score(logits: Floats, quality: float, is_central: bool) -> float:
    """The whole of an object scores above its parts, and the ground behind it hardly at all."""
    mask = logits > 0
    border = _borders(mask)
    if not mask.any() or border > _MOST_BORDER:
        return 0.0
    steadiness = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
    offset = np.linalg.norm(np.argwhere(mask).mean(axis=0) / mask.shape - 0.5) * is_central
    placing = np.exp(-border / _BORDER - (offset / _OFF_CENTRE) ** 2)
    return float((quality * steadiness) ** _QUALITY * np.sqrt(mask.mean()) * placing)


def _borders(masks: Booleans) -> Floats:
    """The share of the border that each mask (..., side, side) has."""
    return (
        masks[..., [2, -3], :].mean(axis=(-2, -1)) + masks[..., [2, -3]].mean(axis=(-2, -1))
    ) / 2


def _without_specks(mask: Booleans, least: float) -> Booleans:
    pieces = label(mask)[0]
    return mask & (np.bincount(pieces.ravel()) >= least)[pieces]
