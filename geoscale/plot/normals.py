"""The picture of predicted normals."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from geoscale.io.photos import displayed, linear
from geoscale.plot.figures import SOURCE_COLOR, TARGET_COLOR, panels, show
from geoscale.surface.normal_map import NormalMap

_PIXELS = 640


def draw_normals(photo: NDArray[Any], found: NormalMap) -> Figure:
    """The photograph and its normals, with their confidence and edges if they have any.

    Parameters
    ----------
    photo : (rows, cols, 3)
    found : NormalMap
        Of the same (rows, cols).

    Examples
    --------
    >>> import geoscale as gs
    >>> photo = gs.read_photo("data_samples/reflectance/photo.png")
    >>> normals = gs.read_normal_map("data_samples/reflectance/normals.png", "opengl")
    >>> len(gs.plot.draw_normals(photo, normals).axes)
    2
    """
    thinned = (slice(None, None, 1 + max(photo.shape) // (_PIXELS + 1)),) * 2
    shown = photo[thinned] if photo.dtype == np.uint8 else displayed(linear(photo[thinned]).values)
    pictures = {"photograph": shown, "normals (red: right, green: up)": found.colors()[thinned]}
    if found.confidence is not None:
        pictures["confidence (yellow: sure)"] = (
            colormaps["viridis"](found.confidence[thinned])[..., :3]
            * found.mask[thinned][..., None]
        )
    if (edges := getattr(found, "edges", None)) is not None:
        colors = np.array([SOURCE_COLOR, TARGET_COLOR, (1, 1, 1)])
        pictures["edges: convex orange, concave blue, occluding white"] = (
            1.5 * edges[thinned] @ colors
        ).clip(0, 1)
    figure, axes = panels((len(pictures) + 1) // 2, 2, "")
    axes[-1].set_axis_off()
    for panel, (title, picture) in zip(axes, pictures.items(), strict=False):
        show(panel, picture, title)
    return figure
