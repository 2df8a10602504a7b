"""The four sets of real scans, their true poses, and the pairs to register."""

import csv
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale._types import Floats
from geoscale.surface.transforms import apply, from_parts

#: RMS distance in metres within which a pose is right. Beyond three times this it is wrong.
TOLERANCES = {"bunny": 0.002, "dragon": 0.002, "primesense": 0.006, "kitchen": 0.1}
#: The site or sensor that the verifier must not have learned from when a set is measured.
SITES = {
    "bunny": "cyberware",
    "dragon": "cyberware",
    "primesense": "primesense",
    "kitchen": "kitchen",
}
_FOLDERS = {
    "bunny": "stanford_bunny",
    "dragon": "stanford_dragon_stand",
    "primesense": "primesense_bunny",
    "kitchen": "sevenscenes",
}


@dataclass(frozen=True)
class Scan:
    """One scan of a set."""

    data: Path
    group: str
    name: str

    @property
    def path(self) -> Path:
        return self.data / "range" / _FOLDERS[self.group] / self.name

    def read(self) -> gs.Surface:
        """A new surface each time, with nothing yet worked out."""
        return _read(self).transformed(np.eye(4))

    def world_from_scan(self) -> Floats:
        if self.group == "kitchen":
            return np.loadtxt(self.path.with_name(self.name.replace("depth.png", "pose.txt")))
        if self.group == "primesense":
            return np.loadtxt(
                self.path.with_name(f"{self.path.stem.replace('depth', 'poses')}.txt")
            )
        (conf,) = self.path.parent.glob("*.conf")
        for words in map(str.split, conf.read_text().splitlines()):
            if words[:1] == ["bmesh"] and Path(words[1]).stem == self.path.stem:
                numbers = np.array(words[2:], float)
                return from_parts(Rotation.from_quat(numbers[3:]).as_matrix().T, numbers[:3])
        raise LookupError(f"{conf} has no pose for {self.name}")


@cache
def _read(scan: Scan) -> gs.Surface:
    folder = scan.path.parent
    if scan.group == "kitchen":
        return gs.read(scan.path, camera=folder / "camera-intrinsics.txt", depth_scale=1000)
    if scan.group == "primesense":
        mask = folder / scan.name.replace("depth", "mask")
        return gs.read(scan.path, camera=folder / "Intrinsic.txt", depth_scale=1000, mask=mask)
    return gs.read(scan.path)


@dataclass(frozen=True, eq=False)
class Pair:
    """Two scans, the first of which is moved at random before it is registered."""

    source: Scan
    target: Scan
    overlap: float
    motion: Floats
    truths: tuple[Floats, ...]  #: target from unmoved source; none for unrelated scans
    step: int = 1  #: the source keeps only every so many rows and columns

    def read(self) -> tuple[gs.Surface, gs.Surface]:
        source = self.source.read()
        if self.step > 1:
            grid = source.grid[:: self.step, :: self.step]
            points = np.where(grid[..., None] >= 0, source.points[grid], np.nan)
            source = gs.Surface.from_grid(points, sensor=source.sensor)
        return source.transformed(self.motion), self.target.read()

    def resized(self, random: np.random.Generator) -> "Pair":
        """The source at 0.25–4 times its size, and thinned so that its spacing gives no hint."""
        factor, step = np.exp(random.uniform(np.log(0.25), np.log(4))), int(random.integers(1, 4))
        return replace(self, motion=self.motion @ np.diag([factor] * 3 + [1]), step=step)

    def error(self, target_from_source: Floats) -> float:
        """RMS distance of the source's points from where the nearest truth puts them."""
        points = _read(self.source).points
        found = apply(target_from_source @ self.motion, points)
        errors = [
            np.square(found - apply(truth, points)).sum(axis=1).mean() for truth in self.truths
        ]
        return float(np.sqrt(min(errors, default=np.inf)))

    def grade(self, target_from_source: Floats | None) -> str:
        """'right', 'near', 'wrong' or, without a pose, 'refused'."""
        if target_from_source is None:
            return "refused"
        error = self.error(target_from_source) / TOLERANCES[self.source.group]
        return "right" if error <= 1 else "near" if error <= 3 else "wrong"


def random_motion(random: np.random.Generator) -> Floats:
    return from_parts(Rotation.random(None, random).as_matrix(), random.uniform(-1, 1, 3))


def related_pairs(data: Path, seed: int = 0) -> list[Pair]:
    """The 294 pairs of `range/pairs.csv`."""
    random = np.random.default_rng(seed)
    refined = {
        (source, target): np.vstack([np.array(numbers, float).reshape(3, 4), (0, 0, 0, 1)])
        for source, target, *numbers in _rows(data / "range/kitchen_refined.csv")
    }
    pairs = []
    for group, first, second, overlap in _rows(data / "range/pairs.csv"):
        source, target = Scan(data, group, first), Scan(data, group, second)
        truths = [np.linalg.inv(target.world_from_scan()) @ source.world_from_scan()]
        truths += [refined[first, second]] if (first, second) in refined else []
        pairs.append(Pair(source, target, float(overlap), random_motion(random), tuple(truths)))
    return pairs


def unrelated_pairs(data: Path, seed: int = 0) -> list[Pair]:
    """Each of the 10 bunny scans against each of the 15 dragon scans."""
    random = np.random.default_rng(seed)
    return [
        Pair(bunny, dragon, 0.0, random_motion(random), ())
        for bunny in scans_of(data, "bunny")
        for dragon in scans_of(data, "dragon")
    ]


def scans_of(data: Path, group: str) -> list[Scan]:
    """The scans of a set that take part in its pairs."""
    rows = [row for row in _rows(data / "range/pairs.csv") if row[0] == group]
    return [Scan(data, group, name) for name in sorted({n for row in rows for n in row[1:3]})]


def _rows(path: Path) -> list[list[str]]:
    return list(csv.reader(path.read_text().splitlines()))[1:]
