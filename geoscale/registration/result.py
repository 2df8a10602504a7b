"""The answer to how two scans fit."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from geoscale._html import card, matrix, table
from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.models.equal_poses import undecided_symmetry
from geoscale.alignment.models.symmetry import Symmetry
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.verdict.decision import Ranking
from geoscale.errors import RefusedError
from geoscale.features.preview import preview
from geoscale.registration.last_fit import Fitted
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import scale_of
from geoscale.units import length_text

MOST_CANDIDATES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Candidate:
    """A pose that was considered. It may well be wrong.

    Attributes
    ----------
    transform : (4, 4)
        Maps source points onto the target.
    overlap : float
        The share of the smaller surface that lies on the other.
    rmse : float
        The point-to-plane residual there, in the target's units.
    support : float
        The weight of the evidence for it alone. Trust takes 1, and no close rival.
    confidence : float
        The probability that it is right, given its rivals too.
    unit : str or None
        The target's, if it is known.
    """

    transform: Floats
    overlap: float
    rmse: float
    support: float
    confidence: float = 0.0
    unit: str | None = None

    def __repr__(self) -> str:
        return (
            f"<Candidate: overlap {self.overlap:.0%}, rmse {_text(self.rmse, self.unit)}, "
            f"support {self.support:.2g}, confidence {self.confidence:.2f}>"
        )


class Overlap(NamedTuple):
    """What is known of a trusted pose only. The fitted points are in the target's frame."""

    points: Floats
    normals: Floats
    moved: float
    symmetry: Symmetry


@dataclass(frozen=True, eq=False, repr=False)
class Registration:
    """True when its pose can be trusted. Otherwise asking for the pose raises `RefusedError`.

    Attributes
    ----------
    reason : str or None
        Why there is no trusted pose.
    candidates : tuple of Candidate
        The distinct poses that came closest, best first.
    unit : str or None
        That of `rmse` and of the translation, which is the target's, if it is known.
    """

    reason: str | None
    candidates: tuple[Candidate, ...]
    _overlap: Overlap | None = None
    _scans: tuple[Surface, Surface] | None = None  #: previews of the source and the target
    unit: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None

    @property
    def _trusted(self) -> tuple[Candidate, Overlap]:
        if self._overlap is None:
            raise RefusedError(f"there is no trusted pose: {self.reason}")
        return self.candidates[0], self._overlap

    @property
    def confidence(self) -> float:
        """The probability that the best candidate is right. A refusal has one too."""
        return self.candidates[0].confidence if self.candidates else 0.0

    @property
    def transform(self) -> Floats:
        """(4, 4): maps source points onto the target."""
        return self._trusted[0].transform

    @property
    def overlap(self) -> float:
        """The share of the smaller surface's area that lies on the other."""
        return self._trusted[0].overlap

    @property
    def rmse(self) -> float:
        """The point-to-plane residual in the overlap, in the target's units."""
        return self._trusted[0].rmse

    @property
    def moved(self) -> float:
        """The share of what both scans saw that has changed between them."""
        return self._trusted[1].moved

    @property
    def symmetry(self) -> Symmetry:
        """Where one side is a whole model: its equal poses, in its own frame; false if just one.

        They are the model's exact symmetries, and any near ones that differ only in small details
        that the scan does not show.
        """
        return self._trusted[1].symmetry

    @property
    def scale(self) -> float:
        """The factor by which `transform` enlarges the source."""
        return float(f"{scale_of(self.transform):.12g}")

    @property
    def information(self) -> Floats:
        """(6, 6): Σ j jᵀ over the distinct fitted points p with normals n, for j = (p × n, n).

        Rotation comes before translation, in the target's frame. Divided by `rmse` squared it is
        the pose's inverse covariance, if the noise is independent.
        """
        points, normals, *_ = self._trusted[1]
        terms = np.hstack([np.cross(points, normals), normals])
        return terms.T @ terms

    @property
    def open3d_information(self) -> Floats:
        """(6, 6): the point-to-point matrix that an edge of Open3D's `PoseGraph` takes.

        It is Σ Gᵀ G over the fitted points p, for G = (−[p]×, I), so its last entry counts them.
        """
        points = self._trusted[1].points
        terms = np.vstack(
            [
                np.hstack([np.cross(points, axis), np.tile(axis, (len(points), 1))])
                for axis in np.eye(3)
            ]
        )
        return terms.T @ terms

    def __repr__(self) -> str:
        if not self:
            return f"<Registration refused: {self.reason}>"
        return (
            f"<Registration: overlap {self.overlap:.0%}, rmse {_text(self.rmse, self.unit)}, "
            f"confidence {self.confidence:.3f}>"
        )

    def _repr_html_(self) -> str:
        rows = [
            (number, f"{each.confidence:.3f}", f"{each.overlap:.0%}", _text(each.rmse, self.unit))
            for number, each in enumerate(self.candidates)
        ]
        candidates = rows and table(("Candidate", "Confidence", "Overlap", "Residual"), rows)
        if not self:
            return card("Registration refused", self.reason, candidates)
        return card("Trusted pose, source onto target", matrix(self.transform), candidates)


def _text(length: float, unit: str | None) -> str:
    return length_text(length, unit, "target")


def in_targets_unit(result: Registration, pairing: Pairing) -> Registration:
    """The result with its unit named."""
    unit = pairing.target.surface.unit
    candidates = tuple(replace(each, unit=unit) for each in result.candidates)
    return replace(result, candidates=candidates, unit=unit)


def refused(reason: str, ranking: Ranking[Evidence]) -> Registration:
    return Registration(reason, candidates_of(ranking), None, previews_of(ranking))


def accepted(ranking: Ranking[Evidence], fitted: Fitted) -> Registration:
    """The result for a ranking's best pose, after its last fit."""
    best, (first, *others) = ranking.best.evidence, candidates_of(ranking)
    rmse = best.rmse if fitted.rmse is None else fitted.rmse
    answer = replace(first, transform=fitted.transform, rmse=rmse * _target_units(best))
    symmetry = undecided_symmetry(best)
    overlap = Overlap(fitted.points, fitted.normals, fitted.moved, symmetry)
    return Registration(None, (answer, *others), overlap, fitted.scans)


def previews_of(ranking: Ranking[Evidence]) -> tuple[Surface, Surface] | None:
    if not ranking.hypotheses:
        return None
    pairing = ranking.best.evidence.pairing
    return preview(pairing.source), preview(pairing.target)


def candidates_of(ranking: Ranking[Evidence]) -> tuple[Candidate, ...]:
    return tuple(
        Candidate(
            each.evidence.transform,
            each.evidence.overlap,
            each.evidence.rmse * _target_units(each.evidence),
            each.support,
            each.confidence,
        )
        for each in ranking.hypotheses[:MOST_CANDIDATES]
    )


def _target_units(evidence: Evidence) -> float:
    """The target's units to one of the larger surface's."""
    return 1 / scale_of(evidence.pose) if evidence.pairing.swapped else 1.0
