import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.assembly.sites import terrain
from benchmarks.assembly.turntables import box, wrong_scans
from geoscale.alignment.evidence.marks import Marks
from geoscale.assembly import order
from geoscale.assembly.links import Rival
from geoscale.assembly.order import settled_by_order
from geoscale.assembly.placements import JoinCriteria, choose_join, placements
from geoscale.assembly.pose_graph import PoseGraph
from geoscale.assembly.relaxation import loops_of, relaxed, residual
from geoscale.assembly.trials import CrossCheck, PredictedPair, Trials
from geoscale.surface.transforms import from_parts, inverted
from tests.shapes import gap, truth


@pytest.fixture(scope="module")
def views(boulder):
    return gs.synthetic.turntable(boulder, (0, 30, 60), shape=(80, 80))


@pytest.fixture(scope="module")
def features(views):
    return list(map(gs.describe, views))


def link(scans, source, target, support=20.0):
    return gs.Link(source, target, truth(scans[source], scans[target]), 0.5, support)


def shift(x=0.0, y=0.0, z=0.0):
    return from_parts(np.eye(3), (x, y, z))


def test_a_loop_misses_by_its_one_error_and_each_link_gives_a_third(views, features):
    links = [link(views, 0, 1), link(views, 1, 2), link(views, 0, 2)]
    links[2] = replace(links[2], transform=shift(z=0.003) @ links[2].transform)
    poses = relaxed(features, {i: truth(views[i], views[0]) for i in range(3)}, links, False)
    (loop,) = loops_of(features, poses, links)
    assert sorted(loop.scans) == [0, 1, 2]
    assert (loop.misclosure, loop.angle) == pytest.approx((0.003, 0), abs=1e-9)
    assert [residual(features, poses, each) for each in links] == pytest.approx([1e-3] * 3, 0.1)


def test_the_ties_of_scans_that_do_not_meet_keep_no_groups_apart(views, features):
    """The rims of scans from opposite sides fit in many ways."""
    away = [shift(x=x) @ truth(views[0], views[2]) for x in (1.0, 2.0)]
    rivals = Rival(away[0], 0.05, 0.7), Rival(away[1], 0.05, 0.7, is_tied=True)
    graph = PoseGraph(features)
    unsure = gs.Link(0, 2, None, 0.05, 0.7, "ambiguous", rivals=rivals)
    graph.grow([link(views, 0, 1, 30.0), link(views, 1, 2), unsure])
    (group,) = graph.groups
    assert gap(views[2], group[2], truth(views[2], views[0])) < 1e-6


@pytest.mark.parametrize(("overlap", "is_joined"), [(0.07, True), (0.4, False)])
def test_only_a_rival_with_more_than_a_sliver_in_common_keeps_groups_apart(
    views, features, overlap, is_joined
):
    """Under both poses the scans are free of conflict, and the second has a tenth of the odds."""
    true = truth(views[0], views[1])
    tied = Rival(shift(x=1.0) @ true, overlap, 2.0, is_tied=True)
    options = placements(
        {0: np.eye(4)}, {1: np.eye(4)}, [gs.Link(0, 1, true, 0.8, 20.0, rivals=(tied,))]
    )

    class Told(Trials):
        def cross_check(self, ours, theirs, ends):
            pose = tied if ours[0][0, 3] > 0.5 + true[0, 3] else options[0].pose
            trial = SimpleNamespace(
                evidence=pose, marks=Marks(np.full(100, 50 * pose.overlap), np.zeros(100))
            )
            trial.hypothesis = SimpleNamespace(support=pose.support)
            return CrossCheck([PredictedPair(0, 1, trial, True)], 0.0, clashes=False)

    verdict = choose_join(Told(features, False), options, {1: np.eye(4)}, JoinCriteria())
    assert (verdict.chosen is options[0]) == is_joined


def test_a_pose_that_its_pair_does_not_trust_is_settled_by_other_scans(views, features):
    true, false = truth(views[0], views[2]), truth(views[0], views[1])
    rivals = Rival(false, 0.5, 0.9), Rival(true, 0.5, 0.8, is_tied=True)
    graph = PoseGraph(features)
    graph.grow([link(views, 0, 1), gs.Link(0, 2, None, 0.5, 0.9, "ambiguous", rivals=rivals)])
    assert graph.links[1].settled_by == "group"
    np.testing.assert_array_equal(graph.links[1].transform, true)


