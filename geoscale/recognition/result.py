"""The answer to which known objects are in a scene."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from geoscale._html import card, table
from geoscale._types import Floats, Integers
from geoscale.alignment.models.symmetry import Symmetry, no_symmetry
from geoscale.surface.surface import Surface
from geoscale.units import length_text


@dataclass(frozen=True, eq=False, repr=False)
class Detection:
    """One copy of a model in a scene.

    Attributes
    ----------
    name : str
    transform : (4, 4)
        Scene from model, for the model as it was given. It includes `scale`.
    scale : float
        The scene's units to one of the model's: its factor, times the size found with `scale=True`.
    score : float
        The evidence, as a multiple of what trust needs; at least 1.
    visible : float
        The share of the model's area that the scene shows.
    rmse : float
        The point-to-plane residual there, in the scene's units.
    points : (n, 3)
        The scene's points that it explains. No other detection has any of them.
    indices : (n,) int
        Their places in the scene's input, as in `Surface.indices`.
    hidden : float
        The share of its outline's area that other things cover, as the sensor sees it. The copy
        with the least is the one to pick first. NaN if the scene has no viewpoint.
    confidence : float
        The probability that it is right, given its rivals too.
    symmetry : Symmetry
        Its equal poses, in the model's frame; false if there is only one.
    unit : str or None
        The scene's, which its lengths are in.
    """

    name: str
    transform: Floats
    scale: float
    score: float
    visible: float
    rmse: float
    points: Floats
    indices: Integers
    hidden: float = math.nan
    confidence: float = math.nan
    symmetry: Symmetry = field(default_factory=no_symmetry)
    unit: str | None = None

    def __repr__(self) -> str:
        return f"<Detection of {self.name}: score {self.score:.3g}, {self.visible:.0%} visible>"


class Track(NamedTuple):
    name: str
    pose: Floats  #: camera from model, in the library's units
    is_trusted: bool
    points: Floats  #: some of the frame's around it, in the model's frame
    missed: int = 0  #: the frames since it was last found


class Tracks(NamedTuple):
    followed: tuple[Track, ...] = ()
    expected: tuple[str, ...] = ()  #: a model's name for each copy that is followed or was lost
    age: int = 0  #: the frames since the whole library was sought


class Recognition(list[Detection]):
    """A list of detections, best first.

    Attributes
    ----------
    doubts : list of str
        What may have been missed, and why: things that fit in two ways, and models whose size rules
        them out.
    candidates : list of Detection
        The best poses that were not trusted, at most five. They may well be wrong.
    missing : list of str
        The names of the models that were sought and not found.
    unit : str or None
        The scene's.
    """

    def __init__(
        self,
        detections: Iterable[Detection] = (),
        doubts: Iterable[str] = (),
        candidates: Iterable[Detection] = (),
    ) -> None:
        super().__init__(detections)
        self.doubts = list(doubts)
        self.candidates = list(candidates)
        self.missing: list[str] = []
        self.unit: str | None = None
        #: What the next frame of a sequence starts from.
        self._tracks = Tracks()
        #: For `show`: a preview of the scene, and the models that were found, by name.
        self._scene: Surface | None = None
        self._models: dict[str, Surface] = {}

    @property
    def reason(self) -> str | None:
        """Why nothing was found; None if something was."""
        if self or self.doubts:
            return None if self else "; ".join(self.doubts)
        nearest = "".join(f"; {each.name} comes nearest" for each in self.candidates[:1])
        return "no model fits any part of the scene" + nearest

    def __repr__(self) -> str:
        return super().__repr__() if self else f"<No detections: {self.reason}>"

    def _repr_html_(self) -> str:
        if not self:
            return card("Nothing found", self.reason)
        rows = [
            (
                each.name,
                f"{each.score:.3g}",
                f"{each.hidden:.0%}",
                length_text(each.rmse, self.unit, "scene"),
            )
            for each in self
        ]
        header = "Model", "Score", "Hidden", "Residual"
        return card(f"{len(self)} found", table(header, rows), *self.doubts)
