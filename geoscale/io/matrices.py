"""Small matrices as people type and save them: intrinsics and poses."""

import re
from pathlib import Path

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.storage import read_text

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def read_matrix(path: Path, shapes: list[tuple[int, int]]) -> Floats:
    """A matrix of one of the shapes, row by row. Lines of other text are passed over."""
    numbers: list[float] = []
    for line in read_text(path).splitlines():
        words = re.findall(r"""[^\s,;\[\]"']+""", line.partition("#")[0])
        if all(_NUMBER.fullmatch(word) for word in words):
            numbers += map(float, words)
    for shape in shapes:
        if len(numbers) == shape[0] * shape[1]:
            return np.reshape(numbers, shape)
    wanted = " or ".join(f"{rows}×{cols}" for rows, cols in shapes)
    raise InputError(f"it holds {len(numbers)} numbers, not a {wanted} matrix with decimal points")
