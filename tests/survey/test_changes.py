import numpy as np
import pytest

import geoscale as gs
from geoscale.features.described import Features
from geoscale.surface.transforms import apply, from_parts
from tests.shapes import boxes, motion, panorama

ROOM = [
    [(0, 0, 0), (6, 5, 2.6)],
    [(2.6, 2, 0), (3.2, 3, 2)],
    [(5.4, 0.3, 0), (6, 1.5, 1.8)],
    [(0, 3.5, 0), (0.6, 4.2, 1.1)],
]
GONE, NEW = [(3.8, 0.4, 0), (4.5, 1, 0.8)], [(1.8, 4, 0), (2.5, 4.6, 1)]
#: It is there both times, but the cupboard in the middle hides it from the first station.
HIDDEN = [(4, 2.5, 0), (4.4, 2.9, 0.7)]
FIRST, SECOND = (1.2, 2, 1.5), (4.8, 4, 1.4)


def station(place, *things):
    """In the room's frame."""
    mesh = boxes(*ROOM, HIDDEN, *things)
    points = panorama(mesh, from_parts(np.eye(3), place), 110, 300).reshape(-1, 3)
    return gs.Surface.from_points(points + place, sensor=place)


def on(corners, scan):
    low, high = np.add(corners, [(-0.02, -0.02, 0.01), (0.02, 0.02, 0.02)])
    return ((scan.points > low) & (scan.points < high)).all(axis=1)


@pytest.fixture(scope="module")
def scans():
    return station(FIRST, GONE), station(SECOND, NEW)


def assert_marked(changes, before, after):
    for marks, truth in (changes.removed, on(GONE, before)), (changes.added, on(NEW, after)):
        assert marks[truth].mean() > 0.9
        assert marks[~truth].mean() < 0.001


def test_furniture_that_came_and_went_is_marked_and_what_was_hidden_is_not(scans):
    before, after = scans
    changes = gs.compare(before.transformed(motion(0)), after)
    assert_marked(changes, before, after)
    assert changes.unseen_after[on(HIDDEN, after)].mean() > 0.9
    np.testing.assert_allclose(changes.transform @ motion(0), np.eye(4), atol=0.005)
    centres = {each.kind: each.centre for each in changes.regions}
    assert len(changes.regions) == 2
    np.testing.assert_allclose(centres["added"], np.mean(NEW, axis=0), atol=0.35)
    np.testing.assert_allclose(centres["removed"], np.mean(GONE, axis=0), atol=0.35)


def test_bare_clouds_in_map_coordinates(scans):
    bare = [np.add(each.points, (5e5, 5e6, 100)) for each in scans]
    assert_marked(gs.compare(*bare, aligned=True), *scans)


def test_a_further_station_sees_what_the_first_could_not(scans):
    changes = gs.compare([scans[0], station((5, 2.5, 1.5), GONE)], scans[1], aligned=True)
    assert changes.added[~on(NEW, scans[1])].mean() < 0.001
    assert changes.unseen_after[on(HIDDEN, scans[1])].mean() < 0.6


def test_a_change_must_be_deeper_than_the_tolerance(scans):
    assert gs.compare(*scans, aligned=True, tolerance=1.5).regions == ()


def test_scans_that_are_wrongly_said_to_be_aligned_are_refused(scans):
    changes = gs.compare(apply(motion(0, 20), scans[0].points), scans[1], aligned=True)
    with pytest.raises(gs.RefusedError, match="not aligned"):
        _ = changes.added


def test_a_scan_against_the_design_of_its_room(scans):
    changes = gs.compare(boxes(*ROOM, HIDDEN, GONE), scans[1], aligned=True)
    assert changes.added[on(NEW, scans[1])].mean() > 0.9
    assert sorted(each.kind for each in changes.regions) == ["added", "removed"]


def test_without_any_viewpoint_a_thing_is_known_by_the_floor_that_it_covers():
    def yard(corners):
        ground = boxes([(0, 0, -1), (6, 5, 0)], corners, HIDDEN)
        points = np.random.default_rng(0).permutation(ground.samples.points)[:30_000]
        low, high = np.array([corners, HIDDEN]).swapaxes(0, 1)[..., None, :2]
        is_under = ((points[:, :2] > low) & (points[:, :2] < high)).all(axis=2).any(axis=0)
        points = points[(points[:, 2] > 0) | ((points[:, 2] == 0) & ~is_under)]
        return gs.Surface.from_points(points)

    before, after = yard(GONE), yard(NEW)
    # Features that are made this way have no inferred viewpoint, and on their side are no terrain.
    blind = [Features(gs.scale_space(each.points[:, [2, 0, 1]])) for each in (before, after)]
    changes = gs.compare(*blind, aligned=True)
    assert not changes._compared.before.epoch.views
    assert_marked(changes, before, after)
