"""Every call that takes a surface takes each of its forms, and gives the same answer."""

from functools import cache

import numpy as np
import pytest
import trimesh

import geoscale as gs
from geoscale import reflectance

GREY, LAMP = reflectance.DSBRDF.matte(), reflectance.PointLights([0, 0, -1])
EYE = gs.synthetic.look_at((0.4, 0, 0.1))
MESH = gs.synthetic.boulder(subdivisions=3)
SCAN = gs.synthetic.scan(gs.synthetic.boulder(subdivisions=5), EYE, shape=(40, 40))
CLOUD = gs.Surface.from_points(SCAN.points)
FORMS = ["path", "features", "scale-space", "trimesh", "open3d"]


@pytest.fixture
def as_form(tmp_path, extra):
    def converted(surface, form):
        if form == "path":
            gs.write(tmp_path / "surface.ply", surface)
            return str(tmp_path / "surface.ply")
        if form == "open3d":
            open3d = extra("open3d")
            if surface.faces is None:  # without the normals that to_open3d adds
                return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(surface.points))
        return {
            "array": lambda: surface.points,
            "features": lambda: gs.describe(surface),
            "scale-space": lambda: gs.scale_space(surface),
            "trimesh": surface.to_trimesh,
            "open3d": surface.to_open3d,
        }[form]()

    return converted


def pixels(figure):
    return figure.axes[0].images[0].get_array()


def written(cloud):
    gs.write("written.ply", cloud)
    return gs.read("written.ply").points


@cache
def library():
    return gs.Library({"stone": CLOUD})


@cache
def features():
    return gs.find_corners(CLOUD), gs.find_edges(CLOUD)


REFUSAL = gs.Registration("no pose", ())
TAKE_CLOUDS = {
    "scale_space": lambda cloud: gs.scale_space(cloud).sigmas,
    "find_corners": lambda cloud: gs.find_corners(cloud).scales,
    "find_edges": lambda cloud: gs.find_edges(cloud).scales,
    "describe": lambda cloud: gs.describe(cloud).space.size,
    "similarity": lambda cloud: gs.similarity(cloud, cloud).shape,
    "match": lambda cloud: gs.match(cloud, cloud).scales,
    "primitives": lambda cloud: len(gs.primitives(cloud)),
    "symmetry": lambda cloud: gs.symmetry(cloud).centre,
    "register": lambda cloud: gs.register(cloud, cloud).candidates[0].transform,
    "refine": lambda cloud: gs.refine(cloud, cloud, np.eye(4)).candidates[0].overlap,
    "verify": lambda cloud: gs.verify(cloud, cloud, np.eye(4)).candidates[0].overlap,
    "assemble": lambda cloud: gs.assemble([cloud]).unplaced,
    "signed_distances": lambda cloud: gs.signed_distances(cloud, cloud),
    "Library": lambda cloud: gs.Library({"stone": cloud})["stone"].points,
    "recognize": lambda cloud: len(gs.recognize(cloud, library())),
    "write": written,
    "show": lambda cloud: len(gs.show(cloud, path="view.html").html) // 10_000,
    "draw_scans": lambda cloud: pixels(gs.plot.draw_scans([cloud])),
    "draw_features": lambda cloud: pixels(gs.plot.draw_features(cloud, *features())).shape,
    "draw_registration": lambda cloud: pixels(gs.plot.draw_registration(cloud, cloud, REFUSAL)),
    "draw_recognition": lambda cloud: pixels(
        gs.plot.draw_recognition(cloud, library(), gs.Recognition([]))
    ),
}
TAKE_MESHES = {
    "flatten": lambda mesh: len(gs.flatten(mesh)),
    "scan": lambda mesh: gs.synthetic.scan(mesh, EYE, shape=(9, 9)).points,
    "turntable": lambda mesh: gs.synthetic.turntable(mesh, [0], shape=(9, 9))[0].points,
    "merged": lambda mesh: gs.synthetic.merged([mesh, mesh]).faces,
    "render_mesh": lambda mesh: reflectance.render_mesh(mesh, GREY, LAMP, shape=(9, 9)),
}


@cache
def expected(call):
    return TAKE_MESHES[call](MESH) if call in TAKE_MESHES else TAKE_CLOUDS[call](CLOUD)


@pytest.mark.usefixtures("clone")
@pytest.mark.parametrize("form", ["array", *FORMS])
@pytest.mark.parametrize("call", TAKE_CLOUDS)
def test_a_cloud_in_any_form(call, form, as_form):
    np.testing.assert_allclose(TAKE_CLOUDS[call](as_form(CLOUD, form)), expected(call), atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("call", TAKE_MESHES)
def test_a_mesh_in_any_form(call, form, as_form):
    np.testing.assert_allclose(TAKE_MESHES[call](as_form(MESH, form)), expected(call), atol=1e-6)


@pytest.mark.parametrize("form", FORMS[:3])
def test_decompositions_read_the_shape_in_any_form(form, as_form):
    """Their first checks show it, without the time of a fit."""
    photo = np.ones((8, 8, 3))
    with pytest.raises(gs.InputError, match="but the normals 40 × 40"):
        reflectance.decompose(photo, as_form(SCAN, form))
    with pytest.raises(gs.InputError, match="needs a mesh, not a cloud"):
        reflectance.decompose_views([photo], as_form(CLOUD, form), [EYE], np.eye(3))


def test_what_is_no_surface_is_named():
    with pytest.raises(gs.InputError, match=r"expected a Surface.* not dict"):
        gs.describe({"points": CLOUD.points})
    with pytest.raises(gs.InputError, match="normals or points"):
        reflectance.decompose(np.ones((8, 8, 3)), np.ones((8, 8, 3)))
    with pytest.raises(gs.InputError, match="expected a Surface"):
        gs.NormalMap.from_surface(trimesh.creation.box())
