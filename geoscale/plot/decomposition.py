"""The picture of a decomposition."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from geoscale._types import Floats
from geoscale.io.photos import displayed, white_of
from geoscale.plot.figures import panels, show
from geoscale.plot.materials import ball
from geoscale.reflectance.inverse.result import Decomposition
from geoscale.reflectance.lights import PointLights

#: Pictures are thinned to about this many pixels along their longer side.
_PIXELS = 500


def draw_decomposition(found: Decomposition, relit: Floats, varying: bool = False) -> Figure:
    """The photograph, its rendering and residual, the material, the light, and `relit`."""
    figure, axes = panels(2 + varying, 3, "", 3.6)
    rows, cols = np.nonzero(found.labels >= 0)
    step = 1 + max(np.ptp(rows), np.ptp(cols)) // _PIXELS
    crop = np.s_[rows.min() : rows.max() + 1 : step, cols.min() : cols.max() + 1 : step]
    image, rendering, white = found.image[crop], found.rendering[crop], white_of(found.image[crop])
    show(axes[0], displayed(image, white), "photograph")
    show(axes[1], displayed(rendering, white), "rendered again")
    show(
        axes[2],
        displayed(4 * np.abs(image - rendering), white),
        f"residual × 4 (RMS {found.residual:.1%})",
    )
    balls = [ball(each) for each in found.materials]
    show(axes[3], displayed(np.hstack(balls)), "material" + "s" * (len(balls) > 1))
    light = found.environment
    texels = light.to_environment(24).texels if isinstance(light, PointLights) else light.texels
    show(axes[4], displayed(texels, 4 * texels.mean()), "light (the camera is at the sides)")
    show(axes[5], displayed(relit[crop]), "under new light")
    if varying:
        labels = found.labels[crop]
        show(
            axes[6], colormaps["tab10"](labels)[..., :3] * (labels >= 0)[..., None], "material map"
        )
        show(axes[7], displayed(found.diffuse[crop], white), "diffuse")
        show(axes[8], displayed(found.specular[crop], white), "specular")
    return figure
