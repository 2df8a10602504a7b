"""Registering one pair of a pile: the unit of work that executors run and that is kept on disk."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.hypotheses import is_contradicted
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.verdict.decision import CONCEIVABLE, Hypothesis
from geoscale.assembly.layout import shows_object
from geoscale.features.described import Features
from geoscale.registration.reasons import why_refused
from geoscale.registration.steps import checked_pose, ranked_anywhere, ranked_near

#: Featureless parts of anything fit each other over less than this share.
SOLID_OVERLAP = 0.25
#: The most rivals that a link keeps.
_MOST_RIVALS = 12


class Job(NamedTuple):
    source: int
    target: int
    scale: bool
    rounds: int | None = None  #: of the search; None for all
    initial: Floats | None = None  #: a pose to refine, in place of a search


@dataclass(frozen=True, eq=False)
class Rival:
    """A pose that two scans alone do not rule out."""

    transform: Floats  #: target from source
    overlap: float
    support: float
    is_tied: bool = False  #: with the best one, which the pair could not tell it from


@dataclass(frozen=True, eq=False, repr=False)
class Link:
    """The outcome of registering two scans of a pile.

    Attributes
    ----------
    source, target : int
        Indices of the scans.
    transform : (4, 4) or None
        Target from source; None if neither the pair nor the rest of the pile settled a pose.
    overlap, support : float
        Those of that pose, or else of the best one, as in `Candidate`.
    reason : str or None
        Why the link is not used.
    residual : float or None
        For a link that is used, the RMS distance between the source's points under `transform` and
        under the group's poses, in the group's units.
    settled_by : str or None
        What chose the pose of a link that is used: the `pair` alone, the `group`, the `order` of
        the scans, or the `initial` poses.
    rivals : tuple
        The other poses that the pair alone does not rule out, each with `.transform`, `.overlap`
        and `.support`.
    uncertainty : float or None
        For a link that is used, the RMS error to be expected of the source's points against the
        target, in the group's units: from how firmly all the overlaps hold them, and `residual`.
    is_bridge : bool
        Whether the link is used and lies in no loop, so that no other link checks it.
    weak : bool
        Whether the link is used, but its uncertainty is too great for the size of its scans.
    """

    source: int
    target: int
    transform: Floats | None
    overlap: float
    support: float
    reason: str | None = None
    residual: float | None = None
    settled_by: str | None = None
    rivals: tuple[Rival, ...] = ()
    #: Whether one of the scans, whose side was a guess, was turned inside out to fit.
    is_inside_out: bool = False
    uncertainty: float | None = None
    is_bridge: bool = False
    weak: bool = False

    def __repr__(self) -> str:
        outcome = self.reason or f"overlap {self.overlap:.0%}"
        return f"<Link {self.source}–{self.target}: {outcome}>"


def poses_of(link: Link) -> list[Rival]:
    """The link's own pose, if it has one, and its rivals."""
    own = [] if link.transform is None else [Rival(link.transform, link.overlap, link.support)]
    return [*own, *link.rivals]


def settled(link: Link, pose: Rival, by: str, rivals: list[Rival] | None = None) -> Link:
    """The link with a pose that something else chose. By default its other poses are the rivals."""
    if rivals is None:
        rivals = [each for each in poses_of(link) if each.transform is not pose.transform]
    link = replace(link, transform=pose.transform, overlap=pose.overlap, support=pose.support)
    return replace(link, reason=None, rivals=tuple(rivals), settled_by=by)


def transform_of(link: Link) -> Floats:
    """Of a link that is known to have one."""
    assert link.transform is not None
    return link.transform


def is_settled_externally(link: Link) -> bool:
    """Whether something other than the shapes chose the pose, so that no rival counts."""
    return link.settled_by in ("initial", "order")


def is_of_object(features: list[Features], link: Link) -> bool:
    """Whether the two scans bulge under the link's best pose."""
    poses = {link.source: poses_of(link)[0].transform, link.target: np.eye(4)}
    return shows_object(features, poses)


def try_link(job: Job, source: Features, target: Features) -> Link:
    pairing = Pairing(source, target, is_guess=job.scale)
    if job.initial is None:
        ranking = ranked_anywhere(pairing, rounds=job.rounds)
        is_accepted = ranking.is_trusted
    else:
        # The user's poses settle what the shape leaves open, so a fit need only be sound.
        ranking = ranked_near(pairing, checked_pose(job.initial, "initial", pairing))
        is_accepted = ranking.is_trusted or any(
            each.evidence.overlap > SOLID_OVERLAP and not is_contradicted(each)
            for each in ranking.hypotheses
        )
    if not ranking.hypotheses:
        return Link(job.source, job.target, None, 0.0, 0.0, why_refused(ranking))
    best = ranking.best.evidence
    rivals = [_rival(each) for each in ranking.hypotheses[is_accepted:] if _is_open(each)]
    return Link(
        job.source,
        job.target,
        best.transform if is_accepted else None,
        best.overlap,
        0.0 if ranking.best.refuted else ranking.best.support,
        reason=None if is_accepted else why_refused(ranking),
        settled_by=("pair" if job.initial is None else "initial") if is_accepted else None,
        rivals=tuple(rivals[:_MOST_RIVALS]),
        is_inside_out=best.pairing.source is not source or best.pairing.target is not target,
    )


def _is_open(hypothesis: Hypothesis[Evidence]) -> bool:
    return (hypothesis.tied or hypothesis.log_odds > CONCEIVABLE) and not hypothesis.refuted


def _rival(hypothesis: Hypothesis[Evidence]) -> Rival:
    evidence = hypothesis.evidence
    return Rival(evidence.transform, evidence.overlap, hypothesis.support, hypothesis.tied)
