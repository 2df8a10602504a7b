import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.assembly.piles import errors, in_world, shuffled, whole_set
from geoscale.assembly import workers
from geoscale.assembly.pose_graph import PoseGraph
from geoscale.surface.transforms import from_parts
from tests.shapes import bump, gap, motion, relief, truth

GROUPS = [[0, 2, 3, 5, 7, 8], [1, 6, 9]]


def worst_gap(scans, group):
    first = scans[min(group.poses)]
    return max(gap(scans[i], pose, truth(scans[i], first)) for i, pose in group.poses.items())


def test_two_objects_and_a_stray_are_two_groups_and_one_unplaced(pile, assembled):
    assert [list(group.poses) for group in assembled.groups] == GROUPS
    assert assembled.unplaced == [4]
    assert "best partner" in assembled.reasons[4]
    assert len(assembled.links) < 45
    for group in assembled.groups:
        np.testing.assert_array_equal(group.poses[min(group.poses)], np.eye(4))
        assert worst_gap(pile, group) < 1e-4
        assert all(3e-5 < residual < 3e-4 for residual in group.residuals.values())


def test_every_scan_may_have_its_own_size(pile):
    scans = [
        pile[i].transformed(np.diag([f] * 3 + [1]))
        for i, f in zip(GROUPS[0], (2, 0.5, 1000, 1, 1.3, 0.7), strict=True)
    ]
    (group,) = gs.assemble(scans, scale=True).groups
    assert len(group.poses) == 6
    assert worst_gap(scans, group) < 3e-4


def test_a_false_pair_is_dropped(pile, monkeypatch):
    genuine, lies = workers.try_link, []

    def lying(job, source, target):
        """The first pair of different objects is reported to fit, one inside the other."""
        if lies or (job.source in GROUPS[0]) == (job.target in GROUPS[0]) or 4 in job[:2]:
            return genuine(job, source, target)
        lies.append(job[:2])
        return gs.Link(*job[:2], truth(source.surface, target.surface), 0.5, 1000.0)

    monkeypatch.setattr(workers, "try_link", lying)
    result = gs.assemble(pile)
    assert [list(group.poses) for group in result.groups] == GROUPS
    assert any(
        "dropped" in link.reason for link in result.links if (link.source, link.target) in lies
    )


def test_a_link_that_contradicts_a_loop_is_dropped_however_well_supported(boulder):
    scans = gs.synthetic.turntable(boulder, (0, 30, 60, 90), shape=(80, 80))
    graph = PoseGraph([gs.describe(scan) for scan in scans])
    pairs = (0, 1), (0, 2), (1, 2), (1, 3), (2, 3)
    links = [gs.Link(i, j, truth(scans[i], scans[j]), 0.5, 2.0) for i, j in pairs]
    graph.grow([gs.Link(0, 3, truth(scans[0], scans[1]), 0.9, 99.0), *links])
    assert [(link.source, link.target) for link in graph.links if link.reason] == [(0, 3)]
    np.testing.assert_allclose(graph.groups[0][3], truth(scans[3], scans[0]), atol=1e-9)


def test_a_scan_that_fits_no_single_other_is_placed_on_their_union(pile, monkeypatch):
    genuine = workers.try_link
    refusal = lambda job: gs.Link(*job[:2], None, 0.0, 0.0, "too little in common")  # noqa: E731
    monkeypatch.setattr(
        workers,
        "try_link",
        lambda job, *scans: refusal(job) if 2 in job[:2] else genuine(job, *scans),
    )
    scans = [pile[index] for index in GROUPS[0]]
    (group,) = gs.assemble(scans).groups
    assert len(group.poses) == 6
    assert worst_gap(scans, group) < 1e-4


