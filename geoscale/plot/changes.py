"""The picture of what has changed between two scans."""

import numpy as np
from matplotlib.figure import Figure

from geoscale._tables import joined, rows_of
from geoscale._types import Integers
from geoscale.plot.figures import SOURCE_COLOR, panels
from geoscale.plot.inspection import MOST_NUMBERED, label
from geoscale.plot.shading import Canvas, Splats
from geoscale.plot.upright import upright
from geoscale.scene.gravity.vertical import Placed
from geoscale.survey.changes.result import Changes, ComparedEpoch, summary_of

#: For a sample that is the same in both scans, unseen by the other, removed and added.
KIND_COLORS = np.array([(0.9, 0.9, 0.9), (0.8, 0.62, 0.85), SOURCE_COLOR, (0.1, 0.5, 0.95)])
SAME, UNSEEN, REMOVED, ADDED = range(4)


def kinds_of(side: ComparedEpoch, change: int) -> Integers:
    """The row of `KIND_COLORS` for each of a scan's samples."""
    return np.where(side.changed, change, np.where(side.unseen, UNSEEN, SAME))


def two_sided(splats: Splats, kinds: Integers) -> tuple[Splats, Integers]:
    """With a back for each changed one, since the backs of a room's surfaces are not drawn."""
    changed = kinds >= REMOVED
    backs = splats._replace(normals=-splats.normals)
    backs = rows_of(backs, changed)
    return joined([splats, backs]), np.r_[kinds, kinds[changed]]


def draw_changes(changes: Changes) -> Figure:
    """Both scans in the later one's frame, at a slant and from above.

    What was removed is orange, what was added blue, and what the other could not see violet.
    The largest changes are numbered.

    Examples
    --------
    >>> import geoscale as gs
    >>> changes = gs.compare("data_samples/pebble_000.ply", "data_samples/pebble_055.ply")
    >>> gs.plot.draw_changes(changes).axes[2].get_title()
    'from above'
    """
    found = changes._compared
    placed = Placed(found.before.scan, found.transform), Placed(found.after.scan)
    stance = upright(placed[::-1])
    figure, axes = panels(2, 2, summary_of(changes), 5.5)
    sides = (found.before, REMOVED, "before: removed"), (found.after, ADDED, "after: added")
    both = [Splats.of(each.features.space.original.samples, each.pose) for each in placed]
    for column, (side, change, title) in enumerate(sides):
        # The other scan's splats have no size, and give both pictures one frame.
        other = both[1 - column]
        own, kinds = two_sided(both[column], kinds_of(side, change))
        splats = joined([own, other._replace(radii=0 * other.radii)])
        colors = KIND_COLORS[np.r_[kinds, np.full(len(other.radii), SAME)]]
        title += f" in {'blue' if column else 'orange'}, unseen in violet"
        Canvas.facing(splats, stance).paint(axes[column], colors, title)
        plan = Canvas.facing(splats, stance, stance.downward)
        plan.paint(axes[2 + column], colors, "from above")
        for number, each in enumerate(changes.regions[:MOST_NUMBERED], 1):
            if (each.kind == "added") == column:
                label(axes[2 + column], number, plan.place(each.centre[None])[0, :2])
    return figure
