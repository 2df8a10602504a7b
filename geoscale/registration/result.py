"""The answer to how two scans fit."""

from dataclasses import dataclass

from geoscale._types import Floats
from geoscale.errors import RefusedError
from geoscale.surface.transforms import scale_of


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
        The weight of the evidence for it. Trust takes 1, and no close rival.
    """

    transform: Floats
    overlap: float
    rmse: float
    support: float

    def __repr__(self) -> str:
        return (
            f"<Candidate: overlap {self.overlap:.0%}, rmse {self.rmse:.3g}, "
            f"support {self.support:.2g}>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Registration:
    """True when its pose can be trusted. Otherwise asking for the pose raises `RefusedError`.

    Attributes
    ----------
    reason : str or None
        Why there is no trusted pose.
    candidates : tuple of Candidate
        The distinct poses that came closest, best first.
    """

    reason: str | None
    candidates: tuple[Candidate, ...]
    _information: Floats | None = None

    def __bool__(self) -> bool:
        return self.reason is None

    @property
    def _answer(self) -> Candidate:
        if not self:
            raise RefusedError(f"there is no trusted pose: {self.reason}")
        return self.candidates[0]

    @property
    def transform(self) -> Floats:
        """(4, 4): maps source points onto the target."""
        return self._answer.transform

    @property
    def overlap(self) -> float:
        """The share of the smaller surface's area that lies on the other."""
        return self._answer.overlap

    @property
    def rmse(self) -> float:
        """The point-to-plane residual in the overlap, in the target's units."""
        return self._answer.rmse

    @property
    def scale(self) -> float:
        """The factor by which `transform` enlarges the source."""
        return float(f"{scale_of(self.transform):.12g}")

    @property
    def information(self) -> Floats:
        """(6, 6): Σ j jᵀ over the fitted points p with normals n, for j = (p × n, n).

        Rotation comes before translation, as in Open3D, in the target's frame. Divided by `rmse`
        squared it is the pose's inverse covariance, if the noise is independent.
        """
        if self._information is None:
            raise RefusedError(f"there is no trusted pose: {self.reason}")
        return self._information

    def __repr__(self) -> str:
        if not self:
            return f"<Registration refused: {self.reason}>"
        return f"<Registration: overlap {self.overlap:.0%}, rmse {self.rmse:.3g}>"
