import json
from dataclasses import replace

import numpy as np
import pytest

import geoscale as gs
from geoscale.assembly.links import Rival
from geoscale.assembly.order import settled_by_pace
from geoscale.assembly.trials import Trials
from geoscale.surface.transforms import apply, from_parts
from tests.cli.test_commands import run
from tests.shapes import gap, relief, truth

MAP = from_parts(np.eye(3), (2683000, 1248000, 450))


@pytest.fixture(scope="module")
def ring(boulder):
    return gs.synthetic.turntable(boulder, (0, 50, 100, 150), shape=(100, 100))


def test_a_group_grows_while_its_poses_stay_to_the_bit(pile, assembled):
    (first,) = gs.assemble([pile[4], pile[0], pile[7], pile[3]]).groups
    assert list(first.poses) == [1, 2, 3]
    grown = gs.assemble([pile[1], pile[2], pile[5], pile[8]], onto=first)
    group, scans = grown.groups[0], {1: pile[0], 5: pile[2], 6: pile[5], 7: pile[8]}
    assert (list(group.poses), grown.unplaced) == ([1, 2, 3, 5, 6, 7], [4])
    assert all(group.poses[i].tobytes() == pose.tobytes() for i, pose in first.poses.items())
    for index, scan in scans.items():
        assert gap(scan, group.poses[index], truth(scan, pile[0])) < 2e-4
    assert all(link.target > 3 for link in grown.links)
    assert group.uncertainties[5].position > 0
    alone = gs.assemble([pile[4]], onto=first)
    assert (list(alone.groups[0].poses), alone.unplaced) == ([1, 2, 3], [4])


def test_scans_in_two_known_units_are_converted(ring):
    metres, millimetres = replace(ring[0], unit="m"), replace(ring[1], unit="m").to_unit("mm")
    assembly = gs.assemble([metres, millimetres])
    (group,), (link,) = assembly.groups, [each for each in assembly.links if not each.reason]
    assert (assembly.unit, group.surface().unit) == ("m", "m")
    wanted = apply(truth(ring[1], ring[0]), ring[1].points)
    np.testing.assert_allclose(apply(group.poses[1], millimetres.points), wanted, atol=2e-4)
    np.testing.assert_allclose(
        apply(link.transform, apply(group.poses[1], millimetres.points)),
        millimetres.points,
        atol=0.2,
    )
    inches = replace(ring[2], unit="m").to_unit("in")
    grown = gs.assemble([inches], onto=group).groups[0]
    wanted = apply(truth(ring[2], ring[0]), ring[2].points)
    np.testing.assert_allclose(apply(grown.poses[2], inches.points), wanted, atol=3e-4)
    assert np.ptp(grown.surface().points, axis=0).max() < 1


@pytest.mark.parametrize("given", ["stored", "initial"])
def test_scans_with_map_poses_stay_on_the_map(ring, given):
    poses = [None, MAP @ ring[1].pose]
    scans = [
        replace(e, pose=pose if given == "stored" else None)
        for e, pose in zip(ring, poses, strict=False)
    ]
    (group,) = gs.assemble(scans, initial=poses if given == "initial" else None).groups
    np.testing.assert_array_equal(group.poses[0], np.eye(4))
    assert gap(ring[0], group.scans()[0].pose, MAP @ ring[0].pose) < 2e-4
    np.testing.assert_array_equal(group.surface().pose, group.world)


def test_the_command_ties_a_project_and_adds_to_it_in_place(ring, clone):
    for number, scan in enumerate(ring):
        gs.write(f"s{number}.ply", replace(scan, pose=None))
    rows = ["name,scan,x,y,z,east,north,height"]
    for k, point in enumerate(ring[1].points[::700]):
        rows.append(f"T{k},s1,{','.join(map(str, [*point, *apply(MAP @ ring[1].pose, point)]))}")
    (clone / "control.csv").write_text("\n".join(rows))
    options = "--control", "control.csv", "--crs", "EPSG:2056", "--spacing", "2 mm"
    done = run("assemble", "s0.ply", "s1.ply", *options, "-o", "out")
    assert (done.exit_code, "tied to" in done.stdout) == (0, True)
    assert "Deviation of one" in (clone / "out/report.html").read_text("utf-8")
    before = gs.read_poses("out/group_1_poses.json")
    assert run("assemble", ".", "--onto", "out", "-o", "out").exit_code == 0
    after = gs.read_poses("out/group_1_poses.json")
    assert all((after[name] == pose).all() for name, pose in before.items())
    assert gap(ring[3], after["../s3.ply"], MAP @ ring[3].pose) < 5e-4
    cloud = gs.read("out/group_1_points.ply")
    assert (cloud.crs, cloud.pose, cloud.points[0, 0] > 2e6) == ("EPSG:2056", None, True)
    links = json.loads((clone / "out/assembly.json").read_text())["links"]
    assert (links[0]["source"], links[0]["target"]) == (0, 1)


def test_the_pace_of_a_walk_settles_only_links_that_are_not_trusted():
    features = [gs.describe(relief(lambda x, y: 0 * x, 20, 0.01))] * 8
    step, leap = (np.eye(4) + length * np.eye(4, k=3) for length in (1, 15))
    links = [
        gs.Link(k, k + 1, step, 0.8, 5.0, settled_by="pair", rivals=(Rival(leap, 0.2, 0.1),))
        for k in range(6)
    ]
    unsure = gs.Link(6, 7, None, 0.8, 0.8, "unsure", rivals=(Rival(step, 0.8, 0.8),))
    assert list(settled_by_pace(Trials(features, False), [*links, unsure])) == [unsure]
