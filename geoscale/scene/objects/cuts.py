"""Upright cuts between pieces of furniture that touch. Lengths are in metres."""

from collections.abc import Iterator

import numpy as np

from geoscale._types import Booleans, Floats
from geoscale.scene.objects.contents import FEW, FEWEST, Cluster, RoomContents
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.kinds import NARROWEST, THICKEST_BACK, fits_seat

#: Beyond what its two parts' boxes do, a box may take in space that was seen to be empty: this
#: share of the smaller part.
_OF_PART = 0.6
#: The least and the most of that space, as shares of the box itself.
_OF_WHOLE = 0.03, 0.12
#: The height of a seat that may be lower than its arms.
_SEAT = 0.45


def cut(contents: RoomContents, whole: Cluster) -> list[Cluster]:
    """A component in parts, by cuts along its box's sides or along the walls."""
    component, best, most = whole.members, None, 1.0
    if len(component) < 2 * FEWEST:
        return [whole]
    for axes in [whole.box.axes] + [np.eye(3)] * bool(whole.box.axes[0, 1]):
        places = contents.points[component] @ axes.T
        for is_first in _likely_cuts(places, contents.touch):
            if (excess := excess_empty_space(contents, whole.box, axes, places, is_first)) > most:
                best, most = is_first, excess
    if best is None:
        return [whole]
    return [
        part for own in (best, ~best) for part in cut(contents, contents.cluster(component[own]))
    ]


def excess_empty_space(
    contents: RoomContents, whole: Cuboid, axes: Floats, places: Floats, is_first: Booleans
) -> float:
    """The space seen to be empty in a box but outside its two parts', over what is allowed."""
    halves, touch = (places[is_first], places[~is_first]), contents.touch
    parts = [Cuboid(axes, each.min(axis=0), each.max(axis=0)) for each in halves]
    lower, higher = sorted(each.high[2] for each in parts)
    if _is_back(places[places[:, 2] > lower + touch], lower):
        parts = [each.spanning(2, 0, higher) for each in parts]
        lower = min(lower, _SEAT) if higher > lower + 2 * touch else lower
    whole = whole.spanning(2, 0, max(higher, touch))
    probes = whole.lattice()
    # The space under a table's top is no reason to cut it.
    raised = np.maximum(probes, (-np.inf, -np.inf, lower - touch))
    is_added = contents.seen_empty(np.array([probes, raised])).all(axis=0)
    for each in parts:
        is_added &= ~each.covers(probes) | (probes[:, 2] > each.high[2])
    sizes = np.array([each.spanning(2, 0, each.high[2]).extents for each in parts])
    smaller = sizes.clip(THICKEST_BACK).prod(axis=1).min() / whole.extents.clip(touch).prod()
    return float(is_added.mean() / np.clip(_OF_PART * smaller, *_OF_WHOLE))


def _likely_cuts(places: Floats, touch: float) -> Iterator[Booleans]:
    """The cells before the cuts that leave the least area, and the least volume, in two boxes."""
    for axis in (0, 1):
        ordered = places[np.argsort(places[:, axis])]
        sums = np.zeros((2, len(places) - 1))
        for way in (1, -1):
            high = np.maximum.accumulate(ordered[::way])
            sizes = high - np.minimum.accumulate(ordered[::way])
            areas = (sizes[:, 0] + touch) * (sizes[:, 1] + touch)
            areas[sizes[:, axis] < NARROWEST] = np.inf
            areas[:FEWEST] = np.inf
            sums += np.array([areas, areas * high[:, 2].clip(touch)])[:, :-1][:, ::way]
        for last in np.unique(sums.argmin(axis=1)) if sums.min() < np.inf else []:
            if ordered[last, axis] < ordered[-1, axis]:
                yield places[:, axis] <= ordered[last, axis]


def _is_back(rises: Floats, seat: float) -> bool:
    """Whether all that rises above some height could be the back of a seat, with its arms."""
    if len(rises) < FEW:
        return True
    top = rises[:, 2].max()
    high = rises[rises[:, 2] > (top + seat) / 2, :2]
    return fits_seat(seat, top, np.ptp(np.quantile(high, (0.03, 0.97), axis=0), axis=0).min())
