import numpy as np
import pytest

import geoscale as gs
from geoscale.alignment.icp.schedules import shortlist
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import displacement
from geoscale.alignment.proposals.planes import from_planes
from geoscale.alignment.search import ROUNDS, search_poses
from geoscale.features.polar import RADIUS, sample_grids
from geoscale.features.search import search, spectra_of
from geoscale.surface.transforms import apply
from tests.shapes import frame, furnished_room, motion, truth


@pytest.fixture(scope="module")
def room_views():
    room = furnished_room(1)
    return frame(room, (-1, -0.8, 1.6)).transformed(motion(3)), frame(
        room, (-0.2, -1.4, 1.4), seed=1
    )


def least_error(pairing, poses, scans):
    return displacement(pairing.small, pairing.converted(truth(*scans)), poses).min()


def test_a_descriptor_is_found_at_its_own_place_on_a_moved_copy(boulder):
    original, moved = gs.describe(boulder), gs.describe(boulder.transformed(motion(1)))
    level = moved.space.level(5)
    keypoints = spectra_of(sample_grids(level, np.arange(0, 500, 50), RADIUS * level.sigma))
    matches = search(keypoints, original.spectra(5), original.space.cells(5).samples, each=1)
    assert len(matches.poses) == 10
    for pose in matches.poses:
        # The place is exact, and the turn is the nearest of 24.
        np.testing.assert_allclose(
            np.linalg.norm(
                apply(pose @ np.linalg.inv(motion(1)), keypoints.points) - keypoints.points, axis=1
            ).min(),
            0,
            atol=1e-9,
        )
        assert np.trace(pose[:3, :3] @ motion(1)[:3, :3].T) > 1 + 2 * np.cos(np.radians(8))


@pytest.mark.parametrize("number", range(len(ROUNDS)))
def test_every_round_finds_a_room_on_its_own(room_views, number):
    pairing = Pairing(*map(gs.describe, room_views))
    poses = shortlist(pairing, ROUNDS[number].source(pairing), 4)
    assert least_error(pairing, poses, room_views) < 0.01


def test_planes_propose_rigid_poses_one_of_which_is_within_a_bin(room_views):
    pairing = Pairing(*map(gs.describe, room_views))
    poses = from_planes(pairing, rotations=12, most=40)
    np.testing.assert_allclose(np.linalg.det(poses), 1)
    assert least_error(pairing, poses, room_views) < 1 / 22


def test_the_confidences_of_rival_poses_add_up_to_no_more_than_one(room_views):
    ranking = search_poses(Pairing(*map(gs.describe, room_views)))
    assert len(ranking.hypotheses) > 1
    assert 0.9 < ranking.confidence <= ranking.confidences.sum() <= 1
