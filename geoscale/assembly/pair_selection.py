"""Choosing which pairs of a pile to register next, so that far fewer than all are tried."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from geoscale._tables import sums_by
from geoscale._threads import parallel_map
from geoscale._types import Floats, Progress
from geoscale.assembly.layout import Poses, is_whole_object, mean_normals, separations, shared_areas
from geoscale.assembly.links import Job
from geoscale.assembly.merging import link_merged, surroundings
from geoscale.assembly.order import settled_by_order, settled_by_pace
from geoscale.assembly.pose_graph import PoseGraph
from geoscale.assembly.resemblance import closeness
from geoscale.assembly.workers import Workers


class Effort(NamedTuple):
    rounds: int | None  #: of the search; None for all
    pairs: int  #: of scans, that a group may try without success...
    pairs_per_scan: float  #: ...or so many for each of its scans, once in the whole run
    #: The first of these for an object seen from all round, which any other scans of it overlap.
    pairs_if_whole: int
    groups: int  #: larger groups that a group is then tried against, each as one surface


EFFORTS = Effort(3, 6, 3.0, 2, 3), Effort(None, 2, 0.0, 0, 1)

#: Partners that every scan is tried with. More than one, so that links form loops.
_PARTNERS = 2
#: The pairs of neighbours in the pile that show whether it is in order.
_PROBES = 6
#: The fewest pairs that a group tries at once.
_AT_ONCE = 2
#: It tries one more pair for each so many of its scans.
_SCANS_PER_PAIR = 6
#: What is left of two groups' likeness when a pair of their scans fails.
_AFTER_FAILURE = 0.5
#: Every pair has at least this share of the mean likeness, since descriptors miss small overlaps.
_LEAST_LIKENESS = 0.5
#: Scans this many links apart close a long loop if they overlap.
_FAR = 5
#: Over each link, the `separations` of two scans may be off by this much.
_DRIFT = 0.01
#: Scans whose `separations` are below this are likely to overlap.
_CLOSE = 0.45

Pair = tuple[int, int]
Members = frozenset[int]


@dataclass(eq=False)
class PairSelection:
    graph: PoseGraph
    likeness: Floats  #: (n, n), higher for pairs that are likelier to overlap
    run: Workers
    scale: bool
    progress: Progress
    _tried: set[tuple[int, int, int | None]] = field(default_factory=set)
    _merged: set[tuple[Members, int | None]] = field(default_factory=set)
    _shared: dict[Members, Floats] = field(default_factory=dict)

    def link_posed(self, rough: Poses) -> None:
        """Refine the pairs that rough poses put nearest to each other."""
        pairs = _best_pairs(closeness(self.graph.features, rough), _PARTNERS + 1)
        posed = [
            (i, j) for i, j in pairs if {i, j} <= set(rough) and j not in self.graph.fixed.poses
        ]
        self._run(
            [Job(i, j, self.scale, None, np.linalg.inv(rough[j]) @ rough[i]) for i, j in posed]
        )

    def link_in_order(self) -> None:
        """Try a few scans with the next in the pile, and all of them if most of those fit."""
        labels = self.graph.labels
        firsts = np.flatnonzero(labels[:-1] != labels[1:])
        if len(labels) < _PROBES or not len(firsts):
            return
        probes = firsts[np.unique(np.linspace(0, len(firsts) - 1, _PROBES).round().astype(int))]
        self._search([(i, i + 1) for i in probes.tolist()])
        if 2 * sum(link.support >= 1 for link in self.graph.tried[-len(probes) :]) >= len(probes):
            self._search([(i, i + 1) for i in firsts.tolist()])
            for settle in (settled_by_order, settled_by_pace):
                searched = [link for link in self.graph.tried if link.settled_by != "initial"]
                if settled := settle(self.graph.trials, searched):
                    self.graph.grow(list(settled.values()), replaced=list(settled))

    def link_likeliest(self) -> None:
        """Try each scan with the few that it resembles most."""
        labels = self.graph.labels
        pairs = _best_pairs(self.likeness, _PARTNERS)
        self._search([(i, j) for i, j in pairs if labels[i] != labels[j]])

    def link_groups(self, effort: Effort) -> None:
        """Let each group try its likeliest pairs with others, until too many have failed."""
        tries_left: dict[Members, int] = {}
        allowance = np.full(len(self.likeness), effort.pairs_per_scan)
        while len(groups := self.graph.groups) > 1:
            labels, pairs = self.graph.labels, self._leads()
            priorities, alike = self._priorities(effort.rounds)
            for poses in groups:
                members, group = list(poses), frozenset(poses)
                if group not in tries_left:
                    whole = is_whole_object(self.graph.features, poses)
                    tries_left[group] = effort.pairs_if_whole if whole else effort.pairs
                    allowance[members] *= not whole
                # What the largest group could try, the others try for it.
                spare = allowance[members].sum() * (2 * len(members) <= len(labels))
                if tries_left[group] > 0 or spare >= 1:
                    count = _AT_ONCE + len(members) // _SCANS_PER_PAIR
                    tries_left[group] -= count
                    allowance[members] = (allowance[members] - count / len(members)).clip(0)
                    pairs += _outgoing(members, priorities, alike, count)
            if not self._search(pairs, effort.rounds):
                return

    def link_leftovers(self, effort: Effort) -> None:
        """Try groups against each other as one surface each: their scans may overlap but little."""
        features = self.graph.features
        while batch := self._untried_surroundings(effort):
            self.progress(f"trying {len(batch)} pairs of merged groups")
            links = parallel_map(
                lambda each: link_merged(features, *each, self.scale, effort.rounds), batch
            )
            self.graph.grow([link for link in links if link is not None])
            self._search(self._leads())

    def link_loops(self) -> None:
        """Try scans that lie near each other, and that only a long way of links joins."""
        pairs = [pair for group in self.graph.groups for pair in self._far_pairs(group)]
        while self._search(pairs):
            pairs = [pair for group in self.graph.groups for pair in self._far_pairs(group)]

    def _far_pairs(self, group: Poses) -> list[Pair]:
        """One for each place where the ends of a long loop may meet."""
        if len(group) <= _FAR:
            return []
        places = {scan: place for place, scan in enumerate(group)}
        ends = [
            (places[each.source], places[each.target])
            for each in self.graph.arrangement.links_in(group)
        ]
        graph = coo_array((np.ones(len(ends)), np.array(ends).T), shape=(len(group),) * 2)
        hops = shortest_path(graph.tocsr(), directed=False, unweighted=True)
        gaps = separations(self.graph.features, group, group)
        scans = list(group)
        likeness = self.likeness[np.ix_(scans, scans)]
        merits = (likeness + _LEAST_LIKENESS * likeness.mean()) / (gaps + _CLOSE) ** 2
        # Opposite sides of an object lie near each other too, but share nothing.
        facing = mean_normals(self.graph.features, group)
        merits *= (1 - cdist(facing, facing, "sqeuclidean")).clip(0)
        merits *= (hops >= _FAR) & (gaps < _CLOSE + _DRIFT * hops)
        is_fixed = np.isin(scans, list(self.graph.fixed.poses))
        merits *= ~np.outer(is_fixed, is_fixed)

        def rule_out(first: int, second: int, around: int) -> None:
            detours = np.add.outer(hops[first], hops[second])
            merits[np.minimum(detours, detours.T) < around] = 0.0

        for link in self.graph.tried:
            if link.source in places and link.target in places:
                first, second = places[link.source], places[link.target]
                if hops[first, second] >= _FAR:
                    rule_out(first, second, _FAR - 2)
        pairs = []
        while merits.any():
            first, second = sorted(divmod(int(merits.argmax()), len(group)))
            pairs.append((scans[first], scans[second]))
            rule_out(first, second, max(int(hops[first, second]) // 2, _FAR))
        return pairs

    def _leads(self) -> list[Pair]:
        labels, searched = self.graph.labels, {each[:2] for each in self._tried}
        leads = self.graph.arrangement.leads
        return [(i, j) for i, j in leads if labels[i] != labels[j] and (i, j) not in searched]

    def _group_likeness(self) -> Floats:
        """The likeness of whole groups, which is surer than any pair's, less what has failed."""
        labels = self.graph.labels
        counts = np.bincount(labels)
        likenesses = sums_by(labels, sums_by(labels, self.likeness).T)
        likenesses /= np.sqrt(np.outer(counts, counts))
        failures = np.zeros(likenesses.shape)
        for link in self.graph.tried:
            failures[labels[link.source], labels[link.target]] += 1
        # Between large groups, a failure says little of their other pairs.
        exponents = (failures + failures.T) / np.sqrt(np.outer(counts, counts))
        return (likenesses + _LEAST_LIKENESS * likenesses.mean()) * _AFTER_FAILURE**exponents

    def _priorities(self, rounds: int | None) -> tuple[Floats, Floats]:
        """(n, n) how much a search of each pair is worth, and the share that each pair overlaps."""
        labels, alike = self.graph.labels, np.eye(len(self.likeness))
        for poses in self.graph.groups:
            if len(poses) > 1:
                alike[np.ix_(list(poses), list(poses))] = self._overlaps(poses)
        priorities = self.likeness + _LEAST_LIKENESS * self.likeness.mean() + 1e-9
        priorities *= (self._group_likeness() + 1e-9)[np.ix_(labels, labels)] * (
            labels[:, None] != labels
        )
        for first, second, tried_rounds in sorted(self._tried, key=str):
            if tried_rounds == rounds:
                _discount(priorities, alike, first, second)
        return priorities, alike

    def _overlaps(self, poses: Poses) -> Floats:
        key = frozenset(poses)
        if key not in self._shared:
            self._shared[key] = shared_areas(self.graph.features, poses, poses).touching
            np.fill_diagonal(self._shared[key], 1.0)
        return self._shared[key]

    def _untried_surroundings(self, effort: Effort) -> list[tuple[Poses, Poses]]:
        """Each group with its likeliest larger ones: of both, the parts that are most alike."""
        features, groups = self.graph.features, self.graph.groups
        likenesses, batch = self._group_likeness(), []
        for label, ours in enumerate(groups):
            key = frozenset(ours), effort.rounds
            if key in self._merged or is_whole_object(features, ours):
                continue
            self._merged.add(key)
            ranked = np.argsort(-likenesses[label], kind="stable").tolist()
            larger = [groups[k] for k in ranked if (len(groups[k]), k) > (len(ours), label)]
            for theirs in [each for each in larger if len(each) > 1][: effort.groups]:
                likeness = self.likeness[np.ix_(list(ours), list(theirs))]
                row, column = divmod(int(likeness.argmax()), len(theirs))
                first = surroundings(features, ours, list(ours)[row])
                batch.append((first, surroundings(features, theirs, list(theirs)[column])))
        return batch

    def _search(self, pairs: list[Pair], rounds: int | None = EFFORTS[0].rounds) -> bool:
        """Returns whether any of the pairs was new."""
        new = [(i, j) for i, j in dict.fromkeys(pairs) if (i, j, rounds) not in self._tried]
        self._tried |= {(i, j, rounds) for i, j in new}
        self._run([Job(i, j, self.scale, rounds) for i, j in new])
        return bool(new)

    def _run(self, jobs: list[Job]) -> None:
        if jobs:
            self.progress(f"registering {len(jobs)} pairs among {len(self.graph.groups)} groups")
            self.graph.grow(self.run.links(jobs))


def _discount(priorities: Floats, alike: Floats, first: int, second: int) -> None:
    """Lower a pair's priority, in place, as far as its scans show what two tried ones do."""
    ours, theirs = np.flatnonzero(alike[:, first]), np.flatnonzero(alike[:, second])
    left = 1 - np.outer(alike[ours, first], alike[theirs, second])
    priorities[np.ix_(ours, theirs)] *= left
    priorities[np.ix_(theirs, ours)] *= left.T


def _outgoing(members: list[int], priorities: Floats, alike: Floats, count: int) -> list[Pair]:
    pairs = list[Pair]()
    while len(pairs) < count and (scores := priorities[members]).any():
        member, other = divmod(int(scores.argmax()), len(priorities))
        pairs.append((min(members[member], other), max(members[member], other)))
        _discount(priorities, alike, *pairs[-1])
    return pairs


def _best_pairs(scores: Floats, each: int) -> list[Pair]:
    """The pairs (i < j) in which one is among the other's `each` best."""
    scores = np.where(np.eye(len(scores), dtype=bool), -np.inf, scores)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :each].tolist()
    return sorted({(min(i, j), max(i, j)) for i, row in enumerate(best) for j in row if i != j})
