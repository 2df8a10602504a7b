"""Choosing which pairs of a pile to register next, so that far fewer than all are tried."""

from dataclasses import dataclass, field, replace

import numpy as np

from geoscale._compiled import parallel_map
from geoscale._tables import sums_by
from geoscale._types import Floats, Progress
from geoscale.matching.features import Features, describe
from geoscale.registration.forest import Forest
from geoscale.registration.joint import refine_jointly
from geoscale.registration.layout import Poses, contacts, is_whole_object, size_in_group
from geoscale.registration.links import Job, Link, try_link
from geoscale.registration.merging import merged_cells
from geoscale.registration.ranking import closeness
from geoscale.registration.workers import Workers
from geoscale.surface.transforms import inverted

#: Partners that every scan is tried with. More than one, so that links form loops.
_PARTNERS = 2
#: Each effort: the stages of the search, and the pairs that a group may try at it without success.
#: Last comes the same for an object seen from all round, which any other scans of it overlap well.
_EFFORTS = (2, 10, 2), (None, 2, 0)
#: Pairs that a group tries at once.
_AT_ONCE = 2
#: Other groups that a group is tried against as a whole.
_WHOLE_TRIES = 2
#: The spacing of a merged group's points is its scans' size over this: finer than any comparison.
_MERGED = 110.0


@dataclass(eq=False)
class Growth:
    forest: Forest
    likeness: Floats  #: (n, n), higher for pairs that are likelier to overlap
    run: Workers
    scale: bool
    progress: Progress
    _tried: set[tuple[int, int, int | None]] = field(default_factory=set)

    def link_posed(self, rough: Poses) -> None:
        """Refine the pairs that rough poses put nearest to each other."""
        pairs = _best_pairs(closeness(self.forest.features, rough), _PARTNERS + 1)
        relative = (
            (i, j, np.linalg.inv(rough[j]) @ rough[i]) for i, j in pairs if {i, j} <= set(rough)
        )
        self._run([Job(i, j, self.scale, initial=pose) for i, j, pose in relative])

    def link_likeliest(self) -> None:
        """Try each scan with the few that it resembles most."""
        labels, stages = self.forest.labels, _EFFORTS[0][0]
        pairs = _best_pairs(self.likeness, _PARTNERS)
        self._run([Job(i, j, self.scale, stages) for i, j in pairs if labels[i] != labels[j]])

    def link_groups(self) -> None:
        """Let each group try its likeliest pairs with others, until its patience is spent."""
        for stages, patience, of_whole in _EFFORTS:
            left: dict[frozenset[int], int] = {}
            while True:
                jobs: dict[tuple[int, int], Job] = {}
                labels = self.forest.labels
                promise = self.likeness * self._kinship()[np.ix_(labels, labels)]
                for poses in self.forest.groups:
                    if (group := frozenset(poses)) not in left:
                        left[group] = (
                            of_whole if is_whole_object(self.forest.features, poses) else patience
                        )
                    if left[group] > 0:
                        left[group] -= _AT_ONCE
                        jobs |= {
                            pair: Job(*pair, self.scale, stages)
                            for pair in self._outgoing(group, promise, stages)
                        }
                if not jobs:
                    break
                self._run(list(jobs.values()))

    def _kinship(self) -> Floats:
        """The likeness of whole groups, which is surer than any pair's. Each failure halves it."""
        labels = self.forest.labels
        counts = np.bincount(labels)
        kinship = sums_by(labels, sums_by(labels, self.likeness).T) / np.sqrt(
            np.outer(counts, counts)
        )
        for link in self.forest.links:
            ours, theirs = labels[link.source], labels[link.target]
            kinship[ours, theirs] = kinship[theirs, ours] = kinship[ours, theirs] / 2
        return kinship

    def _outgoing(
        self, group: frozenset[int], promise: Floats, stages: int | None
    ) -> list[tuple[int, int]]:
        members = sorted(group)
        scores = promise[members]
        scores[:, members] = -np.inf
        pairs: list[tuple[int, int]] = []
        for place in np.argsort(-scores, axis=None, kind="stable")[: np.isfinite(scores).sum()]:
            member, other = divmod(int(place), scores.shape[1])
            first, second = sorted((members[member], other))
            if (first, second, stages) not in self._tried:
                pairs.append((first, second))
                if len(pairs) == _AT_ONCE:
                    break
        return pairs

    def link_leftovers(self) -> None:
        """Try groups against each other as wholes: a scan may overlap several a little each."""
        tried: set[tuple[frozenset[int], ...]] = set()
        while True:
            groups = self.forest.groups
            asking = np.array(
                [not is_whole_object(self.forest.features, poses) for poses in groups]
            )
            several = np.array([len(poses) > 1 for poses in groups])
            between = np.where(np.outer(asking, several), self._kinship(), -np.inf)
            pairs = [(groups[a], groups[b]) for a, b in _best_pairs(between, _WHOLE_TRIES)]
            pairs = [pair for pair in pairs if tuple(map(frozenset, pair)) not in tried]
            if not pairs:
                return
            tried |= {tuple(map(frozenset, pair)) for pair in pairs}
            self.progress(f"trying {len(pairs)} pairs of whole groups")
            wholes = {min(poses): poses for pair in pairs for poses in pair}
            merged = dict(zip(wholes, parallel_map(self._whole, wholes.values()), strict=True))
            couples = [(merged[min(ours)], merged[min(theirs)]) for ours, theirs in pairs]
            links = parallel_map(lambda couple: self._link_wholes(*couple), couples)
            self.forest.grow([link for link in links if link is not None])

    def _whole(self, poses: Poses) -> tuple[Poses, Features]:
        members = [self.forest.features[index] for index in poses]
        if len(poses) == 1:
            return poses, members[0]
        poses = refine_jointly(self.forest.features, poses, self.scale).poses
        self.forest.group_of[min(poses)].update(poses)
        spacing = np.median(list(map(size_in_group, members, poses.values()))) / _MERGED
        return poses, describe(merged_cells(members, list(poses.values()), float(spacing)))

    def _link_wholes(
        self, ours: tuple[Poses, Features], theirs: tuple[Poses, Features]
    ) -> Link | None:
        """The link between two groups, credited to the two scans that it makes overlap most."""
        link = try_link(Job(0, 0, self.scale, _EFFORTS[0][0]), ours[1], theirs[1])
        if link.transform is None:
            return None
        moved: Poses = {index: link.transform @ pose for index, pose in ours[0].items()}
        shared = contacts(self.forest.features, moved, theirs[0]).touching
        row, col = np.unravel_index(shared.argmax(), shared.shape)
        source, target = list(moved)[row], list(theirs[0])[col]
        transform = inverted(theirs[0][target]) @ moved[source]
        return replace(
            link, source=source, target=target, transform=transform, overlap=float(shared.max())
        )

    def _run(self, jobs: list[Job]) -> None:
        if jobs:
            self.progress(f"registering {len(jobs)} pairs among {len(self.forest.groups)} groups")
            self._tried |= {
                (job.source, job.target, job.stages) for job in jobs if job.initial is None
            }
            self.forest.grow(self.run(jobs))


def _best_pairs(scores: Floats, each: int) -> list[tuple[int, int]]:
    """The pairs (i < j) in which one is among the other's `each` best; −∞ rules a pair out."""
    scores = np.where(np.eye(len(scores), dtype=bool), -np.inf, scores)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :each].tolist()
    return sorted(
        {
            (min(i, j), max(i, j))
            for i, row in enumerate(best)
            for j in row
            if scores[i, j] > -np.inf
        }
    )
