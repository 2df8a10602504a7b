"""Finished links on disk, so that an interrupted assembly does not register them again."""

import hashlib
import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np

from geoscale.assembly.links import Job, Link, Rival
from geoscale.io.storage import replacing
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import as_similarity

_FORMAT = {"format": "geoscale link", "version": 3}


class Journal:
    """A folder with a file for each link, named by the content of its scans and its options."""

    def __init__(self, folder: Path, scans: list[Surface]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._release = folder, version("geoscale")
        self._prints = [_fingerprint(scan) for scan in scans]

    def _path(self, job: Job) -> Path:
        initial = None if job.initial is None else job.initial.tolist()
        scans = self._prints[job.source], self._prints[job.target]
        key = json.dumps([self._release, _FORMAT, *scans, job.scale, job.rounds, initial])
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

    def recall(self, job: Job) -> Link | None:
        """The link, unless its file is missing or damaged."""
        try:
            entry = json.loads(self._path(job).read_bytes())["link"]
            transform = None if entry["reason"] else as_similarity(entry["transform"])
            rivals = tuple(
                Rival(**each | {"transform": as_similarity(each["transform"])})
                for each in entry["rivals"]
            )
            own = {"source": job.source, "target": job.target}
            return Link(**entry | own | {"transform": transform, "rivals": rivals})
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            return None

    def record(self, job: Job, link: Link) -> None:
        text = json.dumps(_FORMAT | {"link": asdict(link)}, default=lambda array: array.tolist())
        with replacing(self._path(job)) as stream:
            stream.write(text.encode())


def _fingerprint(scan: Surface) -> str:
    digest = hashlib.sha256(repr(scan.sensor).encode())
    for array in (
        scan.points,
        scan.grid,
        scan.faces,
        scan.given_normals,
        scan.colors,
        scan.intensities,
    ):
        digest.update(repr(np.shape(array if array is not None else ())).encode())
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
