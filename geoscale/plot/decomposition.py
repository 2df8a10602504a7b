"""Pictures of what was recovered from photographs."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from geoscale._types import Booleans, Floats
from geoscale.io.photos import displayed, linear, white_of
from geoscale.plot.figures import panels, show
from geoscale.plot.materials import ball
from geoscale.reflectance.inverse.multiview.result import TexturedModel
from geoscale.reflectance.inverse.result import Decomposition
from geoscale.reflectance.photometric.result import PhotometricStereo
from geoscale.reflectance.rendering.lights import Light, PointLights
from geoscale.surface.normal_map import NormalMap

#: Pictures are thinned to about this many pixels along their longer side.
_PIXELS = 500
#: So many of a textured model's photographs are shown.
_MOST_VIEWS = 4

#: A picture with more pixels than this along a side is thinned before it is drawn.
_MOST_DRAWN = 900


def draw_decomposition(found: Decomposition, relit: Floats, varying: bool = False) -> Figure:
    """The photograph, its rendering and albedo, the material, the light, and `relit`.

    Normals that were refined are shown too, and where the object was found.

    Parameters
    ----------
    found : Decomposition
    relit : (rows, cols, 3)
        Linear RGB, as `found.relit` gives.
    varying : bool
        Show each of several materials too.

    Examples
    --------
    >>> import geoscale as gs
    >>> from geoscale import reflectance
    >>> ball, paint = gs.NormalMap.sphere(32), reflectance.material("pvc")
    >>> lamp = reflectance.PointLights([0.6, 0, -0.8])
    >>> found = reflectance.decompose(reflectance.render(ball, paint, lamp), ball, light=lamp)
    >>> len(gs.plot.draw_decomposition(found, found.relit(lamp)).axes)
    6
    """
    figure, axes = panels(2 + varying, 3 + found.refined, _heading(found.reason), 3.6)
    if found.refined:
        columns = np.reshape(np.array(axes, object), (-1, 4))
        _show_shape(columns[:, 3], found)
        axes = list(columns[:, :3].flat)
    crop = _crop(found.labels >= 0)
    white = white_of(found.image[crop])
    show(axes[0], displayed(found.image[crop], white), "photograph")
    show(axes[1], displayed(found.rendering[crop], white), "rendered again")
    show(axes[2], displayed(found.albedo[crop], 1.0), "albedo")
    balls = [ball(each) for each in found.materials]
    show(axes[3], displayed(np.hstack(balls)), "material" + "s" * (len(balls) > 1))
    _show_light(axes[4], found.environment)
    show(axes[5], displayed(relit[crop]), "under new light")
    if varying:
        labels = found.labels[crop]
        show(
            axes[6], colormaps["tab10"](labels)[..., :3] * (labels >= 0)[..., None], "material map"
        )
        show(axes[7], displayed(found.diffuse[crop], white), "diffuse")
        show(axes[8], displayed(found.specular[crop], white), "specular")
    return figure


def draw_photometric(photo: ArrayLike, found: PhotometricStereo, relit: Floats) -> Figure:
    """One photograph, the normals and albedo, the material, the lamps, and `relit`.

    Parameters
    ----------
    photo : (rows, cols, 3)
        uint8 is sRGB; uint16 and floats are linear.
    found : PhotometricStereo
    relit : (rows, cols, 3)
        Linear RGB, as `found.relit` gives.

    Examples
    --------
    >>> import geoscale as gs
    >>> shape, paint = gs.NormalMap.sphere(32), gs.reflectance.material("pvc")
    >>> lamps = [PointLights([x, y, -2]) for x in (-1, 1) for y in (-1, 1)]
    >>> photos = [gs.reflectance.render(shape, paint, each) for each in lamps]
    >>> found = gs.reflectance.photometric_stereo(photos, lamps)
    >>> len(draw_photometric(photos[0], found, found.relit(lamps[1])).axes)
    6
    """
    figure, axes = panels(2, 3, _heading(found.reason), 3.6)
    step = 1 + max(found.normal_map.mask.shape) // _MOST_DRAWN
    crop = tuple(slice(each.start, each.stop, step) for each in _crop(found.normal_map.mask))
    show(axes[0], displayed(linear(np.asarray(photo)[crop]).values), "first photograph")
    show(axes[1], found.normal_map.colors()[crop], "normals")
    show(axes[2], displayed(found.albedo[crop], 1.0), "albedo")
    show(axes[3], displayed(ball(found.brdf)), "material")
    x, y, _ = np.vstack([each.directions for each in found.lamps]).T
    turns = np.linspace(0, 2 * np.pi, 100)
    axes[4].plot(np.cos(turns), np.sin(turns), "-", x, -y, "o", color="grey")
    axes[4].set_aspect("equal")
    axes[4].set_title("lamps, as the camera sees them", fontsize=10)
    axes[4].set_axis_off()
    show(axes[5], displayed(relit[crop]), "under new light")
    return figure


def draw_textured(found: TexturedModel) -> Figure:
    """Some of the photographs, the albedo in their views, the material and the light.

    Examples
    --------
    >>> import geoscale as gs
    >>> from geoscale import reflectance
    >>> stone, pose = gs.synthetic.boulder(subdivisions=3), gs.synthetic.look_at((0.4, 0, 0.1))
    >>> camera, paint = [[40, 0, 15.5], [0, 40, 15.5], [0, 0, 1]], reflectance.material("pvc")
    >>> view = {"camera_from_mesh": pose, "camera": camera, "shape": (32, 32)}
    >>> photo = reflectance.render_mesh(stone, paint, reflectance.studio(), **view)
    >>> found = reflectance.decompose_views([photo], stone, [pose], camera)
    >>> len(gs.plot.draw_textured(found).axes)
    4
    """
    numbers = np.unique(np.linspace(0, found.count - 1, _MOST_VIEWS).round().astype(int)).tolist()
    figure, axes = panels(2, len(numbers) + 1, _heading(found.reason), 3.0)
    for number, upper, lower in zip(numbers, axes, axes[len(numbers) + 1 :], strict=False):
        photo, albedo = found.pictures(number)
        show(upper, displayed(photo), f"photograph {number + 1}")
        show(lower, displayed(albedo, 1.0), "albedo")
    show(axes[len(numbers)], displayed(ball(found.brdf)), "material")
    _show_light(axes[-1], found.environment)
    return figure


def _show_shape(axes: Any, found: Decomposition) -> None:
    shape = found.normal_map
    step = 1 + max(shape.mask.shape) // _PIXELS
    show(axes[0], 255 * shape.mask[::step, ::step, None].repeat(3, 2).astype(np.uint8), "mask")
    crop = _crop(shape.mask)
    show(axes[1], NormalMap(shape.normals[crop], "opencv").colors(), "normals")
    for spare in axes[2:]:
        spare.set_axis_off()


def _heading(reason: str | None) -> str:
    return "" if reason is None else "Not trusted: " + reason.partition(";")[0].partition(":")[0]


def _crop(mask: Booleans) -> Any:
    rows, cols = np.nonzero(mask)
    step = 1 + max(np.ptp(rows), np.ptp(cols)) // _PIXELS
    return np.s_[rows.min() : rows.max() + 1 : step, cols.min() : cols.max() + 1 : step]


def _show_light(axes: Axes, light: Light) -> None:
    texels = light.to_environment(24).texels if isinstance(light, PointLights) else light.texels
    show(axes, displayed(texels, 4 * texels.mean()), "light (the camera is at the sides)")
