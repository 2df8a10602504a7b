"""A library as one `.npz` file. docs/recognition.md lists its arrays."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from geoscale.errors import InputError
from geoscale.features.polar import BINS, PolarGrids
from geoscale.io.storage import blamed_on_format, naming, replacing
from geoscale.recognition.index import IndexTable
from geoscale.recognition.model import Model
from geoscale.surface.checks import as_faces
from geoscale.surface.graph.samples import Samples
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface

#: What a library's file calls itself.
_FORMAT = "geoscale library"
#: The version of that format.
_VERSION = 1
_SURFACE_ARRAYS = (
    "points",
    "indices",
    "grid",
    "faces",
    "given_normals",
    "colors",
    "intensities",
    "pose",
    "up",
)


def write_archive(path: Path, models: list[Model], indexes: list[IndexTable]) -> None:
    contents = {
        "format": _FORMAT,
        "version": _VERSION,
        "models": [_entry(model) for model in models],
        "sigmas": [index.sigma for index in indexes],
    }
    parts: dict[str, dict[Any, Any]] = {}
    for number, model in enumerate(models):
        parts[f"model{number}"] = {name: getattr(model.given, name) for name in _SURFACE_ARRAYS}
        parts[f"values{number}"] = dict(enumerate(model.given.values.values()))
        parts[f"cells{number}"] = model.space.original.samples._asdict()
    for number, (_, grids, owners, words, runs) in enumerate(indexes):
        parts[f"shelf{number}"] = grids._asdict() | {"models": owners, "words": words, "runs": runs}
    arrays = {
        f"{part}/{name}": array
        for part, named in parts.items()
        for name, array in named.items()
        if array is not None
    }
    with replacing(path) as stream:
        np.savez(stream, contents=json.dumps(contents), **arrays)


def _entry(model: Model) -> dict[str, Any]:
    sensor = model.given.sensor
    return {
        "name": model.name,
        "factor": model.factor,
        "file": model.given.name,
        "sensor": sensor and [sensor.vector.tolist(), sensor.orthographic],
        "values": list(model.given.values),
        "crs": model.given.crs,
        "stations": model.given.stations,
        "unit": model.given.unit,
        "field_notes": model.given.field_notes,
    }


def read_archive(path: Path) -> tuple[list[Model], list[IndexTable]]:
    errors = zipfile.BadZipFile, LookupError, TypeError, MemoryError
    with naming(path), path.open("rb") as stream, blamed_on_format("as a library", *errors):
        archive: Any = np.lib.npyio.NpzFile(stream)
        if sum(each.file_size for each in archive.zip.infolist()) > 20 * path.stat().st_size:
            raise InputError("it unpacks to far more than a library does")
        contents = json.loads(str(archive["contents"])) if "contents" in archive else {}
        if not isinstance(contents, dict) or contents.get("format") != _FORMAT:
            raise InputError("it is not a geoscale library")
        if contents["version"] != _VERSION:
            raise InputError(f"it is a library of version {contents['version']}; update geoscale")
        models = [_model(archive, *each) for each in enumerate(contents["models"])]
        return models, [
            _shelf(archive, *each, len(models)) for each in enumerate(contents["sigmas"])
        ]


def _model(archive: Any, number: int, entry: dict[str, Any]) -> Model:
    arrays = {name: archive.get(f"model{number}/{name}") for name in _SURFACE_ARRAYS}
    if arrays["faces"] is not None:
        as_faces(arrays["faces"], len(arrays["points"]))
    sensor = entry["sensor"] and Sensor(np.array(entry["sensor"][0]), entry["sensor"][1])
    samples = Samples(*(archive[f"cells{number}/{name}"] for name in Samples._fields))
    count, offsets = len(samples.areas), samples.offsets
    _require(
        samples.points.shape == samples.normals.shape == (count, 3)
        and bool(np.isfinite(samples.points).all())
        and offsets.shape == (count + 1,)
        and bool((np.diff(offsets) >= 0).all())
        and _within(offsets, len(samples.neighbours) + 1)
        and _within(samples.neighbours, count)
    )
    surface = Surface(
        **arrays,
        sensor=sensor,
        name=entry["file"],
        values={
            name: archive[f"values{number}/{k}"] for k, name in enumerate(entry.get("values", []))
        },
        crs=entry.get("crs"),
        stations=tuple(entry.get("stations", ())),
        unit=entry.get("unit"),
        field_notes=entry.get("field_notes", {}),
    )
    return Model(str(entry["name"]), surface, float(entry["factor"]), samples)


def _shelf(archive: Any, number: int, sigma: float, model_count: int) -> IndexTable:
    grids = PolarGrids(*(archive[f"shelf{number}/{name}"] for name in PolarGrids._fields))
    models, words, runs = (archive[f"shelf{number}/{name}"] for name in IndexTable._fields[2:])
    count = len(models)
    _require(
        [part.shape for part in grids] == [(count, 3), (count, 3, 3), (count, BINS, 4)]
        and runs.shape == (len(words), 2)
        and _within(models, model_count)
        and _within(words, count)
        and _within(runs, count + 1)
    )
    return IndexTable(float(sigma), grids, models, words, runs)


def _within(indices: Any, count: int) -> bool:
    return indices.dtype.kind == "i" and bool(((indices >= 0) & (indices < count)).all())


def _require(consistent: bool) -> None:
    """Kernels do not check their indices, so a file's must be."""
    if not consistent:
        raise InputError("the library is damaged: its arrays do not fit each other")
