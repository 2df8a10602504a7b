"""One object of a library, in the scene's units."""

from dataclasses import replace

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.models.whole import Whole
from geoscale.features.described import Features
from geoscale.scalespace.space import ScaleSpace
from geoscale.surface.graph.samples import Samples
from geoscale.surface.surface import Surface

#: A model is kept as the cells of this level, about 24,000: twice as fine as poses are judged on.
_KEPT_LEVEL = 12


class Model(Features):
    """`given` is as the user gave it; the scale-space is of that times `factor`."""

    def __init__(self, name: str, surface: Surface, factor: float, samples: Samples) -> None:
        super().__init__(
            ScaleSpace(Surface(samples.points, np.arange(len(samples.areas))), samples)
        )
        self.name, self.given, self.factor = name, surface, factor
        self.cached(("whole",), lambda: Whole(self, surface, factor))

    @classmethod
    def of(cls, name: str, surface: Surface, factor: float) -> "Model":
        space = ScaleSpace(replace(surface))  # the copy's samples are let go with it
        samples = space.cells(_KEPT_LEVEL).samples
        resized = samples._replace(points=samples.points * factor, areas=samples.areas * factor**2)
        return cls(name, surface, factor, resized)

    @property
    def resizing(self) -> Floats:
        """The transform from the model as it was given to this one."""
        return np.diag([self.factor, self.factor, self.factor, 1.0])