@pytest.mark.parametrize("degrees", [-1.5, 1.5, 2.5], ids=["open", "crossed", "far crossed"])
def test_a_long_loop_is_closed_although_its_links_have_drifted(degrees):
    corners = [(0, 0), (0, 1), (0, 2), (0, 3), (1, 3), (2, 3), (3, 3), (3, 2), (3, 1), (3, 0)]
    corners, ground = 30 * np.array([*corners, (2, 0), (1, 0)]), terrain((150, 150))
    above = gs.Sensor.looking_along((0, 0, -1))
    scans = [gs.Surface.from_grid(ground[r : r + 60, c : c + 60], sensor=above) for r, c in corners]
    turn = from_parts(Rotation.from_euler("z", degrees, degrees=True).as_matrix(), (0, 0, 0))
    about = [shift(*(corner + 30)) for corner in corners]
    graph = PoseGraph(list(map(gs.describe, scans)))
    graph.grow(
        [gs.Link(i, i + 1, about[i] @ turn @ inverted(about[i]), 0.5, 20.0) for i in range(11)]
    )
    graph.grow([gs.Link(0, 11, np.eye(4), 0.5, 20.0)])
    assert not any(each.reason for each in graph.links)
    (group,) = graph.groups
    # The chain alone puts a scan about 20 off for each degree.
    assert max(gap(scans[i], pose, np.eye(4)) for i, pose in group.items()) < 2 * abs(degrees)


def test_a_stone_and_its_twin_with_a_stud_stay_apart(boulder):
    front = boulder.points[boulder.points[:, 0].argmax()]
    twin = gs.synthetic.merged([boulder, box((0.03, 0.02, 0.02), front)])
    scans = [
        scan
        for mesh, angles in ((boulder, (-30, 0, 30)), (twin, (-15, 15, 45)))
        for scan in gs.synthetic.turntable(mesh, angles, shape=(110, 110))
    ]
    assert [list(group.poses) for group in gs.assemble(scans).groups] == [[0, 1, 2], [3, 4, 5]]


def test_a_steady_turn_overrules_one_pair_that_trusts_another_pose(boulder):
    scans = gs.synthetic.turntable(boulder, range(0, 210, 30), shape=(80, 80))
    links = [link(scans, i, i + 1) for i in range(6)]
    links[3] = replace(links[3], transform=truth(scans[3], scans[0]))
    settled = settled_by_order(PoseGraph(list(map(gs.describe, scans))).trials, links)[links[3]]
    assert settled.settled_by == "order"
    assert gap(scans[3], settled.transform, truth(scans[3], scans[4])) < 1e-3


def test_a_shuffled_view_is_not_put_on_the_other_side_of_its_part(data):
    part = gs.read(data / "range/tless/obj_000006.ply")
    angles = 115, 250, 160, 340, 25, 205, 70, 295
    scans = gs.synthetic.turntable(part, angles)
    groups = gs.assemble(scans).groups
    assert sum(len(group.poses) for group in groups) >= 2
    assert not any(wrong_scans(part, scans, group) for group in groups)
    assert_whole_in_order(part, scans, angles)


@pytest.mark.parametrize(
    ("number", "angles"),
    [(7, (100, 190, 325, 280, 145, 55, 235, 10)), (19, (280, 100, 325, 235, 145, 10, 55, 190))],
    ids=["when better poses are refuted", "two pairs of opposite views"],
)
def test_shuffled_views_that_also_fit_upside_down_are_right_or_left_out_for_that(
    data, number, angles
):
    part = gs.read(data / f"range/tless/obj_{number:06}.ply")
    scans = gs.synthetic.turntable(part, angles)
    result = gs.assemble(scans)
    assert not any(wrong_scans(part, scans, group) for group in result.groups)
    assert all(re.search("poses fit|fits as well", result.reasons[k]) for k in result.unplaced)
    assert_whole_in_order(part, scans, angles)


def assert_whole_in_order(part, scans, angles):
    in_order = [scans[k] for k in np.argsort(angles)]
    (whole,) = gs.assemble(in_order).groups
    assert (len(whole.poses), wrong_scans(part, in_order, whole)) == (8, 0)


def test_a_shuffled_pile_has_no_pace_though_its_neighbours_overlap(boulder):
    def settles(angles):
        scans = gs.synthetic.turntable(boulder, angles, shape=(60, 60))
        links = [link(scans, i, i + 1) for i in range(len(scans) - 1)]
        trials = PoseGraph(list(map(gs.describe, scans))).trials
        usual = np.median([order._length(trials, each.source, each.transform) for each in links])
        return order._goes_on(trials, links, usual)

    assert settles((0, 10, 25, 30, 45, 55, 60))
    assert not settles((25, 60, 0, 45, 10, 55, 30))