@pytest.mark.parametrize("lobes", [5, 0], ids=["five lobes", "turned on a lathe"])
def test_a_symmetric_part_is_refined_from_rough_turntable_poses(lobes):
    def radius(d):
        ripples = (
            np.cos(lobes * np.arctan2(d[:, 1], d[:, 0]) + 6 * d[:, 2]) * (1 - d[:, 2] ** 2) ** 2
        )
        return 1 + 0.2 * ripples + 0.2 * d[:, 2] ** 3

    part = gs.synthetic.mesh_around_origin(radius, subdivisions=5)
    scans, random = (
        gs.synthetic.turntable(part, range(0, 360, 45), shape=(110, 110)),
        np.random.default_rng(0),
    )
    nudges = [
        from_parts(
            Rotation.from_rotvec(random.normal(0, 0.03, 3)).as_matrix(), random.normal(0, 0.03, 3)
        )
        for _ in scans
    ]
    (group,) = gs.assemble(
        scans, initial=[nudge @ scan.pose for nudge, scan in zip(nudges, scans, strict=True)]
    ).groups
    assert len(group.poses) == 8
    # On a lathe's part the turn about the axis stays as rough as it was given.
    assert worst_gap(scans, group) < (0.003 if lobes else 0.15)
    assert (
        np.nanmedian(np.abs(gs.signed_distances(group.surface().transformed(scans[0].pose), part)))
        < 0.002
    )


def test_the_merged_surface_has_every_point_and_colour(pile):
    scans = [
        gs.Surface.from_points(
            pile[i].points, sensor=pile[i].sensor, colors=np.full(pile[i].points.shape, i)
        )
        for i in GROUPS[1]
    ]
    merged = gs.assemble(scans).groups[0].surface()
    assert np.bincount(merged.colors[:, 0])[GROUPS[1]].tolist() == [
        len(scan.points) for scan in scans
    ]


def test_an_objects_mesh_is_closed_and_true(pile, assembled, boulder):
    mesh = assembled.groups[0].mesh()
    assert isinstance(mesh, trimesh.Trimesh)
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(boulder.to_trimesh().volume, rel=0.03)
    assert (
        np.nanmedian(np.abs(gs.signed_distances(mesh.apply_transform(pile[0].pose), boulder)))
        < 2e-4
    )


def test_an_object_seen_only_from_above_gets_a_lid(boulder):
    eyes = [(0.5 * np.cos(angle), 0.5 * np.sin(angle), 0.05) for angle in np.arange(7) * 0.9]
    upper = gs.Surface.from_mesh(
        boulder.points, boulder.faces[boulder.points[boulder.faces, 2].min(axis=1) > -0.045]
    )
    mesh = (
        gs.assemble(
            [
                gs.synthetic.scan(upper, gs.synthetic.look_at(eye), shape=(110, 110), noise=1e-4)
                for eye in eyes
            ]
        )
        .groups[0]
        .mesh()
    )
    assert mesh.is_watertight
    assert 0.7 < mesh.volume / boulder.to_trimesh().volume < 1


def test_an_open_scenes_mesh_is_trimmed_to_what_was_seen():
    places = np.random.default_rng(0).uniform(0, 150, (40, 3))

    def ground(shift):
        return relief(
            lambda x, y: sum(bump(x + shift, y, at, 4 + at[2] / 20) for at in places),
            100,
            0.05,
            shift,
        )

    mesh = gs.assemble([ground(0), ground(40)]).groups[0].mesh()
    assert not mesh.is_watertight
    np.testing.assert_allclose(mesh.bounds[:, :2], [(0, 0), (139, 99)], atol=5)


def test_one_scan_is_unplaced_and_copies_of_it_are_a_group(pile):
    assert gs.assemble(pile[:1]).reasons == {0: "there is no other scan"}
    copies = [pile[0], pile[0].transformed(motion(1))]
    assert worst_gap(copies, gs.assemble(copies).groups[0]) < 1e-5


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (0, {}, "not 0"),
        (3001, {}, "1 to 3,000"),
        (2, {"initial": [np.eye(4)]}, "each of the 2"),
        (2, {"initial": {1: np.zeros((4, 4))}}, "scan 1"),
    ],
)
def test_bad_input_is_named(pile, count, options, message):
    with pytest.raises(gs.InputError, match=message):
        gs.assemble([pile[0]] * count, **options)


def test_the_real_bunny_is_one_group(data):
    real = shuffled(whole_set(data, "bunny"))
    (group,) = gs.assemble(real.surfaces).groups
    assert (errors(real, in_world(real, group)[1]) < 0.002).tolist() == [True] * 10
