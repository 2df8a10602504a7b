"""How far points lie over a scan's surface, each along a direction of its own.

The surface near a place is that of its nearest samples qⱼ, with the normals mⱼ and their mean m.
A point p lies over it, along u, by Σ wⱼ (p − qⱼ) · (mⱼ + m) / Σ wⱼ u · (mⱼ + m). That is exact on
planes and spheres, so neither a slope nor a curve adds to the noise, as in a cylinder's mean.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoscale._compiled import as_index, inner, kernel, lazy
from geoscale._tables import middle, rows_of
from geoscale._threads import spread
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.graph.neighbours import Tree, nearest_points, tree_of
from geoscale.surface.graph.samples import Samples
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import ZERO, add, add_times, dot, put, row, sub, unit

#: The number of samples that stand for the surface near a place.
_AROUND = 12
#: A sample counts if its normal is within 72° (this cosine) of the direction.
_FACING = 0.3
#: A line meets the surface if it passes within this many widths of a sample.
_NEAR_LINE = 2.0
#: It passes beyond the border if the samples' centroid is off it by this share of their radius. On
#: the border that share is a third.
_OFF_CENTRE = 0.6
#: The samples are sought again if the surface lies this many widths from where they were sought.
#: From afar, the nearest are those whose noise lifts them.
_SETTLED = 0.3
#: The least scatter, in widths, which is all that an exact mesh has.
_LEAST_SCATTER = 1e-3
#: Normals whose variance is up to this many times the median only show noise, and no bend.
_USUAL_BENDS = 3.0
#: A bend of one radian puts the smooth surface off by this many widths.
_PER_BEND = 0.4
#: Deeper than any balanced tree.
_DEPTH = 64
_GRAIN = 2000


class Heights(NamedTuple):
    """Of some points over a surface."""

    values: Floats  #: NaN where the line does not meet a surface that faces along it
    normals: Floats  #: of the surface there
    nearest: Integers  #: its sample there
    largest_weights: Floats  #: of the weights wⱼ, which add up to 1
    squared_weights: Floats  #: Σ wⱼ²: the share of one sample's variance that is left


def links_of(samples: Samples) -> csr_array:
    count = len(samples.areas)
    ones = np.ones(len(samples.neighbours))
    return csr_array((ones, samples.neighbours, samples.offsets), shape=(count, count))


def ring_means(links: csr_array, values: Floats, rounds: int) -> Floats:
    """Each sample's mean with its neighbours, some times over."""
    counts = (np.diff(links.indptr) + 1.0).reshape(-1, *[1] * (values.ndim - 1))
    for _ in range(rounds):
        values = (links @ values + values) / counts
    return values


@dataclass(frozen=True, eq=False)
class SmoothedSurface:
    """A scan's samples with steadier normals and widths."""

    points: Floats
    normals: Floats
    widths: Floats  #: the square roots of their areas; zero for strays
    #: How far the true surface may lie from the smooth one, where it bends between the samples.
    #: Unlike noise, this does not average out.
    blurs: Floats
    links: csr_array
    tree: Tree  #: of all but the strays

    @classmethod
    def of(cls, samples: Samples) -> "SmoothedSurface":
        links, kept = links_of(samples), np.flatnonzero(samples.areas > 0)
        tree = tree_of(samples.points[kept])
        means = ring_means(links, samples.normals, 2)
        widths = np.sqrt(ring_means(links, samples.areas, 2))
        spreads = 1 - np.vecdot(means, means)
        bends = np.sqrt((spreads - _USUAL_BENDS * middle(spreads[kept])).clip(min=0))
        tree = tree._replace(numbers=kept[tree.numbers])
        return cls(
            samples.points, normalised(means), widths, _PER_BEND * bends * widths, links, tree
        )

    @lazy
    def stand_ins(self) -> Integers:
        """Each sample itself or, for a stray, the nearest that is none."""
        found = np.full(len(self.points), -1, np.int32)
        found[self.tree.numbers] = self.tree.numbers
        strays = np.flatnonzero(found < 0)
        found[strays] = self.nearest(self.points[strays], 1)[:, 0]
        return found

    @lazy
    def own_heights(self) -> Heights:
        """Of the samples over their own surface, along their normals; zero where there is none."""
        order = self.tree.numbers
        found = self._fitted(self.points[order], self.normals[order], np.zeros(len(order)))
        found = rows_of(found, self.rows)
        return found._replace(values=np.nan_to_num(found.values))

    @lazy
    def variances(self) -> Floats:
        """Of each sample along its normal, from the scatter of the fifty or so around it."""
        heights, _, _, own_weights, squares = self.own_heights
        # A sample is part of the surface that it is measured against, which hides some noise.
        shown = np.maximum(1 - 2 * own_weights + squares, 1e-3)
        scatter, counts = ring_means(self.links, np.column_stack([heights**2, shown]), 3).T
        widths = self.widths[self.stand_ins]
        return np.maximum(scatter / counts, (_LEAST_SCATTER * widths) ** 2)

    @lazy
    def rows(self) -> Integers:
        """The place in the order of `tree` of each sample's stand-in."""
        places = np.zeros(len(self.points), np.int64)
        places[self.tree.numbers] = np.arange(len(self.tree.numbers))
        return places[self.stand_ins]

    def heights(self, points: Floats, directions: Floats) -> Heights:
        """Over the nearest piece of this surface that faces along each unit direction.

        It is fastest if points that lie together also follow each other.
        """
        guesses = np.zeros(len(points))
        found = self._fitted(points, directions, guesses)
        lost = np.flatnonzero(np.isnan(found.values))
        radii = _NEAR_LINE * self.widths[found.nearest[lost]]
        crossings = np.empty(len(lost))
        arguments = self.tree, self.normals, points[lost], directions[lost], radii, crossings
        spread(_cross, len(lost), *arguments, grain=_GRAIN)
        found.values[lost], guesses[lost] = crossings, np.inf
        for _ in range(2):
            misses = np.abs(found.values - guesses)
            again = np.flatnonzero(misses > _SETTLED * self.widths[found.nearest])
            guesses[again] = found.values[again]
            better = self._fitted(points[again], directions[again], guesses[again])
            for column, values in zip(found, better, strict=True):
                column[again] = values
        return found

    def nearest(self, points: Floats, count: int) -> Integers:
        """(n, count) the samples that are nearest to each of some points."""
        return nearest_points(self.tree, self.tree._replace(points=points), count)

    def _fitted(self, points: Floats, directions: Floats, guesses: Floats) -> Heights:
        """From the samples that are nearest to where the surface is guessed to be."""
        feet, count = points - guesses[:, None] * directions, len(points)
        around = self.nearest(feet, min(_AROUND, len(self.tree.numbers)))
        nearest = around[:, 0].copy()
        found = Heights(np.empty(count), np.zeros((count, 3)), nearest, *np.ones((2, count)))
        arguments = self.points, self.normals, self.widths, feet, directions, around, found
        spread(_fit, count, *arguments, grain=_GRAIN)
        return found._replace(values=found.values + guesses)


