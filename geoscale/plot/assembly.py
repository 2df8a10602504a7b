"""The picture of an assembly: each group with its scans in colours."""

import colorsys
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from geoscale._tables import GOLDEN, joined
from geoscale.assembly.groups import Group
from geoscale.io.conversion import SurfaceLike
from geoscale.plot.figures import panels
from geoscale.plot.shading import Canvas, Splats, cells_within
from geoscale.plot.upright import upright
from geoscale.scene.gravity.vertical import Placed

#: More points than this to a group would not show.
_MOST_POINTS = 1_500_000


def scan_color(index: int) -> tuple[float, float, float]:
    """Hues a golden angle apart, so that any few scans in a row differ clearly."""
    return colorsys.hls_to_rgb((0.1 + index * GOLDEN) % 1, (0.62, 0.72, 0.52)[index % 3], 0.7)


def placed_scans(group: Group) -> list[Placed]:
    return list(map(Placed, group._features, group.poses.values()))


def draw_groups(scans: Sequence[SurfaceLike], groups: dict[str, Group]) -> Figure:
    """A row for each titled group: from the front, from the side or above, and from behind.

    Parameters
    ----------
    scans : sequence of SurfaceLike
        Those that were assembled, in the same order.
    groups : {title: Group}

    Examples
    --------
    >>> import geoscale as gs
    >>> scans = ["data_samples/pebble_000.ply", "data_samples/pebble_055.ply"]
    >>> figure = gs.plot.draw_groups(scans, {"pebble": gs.assemble(scans).groups[0]})
    >>> figure.axes[0].get_title()
    'pebble'
    """
    figure, axes = panels(len(groups), 3, "")
    for row, (title, group) in enumerate(groups.items()):
        placed = placed_scans(group)
        most = _MOST_POINTS // len(placed)
        parts = [Splats.of(cells_within(each.features, most).samples, each.pose) for each in placed]
        colors = np.repeat(
            list(map(scan_color, group.poses)), [len(p.points) for p in parts], axis=0
        )
        stance = upright(placed)
        views = {title: stance.overview}
        if stance.is_scene:
            views["from above"] = stance.downward
            views["from behind"] = stance._replace(front=-stance.front).overview
        else:
            views["from the side"] = np.cross(stance.up, stance.front)
            views["from behind"] = -stance.front
        splats = joined(parts)
        for panel, (name, direction) in zip(axes[3 * row :], views.items(), strict=False):
            Canvas.facing(splats, stance, direction).paint(panel, colors, name)
    return figure
