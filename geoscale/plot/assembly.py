"""The pictures of an assembly: its scans in colours, its mesh, its stations and its control."""

import colorsys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from geoscale._tables import GOLDEN, joined
from geoscale._types import Floats
from geoscale.assembly.groups import Group
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike
from geoscale.plot.figures import PLAIN_COLOR, SOURCE_COLOR, panels
from geoscale.plot.shading import Canvas, Splats, cells_within
from geoscale.plot.upright import Upright, upright
from geoscale.scene.gravity.vertical import Placed, level
from geoscale.surface.colors import sample_colors
from geoscale.surface.transforms import apply, scale_of
from geoscale.survey.control.result import Georeference, point_rows_of, role_of
from geoscale.units import length_text, unit_text

#: More points than this to a group would not show.
_MOST_POINTS = 1_500_000
#: The number of the scans' points that lie behind a plan.
_PLAN_POINTS = 40_000
#: The share of those that may lie beyond each edge of it.
_CROPPED = 0.05
#: The number of points whose mean is a scan's centre.
_CENTRE_POINTS = 400
#: Scans have different frames if their origins are this share of their size apart.
_APART = 0.02
#: More stations than this are not numbered.
_MOST_NUMBERED = 64
#: A plan has the group's own x and y if its z is within 10° (this cosine) of up.
_UPRIGHT = 0.985
#: For a link that is sound, and for a weak one.
_LINK_STYLES: dict[bool, dict[str, Any]] = {
    False: {"colors": "0.35", "linewidths": 0.8, "label": "link", "zorder": 2.1},
    True: {
        "colors": "red",
        "linewidths": 2.5,
        "linestyles": "--",
        "label": "weak link",
        "zorder": 2.5,
    },
}
#: The marker and the colour of each kind of surveyed point.
_ROLE_STYLES = {"control": ("^", "tab:blue"), "check": ("s", "tab:green"), "blunder": ("X", "red")}


def scan_color(index: int) -> tuple[float, float, float]:
    """Hues a golden angle apart, so that any few scans in a row differ clearly."""
    return colorsys.hls_to_rgb((0.1 + index * GOLDEN) % 1, (0.62, 0.72, 0.52)[index % 3], 0.7)


def placed_scans(group: Group) -> list[Placed]:
    return list(map(Placed, group._features, group.poses.values()))


def stance_of(group: Group) -> Upright:
    """A site that is on a map is seen with north at the top."""
    stance = upright(placed_scans(group))
    if group.up is None and (group.crs is None or group.world is not None):
        return stance
    up = np.array([0.0, 0.0, 1.0]) if group.up is None else group.up
    return Upright(up, None, level(np.array([0.0, 1.0, 0.0]), up), stance.is_scene)