@kernel
def _fit(
    start: int,
    stop: int,
    points: Floats,
    normals: Floats,
    widths: Floats,
    feet: Floats,
    directions: Floats,
    around: Integers,
    found: Heights,
) -> None:
    """The weights fall from the line to the furthest sample as 1 − r² / R²."""
    squares = np.empty(around.shape[1])
    for query in range(start, stop):
        foot, direction = row(feet, query), row(directions, query)
        widest, is_met = 1e-300, False
        for rank in range(len(squares)):
            sample = as_index(around[query, rank])
            squares[rank] = _off_line(sub(foot, row(points, sample)), direction)
            widest = max(widest, 1.1 * squares[rank])
            if dot(row(normals, sample), direction) < _FACING:
                squares[rank] = np.inf
            is_met |= squares[rank] < (_NEAR_LINE * widths[sample]) ** 2
        found.values[query] = np.nan
        if not is_met:
            continue
        total, largest, squared, height, arms, facing = 0.0, 0.0, 0.0, 0.0, ZERO, ZERO
        for rank in range(len(squares)):
            sample, weight = as_index(around[query, rank]), max(1.0 - squares[rank] / widest, 0.0)
            arm, normal = sub(foot, row(points, sample)), row(normals, sample)
            total += weight
            largest = max(largest, weight)
            squared += weight * weight
            height += weight * dot(arm, normal)
            arms = add_times(arms, arm, weight)
            facing = add_times(facing, normal, weight)
        if _off_line(arms, direction) > (_OFF_CENTRE * total) ** 2 * widest:
            continue
        mean = unit(facing)
        cosine = dot(direction, add_times(facing, mean, total))
        found.values[query] = (height + dot(arms, mean)) / cosine
        put(found.normals, query, mean)
        found.largest_weights[query] = largest / total
        found.squared_weights[query] = squared / total**2


@inner
def _off_line(arm: Vector, direction: Vector) -> float:
    """The squared length of the part of `arm` that is across a unit direction."""
    return max(dot(arm, arm) - dot(arm, direction) ** 2, 0.0)


@kernel
def _cross(
    start: int,
    stop: int,
    tree: Tree,
    normals: Floats,
    points: Floats,
    directions: Floats,
    radii: Floats,
    heights: Floats,
) -> None:
    """The height over the nearest facing sample within a cylinder, to either side; or NaN."""
    stack = np.empty(_DEPTH, np.int64)
    for query in range(start, stop):
        point, direction, radius = row(points, query), row(directions, query), radii[query]
        least, stack[0], waiting = 1e300, 0, 1
        while waiting:
            waiting -= 1
            node = stack[waiting]
            low = sub(sub(row(tree.lows, node), point), (radius, radius, radius))
            high = add(sub(row(tree.highs, node), point), (radius, radius, radius))
            if not _meets_box(direction, abs(least), low, high):
                continue
            child = tree.nodes[node, 2]
            if child > 0:
                stack[waiting], stack[waiting + 1] = child, child + 1
                waiting += 2
                continue
            for place in range(tree.nodes[node, 0], tree.nodes[node, 1]):
                arm = sub(point, row(tree.points, place))
                if (
                    abs(dot(arm, direction)) < abs(least)
                    and _off_line(arm, direction) < radius * radius
                    and dot(row(normals, tree.numbers[place]), direction) >= _FACING
                ):
                    least = dot(arm, direction)
        heights[query] = least if least < 1e300 else np.nan


@inner
def _meets_box(direction: Vector, length: float, low: Vector, high: Vector) -> bool:
    """Whether a line through the origin meets a box within `length` to either side."""
    first, last = -length, length
    for axis in range(3):
        inverse = 1.0 / (direction[axis] or 1e-200)
        one, other = low[axis] * inverse, high[axis] * inverse
        first, last = max(first, min(one, other)), min(last, max(one, other))
    return first <= last
