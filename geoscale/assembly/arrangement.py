"""One way to place the scans of a pile: groups that are joined link by link, the surest first."""

from dataclasses import dataclass, field, replace

import numpy as np

from geoscale.alignment.verifier import support
from geoscale.assembly.layout import Poses
from geoscale.assembly.links import Link, Rival, poses_of
from geoscale.assembly.relaxation import misfit, neighbours_of, path_between, relaxed
from geoscale.assembly.trials import AGREEING, Trials
from geoscale.assembly.verdicts import Standard, key_of, placements, weigh
from geoscale.surface.transforms import inverted

#: A pose that the pair did not trust is used if it has this support and the group bears it out.
_LIKELIER_THAN_NOT = support(0.0)
#: A group is relaxed once a link misses its poses by this share of a scan's size.
_SLIGHT = 0.02
#: The most that a link adds to the misclosure of a loop, as a share of a scan's size.
_DRIFT = 0.03
#: The scans at each end of a long loop that are its witnesses.
_ENDS = 4

LOOP = "it contradicts a loop of better links"


@dataclass(eq=False)
class Arrangement:
    """At first every scan is a group of its own."""

    trials: Trials
    standard: Standard
    group_of: list[Poses] = field(init=False)
    #: The links that hold the groups together, as they were tried and as they are used.
    used: dict[Link, Link] = field(default_factory=dict)
    reasons: dict[Link, str] = field(default_factory=dict)  #: why the others do not
    leads: dict[tuple[int, int], None] = field(default_factory=dict)  #: pairs worth a search
    _refuted: dict[Rival | Link, str] = field(default_factory=dict)
    _weighed: set[tuple[int, int, int, int, int]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.group_of = [{index: np.eye(4)} for index in range(len(self.trials.features))]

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
        verdict = weigh(self.trials, options, theirs, self.standard)
        self._refuted |= verdict.refuted
        if verdict.chosen is None:
            self.leads |= dict.fromkeys(verdict.leads)
            for each in between:
                self.reasons[each] = self._refuted.get(each, str(verdict.reason))
            return False
        self._use(verdict.chosen.link, verdict.chosen.pose)
        self._place(verdict.chosen.ours | theirs)
        for each in between:
            if each not in self.used:
                self._close(each)
        return True

    def _place(self, poses: Poses) -> None:
        first = min(poses)
        frame = inverted(poses[first])
        group = {index: frame @ poses[index] for index in sorted(poses)} | {first: np.eye(4)}
        for index in group:
            self.group_of[index] = group

    def _use(self, link: Link, pose: Rival) -> None:
        self.used[link] = link if pose.transform is link.transform else _settled(link, pose)

    def links_in(self, group: Poses) -> list[Link]:
        return [link for link in self.used.values() if link.source in group]

    def _close(self, link: Link) -> None:
        """Use a link within a group if one of its poses closes its loop."""
        group, features = self.group_of[link.source], self.trials.features
        for pose in poses_of(link):
            is_own = pose.transform is link.transform
            miss = misfit(features, group, _settled(link, pose))
            if miss < AGREEING and (is_own or pose.support > _LIKELIER_THAN_NOT):
                self._use(link, pose)
                if miss > _SLIGHT:
                    self._place(relaxed(features, group, self.links_in(group), self.trials.scale))
                return
        if link not in self._refuted and (link.transform is None or not self._close_long(link)):
            self._refuted |= {key_of(link, pose): LOOP for pose in poses_of(link)}
        self.reasons[link] = self._refuted.get(link, LOOP)

    def _close_long(self, link: Link) -> bool:
        """Bend a group to a trusted link that misses by no more than its loop may have drifted."""
        group, features = self.group_of[link.source], self.trials.features
        links = self.links_in(group)
        path = path_between(neighbours_of(links), link.source, link.target) or []
        bent = relaxed(features, group, [*links, link], self.trials.scale)
        if misfit(features, bent, link) > _DRIFT:
            return False
        # A turn that is a little off in one link moves the far side of the loop a long way, so the
        # drift is judged by what each link has to give.
        if (
            max(misfit(features, bent, each) - misfit(features, group, each) for each in links)
            > _DRIFT
        ):
            return False
        count = min(_ENDS, len(path) // 2)
        ours, theirs = ({i: group[i] for i in side} for side in (path[:count], path[-count:]))
        # Where the shape repeats, the ends may fit as they lie, too.
        present = Rival(inverted(group[link.target]) @ group[link.source], 0.0, 0.0)
        options = placements(ours, theirs, [replace(link, rivals=(present, *link.rivals))])
        chosen = weigh(self.trials, options, theirs, self.standard).chosen
        if chosen is None or chosen.pose.transform is not link.transform:
            return False
        self.used[link] = link
        self._place(bent)
        return True


def _settled(link: Link, pose: Rival) -> Link:
    others = tuple(each for each in poses_of(link) if each.transform is not pose.transform)
    link = replace(link, transform=pose.transform, overlap=pose.overlap, support=pose.support)
    return replace(link, reason=None, settled_by="group", rivals=others)
