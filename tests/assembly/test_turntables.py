from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.assembly.turntables import backdrop, box
from geoscale.assembly.backdrop import find_backdrops
from geoscale.surface.transforms import apply, from_parts, inverted
from tests.shapes import gap

VIEW = gs.synthetic.look_at((0.7, 0, 0.35), (0, 0, 0.08))
CAMERA = np.array([[220, 0, 79.5], [0, 220, 59.5], [0, 0, 1]])


def turn(degrees):
    return from_parts(Rotation.from_euler("z", degrees, degrees=True).as_matrix(), (0, 0, 0))


def frame(parts, view=VIEW, seed=0):
    mesh = gs.synthetic.merged(parts)
    return gs.synthetic.scan(mesh, view, shape=(120, 160), camera=CAMERA, noise=2e-4, seed=seed)


def frames(subject, degrees, around):
    return [frame([subject.transformed(turn(each)), *around], seed=each) for each in degrees]


def backdrops(scans):
    return find_backdrops(list(map(gs.describe, scans)), scans)


def lathe(profile, sections=64):
    return gs.Surface.from_trimesh(trimesh.creation.revolve(profile, sections=sections))


def assert_split(scans, found, radius=0.14):
    """What stands on the middle of the table is the subject, and nothing else is."""
    assert list(found) == list(range(len(scans)))
    for scan, is_backdrop in zip(scans, found.values(), strict=True):
        x, y, z = apply(inverted(VIEW), scan.points).T
        assert is_backdrop[(np.hypot(x, y) > radius) | (z < 2e-4)].all()
        assert is_backdrop[(np.hypot(x, y) < radius) & (z > 0.01)].mean() < 0.02


@pytest.fixture(scope="module")
def stone():
    mesh = gs.synthetic.boulder(subdivisions=5)
    return mesh.transformed(from_parts(np.eye(3), (0, 0, 0.07)))


def test_a_turntable_is_assembled_on_its_subject(stone):
    degrees = range(0, 200, 40)
    scans = frames(stone, degrees, [backdrop(0.2)])
    result = gs.assemble(scans)
    assert_split(scans, result.backdrop)
    (group,) = result.groups
    for angle, subject in zip(degrees, group.scans(), strict=True):
        assert gap(subject, subject.pose, VIEW @ turn(-angle) @ inverted(VIEW)) < 5e-4
    assert len(group.surface().points) == sum((~each).sum() for each in result.backdrop.values())
    assert "5 scans are frames of a turntable" in result.backdrop_note
    assert not gs.assemble(scans[:2], keep_backdrop=True).backdrop


def test_a_table_alone_is_a_backdrop_and_a_stray_scan_is_no_frame(stone):
    scans = frames(stone, (0, 50, 100), [box((0.5, 0.6, 0.02), (0, 0, -0.01))])
    stray = gs.synthetic.turntable(stone, [0], shape=(60, 60))
    assert_split(scans, backdrops(scans + stray))


def test_depth_that_comes_in_coarse_steps_still_stays_put(stone):
    scans, random = [], np.random.default_rng(0)
    for scan in frames(stone, (0, 50, 100, 150), [backdrop(0.2)]):
        depth = np.zeros(scan.grid.shape)
        steps = np.round(80 / scan.points[:, 2] + random.normal(0, 0.3, len(scan.points)))
        depth[scan.grid >= 0] = 80 / steps  # 7 mm at the subject, and 2 cm at the wall
        scans.append(gs.Surface.from_depth(depth, CAMERA))
    for scan, is_backdrop in zip(scans, backdrops(scans).values(), strict=True):
        x, y, z = apply(inverted(VIEW), scan.points).T
        assert is_backdrop[np.hypot(x, y) > 0.14].mean() > 0.995
        assert is_backdrop[(np.hypot(x, y) < 0.14) & (z > 0.03)].mean() < 0.02


def test_bare_clouds_have_a_backdrop_too(stone):
    scans = frames(stone, (0, 50, 100), [backdrop(0.2)])
    assert_split(scans, backdrops([gs.Surface.from_points(each.points) for each in scans]))


def test_the_round_body_and_flat_top_of_a_subject_stay_with_it():
    drum = lathe([(0, 0), (0.06, 0), (0.06, 0.12), (0, 0.12)])
    mug = gs.synthetic.merged([drum, box((0.06, 0.02, 0.06), (0.08, 0, 0.06))])
    scans = frames(mug, range(0, 360, 60), [backdrop(0.2)])
    assert_split(scans, backdrops(scans))


def test_a_vase_whose_paint_alone_moves_is_the_subject():
    vase = lathe([(0, 0), (0.05, 0), (0.08, 0.08), (0.04, 0.17), (0, 0.17)])
    scans = []
    for angle in (0, 40, 80, 120):
        scan = frame([vase, backdrop(0.2)], seed=angle)
        x, y, z = apply(turn(-angle) @ inverted(VIEW), scan.points).T
        paint = 0.5 + 0.4 * np.sin(70 * x + 40 * z) * ((np.hypot(x, y) < 0.1) & (z > 0.002))
        exposed = 255 * paint * (1 - angle / 600)
        scans.append(replace(scan, colors=np.repeat(exposed[:, None], 3, 1).astype(np.uint8)))
    assert_split(scans, backdrops(scans))


def test_a_round_part_on_its_own_is_not_the_backdrop_of_its_pins():
    drum = lathe([(0, 0), (0.08, 0), (0.08, 0.12), (0, 0.12)])
    plug = gs.synthetic.merged([drum, box((0.02, 0.02, 0.04), (0.025, 0, 0.14))])
    assert not backdrops(frames(plug, range(0, 360, 60), []))


@pytest.mark.parametrize("step", [0.0, 0.004, 0.03], ids=["still", "creeping", "along the wall"])
def test_a_camera_that_moves_through_a_still_scene_has_no_backdrop(stone, step):
    views = [VIEW @ from_parts(np.eye(3), (0, step * k, 0)) for k in range(4)]
    assert not backdrops([frame([stone, backdrop(0.2)], view, k) for k, view in enumerate(views)])


def test_scans_that_are_aligned_already_have_no_backdrop(stone):
    scans = gs.synthetic.turntable(stone, (0, 15, 30, 45), shape=(80, 80))
    assert not backdrops([gs.Surface.from_points(apply(s.pose, s.points)) for s in scans])


def test_the_back_of_a_nearly_symmetric_block_is_not_folded_onto_its_front():
    parts = [box((0.1, 0.06, 0.04), (0, 0, 0)), box((0.12, 0.08, 0.01), (0, 0, -0.02))]
    boss = lathe([(0, 0.02), (0.015, 0.02), (0.015, 0.04), (0, 0.04)])
    block = gs.synthetic.merged([*parts, boss, box((0.025,) * 3, (0.03, -0.03, 0))])
    scans = gs.synthetic.turntable(block, range(10, 370, 45), shape=(140, 140))
    (group,) = gs.assemble(scans).groups
    for scan, pose in zip(scans, group.poses.values(), strict=True):
        assert gap(scan, pose, inverted(scans[0].pose) @ scan.pose) < 1e-3
