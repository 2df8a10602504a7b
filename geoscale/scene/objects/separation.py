"""Telling apart the things in a room.

Each cell votes for the middle of its thing (Qi, Litany, He and Guibas, ICCV 2019). Two votes give
the chance that their cells are of one thing, and a photograph's classes make it greater or less.
Groups are joined while that chance is high on average.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.special import expit, logit

from geoscale._tables import some
from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.layouts.shell import NOTHING
from geoscale.scene.objects.classes import class_agreement, of_things
from geoscale.scene.objects.contents import Cluster, RoomContents
from geoscale.scene.objects.grids import PLAN_VOXEL, in_plan, plan_grid, surroundings
from geoscale.scene.objects.networks import plan_features, same_thing, votes
from geoscale.scene.shape.layers import stored

#: A sine. Mixed pixels make sheets that join an edge to what is behind it, and are seen edge-on.
_EDGE_ON = 0.15
#: A cosine: a top's cells face up within 25°.
_UPWARD = 0.9
#: The most voxels along a side of the part of a plan that votes at a time.
_TILE = 96
#: The voxels round it that the network is shown too.
_MARGIN = 8
#: One cell in so many is grouped with every other such cell. The rest follow them.
_PER_SEED = 6
#: The fewest of those, if there are so many cells; and the most.
_SEEDS = 700, 2500
#: Groups are joined if their cells' mean chance of being of one thing is above this.
_JOINED = 0.4
#: The fewest cells of a thing.
_FEWEST = 12


def find_clusters(contents: RoomContents) -> list[Cluster]:
    cells = np.flatnonzero(_left_over(contents))
    if len(cells) < _FEWEST:
        return []
    cast, thing_odds = _votes(contents, cells)
    chances = None if contents.classes is None else contents.classes[cells]
    if chances is not None:
        thing_odds += logit(of_things(chances))
    labels = _grouped(cast, chances)
    groups = [labels == label for label in np.flatnonzero(np.bincount(labels) >= _FEWEST)]
    return [contents.cluster(cells[own]) for own in groups if expit(thing_odds[own]).mean() > 0.5]


def _left_over(contents: RoomContents) -> Booleans:
    """The cells within the room that are on no floor, ceiling or wall, and are no mixed pixels."""
    shell, cells = contents.shell, contents.shell.scanned.cells
    sines = np.abs(np.vecdot(cells.normals, cells.rays))
    is_real = (sines > _EDGE_ON) | (cells.normals[:, 2] > _UPWARD)
    return is_real & (shell.labels(cells) == NOTHING) & shell.holds(cells.points)


def _votes(contents: RoomContents, cells: Integers) -> tuple[Floats, Floats]:
    """Those of some cells, and the log odds that each is part of a thing."""
    layers, points, parts = stored("votes"), contents.points[cells], []
    tiles = (points - points.min(axis=0))[:, :2] // (_TILE * PLAN_VOXEL)
    numbers = np.unique(tiles, axis=0, return_inverse=True)[1]
    for own in (numbers == k for k in range(numbers.max() + 1)):
        corner = points[own, :2].min(axis=0) - _MARGIN * PLAN_VOXEL
        places = in_plan(points[own], corner)
        side = 16 * int(np.ceil((places[:, :2].max() + _MARGIN) / 16))
        grid = plan_grid(contents.points, contents.seen_empty, corner, side)
        plan = plan_features(layers, grid.reshape(1, side, side, -1))[0]
        near = surroundings(np, grid[None], places[None], contents.normals[None, cells[own]])[0]
        parts.append(votes(layers, plan[*places[:, :2].astype(int).T], near, points[own]))
    order = np.argsort(np.argsort(numbers, kind="stable"))
    cast, odds = (
        np.concatenate(each)[order].astype(np.float32) for each in zip(*parts, strict=True)
    )
    return cast, odds


def _grouped(cast: Floats, classes: Floats | None) -> Integers:
    """(n,) each vote's group."""

    def chances(ours: Integers, theirs: Integers) -> Floats:
        odds = same_thing(np, cast[ours], cast[theirs])
        return expit(
            odds if classes is None else odds + class_agreement(classes[ours], classes[theirs])
        )

    cells = np.arange(len(cast))
    seeds = some(cells, int(np.clip(len(cells) // _PER_SEED, *_SEEDS)))
    tree = linkage(squareform(1 - chances(seeds, seeds), checks=False), "average")
    members = np.equal.outer(groups := fcluster(tree, 1 - _JOINED, "distance"), np.unique(groups))
    shares = (members / members.sum(axis=0)).astype(np.float32)
    means = np.vstack([chances(each, seeds) @ shares for each in np.array_split(cells, 16)])
    return means.argmax(axis=1)
