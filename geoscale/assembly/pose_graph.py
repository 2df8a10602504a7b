"""All the links of a pile, and the arrangement of its scans that contradicts them least."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.sparse import coo_array

from geoscale._types import Integers
from geoscale.alignment.verdict.comparator import is_refutable
from geoscale.assembly.arrangement import Arrangement
from geoscale.assembly.fixed import NONE_FIXED, FixedScans
from geoscale.assembly.layout import Poses
from geoscale.assembly.links import Link, is_of_object, is_settled_externally, poses_of
from geoscale.assembly.placements import AMBIGUOUS, UNSURE, JoinCriteria
from geoscale.assembly.relaxation import neighbours_of
from geoscale.assembly.symmetry import undecided_scans
from geoscale.assembly.trials import Trials
from geoscale.features.described import Features
from geoscale.surface.graph.orientation import agreeing_signs

#: Each pair that fails is one more chance of a false pose, so the odds that a link needs grow with
#: their number over this.
_FAILURES = 10
#: The most dropped links that are each used first, to see whether more links then agree.
_MOST_RETRIED = 6
#: A link with this support counts in full, and a weaker one in proportion.
_FULL_SUPPORT = 4.0
#: One arrangement beats another if it uses this many full links more.
_LEAD = 0.5
#: The support for the side on which a scan's normals lie, if that side is a guess.
_GUESSED = 0.5
#: The same if it is known.
_CERTAIN = 1e9


class PoseGraph:
    def __init__(
        self, features: list[Features], scale: bool = False, fixed: FixedScans = NONE_FIXED
    ) -> None:
        self._given = features
        self.fixed = fixed
        #: The scans, each on the side on which the others fit it.
        self.features = list(features)
        self.trials = Trials(self.features, scale)
        self.tried: list[Link] = []
        self._excluded: set[Link] = set()
        self._first: list[Link] = []
        self._retried: set[Link] = set()
        self.arrangement = Arrangement(self.trials, JoinCriteria(), fixed)

    @property
    def groups(self) -> list[Poses]:
        return self.arrangement.groups

    @property
    def labels(self) -> Integers:
        """The place in `groups` of each scan's group."""
        labels = np.empty(len(self.features), int)
        for label, group in enumerate(self.groups):
            labels[list(group)] = label
        return labels

    @property
    def links(self) -> list[Link]:
        """Those that are used, in the order in which they were, and then the others."""
        used, reasons = self.arrangement.used, self.arrangement.reasons
        return list(used.values()) + [
            link
            if link.reason
            else replace(link, reason=f"dropped: {reasons.get(link, AMBIGUOUS)}", settled_by=None)
            for link in self.tried
            if link not in used
        ]

    def grow(self, links: list[Link], *, replaced: list[Link] | None = None) -> None:
        """Take in further links, perhaps in the place of others."""
        self.tried = [link for link in self.tried if link not in (replaced or ())] + links
        criteria = self.arrangement.criteria._replace(chance=self._chance())
        if self._turn_sides() or replaced:
            self.arrangement = Arrangement(self.trials, criteria, self.fixed)
        self.arrangement.criteria = criteria
        self.arrangement.take_in(self._in_order(self._first))

    def reconsider(self) -> None:
        """Arrange the scans afresh, now that more is known, and retry the links that were dropped.

        A false link that came early keeps out the true ones that contradict it.
        """
        criteria = self.arrangement.criteria
        self.arrangement.criteria = criteria._replace(
            is_rigid=criteria.is_rigid and self._is_rigid()
        )
        self.arrangement = self._arranged(self._first)
        for link in self._dropped()[:_MOST_RETRIED]:
            if link in self.arrangement.used:
                continue
            self._retried.add(link)
            other = self._arranged([link, *self._first])
            lost = [each for each in self.arrangement.used if each not in other.used]
            if link not in other.used:
                continue
            gain = _weight(other) - _weight(self.arrangement)
            if gain >= _LEAD or not lost:
                self.arrangement, self._first = other, [link, *self._first]
            elif gain > -_LEAD:  # one of them is false, and nothing tells which
                self._excluded |= {link, *lost}
                self.arrangement = self._arranged(self._first)

    def leave_out_undecided(self) -> None:
        """Leave out scans that fit two sides of an object, unless an order or a pose settles it."""
        settled = _scans_of(
            [link for link in self.arrangement.used.values() if is_settled_externally(link)]
        )
        chance = self.arrangement.criteria.chance
        while undecided := {
            scan
            for group in self.groups
            if not settled.issuperset(group)
            for scan in undecided_scans(self.trials, group, self.tried, chance) - settled
        }:
            self._excluded |= {link for link in self.tried if undecided & _scans_of([link])}
            self.arrangement = self._arranged(self._first)

    def _arranged(self, first: list[Link]) -> Arrangement:
        arrangement = Arrangement(self.trials, self.arrangement.criteria, self.fixed)
        arrangement.take_in([link for link in first if link not in self._excluded])
        arrangement.take_in(self._in_order(first))
        return arrangement

    def _dropped(self) -> list[Link]:
        """The trusted links that others rule out, and that have not been retried."""
        reasons, used = self.arrangement.reasons, self.arrangement.used
        return [
            link
            for link in self._in_order([])
            if link.transform is not None
            and not (link in used or link in self._retried)
            and reasons.get(link) not in (AMBIGUOUS, UNSURE)
            and not (self.arrangement.criteria.is_rigid and self._is_contested(link))
        ]

    def _in_order(self, first: list[Link]) -> list[Link]:
        """Those settled externally, those that close a triangle, and then by their support."""
        links = [link for link in self.tried if poses_of(link) and link not in self._excluded]
        confirmed = self._in_triangles([link for link in links if link.transform is not None])
        return sorted(
            links,
            key=lambda link: (
                link not in first,
                not is_settled_externally(link),
                frozenset((link.source, link.target)) not in confirmed,
                link.transform is None,
                -link.support,
            ),
        )

    def _in_triangles(self, links: list[Link]) -> set[frozenset[int]]:
        onto, confirmed = neighbours_of(links), set()
        for first, others in onto.items():
            for second, third in combinations([each for each in others if each > first], 2):
                if third in onto[second] and self.trials.agree(
                    first, onto[second][third] @ others[second], others[third]
                ):
                    confirmed |= set(map(frozenset, combinations((first, second, third), 2)))
        return confirmed

    def _chance(self) -> float:
        failures = {(link.source, link.target) for link in self.tried if link.transform is None}
        return math.log(max(len(failures) / _FAILURES, 1))

    def _is_contested(self, link: Link) -> bool:
        """Whether it shows an object, and the two scans conflict under its every likely pose."""
        likely = [pose for pose in poses_of(link) if pose.support >= 1]
        trials = (self.trials.trial(link.source, link.target, pose.transform) for pose in likely)
        return is_of_object(self.features, link) and all(
            each and is_refutable(each.marks) for each in trials
        )

    def _is_rigid(self) -> bool:
        """Whether most scans of objects fit some other without conflict. A person's do not."""
        links = [
            link for link in self.tried if link.support >= 1 and is_of_object(self.features, link)
        ]
        clean = [link for link in links if not self._is_contested(link)]
        return 2 * len(_scans_of(clean)) >= len(_scans_of(links))

    def _turn_sides(self) -> bool:
        """Turn scans inside out as the links ask. Returns whether any was turned."""
        if not any(link.is_inside_out and link.support > _GUESSED for link in self.tried):
            return False
        count = len(self._given)
        votes = [
            (link.source, link.target, -link.support if link.is_inside_out else link.support)
            for link in self.tried
            if link.support > _GUESSED
        ]
        votes += [(i, count, _CERTAIN if f.sided else _GUESSED) for i, f in enumerate(self._given)]
        starts, ends, weights = zip(*votes, strict=True)
        graph = coo_array((weights, (starts, ends)), shape=(count + 1, count + 1))
        signs = agreeing_signs((graph + graph.T).tocsr())[0]
        before = list(self.features)
        self.features[:] = [
            each if sign == signs[-1] else each.inside_out
            for each, sign in zip(self._given, signs, strict=False)
        ]
        return self.features != before


def _scans_of(links: list[Link]) -> set[int]:
    return {scan for link in links for scan in (link.source, link.target)}


def _weight(arrangement: Arrangement) -> float:
    """The links that an arrangement uses, counted by their support."""
    return sum(
        1.0 if is_settled_externally(link) else min(link.support / _FULL_SUPPORT, 1.0)
        for link in arrangement.used.values()
    )
