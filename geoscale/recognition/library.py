"""The objects to look for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from geoscale._threads import parallel_map
from geoscale._types import AnyPath, Progress
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.recognition.archive import read_archive, write_archive
from geoscale.recognition.index import Index, IndexTable, build_indexes
from geoscale.recognition.model import Model
from geoscale.surface.surface import Surface
from geoscale.units import common_unit, factor_between, unit_after

#: Each model takes about 14 MB of memory.
MOST_MODELS = 2000


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"model {name}: {error}") from error


class Library(Mapping[str, Surface]):
    """Models by name, described once and filed in one index.

    Parameters
    ----------
    models : {name: SurfaceLike}
    factors : float or {name: float}, optional
        The scene's units to one of a model's: 0.001 for a model in mm and scenes in metres. Poses
        then include the factor, so that they apply to the model as it was given. Models and
        scenes that know their units need none.
    progress : callable, optional

    Examples
    --------
    >>> import geoscale as gs
    >>> gs.Library({"flint": "data_samples/clutter/models/flint.ply"}).save("library.npz")
    >>> list(gs.Library.load("library.npz"))
    ['flint']
    """

    def __init__(
        self,
        models: Mapping[str, SurfaceLike],
        *,
        factors: float | Mapping[str, float] | None = None,
        progress: Progress = lambda step: None,
    ) -> None:
        if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
            raise InputError("a library is made from a dictionary of models by name")
        if not 0 < len(models) <= MOST_MODELS:
            raise InputError(f"a library holds 1 to {MOST_MODELS} models, not {len(models)}")
        by_name = factors if isinstance(factors, Mapping) else {}
        if not isinstance(factors, Mapping | None):
            by_name = dict.fromkeys(models, factors)
        if unknown := sorted(set(by_name) - set(models)):
            raise InputError(f"there is a factor for {unknown[0]!r}, but no such model")

        surfaces = {}
        for name, model in models.items():
            with _naming(name):
                surfaces[name] = as_surface(model)
        unit = common_unit(
            unit_after(each.unit, by_name.get(name) or 1.0) for name, each in surfaces.items()
        )

        def prepared(name: str) -> Model:
            progress(f"describing {name}")
            factor = by_name.get(name, factor_between(surfaces[name].unit, unit) or 1.0)
            with _naming(name):
                if not 0 < factor < np.inf:
                    raise InputError(f"its factor must be a positive number, not {factor}")
                return Model.of(name, surfaces[name], float(factor))

        described = parallel_map(prepared, models)
        progress("indexing the models")
        self._fill(described, build_indexes([model.space for model in described]))

    def _fill(self, models: list[Model], indexes: list[IndexTable]) -> None:
        self.models, self.indexes = models, list(map(Index, indexes))
        self._surfaces = {model.name: model.given for model in models}
        units = {unit_after(model.given.unit, model.factor) for model in models}
        #: That of the models times their factors, if all are known to have one.
        self.unit = units.pop() if len(units) == 1 else None

    def save(self, path: AnyPath) -> None:
        """Write the models and their index to one `.npz` file."""
        write_archive(Path(path), self.models, [index.table for index in self.indexes])

    @classmethod
    def load(cls, path: AnyPath) -> "Library":
        library = cls.__new__(cls)
        library._fill(*read_archive(Path(path)))
        return library

    def __getitem__(self, name: str) -> Surface:
        return self._surfaces[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._surfaces)

    def __len__(self) -> int:
        return len(self.models)

    def __repr__(self) -> str:
        return f"<Library of {', '.join(list(self)[:6])}{', …' * (len(self) > 6)}>"
