"""Wavefront OBJ.

trimesh reorders vertices by their texture coordinates, and counts negative indices from the end of
the file instead of from the face.
"""

from array import array
from pathlib import Path

import numpy as np

from geoscale.errors import InputError
from geoscale.io.columns import fan_triangles, surface_from_columns
from geoscale.io.storage import read_text
from geoscale.surface.surface import Surface


def read_obj(path: Path) -> list[Surface]:
    vertices, colors, corners, lengths = array("d"), array("d"), array("q"), array("q")
    text = read_text(path).replace("\\\r\n", " ").replace("\\\n", " ")
    for number, line in enumerate(text.splitlines(), 1):
        try:
            match line.partition("#")[0].split():
                case ["v", *words]:
                    x, y, z, *rest = map(float, words)
                    vertices.extend((x, y, z))
                    colors.extend(rest[:3] if len(rest) >= 3 else ())
                case ["f", *words]:
                    first, second, third, *others = (int(word.partition("/")[0]) for word in words)
                    indices = first, second, third, *others
                    corners.extend(i - 1 if i >= 0 else len(vertices) // 3 + i for i in indices)
                    lengths.append(len(indices))
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"line {number} is not a whole vertex or face: {line[:60]!r}"
            ) from error
    columns = dict(zip("xyz", np.reshape(vertices, (-1, 3)).T, strict=True))
    if len(colors) == len(vertices):
        columns.update(zip("rgb", np.reshape(colors, (-1, 3)).T, strict=True))
    faces = fan_triangles(np.array(lengths), np.array(corners)) if lengths else None
    return [surface_from_columns(columns, faces=faces)]
