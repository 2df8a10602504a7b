"""One way to place the scans of a pile: groups that are joined link by link, the surest first."""

from dataclasses import dataclass, field, replace

import numpy as np

from geoscale.alignment.verdict.verifier import support
from geoscale.assembly.fixed import FixedScans
from geoscale.assembly.layout import Poses
from geoscale.assembly.links import Link, Rival, poses_of, settled
from geoscale.assembly.placements import JoinCriteria, choose_join, key_of, placements
from geoscale.assembly.relaxation import misfit, neighbours_of, path_between, relaxed
from geoscale.assembly.trials import AGREEING, Trials
from geoscale.surface.transforms import inverted

#: A pose that the pair did not trust is used if it has this support and the group confirms it.
_LIKELIER_THAN_NOT = support(0.0)
#: A group is relaxed once a link misses its poses by this share of a scan's size.
_SLIGHT = 0.02
#: The most that a link adds to the misclosure of a loop, as a share of a scan's size.
_DRIFT = 0.03
#: The scans at each end of a long loop that are checked against each other.
_ENDS = 4
#: The most links that are tried as the second of two that close a long loop between two groups.
_BRIDGES = 3

LOOP = "it contradicts a loop of better links"


@dataclass(eq=False)
class Arrangement:
    """At first every scan is a group of its own, but for the fixed ones, which are one group."""

    trials: Trials
    criteria: JoinCriteria
    fixed: FixedScans
    group_of: list[Poses] = field(init=False)
    #: The links that hold the groups together, as they were tried and as they are used.
    used: dict[Link, Link] = field(default_factory=dict)
    reasons: dict[Link, str] = field(default_factory=dict)  #: why the others do not
    leads: dict[tuple[int, int], None] = field(default_factory=dict)  #: pairs worth a search
    _refuted: dict[Rival | Link, str] = field(default_factory=dict)
    _weighed: set[tuple[int, int, int, int, int]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.group_of = [{index: np.eye(4)} for index in range(len(self.trials.features))]
        if self.fixed.poses:
            self._place(self.fixed.poses)
            self.used |= {link: link for link in self.fixed.links}

    @property
    def groups(self) -> list[Poses]:
        """In the order of their lowest-numbered scans, whose frames they have."""
        return [group for index, group in enumerate(self.group_of) if index == next(iter(group))]

    def take_in(self, links: list[Link]) -> None:
        """Join groups for as long as any of the links, in their order, lets two be joined."""
        at: list[list[Link]] = [[] for _ in self.group_of]
        for link in links:
            at[link.source].append(link)
            at[link.target].append(link)
        changed = True
        while changed:
            changed = False
            for link in links:
                if link in self.used or not self._is_open(link):
                    continue
                if self.group_of[link.source] is self.group_of[link.target]:
                    self._close(link)
                else:
                    changed |= self._join(link, at)

    def _is_open(self, link: Link) -> bool:
        return any(key_of(link, pose) not in self._refuted for pose in poses_of(link))

    def _join(self, link: Link, at: list[list[Link]]) -> bool:
        """Merge a link's groups, if all the links between them leave one way to do so."""
        ours, theirs = sorted((self.group_of[link.source], self.group_of[link.target]), key=len)
        between = [each for i in ours for each in at[i] if each.source + each.target - i in theirs]
        state = min(ours), len(ours), min(theirs), len(theirs), len(between)
        if state in self._weighed:
            return False
        self._weighed.add(state)
        options = placements(ours, theirs, between)
        options = [each for each in options if key_of(each.link, each.pose) not in self._refuted]
        verdict = choose_join(self.trials, options, theirs, self.criteria)
        self._refuted |= verdict.refuted
        if verdict.chosen is not None:
            self._use(verdict.chosen.link, verdict.chosen.pose)
            self._place(verdict.chosen.ours | theirs)
        elif not self._bridge(ours, theirs, between):
            self.leads |= dict.fromkeys(verdict.leads)
            for each in between:
                self.reasons[each] = self._refuted.get(each, str(verdict.reason))
            return False
        for each in between:
            if each not in self.used:
                self._close(each)
        return True

    def _bridge(self, ours: Poses, theirs: Poses, between: list[Link]) -> bool:
        """Merge groups by two trusted links that close a long loop.

        Under either link alone, the loop's drift puts the scans at the other one in conflict.
        """
        trusted = [link for link in between if link.transform is not None]
        if len(trusted) < 2:
            return False
        first, features = trusted[0], self.trials.features
        joined = placements(ours, theirs, [replace(first, rivals=())])[0].ours | theirs
        links = [*self.links_in(ours), *self.links_in(theirs), first]
        others = [link for link in trusted if misfit(features, joined, link) >= AGREEING]
        for second in others[:_BRIDGES]:
            if (bent := self._relaxed_with(joined, links, second)) is None:
                continue
            sides = [{index: bent[index] for index in side} for side in (ours, theirs)]
            options = placements(sides[0], sides[1], between)
            chosen = choose_join(self.trials, options, sides[1], self.criteria).chosen
            if chosen and all(self.trials.agree(i, bent[i], chosen.ours[i]) for i in ours):
                self.used |= {first: first, second: second}
                self._place(bent)
                return True
        return False

    def _place(self, poses: Poses) -> None:
        first = min(poses)
        frame = inverted(poses[first])
        group: Poses = {index: frame @ poses[index] for index in sorted(poses)}
        group[first] = np.eye(4)
        for index in group:
            self.group_of[index] = group

    def _use(self, link: Link, pose: Rival) -> None:
        self.used[link] = link if pose.transform is link.transform else settled(link, pose, "group")

    def links_in(self, group: Poses) -> list[Link]:
        return [link for link in self.used.values() if link.source in group]

    def _close(self, link: Link) -> None:
        """Use a link within a group if one of its poses closes its loop."""
        group, features = self.group_of[link.source], self.trials.features
        for pose in poses_of(link):
            is_own = pose.transform is link.transform
            miss = misfit(features, group, settled(link, pose, "group"))
            if miss < AGREEING and (is_own or pose.support > _LIKELIER_THAN_NOT):
                self._use(link, pose)
                if miss > _SLIGHT:
                    self._place(self._relaxed(group, self.links_in(group)))
                return
        # What refuted the link before its groups were joined may have been the loop's drift.
        if link.transform is None or not self._close_long(link):
            self._refuted = {key_of(link, pose): LOOP for pose in poses_of(link)} | self._refuted
            self.reasons[link] = self._refuted.get(link, LOOP)

    def _relaxed(self, group: Poses, links: list[Link]) -> Poses:
        return relaxed(self.trials.features, group, links, self.trials.scale, self.fixed.poses)

    def _relaxed_with(self, group: Poses, links: list[Link], closing: Link) -> Poses | None:
        """The poses with one more link; None if it misses by more than its loop may have drifted.

        A turn that is a little off in one link moves the far side of the loop a long way, so the
        drift is judged by how far each link must move.
        """
        features = self.trials.features
        bent = self._relaxed(group, [*links, closing])
        if misfit(features, bent, closing) > _DRIFT:
            return None
        given = (misfit(features, bent, each) - misfit(features, group, each) for each in links)
        return None if any(each > _DRIFT for each in given) else bent

    def _close_long(self, link: Link) -> bool:
        """Relax a group with a trusted link, if the scans at its ends confirm it."""
        group = self.group_of[link.source]
        links = self.links_in(group)
        if (bent := self._relaxed_with(group, links, link)) is None:
            return False
        path = path_between(neighbours_of(links), link.source, link.target) or []
        count = min(_ENDS, len(path) // 2)
        ours, theirs = ({i: group[i] for i in side} for side in (path[:count], path[-count:]))
        # Where the shape repeats, the ends may fit as they lie, too.
        present = Rival(inverted(group[link.target]) @ group[link.source], 0.0, 0.0)
        options = placements(ours, theirs, [replace(link, rivals=(present, *link.rivals))])
        chosen = choose_join(self.trials, options, theirs, self.criteria).chosen
        if chosen is None or chosen.pose.transform is not link.transform:
            return False
        self.used[link] = link
        self._place(bent)
        return True
