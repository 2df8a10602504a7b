"""Pictures of materials and their fits."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage

from geoscale._images import image_of
from geoscale._threads import parallel_map
from geoscale._types import Floats
from geoscale.io.photos import displayed, white_of
from geoscale.plot.figures import panels, show
from geoscale.plot.labels import name_marks
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.from_samples import fit_dsbrdf
from geoscale.reflectance.fitting.lobe_search import MOST_LOBES
from geoscale.reflectance.fitting.space import material_space
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.materials.measured import DARK, Samples, log_rms
from geoscale.reflectance.rendering.pictures import facing, render
from geoscale.reflectance.rendering.studio import studio
from geoscale.reflectance.rendering.tables import by_entry, table_of
from geoscale.surface.normal_map import NormalMap

_CURVES = 10, 40, 65  # θd, in degrees
#: The width of a material's ball in the plot of their space, in points.
_BALL = 20


def ball(brdf: BRDF, size: int = 160) -> Floats:
    return render(NormalMap.sphere(size), brdf, studio())


def _thumbnails(brdfs: Iterable[BRDF], size: int) -> list[Floats]:
    """Small balls, which share one sum over the light and so are many times as fast."""
    sphere = NormalMap.sphere(size)
    transport = by_entry(facing(sphere.normals[sphere.mask]), studio())
    tables = np.array([table_of(each) for each in brdfs], np.float32)
    values = (transport @ tables.transpose(1, 2, 0)).T
    return [image_of(sphere.mask, np.maximum(each, 0)) for each in values]


def draw_fit(name: str, samples: Samples, fit: DSBRDF) -> Figure:
    """Measured beside fitted, their difference, curves over θh, and each lobe alone.

    Parameters
    ----------
    name : str
        The title.
    samples : Samples
    fit : DSBRDF

    Examples
    --------
    >>> import geoscale as gs
    >>> from geoscale import reflectance
    >>> samples = reflectance.read_brdf("data_samples/reflectance/paint.csv")
    >>> figure = gs.plot.draw_fit("paint", samples, reflectance.material("orange-paint"))
    >>> figure.get_suptitle().startswith("paint")
    True
    """
    heading = f"{name}: {len(fit.lobes)} lobes, log-RMS {log_rms(fit, samples):.3f}"
    figure, axes = panels(2 + (len(fit.lobes) + 2) // 3, 3, heading, 3.0)
    measured, fitted = ball(samples, 128), ball(fit, 128)
    white = white_of(measured)
    show(axes[0], displayed(measured, white), "measured")
    show(axes[1], displayed(fitted, white), "fitted")
    show(axes[2], displayed(4 * np.abs(fitted - measured), white), "difference × 4")
    for panel, degrees in zip(axes[3:], _CURVES, strict=False):
        _curves(panel, samples, fit, degrees)
    for panel in axes[6:]:
        panel.set_axis_off()
    alone = _thumbnails((DSBRDF([lobe], fit.grazing) for lobe in fit.lobes), 72)
    for panel, lobe, image in zip(axes[6:], fit.lobes, alone, strict=False):
        title = f"κ {lobe.kappa()[1]:.3g}, γ {lobe.gamma()[1]:.3g}"
        show(panel, displayed(image, white), title)
    return figure


def _curves(axes: Axes, samples: Samples, fit: DSBRDF, degrees: float) -> None:
    theta_d = np.radians(degrees)
    theta_h = np.linspace(0, 1, 60) ** 2 * np.arccos(np.cos(np.radians(80)) / np.cos(theta_d))
    measured, fitted = (each.evaluate(theta_h, theta_d).T + DARK for each in (samples, fit))
    for dots, line, color in zip(
        measured, fitted, ("tab:red", "tab:green", "tab:blue"), strict=True
    ):
        axes.plot(np.degrees(theta_h), dots, ".", color=color, markersize=3)
        axes.plot(np.degrees(theta_h), line, color=color, linewidth=1)
    axes.set_xscale("function", functions=(lambda x: np.sqrt(np.abs(x)), np.square))
    axes.set(yscale="log", xlabel="θh, degrees", xticks=[0, 5, 20, 60], xlim=(0, 80))
    axes.set_title(f"f + 0.001 at θd = {degrees}°", fontsize=10)


def draw_lobes(name: str, samples: Samples) -> Figure:
    """A material's fit with each number of lobes, and its error against that number.

    Examples
    --------
    >>> import geoscale as gs
    >>> samples = gs.reflectance.read_brdf("data_samples/reflectance/paint.csv")
    >>> errors = gs.plot.draw_lobes("paint", samples).axes[0].lines[0].get_ydata()
    >>> bool(errors[0] > 3 * errors[2])  # the paint has three lobes
    True
    """
    counts = range(1, MOST_LOBES + 1)
    fits = parallel_map(lambda count: fit_dsbrdf(samples, count), counts)
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    halves = figure.add_gridspec(2, 1, height_ratios=(2, 1))
    above, below = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    curve = above.subplots()
    curve.plot(counts, [log_rms(fit, samples) for fit in fits], "o-")
    curve.set(xlabel="lobes", ylabel="log-RMS error", xticks=counts, ylim=(0, None))
    curve.set_title(name, parse_math=False)
    images = _thumbnails((samples, *fits), 90)
    titles = ["measured", "1 lobe", *(f"{count} lobes" for count in counts[1:])]
    for panel, image, title in zip(below.subplots(1, len(images)), images, titles, strict=True):
        show(panel, displayed(image, white_of(images[0])), title)
    return figure


def draw_space(marked: Mapping[str, BRDF]) -> Figure:
    """MERL's materials, named, by their first two components, with crosses for some others.

    Examples
    --------
    >>> import geoscale as gs
    >>> from geoscale import reflectance
    >>> figure = gs.plot.draw_space({"grey": reflectance.DSBRDF.matte(0.2)})
    >>> figure.axes[0].texts[0].get_text().strip()
    'grey'
    """
    space, figure = material_space(), Figure(figsize=(14, 10), layout="constrained")
    axes, inside = figure.subplots(), NormalMap.sphere(_BALL)
    images = _thumbnails(space.values(), _BALL)
    places = np.array([space.project(brdf)[:, :2].mean(axis=0) for brdf in space.values()])
    for image, place in zip(images, places, strict=True):
        pixels = np.dstack([displayed(image, 0.45), 255 * inside.mask]).astype(np.uint8)
        axes.add_artist(AnnotationBbox(OffsetImage(pixels), place, frameon=False))
    axes.scatter(places[:, 0], places[:, 1], s=0)
    for name, brdf in marked.items():
        x, y = space.project(brdf)[:, :2].mean(axis=0)
        axes.plot(x, y, "+", color="magenta", markersize=9, zorder=5)
        if len(marked) <= 12:
            axes.text(x, y, f"  {name}", color="magenta", parse_math=False, zorder=5)
    axes.set(xlabel="first component", ylabel="second component", title="The 100 MERL materials")
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    name_marks(axes, places, list(space), _BALL)
    return figure
