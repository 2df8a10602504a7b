from dataclasses import replace

import numpy as np
import pytest
import trimesh

import geoscale as gs
from geoscale.assembly.joint import refine_jointly
from geoscale.assembly.workers import workers
from geoscale.synthetic import look_at, scan
from tests.shapes import gap, truth


def sheet(thickness):
    """120 × 80, with two ramps and a dent."""
    x, y = np.meshgrid(np.linspace(-60, 60, 61), np.linspace(-40, 40, 41))
    top = 12 * np.clip((x - 20) / 20, 0, 1) + 8 * np.clip((-y - 24) / 10, 0, 1)
    top += 8 * np.exp(-((x + 35) ** 2 + (y - 18) ** 2) / 80)
    grid, count = np.arange(x.size).reshape(x.shape), x.size
    a, b, c, d = (
        each.ravel() for each in (grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1])
    )
    face = np.r_[np.c_[a, b, c], np.c_[a, c, d]]
    rim = np.r_[grid[0, :-1], grid[:-1, -1], grid[-1, :0:-1], grid[:0:-1, 0]]
    after = np.roll(rim, -1)
    walls = np.r_[np.c_[after, rim, rim + count], np.c_[after, rim + count, after + count]]
    points = np.vstack([np.c_[x.ravel(), y.ravel(), z.ravel()] for z in (top, top - thickness)])
    return trimesh.Trimesh(points, np.r_[face, face[:, ::-1] + count, walls], process=False)


def sheet_scans(thickness, noise):
    eyes = [
        np.array([np.cos(angle + turn), np.sin(angle + turn), height])
        for height, turn in ((0.9, 0), (0.15, 0.3), (-0.9, 0))
        for angle in np.arange(6) * np.pi / 3
    ]
    part = sheet(thickness)
    centre = part.bounds.mean(axis=0)
    cameras = [look_at(centre + 3 * part.scale * eye / np.linalg.norm(eye), centre) for eye in eyes]
    return [
        replace(
            scan(part, camera, shape=(150, 150), noise=noise, seed=seed), pose=np.linalg.inv(camera)
        )
        for seed, camera in enumerate(cameras)
    ]


@pytest.mark.parametrize(("thickness", "noise"), [(1, 0.02), (0.7, 0.01)])
def test_the_two_faces_of_a_thin_sheet_stay_apart(thickness, noise):
    scans = sheet_scans(thickness, noise)
    features = list(map(gs.describe, scans))
    true = {index: truth(each, scans[0]) for index, each in enumerate(scans)}
    with workers(features, None) as run:
        poses = refine_jointly(features, true, False, run).poses
    assert max(gap(scans[index], poses[index], true[index]) for index in true) < 0.1
