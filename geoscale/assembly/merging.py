"""The scans of a group as one cloud."""

from dataclasses import replace

import numpy as np

from geoscale._tables import sums_by
from geoscale._types import Floats
from geoscale.alignment.pairing import FINE_LEVEL
from geoscale.assembly.layout import Poses, nearest, shared_areas
from geoscale.assembly.links import Job, Link, transform_of, try_link
from geoscale.features.described import Features
from geoscale.scalespace.space import CELL, ScaleSpace
from geoscale.surface.colors import sample_colors
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, inverted, scale_of

#: A cell that is seen edge-on weighs as one whose cosine to the line of sight is this.
_GRAZING = 0.05
#: The most scans that are merged for another to be sought on them.
_MOST_MERGED = 12


def merged_cells(
    features: list[Features], poses: list[Floats], spacing: float, *, colored: bool = False
) -> Surface:
    """The scans averaged into one layer of points, about `spacing` apart.

    If `colored`, each point has the mean colour of those scans there that have colours; or, where
    none has, the mean of all.
    """
    parts = []
    for each, pose in zip(features, poses, strict=True):
        level = max(round(each.space.level_of(spacing / scale_of(pose) / CELL)), 0)
        points, normals, areas, _, _ = each.space.cells(level).samples
        weights = areas * scale_of(pose) ** 2
        if each.surface.sensor is not None:  # what is seen squarely is measured best
            cosines = np.einsum("ij,ij->i", normals, each.surface.sensor.towards(points))
            weights = weights * cosines.clip(_GRAZING) ** 2
        turned = normals @ pose[:3, :3].T / scale_of(pose)
        colors = _cell_colors(each.space, level) if colored else np.empty((len(points), 0))
        parts.append((apply(pose, points), turned, weights[:, None], colors))
    points, normals, weights, colors = map(np.concatenate, zip(*parts, strict=True))
    # Lifted along their normals, the two sides of a thin wall are not averaged together.
    lifted = points + spacing * normals
    owners = distinct(np.floor((lifted - lifted.min(axis=0)) / spacing))[1]
    offsets = sums_by(owners, (points - points[0]) * weights) / sums_by(owners, weights)
    return Surface.from_points(
        offsets + points[0],
        sums_by(owners, normals * weights),
        colors=_mean_colors(sums_by(owners, colors * weights)) if colors.any() else None,
    )


def _cell_colors(space: ScaleSpace, level: int) -> Floats:
    """(n, 4) each cell's RGB in 0–1, and 1; all zero if the scan has no colours."""
    samples, colors = space.cells(level).samples, sample_colors(space.surface)
    if colors is None:
        return np.zeros((len(samples.areas), 4))
    owners = space.owners(level)
    sums = sums_by(owners + 1, np.column_stack([colors, np.ones(len(colors))]))[1:]
    return sums / sums[:, 3:]


def _mean_colors(sums: Floats) -> Floats:
    """From (n, 4) weighted sums of RGB, and of the weights."""
    sums = np.where(sums[:, 3:] > 0, sums, sums.sum(axis=0))
    return sums[:, :3] / sums[:, 3:]


def surroundings(features: list[Features], poses: Poses, middle: int) -> Poses:
    """A scan of a group, and those around it."""
    return nearest(features, poses, {middle: poses[middle]}, _MOST_MERGED)


def link_merged(
    features: list[Features], ours: Poses, theirs: Poses, scale: bool, rounds: int | None
) -> Link | None:
    """The link of two sets of scans, each as one surface, credited to the two that share most."""
    surfaces = (_as_one(features, poses) for poses in (ours, theirs))
    link = try_link(Job(0, 0, scale, rounds), *surfaces)
    if link.transform is None or link.is_inside_out:
        return None
    placed: Poses = {index: link.transform @ pose for index, pose in ours.items()}
    shared = shared_areas(features, placed, theirs).touching
    row, column = divmod(int(shared.argmax()), len(theirs))
    source, target = list(ours)[row], list(theirs)[column]

    def of_the_two(transform: Floats) -> Floats:
        return inverted(theirs[target]) @ transform @ ours[source]

    rivals = tuple(replace(each, transform=of_the_two(each.transform)) for each in link.rivals)
    link = replace(link, source=source, target=target, overlap=float(shared.max()), rivals=rivals)
    return replace(link, transform=of_the_two(transform_of(link)), settled_by="group")


def _as_one(features: list[Features], poses: Poses) -> Features:
    """In their group's frame, which is a lone scan's own."""
    members, stacked = [features[index] for index in poses], list(poses.values())
    if len(members) == 1:
        return members[0]
    spacings = [
        CELL * each.space.sigma(FINE_LEVEL) * scale_of(pose)
        for each, pose in zip(members, stacked, strict=True)
    ]
    cloud = merged_cells(members, stacked, float(np.median(spacings)))
    return Features(ScaleSpace(cloud), sided=True)
