"""The picture of what has changed between two scans."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from geoscale._tables import joined, rows_of
from geoscale._types import Integers
from geoscale.plot.figures import SOURCE_COLOR, panels
from geoscale.plot.inspection import MOST_NUMBERED, label
from geoscale.plot.shading import Canvas, Splats
from geoscale.plot.upright import Upright, upright
from geoscale.scene.gravity.vertical import Placed, level
from geoscale.survey.changes.ground import up_of
from geoscale.survey.changes.result import Changes, ComparedEpoch, summary_of
from geoscale.units import unit_text

#: For a sample that is the same in both scans, unseen by the other, removed and added.
KIND_COLORS = np.array([(0.9, 0.9, 0.9), (0.8, 0.62, 0.85), SOURCE_COLOR, (0.1, 0.5, 0.95)])
SAME, UNSEEN, REMOVED, ADDED = range(4)
#: From the colour of what was removed to that of what was added, each darker at its end.
DISPLACEMENT_COLORS = LinearSegmentedColormap.from_list(
    "displacements",
    [(0.55, 0.22, 0.0), *KIND_COLORS[[REMOVED, SAME, ADDED]].tolist(), (0.03, 0.15, 0.5)],
)
#: The quantile of the detectable displacements that has the strongest colour.
_SATURATED = 0.95


def kinds_of(side: ComparedEpoch, change: int) -> Integers:
    """The row of `KIND_COLORS` for each of a scan's samples."""
    return np.where(side.changed, change, np.where(side.unseen, UNSEEN, SAME))


def two_sided(splats: Splats, kinds: Integers) -> tuple[Splats, Integers]:
    """With a back for each changed one, since the backs of a room's surfaces are not drawn."""
    changed = kinds >= REMOVED
    backs = splats._replace(normals=-splats.normals)
    backs = rows_of(backs, changed)
    return joined([splats, backs]), np.r_[kinds, kinds[changed]]


def stance_of(changes: Changes) -> Upright:
    """Terrain is seen as a map shows it, with its y axis at the top."""
    found = changes._compared
    if not found.after.epoch.is_terrain:
        return upright([Placed(found.after.scan), Placed(found.before.scan, found.pose)])
    up = up_of(found.after.scan.surface)
    return Upright(up, None, level(np.array([0.0, 1.0, 0.0]), up), is_scene=True)


def displacement_limit(changes: Changes) -> float:
    """The displacement that is drawn in the strongest colour."""
    after = changes._compared.after
    depths = np.abs(after.field.values)
    real = depths[depths > after.levels]
    return max(float(np.quantile(real, _SATURATED)) if len(real) else 0.0, 4 * changes.tolerance)


def draw_changes(changes: Changes) -> Figure:
    """Both scans and the displacements in the later one's frame, at a slant and from above.

    What was removed is orange, what was added blue, and what the other could not see violet.
    The largest changes are numbered.

    Examples
    --------
    >>> import geoscale as gs
    >>> changes = gs.compare("data_samples/pebble_000.ply", "data_samples/pebble_055.ply")
    >>> gs.plot.draw_changes(changes).axes[3].get_title()
    'from above'
    """
    found = changes._compared
    placed = Placed(found.before.scan, found.pose), Placed(found.after.scan)
    stance = stance_of(changes)
    figure, axes = panels(2, 3, summary_of(changes), 5.0)
    sides = (found.before, REMOVED, "before: removed"), (found.after, ADDED, "after: added")
    both = [Splats.of(each.features.space.original.samples, each.pose) for each in placed]
    for column, (side, change, title) in enumerate(sides):
        # The other scan's splats have no size, and give both pictures one frame.
        other = both[1 - column]
        own, kinds = two_sided(both[column], kinds_of(side, change))
        splats = joined([own, other._replace(radii=0 * other.radii)])
        colors = KIND_COLORS[np.r_[kinds, np.full(len(other.radii), SAME)]]
        title += f" in {'blue' if column else 'orange'}, unseen in violet"
        slant, plan = Canvas.facing(splats, stance), Canvas.facing(splats, stance, stance.downward)
        slant.paint(axes[column], colors, title)
        plan.paint(axes[3 + column], colors, "from above")
        for number, each in enumerate(changes.regions[:MOST_NUMBERED], 1):
            if (each.kind == "added") == column:
                label(axes[3 + column], number, plan.place(each.centre[None])[0, :2])
    _draw_displacements(figure, axes[2::3], changes, (slant, plan))
    return figure


def _draw_displacements(
    figure: Figure, axes: list[Axes], changes: Changes, canvases: tuple[Canvas, Canvas]
) -> None:
    """On the canvases of the later scan, whose splats start with its samples and their backs."""
    after, limit = changes._compared.after, displacement_limit(changes)
    scale = ScalarMappable(Normalize(-limit, limit), DISPLACEMENT_COLORS)
    values = np.where(np.abs(after.field.values) <= after.levels, 0.0, after.field.values)
    values = np.r_[values, values[after.changed]]
    colors = np.tile(KIND_COLORS[UNSEEN], (len(canvases[0].splats.points), 1))
    known = np.flatnonzero(np.isfinite(values))
    colors[known] = np.asarray(scale.to_rgba(values[known]))[:, :3]
    titles = "displacement, where it is detectable", "from above"
    for panel, canvas, title in zip(axes, canvases, titles, strict=True):
        canvas.paint(panel, colors, title)
    name = f"along the normal, in {unit_text(changes.unit)}"
    figure.colorbar(scale, ax=axes, shrink=0.6, extend="both", label=name)
