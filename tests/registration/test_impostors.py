"""Scans that nearly fit and have no right pose, beside ones that have changed and do have one."""

import numpy as np
import pytest

import geoscale as gs
from benchmarks.simulators.shapes import stretched
from geoscale.surface.transforms import from_parts
from geoscale.synthetic import look_at, scan
from tests.shapes import boxes, bump, gap

FLIP = np.array([-1, 1, 1])


@pytest.fixture(scope="module")
def procedural(open3d):
    from benchmarks.simulators import procedural

    return procedural


@pytest.mark.parametrize("seed", [0, 1])
def test_a_room_registers_and_its_mirror_image_is_refused_as_one(procedural, seed):
    case = procedural.case("stations", seed)
    source, target = case.read("with a sensor")
    assert case.error(gs.register(source, target).transform) <= 1
    flipped = gs.Surface.from_points(source.points * FLIP, sensor=source.sensor.vector * FLIP)
    assert gs.register(flipped, target).reason.startswith("mirror image")


def test_a_real_scan_with_one_axis_flipped_is_refused_as_a_mirror_image(data):
    folder = data / "range/stanford_bunny"
    flipped = gs.read(folder / "bun000.ply").points * FLIP
    assert gs.register(flipped, folder / "bun045.ply").reason.startswith("mirror image")


def test_a_left_hand_part_is_not_the_right_hand_model():
    pieces = np.array([[(-20, -12, 0), (20, 12, 8)], [(-20, -12, 7), (-12, 12, 16)]])
    pieces = np.vstack([pieces, [[(6, 4, 7), (12, 10, 11)]]])
    model, view = gs.describe(boxes(*pieces)), look_at((70, 30, 90))
    own, other = (
        scan(boxes(*np.sort(pieces * flip, axis=1)), view, shape=(150, 150), noise=0.02)
        for flip in (1, (1, -1, 1))
    )
    assert np.abs(gs.register(own, model).transform @ view - np.eye(4)).max() < 0.05
    assert gs.register(other, model).reason.startswith("mirror image")


def test_the_same_walls_with_other_furniture_are_refused(procedural):
    for seed in range(3):
        assert not gs.register(*procedural.case("other stations", seed).read("gridded"))


def test_a_stretched_look_alike_is_refused(views):
    assert not gs.register(stretched(views[0], np.random.default_rng(0)), views[1])


@pytest.mark.parametrize("factors", [(1.15, 0.88, 1.0), (1.12, 1.12, 1.12)])
def test_a_room_that_is_stretched_or_resized_is_refused_as_a_look_alike(data, factors):
    folder = data / "range/3dmatch/hotel1"
    source, target = (gs.read(path).points for path in sorted(folder.glob("*.laz"))[:2])
    assert gs.register(source, target)
    assert gs.register(source * factors, target).reason.startswith("look-alike")


def test_a_stepped_pyramid_is_not_trusted_a_tier_off():
    sizes = 0.7 ** np.arange(9)
    centres = np.column_stack([2 - 2 * sizes, 0 * sizes, (1 - sizes) * 40 / 3 - 2 * sizes])
    tiers = np.multiply.outer(sizes, [(-10, -7, -2), (10, 7, 2)]) + centres[:, None]
    views = [
        scan(boxes(*tiers), look_at(eye), shape=(200, 200), noise=0.01)
        for eye in ((20, -30, 40), (35, -10, 40))
    ]
    larger = views[1].transformed(np.diag([2.5, 2.5, 2.5, 1]))
    result = gs.register(views[0], larger, scale=True)
    assert result.reason.startswith("ambiguous")
    scales = [np.cbrt(np.linalg.det(each.transform)) for each in result.candidates]
    assert np.abs(np.subtract(scales, 2.5)).min() < 0.02


@pytest.mark.parametrize("height", [-6, 4], ids=["pit", "heap"])
def test_ground_registers_on_what_stayed(height):
    def survey(seed, height):
        random = np.random.default_rng(seed)
        x, y = random.uniform(0, 100, (2, 20_000))
        z = sum(bump(x, y, at, 8, 0.1) for at in np.random.default_rng(0).uniform(0, 100, (50, 2)))
        z += height * np.clip(1 - np.hypot(x - 40, y - 60) / 13, 0, 1)
        return gs.Surface.from_points(np.c_[x, y, z + random.normal(0, 0.02, len(x))])

    after, moved = survey(1, height), from_parts(np.eye(3), (30, -5, 2))
    result = gs.register(after, survey(2, 0).transformed(moved))
    assert gap(after, result.transform, moved) < 0.1


def test_real_hololens_frames_register_as_depth_and_as_bare_points(data):
    from benchmarks.registration.hololens import frame_pairs

    pairs = [each for each in frame_pairs(data) if each.overlap > 0.6][::16]
    results = [gs.register(*each.read(bare=k % 2)) for k, each in enumerate(pairs)]
    errors = [pair.error(each.transform) for pair, each in zip(pairs, results, strict=True) if each]
    assert len(errors) >= len(pairs) - 1
    assert max(errors) <= 1
