import numpy as np
import pytest
import trimesh

import geoscale as gs
from benchmarks.simulators import photographs as ph
from geoscale import reflectance as rf
from geoscale.io.photos import linear
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import Tracer
from geoscale.surface.transforms import from_parts

pytestmark = pytest.mark.usefixtures("rays")
BALL = gs.Surface.from_trimesh(trimesh.creation.icosphere(3))


def ball_over_floor(origin):
    """A unit ball 2 above a floor, seen from straight above at 4 pixels to the unit."""
    floor = np.array([[-9, -9, 2], [9, -9, 2], [9, 9, 2], [-9, 9, 2.0]])
    faces = np.vstack([BALL.faces + 4, [[0, 1, 2], [0, 2, 3]]])
    return {
        "mesh": gs.Surface.from_mesh(np.vstack([floor, BALL.points]) + origin, faces),
        "camera_from_mesh": from_parts(np.eye(3), np.array([0, 0, 998]) - origin),
        "camera": [[4000, 0, 20], [0, 4000, 20], [0, 0, 1]],
        "shape": (41, 41),
    }


@pytest.mark.parametrize("origin", [0.0, 5e6])
def test_a_ball_casts_an_ellipse_under_a_lamp(origin):
    lamp = rf.PointLights([-1, 0, -1], np.pi * 2**0.5)
    image = rf.render_mesh(brdf=rf.DSBRDF.matte(), light=lamp, **ball_over_floor(origin))[..., 0]
    y, x = (np.indices(image.shape) - 20) / 4
    ellipse, floor = (x - 2) ** 2 / 2 + y**2, np.hypot(x, y) > 1.1
    assert not image[floor & (ellipse < 0.9)].any()
    assert np.allclose(image[floor & (ellipse > 1.1)], 1)


def test_a_ball_hides_its_share_of_an_even_sky():
    options = ball_over_floor(0.0)
    image = rf.render_mesh(
        brdf=rf.DSBRDF.matte(), light=rf.Environment.uniform(), rays=200, **options
    )
    distances = np.hypot(np.hypot(*(np.indices((41, 41)) - 20) / 4), 2)
    errors = (image[..., 0] - (1 - 2 / distances**3))[distances > 2.5]
    assert abs(errors.mean()) < 0.005
    assert errors.std() < 0.01


def test_a_convex_mesh_looks_as_its_normal_map_does():
    gold, far = rf.material("gold-paint"), from_parts(np.eye(3), (0, 0, 1e4))
    camera = [[16e4, 0, 15.5], [0, 16e4, 15.5], [0, 0, 1]]
    image = rf.render_mesh(
        BALL, gold, rf.studio(), camera_from_mesh=far, camera=camera, shape=(32, 32)
    )
    inside = ph.ball(32).mask
    assert (
        np.abs(image[inside] / rf.render(ph.ball(32), gold, rf.studio())[inside] - 1).mean() < 0.02
    )


def test_posed_photographs_give_a_material_a_light_and_a_texture(tmp_path):
    plastic = rf.DSBRDF([rf.Lobe.constant(0.12, 0.0), rf.Lobe.constant(0.7, 120)])
    light, colors = rf.studio().resized(16), np.array([[1, 1, 1], [1, 0.3, 0.3]])
    bodies, poses, camera = ph.posed(BALL, rf.DSBRDF(plastic.lobes[:1]), light, 3, 56)
    glosses, photos = ph.posed(BALL, rf.DSBRDF(plastic.lobes[1:]), light, 3, 56)[0], []
    for body, gloss, pose, exposure in zip(bodies, glosses, poses, (1, 2, 0.7), strict=True):
        hits = Tracer(BALL).look(Camera(pose, camera, (56, 56)))
        body[hits.mask] *= colors[1 * (np.abs(hits.points[:, 1] - 0.35) < 0.12)]
        photos.append(exposure * (body + gloss))
    found = rf.decompose_views(photos, BALL, poses, camera, albedo=plastic.albedo())
    assert found
    assert np.allclose(found.environment.mean(), light.mean(), rtol=0.2)
    looks = [
        rf.render(ph.ball(24), each, light)[ph.ball(24).mask] for each in (found.brdf, plastic)
    ]
    assert ph.difference(*looks) < 0.08

    found.save(tmp_path / "ball.glb")
    (saved,) = trimesh.load_scene(tmp_path / "ball.glb", process=False).geometry.values()
    texture = linear(np.asarray(saved.visual.material.baseColorTexture)).values
    cols, rows = (saved.visual.uv * (1, -1) + (0, 1)).T * np.array(texture.shape[1::-1])[:, None]
    texels = texture[rows.astype(int), cols.astype(int)]
    base = found.brdf.to_gltf().base_color
    for points, albedo, body in ((BALL.points, found.albedo, 0.4), (saved.vertices, texels, base)):
        stripe, rest = np.abs(points[:, 1] - 0.35) < 0.06, np.abs(points[:, 1] + 0.2) < 0.3
        drop = np.median(albedo[rest], axis=0) - np.median(albedo[stripe], axis=0)
        assert np.allclose(drop, body * (1 - colors[1]), atol=0.08)
        assert np.ptp(np.quantile(albedo[rest], [0.1, 0.9])) < 0.1


def test_a_wrong_pose_is_not_trusted_and_bad_input_is_named(boulder):
    poses = [gs.synthetic.look_at(eye) for eye in ((0.4, 0, 0.1), (0, 0.4, 0.1))]
    options = {"camera": [[70, 0, 23.5], [0, 70, 23.5], [0, 0, 1]], "shape": (48, 48), "rays": 8}
    light = rf.studio().resized(8)
    photo = rf.render_mesh(boulder, rf.material("pvc"), light, camera_from_mesh=poses[0], **options)
    assert (
        "photograph 2"
        in rf.decompose_views([photo, photo], boulder, poses, options["camera"]).reason
    )
    with pytest.raises(gs.InputError, match="photograph 1: its camera does not see"):
        rf.decompose_views([photo], boulder, [from_parts(np.eye(3), (0, 0, -9))], options["camera"])
    with pytest.raises(gs.InputError, match="needs a mesh, not a cloud"):
        rf.render_mesh(gs.Surface.from_points(boulder.points), rf.DSBRDF.matte(), light)
