"""Scans of a wall, a corner and a vase, and paints for them."""

from dataclasses import replace
from functools import cache

import numpy as np

import geoscale as gs
from benchmarks.simulators.shapes import sheet
from geoscale.surface.transforms import apply
from tests.shapes import boxes


def blots(seed, width=0.1, period=None):
    """A sum of waves about `width` long, which repeats along every axis if it has a period."""
    random = np.random.default_rng(seed)
    waves, phases = random.normal(0, 0.6 / width, (3, 60)), random.uniform(0, 7, 60)
    waves = waves if period is None else np.round(waves * period) / period
    mixture = random.normal(0, 0.025, (60, 3))
    return lambda points: 0.5 + np.sin(2 * np.pi * points @ waves + phases) @ mixture


def stripes(points):
    return 0.5 + 0.3 * np.sin(50 * points[:, 1:2] + (0, 2, 4))


def poster(behind=lambda points: 0.8):
    def paint(points):
        inside = np.abs(points[:, 1:]).max(axis=1, keepdims=True) < 0.35
        return np.where(inside, blots(7)(points), behind(points))

    return paint


def painted(scan, paint, gains=1.0):
    """Lit from the camera."""
    shading = 0.5 - 0.5 * (scan.normals * scan.points).sum(axis=1) / scan.points[:, 2]
    colors = paint(apply(scan.pose, scan.points)) * shading[:, None] * gains
    return replace(scan, colors=(255 * colors.clip(0, 1)).astype(np.uint8))


def _view(mesh, eye, aim, seed):
    view, camera = gs.synthetic.look_at(eye, aim), [[150, 0, 74.5], [0, 150, 59.5], [0, 0, 1]]
    scan = gs.synthetic.scan(mesh, view, shape=(120, 150), camera=camera, noise=3e-4, seed=seed)
    return replace(scan, pose=np.linalg.inv(view))


@cache
def wall_views():
    wall = boxes([(-1, -9, -9), (0, 9, 9)])
    return (
        _view(wall, (1.4, -0.3, 0.1), (0, -0.15, 0), 0),
        _view(wall, (1.3, 0.5, 0.3), (0, 0.2, 0.1), 1),
    )


def corner_views():
    room = boxes([(0, 0, -9), (9, 9, 9)])
    return _view(room, (1.2, 1, 0), (0, 0, 0), 0), _view(room, (0.9, 1.3, 0.4), (0, 0, 0.25), 1)


def vase_views(degrees):
    heights, angles = np.mgrid[-0.11:0.11:60j, -np.pi : np.pi : 120j]
    radii = 0.055 + 0.015 * np.sin(25 * heights + 3)
    points = np.dstack([radii * np.cos(angles), radii * np.sin(angles), heights])
    return gs.synthetic.turntable(sheet(points), degrees, shape=(170, 170))
