"""From matched discs to a few well-fitted poses, coarse scales first."""

import operator
from typing import NamedTuple

import numpy as np

from geoscale._compiled import kernel, parallel_map, spread
from geoscale._tables import rows_of
from geoscale._types import Floats
from geoscale.matching.discs import RADIUS, sample_discs
from geoscale.matching.icp import DAMPING, settle
from geoscale.matching.pairing import Pairing
from geoscale.matching.search import Spectra, search, spectra_of
from geoscale.matching.skin import Probes, Skin, cells_under, contact, placed
from geoscale.matching.view import IN_FRONT, View, clearance
from geoscale.surface.transforms import inverted
from geoscale.surface.vectors import dot, norm, row


class Stage(NamedTuple):
    """One round of the search. Keys on the larger surface are sought all over the smaller one."""

    rung: int  #: sets the discs' radius
    corners: range  #: the rungs whose corners are keys
    spread: int  #: further keys, spread evenly, for each area the size of the smaller surface
    tried: int  #: the most matches whose poses are tried
    fitted: int  #: the most distinct poses that are then fitted closely


#: A few wide discs settle most pairs before any corner is needed. Then come the corners. Where the
#: overlap is a strip along the borders it holds few, so the last rounds take keys everywhere.
STAGES = (
    Stage(3, range(0), 48, 14, 4),
    Stage(6, range(0, 8), 0, 100, 6),
    Stage(4, range(0), 300, 600, 10),
    Stage(6, range(0), 350, 700, 10),
    Stage(8, range(0), 300, 700, 10),
)

#: The places kept for each key. More than one, so that a symmetric shape shows its other poses.
_PLACES = 3
#: Poses are first tried on the cells of this rung, with this many probes.
_ROUGH_RUNG, _ROUGH_PROBES = 6, 400
#: ICP's reaches, in the smaller surface's size. A match is off by up to 15°, which is the first.
_ROUGH_REACHES = 1 / np.geomspace(12, 80, 7)
#: Of more poses than this, all get half the probes, and only the best quarter the last steps. That
#: takes a sensor: without empty space to count against them, wrong poses crowd the right one out.
_MANY = 150
#: The reaches of the close fit, in fine cells.
_FINE_PROBES, _FINE_REACHES = 1500, np.geomspace(2.1, 0.65, 8)
#: Damping for a pose that a user gave. Wide reaches would draw it along any motion left free.
_RELUCTANT = 0.02
#: A given pose that a short ICP brings to this agreement needs no wider reaches.
_CLEARLY_IN = 0.25
#: A pose with less than this share of the best one's rough score is no rival to it.
_HOPELESS = 0.15
#: Rough poses closer than this, in the smaller surface's size, settle into the same one.
_SAME_BASIN = 0.05


def propose(pairing: Pairing, stage: Stage) -> Floats:
    """Poses (n, 4, 4) from the best matches of a stage."""
    rung = max(min(stage.rung, pairing.resolved_rung - 2, pairing.fine_rung), 0)
    steps = [lambda: _searched(pairing, rung), lambda: _keys(pairing, stage, rung)]
    searched, keys = parallel_map(operator.call, steps)
    cells = pairing.small.space.cells(rung).samples
    searched = searched._replace(frames=searched.frames * pairing.scale)
    return search(keys, searched, cells, each=_PLACES).poses[: stage.tried]


def _searched(pairing: Pairing, rung: int) -> Spectra:
    """Each of the two threads also prepares its surface for the poses that will be tried."""
    _ = pairing.small.skin(min(_ROUGH_RUNG, pairing.fine_rung)), pairing.small.view
    return pairing.small.spectra(rung)


def _keys(pairing: Pairing, stage: Stage, rung: int) -> Spectra:
    large, own_rung = pairing.large, pairing.large_rung(rung)
    _ = large.skin(pairing.large_rung(min(_ROUGH_RUNG, pairing.fine_rung))), large.view
    level = large.space.level(own_rung)
    cells = [pairing.large_probes(rung, stage.spread).indices]
    for corner_rung in map(pairing.large_rung, stage.corners):
        if corner_rung <= large.space.finest:
            selection = large.selection(corner_rung)
            _, points, normals, *_ = rows_of(selection.peaks, selection.chosen)
            cells.append(cells_under(large.skin(own_rung), points, normals))
    centres = np.unique(np.concatenate(cells))
    radius = RADIUS * pairing.sigma(rung)
    return spectra_of(sample_discs(level, centres[centres >= 0], radius))


