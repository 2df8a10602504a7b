"""Assembly of whole sites from bare arrays: rooms, a facade and a drive."""

import csv
from pathlib import Path

import numpy as np

import geoscale as gs
from benchmarks.assembly import Pile
from benchmarks.field import read_points
from benchmarks.scans import random_motion
from geoscale.surface.transforms import apply


def site(data: Path, name: str, *, shuffled: bool = True, seed: int = 0) -> Pile:
    """The scans of `range/field_poses.csv`, bare and each moved at random."""
    rows = csv.reader((data / "range/field_poses.csv").read_text().splitlines())
    rows = [row for row in rows if row[0].endswith(f"/{name}")]
    rows.sort(key=lambda row: (len(row[1]), row[1]))
    random, pile = np.random.default_rng(seed), Pile([], [], [])
    for index in random.permutation(len(rows)) if shuffled else range(len(rows)):
        _, path, *numbers = rows[index]
        motion = random_motion(random)
        truth = np.vstack([np.array(numbers, float).reshape(3, 4), (0, 0, 0, 1)])
        points = apply(motion, read_points(data / "range" / path))
        pile.surfaces.append(gs.Surface.from_points(points))
        pile.truths.append(truth @ np.linalg.inv(motion))
        pile.sets.append(name)
    return pile
