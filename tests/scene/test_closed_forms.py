"""The parts of `scene` that have closed forms."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale._tables import sphere_points
from geoscale.normals.axes import axes_of_normals
from geoscale.queries.pinhole import camera_of
from geoscale.reflectance.rendering.lights import Environment, PointLights
from geoscale.scene.insertion.compositing import _matted
from geoscale.scene.insertion.irradiance import evenly_by, patches
from geoscale.scene.insertion.surroundings import _thickness
from geoscale.scene.insertion.transport import Illumination, Sites, sampled_rays, summed
from geoscale.scene.layouts.levels import RoomLevels
from geoscale.scene.layouts.lines import Line
from geoscale.scene.layouts.outline import OutlineSide, _arrangement
from geoscale.scene.layouts.plan import Plan, Wall, signed_area
from geoscale.scene.layouts.shell import CEILING, FIRST_WALL, FLOOR, Shell
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.shape.contact import contact_of
from geoscale.scene.shape.solid import Solid
from geoscale.surface.transforms import from_parts, inverted, normalised

#: The corners of a room of 4 × 3, anticlockwise.
CORNERS = np.array([(0.0, 0), (4, 0), (4, 3), (0, 3)])
WALLS = [Wall(CORNERS[k], CORNERS[(k + 1) % 4], True, True) for k in range(4)]
LINES = [Line(wall.normal, wall.start @ wall.normal) for wall in WALLS]


def test_a_range_image_gives_back_its_camera():
    matrix = np.array([[90, 0, 31], [0, 80, 17], [0, 0, 1]])
    pose = from_parts(Rotation.from_rotvec((0.3, -1, 2)).as_matrix(), (5, -2, 1))
    depth = np.random.default_rng(0).uniform(2, 2.01, (40, 50))
    camera = camera_of(gs.Surface.from_depth(depth, matrix).transformed(pose))
    assert np.allclose(camera.matrix, matrix, atol=1e-5)
    assert np.allclose(camera.camera_from_mesh, inverted(pose), atol=1e-6)


def test_noisy_normals_of_three_faces_give_their_axes():
    random, rows = np.random.default_rng(0), Rotation.from_rotvec((0.2, 0.3, -0.1)).as_matrix()
    axes = axes_of_normals(normalised(rows.repeat(500, 0) + random.normal(0, 0.03, (1500, 3))))
    assert axes.faced.all()
    assert np.allclose(axes.rows, rows, atol=0.005)
    assert not axes_of_normals(sphere_points(1500))


def test_a_plan_has_its_area_less_that_of_its_pillar():
    pillar = (CORNERS / 10 + 1)[::-1]
    assert signed_area(pillar) == pytest.approx(-0.12)
    assert Plan([CORNERS, pillar], WALLS, None).area == pytest.approx(11.88)
    assert repr(Plan([CORNERS], WALLS, None, "m")).endswith("4.00, 3.00, 4.00, 3.00 m>")


def test_two_crossing_lines_cut_a_rectangle_into_four_regions():
    crossing = Line(np.array([1.0, 0]), 1.0), Line(np.array([0, 1.0]), 2.0)
    corners, _, edges = _arrangement([*LINES, *crossing])
    assert sorted(map(tuple, corners.round(9))) == [(x, y) for x in (0, 1, 4) for y in (0, 2, 3)]
    assert len(edges) == 12
    assert len({edge.front for edge in edges}) == 4


def test_rays_in_an_empty_room_meet_its_nearest_surface():
    ring = [OutlineSide(*wall[:2], line, 1.0) for wall, line in zip(WALLS, LINES, strict=True)]
    shell = Shell(None, RoomLevels(0.0, 2.5, 0.0, 2.5, 1.0, np.array([[0, 0, 2.5]])), [ring])
    rays = np.array([(0, 0, -2.0), (0.1, 0, 1), (1, 0, 0.1), (-1, 1, 0)])
    lengths, labels = shell.cast(np.ones(3), rays)
    assert np.allclose(lengths, (0.5, 1.5, 3, 1))
    assert labels.tolist() == [FLOOR, CEILING, FIRST_WALL + 1, FIRST_WALL + 3]
    assert shell.holds(np.array([(1, 1, 0), (5, 1, 0)])).tolist() == [True, False]


def test_the_cuboid_round_a_turned_box_is_that_box():
    turn = Rotation.from_euler("z", 24, degrees=True).as_matrix()
    box = trimesh.creation.box((2, 1, 0.5), from_parts(turn, (3, 1, 2)))
    points, faces = trimesh.sample.sample_surface(box, 3000, seed=0)
    found = Cuboid.around(np.array(points), box.face_normals[faces])
    assert np.allclose([found.length, found.breadth, *found.centre], [2, 1, 3, 1, 2])
    assert found.covers(found.lattice()).all()


@pytest.mark.parametrize("sun", [0, 500], ids=["even", "with a bright patch"])
def test_sampled_rays_give_a_matte_white_the_radiance_of_a_uniform_sky(sun):
    normals, importance = sphere_points(20), np.ones((16, 32, 3))
    importance[3, 5] += sun
    sites = Sites(normals, normals, normals, normals)
    ((_, rays),) = sampled_rays(sites, None, Environment(importance), 2000)
    assert np.allclose(summed(rays.weights, np.ones(rays.directions.shape)), 1, atol=0.03)


def test_a_light_keeps_its_power_as_a_sky_and_lamps():
    texels = np.ones((32, 64, 3))
    texels[9, 20] = 900
    for light in (Environment(texels), PointLights([0.6, 0, -0.8], 2)):
        parts = Illumination.of(light, 3.0)
        assert len(parts.lamps.places) == 1
        assert np.allclose(parts.seen_from(np.zeros(3)).mean(), light.mean())


def test_the_patches_share_out_the_sky_and_indices_follow_their_weights():
    assert np.allclose(patches(sphere_points(99)).sum(axis=1), 1)
    assert np.bincount(evenly_by(np.array([1.0, 0, 3]), 8)).tolist() == [2, 0, 6]


def test_a_mixed_pixel_is_unmixed_into_its_two_layers():
    shares = np.tile([0, 0, 0, 0, 0.3, 1, 1, 1, 1], (5, 1))
    photo = shares[..., None] * (0, 0, 1) + (1 - shares[..., None]) * (1, 0, 0)
    edge, found, _ = _matted(photo, shares < 0.5, shares > 0.5)
    assert np.flatnonzero(edge[0]).tolist() == [4, 5]
    assert np.allclose(found, shares[edge], atol=0.01)


def test_a_surface_is_three_times_its_noise_thick():
    depth = 1 / (0.5 + np.random.default_rng(0).normal(0, 0.002, (100, 100)))
    thickness = _thickness(depth, depth > 0, np.s_[:, :])
    assert np.median(thickness) == pytest.approx(3 * 0.002 * 2**2, rel=0.05)


def test_a_torus_has_its_volume_one_piece_and_one_hole():
    space = gs.scale_space(trimesh.creation.torus(3, 1, 64, 64))
    solid = Solid(space.original.samples, space.spacing, np.eye(3))
    assert solid.volume == pytest.approx(2 * np.pi**2 * 3, rel=0.03)
    assert solid.pieces_and_holes() == (1, 1)


@pytest.mark.parametrize(
    ("mesh", "up", "bluntness"),
    [
        (trimesh.creation.cylinder(1, 2, sections=128), (0, 0, 1), 1),
        (trimesh.creation.cylinder(1, 2, sections=128), (0, 1, 0), 1 / 2),
        (trimesh.creation.icosphere(5), (0, 0, 1), 1 / 4),
    ],
    ids=["a base", "a line", "a point"],
)
def test_how_bluntly_a_contact_ends(mesh, up, bluntness):
    samples = gs.Surface.from_trimesh(mesh).samples
    count, _, found = contact_of(samples, np.array(up, float), 2.0, 0.05)
    assert count == 1
    assert found == pytest.approx(bluntness, abs=0.04)


def test_results_have_the_scans_unit(room):
    found = gs.scene.layout(replace(room.scan(), unit="m"))
    boxes = gs.scene.boxes(found)
    results = found, found.plan, boxes, boxes[0], gs.scene.hha(found)
    assert {each.unit for each in results} == {"m"}
    assert " m" in boxes[0].description