def shortlist(pairing: Pairing, poses: Floats, count: int) -> Floats:
    """Give every pose a short ICP, and return the best distinct ones."""
    rung = min(_ROUGH_RUNG, pairing.fine_rung)
    reaches = np.maximum(_ROUGH_REACHES * pairing.size, pairing.spacing(pairing.fine_rung))
    if len(poses) > _MANY and not pairing.is_blind:
        poses = settled(pairing, poses, rung, _ROUGH_PROBES // 2, reaches[:-2])
        order = np.argsort(-agreement(pairing, poses, rung, _ROUGH_PROBES // 2), kind="stable")
        poses, reaches = poses[order[: len(poses) // 4]], reaches[-4:]
    poses = settled(pairing, poses, rung, _ROUGH_PROBES, reaches)
    scores = _scores(pairing, poses, rung)
    order = np.argsort(-scores, kind="stable")
    best = scores.max(initial=0.0)
    poses = poses[order[scores[order] >= _HOPELESS * best] if best > 0 else order]
    return poses[pairing.distinct(poses, _SAME_BASIN * pairing.size, count)]


def agreement(pairing: Pairing, poses: Floats, rung: int, probes: int) -> Floats:
    """About the share of the smaller surface that fits under each pose, less what conflicts."""
    large, unit, scores = pairing.large, pairing.spacing(pairing.fine_rung), np.empty(len(poses))
    arguments = pairing.small.probes(rung, probes), pairing.skins(rung)[1], large.view, unit
    spread(_score, len(poses), poses, *arguments, scores, grain=8)
    return scores


def _scores(pairing: Pairing, poses: Floats, rung: int) -> Floats:
    """The agreement, seen from both surfaces."""
    skin, theirs = pairing.small.skin(rung), pairing.large_probes(rung, _ROUGH_PROBES)
    unit, backward = pairing.spacing(pairing.fine_rung) / pairing.scale, np.empty(len(poses))
    arguments = inverted(poses), theirs, skin, pairing.small.view, unit
    spread(_score, len(poses), *arguments, backward, grain=8)
    return agreement(pairing, poses, rung, _ROUGH_PROBES) + backward * pairing.area_ratio


@kernel
def _score(
    start: int,
    stop: int,
    poses: Floats,
    probes: Probes,
    skin: Skin,
    view: View,
    unit: float,
    scores: Floats,
) -> None:
    """The share that agrees, less ½ of that which nearly does and 3 times that in empty space."""
    for index in range(start, stop):
        pose, total = poses[index], 0.0
        shrink = 1.0 / norm(row(pose, 0))
        for probe in range(len(probes.points)):
            point, normal = placed(pose, shrink, probes, probe)
            sample, height, _ = contact(skin, point, normal)
            if sample >= 0 and abs(height) < 1.3 * unit:
                tilt = 1.0 - dot(normal, row(skin.samples.normals, sample))
                total += np.exp(-0.5 * (height / (0.53 * unit)) ** 2 - 25.0 * tilt)
            else:
                total -= 0.5 * (sample >= 0) + 3.0 * (
                    clearance(view, point, normal) > IN_FRONT * unit
                )
        scores[index] = total / len(probes.points)


def pull_in(pairing: Pairing, pose: Floats) -> Floats:
    """A pose (1, 4, 4) that fits, from one that may be far off or may be right already.

    The wide reaches that bring in the one could drag the other away, if the overlap is narrow.
    """
    rung = min(_ROUGH_RUNG, pairing.fine_rung)
    steps = [lambda: pairing.skins(rung), lambda: (pairing.small.view, pairing.large.view)]
    parallel_map(operator.call, steps)
    near = settled(
        pairing,
        pose[None],
        rung,
        _ROUGH_PROBES,
        _ROUGH_REACHES.repeat(2) * pairing.size,
        _RELUCTANT / 4,
    )
    before, after = agreement(pairing, np.concatenate([pose[None], near]), rung, _ROUGH_PROBES)
    if after > max(2 * before, _CLEARLY_IN):
        return near
    reaches = 1 / np.geomspace(5, 80, 24) * pairing.size
    poses = pose[None]
    for rung, part in zip((0, 3, _ROUGH_RUNG), np.split(reaches, 3), strict=True):
        poses = np.concatenate([poses, pose[None]])
        poses = settled(
            pairing, poses, min(rung, pairing.fine_rung), _FINE_PROBES, part, _RELUCTANT
        )
    poses = fit_closely(pairing, np.concatenate([pose[None], poses]))
    return poses[[_scores(pairing, poses, pairing.fine_rung).argmax()]]


def fit_closely(pairing: Pairing, poses: Floats) -> Floats:
    rung = pairing.fine_rung
    return settled(pairing, poses, rung, _FINE_PROBES, _FINE_REACHES * pairing.spacing(rung))


def settled(
    pairing: Pairing,
    poses: Floats,
    rung: int,
    probes: int,
    reaches: Floats,
    damping: float = DAMPING,
) -> Floats:
    skin = pairing.skins(rung)[1]
    return settle(poses, pairing.small.probes(rung, probes), skin, reaches, pairing.scales, damping)
