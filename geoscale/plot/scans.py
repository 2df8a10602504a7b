"""A contact sheet of scans."""

from collections.abc import Sequence
from pathlib import PurePath

from matplotlib.figure import Figure

from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.plot.figures import PLAIN_COLOR, panels
from geoscale.plot.shading import Canvas
from geoscale.surface.colors import sample_colors
from geoscale.surface.surface import Surface

#: The most scans in one picture.
_MOST_SHOWN = 36
#: The scans in a row.
_ACROSS = 4


def title_of(scan: Surface, otherwise: str) -> str:
    """The end of the name of a scan's file."""
    return PurePath(scan.name or otherwise).name[-45:].encode(errors="replace").decode()


def draw_scans(scans: Sequence[SurfaceLike]) -> Figure:
    """Each scan as its sensor saw it, in its colours if it has any.

    Examples
    --------
    >>> import geoscale as gs
    >>> figure = gs.plot.draw_scans(["data_samples/pebble_000.ply"])
    >>> figure.axes[0].get_title()
    'pebble_000.ply'
    """
    shown = [as_surface(scan) for scan in scans[:_MOST_SHOWN]]
    heading = f"The first {len(shown)} of {len(scans)} scans" if len(shown) < len(scans) else ""
    figure, axes = panels(-(-len(shown) // _ACROSS), min(len(shown), _ACROSS), heading)
    for panel in axes:
        panel.set_axis_off()
    for panel, scan in zip(axes, shown, strict=False):
        colors = sample_colors(scan)
        shades = PLAIN_COLOR if colors is None else colors
        Canvas.of(scan).paint(panel, shades, title_of(scan, ""))
    return figure
