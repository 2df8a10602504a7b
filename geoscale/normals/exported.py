"""Predictors that were exported to ONNX."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale._extras import import_extra
from geoscale._types import AnyPath, Booleans
from geoscale.io.storage import blamed_on_format, naming
from geoscale.normals.framing import Crop
from geoscale.surface.conventions import signs_of
from geoscale.surface.normal_map import NormalMap


class Onnx:
    """A graph that takes RGB (1, 3, rows, cols) from 0 to 1, and gives normals.

    Parameters
    ----------
    path : str or Path
    convention : str
        The axes of its normals, as for `NormalMap`.
    image, normals : str
        The names of that input and output. The output may have its channels first or last.
    valid : str, optional
        An output that is over 0.5 where the normals mean something.
    constants : {name: array}, optional
        Its other inputs.
    longest : int
        Larger photographs are shrunk to this many pixels, unless the graph has a size of its own.
    """

    def __init__(
        self,
        path: AnyPath,
        convention: str,
        *,
        image: str = "image",
        normals: str = "normal",
        valid: str | None = None,
        constants: Mapping[str, NDArray[Any]] | None = None,
        longest: int = 1024,
    ) -> None:
        runtime = import_extra("onnxruntime", "normals")
        self._path = Path(path)
        self._signs = signs_of(convention)
        with naming(self._path):
            self._path.stat()
            with blamed_on_format("ONNX", Exception):
                self._session = runtime.InferenceSession(
                    self._path, providers=["CPUExecutionProvider"]
                )
        self._image, self._outputs = image, [normals] if valid is None else [normals, valid]
        self._constants, self._longest = dict(constants or {}), longest

    @classmethod
    def moge2(cls, path: AnyPath, tokens: int = 1800) -> "Onnx":
        """`model.onnx` of Ruicheng/moge-2-vits-normal-onnx, with 1200 to 3600 tokens."""
        return cls(path, "moge", valid="mask", constants={"num_tokens": np.array(tokens, np.int64)})

    def __call__(self, photo: NDArray[np.uint8], mask: Booleans | None, /) -> NormalMap:
        rows, cols = photo.shape[:2]
        shrink = min(self._longest / max(photo.shape), 1.0)
        own: Any = next(
            (each.shape[:1:-1] for each in self._session.get_inputs() if each.name == self._image),
            [None],
        )
        fixed = all(isinstance(side, int) for side in own)
        size = own if fixed else (max(round(cols * shrink), 1), max(round(rows * shrink), 1))
        crop = Crop((0, 0, cols, rows), (size[0], size[1]))
        feed = {
            self._image: crop.cut(photo).transpose(2, 0, 1)[None] / np.float32(255),
            **self._constants,
        }
        with naming(self._path), blamed_on_format("as this predictor", Exception):
            (normals,), *valid = self._session.run(self._outputs, feed)
            planes = normals.transpose(2, 0, 1) if normals.shape[2] == 3 else normals
            stacked = np.vstack([planes, *(each.reshape(1, *planes.shape[1:]) for each in valid)])
            found = crop.pasted(np.nan_to_num(stacked).astype(np.float32), photo.shape)
            inside = (found[..., 3:] > 0.5).all(axis=2) & (True if mask is None else mask)
            return NormalMap(found[..., :3] * self._signs, "opencv", inside)