def draw_groups(scans: Sequence[SurfaceLike], groups: dict[str, Group]) -> Figure:
    """For each titled group: its scans from two sides, its mesh, and the plan of its stations.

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
    figure, axes = panels(2, 2, "", 5.5) if len(groups) == 1 else panels(len(groups), 4, "")
    for row, (title, group) in enumerate(groups.items()):
        front, other, mesh, plan = axes[4 * row : 4 * row + 4]
        placed, stance = placed_scans(group), stance_of(group)
        most = _MOST_POINTS // len(placed)
        parts = [Splats.of(cells_within(each.features, most).samples, each.pose) for each in placed]
        counts = [len(each.points) for each in parts]
        splats, colors = (
            joined(parts),
            np.repeat(list(map(scan_color, group.poses)), counts, axis=0),
        )
        Canvas.facing(splats, stance).paint(front, colors, title)
        if stance.is_scene:
            Canvas.facing(splats, stance, stance.downward).paint(other, colors, "from above")
        else:
            Canvas.facing(splats, stance, -stance.front).paint(other, colors, "from behind")
        _draw_mesh(mesh, group, stance)
        _draw_plan(plan, group, stance)
    return figure


def _draw_mesh(axes: Axes, group: Group, stance: Upright) -> None:
    try:
        mesh = group._mesh
    except InputError:
        axes.set_title("the scans are too sparse for a mesh", fontsize=11)
        axes.set_axis_off()
        return
    colors = sample_colors(mesh)
    canvas = Canvas.facing(Splats.of(mesh.samples), stance)
    canvas.paint(axes, PLAIN_COLOR if colors is None else colors, "the mesh")


def draw_stations(group: Group) -> Figure:
    """The plan of a group's stations and links, on which the weak links stand out in red.

    A station's colour is the uncertainty of its position. If the scans are in order, a line shows
    their trajectory.

    Examples
    --------
    >>> import geoscale as gs
    >>> scans = ["data_samples/pebble_000.ply", "data_samples/pebble_055.ply"]
    >>> gs.plot.draw_stations(gs.assemble(scans).groups[0]).axes[0].get_title()
    'stations and links, from above'
    """
    figure, (axes,) = panels(1, 1, "", 8.0)
    group = group.in_world()
    _draw_plan(axes, group, stance_of(group))
    return figure


def _draw_plan(axes: Axes, group: Group, stance: Upright) -> None:
    is_map = stance.up[2] > _UPRIGHT
    rows = np.eye(3)[:2] if is_map else np.array([np.cross(stance.front, stance.up), stance.front])
    placed = placed_scans(group)
    count = max(_PLAN_POINTS // len(placed), 50)
    points = [apply(each.pose, each.features.original_points(count).points) for each in placed]
    places = dict(zip(group.poses, _stations(placed) @ rows.T, strict=True))
    stations, backdrop = np.array(list(places.values())), np.vstack(points) @ rows.T
    axes.scatter(backdrop[:, 0], backdrop[:, 1], s=1, color="0.82", linewidths=0, rasterized=True)
    linked = {frozenset((link.source, link.target)) for link in group._links}
    if 2 * sum(frozenset(pair) in linked for pair in pairwise(places)) >= len(places) - 1:
        axes.plot(*stations.T, color=SOURCE_COLOR, linewidth=5, alpha=0.6, label="trajectory")
    for is_weak, style in _LINK_STYLES.items():
        ends = [(places[e.source], places[e.target]) for e in group._links if e.weak == is_weak]
        if ends:
            axes.add_collection(LineCollection(ends, **style))
    doubts = [group.uncertainties.get(index, (0.0,))[0] for index in places]
    is_few, unit = len(places) <= _MOST_NUMBERED, unit_text(group.unit)
    dots = axes.scatter(
        stations[:, 0],
        stations[:, 1],
        s=150 if is_few else 25,
        c=doubts,
        cmap="GnBu",
        vmin=0,
        edgecolors="0.2",
        zorder=3,
    )
    for (index, place), doubt in zip(places.items(), doubts, strict=True) if is_few else ():
        color = "white" if doubt > 0.7 * max(doubts) else "black"
        axes.annotate(str(index), tuple(place), ha="center", va="center", size=7, color=color)
    axes.figure.colorbar(dots, ax=axes, shrink=0.7, label=f"uncertainty of position ({unit})")
    # Far walls and strays would crowd the stations into a corner.
    low, high = np.quantile(backdrop, (_CROPPED, 1 - _CROPPED), axis=0)
    corners = np.vstack([stations, low, high])
    middle, half = (
        (corners.min(axis=0) + corners.max(axis=0)) / 2,
        0.55 * np.ptp(corners, axis=0).max(),
    )
    axes.axis((middle[0] - half, middle[0] + half, middle[1] - half, middle[1] + half))
    axes.set_aspect("equal")
    axes.set_xlabel(f"{'x' if is_map else 'to the right'} ({unit})")
    axes.set_ylabel(f"{'y' if is_map else 'to the back'} ({unit})")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=4)
    axes.set_title("stations and links, from above", fontsize=11)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper right", fontsize=8)


def _stations(placed: list[Placed]) -> Floats:
    """Where each sensor stood, or seems to have; or else the scan's centre."""
    origins = np.array([each.pose[:3, 3] for each in placed])
    size = placed[0].features.space.size * scale_of(placed[0].pose)
    # Bare scans whose origins differ, and lie near their points, are in their scanners' frames.
    have_own_frames = np.ptp(origins, axis=0).max() > _APART * size
    places = []
    place: Floats
    for scan, pose in placed:
        centre, eye = scan.original_points(_CENTRE_POINTS).points.mean(axis=0), scan.viewpoint
        is_near = np.linalg.norm(centre) < scan.space.size
        if scan.surface.sensor is None and have_own_frames and is_near:
            place = np.zeros(3)
        elif eye is None:
            place = centre
        else:
            place = centre - scan.space.size * eye.vector if eye.orthographic else eye.vector
        places.append(apply(pose, place))
    return np.array(places)


def draw_control(tied: Georeference) -> Figure:
    """The control points on the map, each with its residual in plan, enlarged, and in height.

    Examples
    --------
    >>> from pathlib import Path
    >>> import geoscale as gs
    >>> rows = ["name,x,y,z,east,north,height", "A,0,0,0.5,5,8,1", "B,0.1,0,0.5,5,8.1001,1"]
    >>> _ = Path("control.csv").write_text("\\n".join(rows))
    >>> tied = gs.georeference("data_samples/pebble_000.ply", "control.csv", level=True)
    >>> gs.plot.draw_control(tied).axes[0].get_xlabel()
    'east (map units)'
    """
    figure, (axes,) = panels(1, 1, "", 8.0)
    found, unit = tied._tied, unit_text(tied.unit, "map")
    axes.scatter(found.extent[:, 0], found.extent[:, 1], s=1, color="0.8", linewidths=0)
    misses = np.nan_to_num(list(tied.residuals.values()))
    roles = np.array([role_of(tied, name) for name in tied.residuals])
    for role, (marker, color) in _ROLE_STYLES.items():
        if (roles == role).any():
            east, north, _ = found.places[roles == role].T
            axes.scatter(east, north, s=70, color=color, marker=marker, label=role)
    is_sound = roles != "blunder"
    longest = float(np.linalg.norm(misses[is_sound, :2], axis=1).max()) or 1.0
    per_length = 8 * longest / np.ptp(found.places[:, :2], axis=0).max()
    arrows = *found.places[is_sound, :2].T, *misses[is_sound, :2].T
    axes.quiver(*arrows, angles="xy", scale_units="xy", scale=per_length, width=0.004)
    for (name, role, *texts), place in zip(point_rows_of(tied), found.places, strict=True):
        text = f"{name}: {', '.join(texts)}" if role == "blunder" else f"{name}: {texts[2]}"
        options: dict[str, Any] = {"textcoords": "offset points", "size": 9, "parse_math": False}
        axes.annotate(text, tuple(place[:2]), (7, 7), **options)
    axes.set(xlabel=f"east ({unit})", ylabel=f"north ({unit})", aspect="equal")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=5)
    longest_text = length_text(longest, tied.unit, "map", 2)
    axes.set_title(f"misses: the longest arrow is {longest_text}; figures are heights", size=11)
    axes.legend(loc="upper right", fontsize=8)
    return figure
