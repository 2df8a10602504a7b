import numpy as np
import pytest

import geoscale as gs


def test_negative_indices_count_back_from_their_face(tmp_path):
    part = "o part\r\nv 0 0 {0} 1 0 0\r\nv 1 0 {0} 1 0 0\r\nv 0 1 \\\r\n{0} 1 0 0\r\n"
    part += "f -3//1 -2//1 -1//1\r\n"
    (tmp_path / "a.obj").write_bytes((part.format(0) + part.format(5)).encode())
    mesh = gs.read(tmp_path / "a.obj")
    assert mesh.faces.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert mesh.points[5].tolist() == [0, 1, 5]
    assert (mesh.colors == (255, 0, 0)).all()


@pytest.mark.parametrize("suffix", ["obj", "off", "stl", "glb"])
def test_a_truncated_mesh_is_named(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    gs.write(path, gs.synthetic.boulder(subdivisions=1))
    path.write_bytes(path.read_bytes().rstrip()[: -6 if suffix == "obj" else -150])
    with pytest.raises(gs.InputError, match=f"a.{suffix}: "):
        gs.read(path)


def opened(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return gs.read(tmp_path / name)


@pytest.mark.parametrize(
    ("start", "vertex"),
    [
        ("OFF\n3 1 0", "{} {} {}"),
        ("3 1 0", "{} {} {}"),
        ("OFF3 1 0", "{} {} {}"),
        ("\ufeff# by hand\r\nOFF # a triangle\r\n\r\n3 1\r", "{} {} {}\r"),
        ("nOFF\n3\n3 1 0", "{} {} {}"),
        ("4OFF\n3 1 0", "{}0 {}0 {}0 10"),
        ("COFF\n3 1 0", "{} {} {} 1.0 0.2 0"),
        ("NOFF\n3 1 0", "{} {} {} 0 0 1"),
        ("STCNOFF\n3 1 0", "{} {} {} 0 0 1 255 51 0 255 0.5 0.5"),
    ],
)
def test_off_variants(tmp_path, start, vertex):
    lines = [start, *(vertex.format(*row) for row in np.eye(3, dtype=int)), "3 0 1 2 9 9 9"]
    mesh = opened(tmp_path, "a.off", "\n".join(lines))
    assert mesh.points[mesh.faces].tolist() == [np.eye(3).tolist()]
    assert (mesh.colors == (255, 51, 0)).all() if "C" in start else mesh.colors is None


def test_binary_off(tmp_path):
    words = np.array([3, 2, 0], ">i4"), np.eye(3, dtype=">f4"), [3, 0, 1, 2, 1, 7, 3, 2, 1, 0, 0]
    body = words[0].tobytes() + words[1].tobytes() + np.array(words[2], ">i4").tobytes()
    assert opened(tmp_path, "a.off", b"OFF BINARY\n" + body).faces.tolist() == [
        [0, 1, 2],
        [2, 1, 0],
    ]
    with pytest.raises(gs.InputError, match="binary OFF"):
        opened(tmp_path, "a.off", b"OFF BINARY\n" + body[:-9])


@pytest.mark.parametrize("order", [1, -1])
def test_a_concave_polygon_is_not_filled_in(tmp_path, order):
    outline = [(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)][::order]
    text = "".join(f"v 5 {y} {z}\n" for y, z in outline) + "f 2 3 4 5 6 1\nf 1 2 3 4 5 6\n"
    mesh = opened(tmp_path, "a.obj", text).to_trimesh()
    assert mesh.area == 6
    assert (mesh.face_normals[mesh.area_faces > 0, 0] == order).all()


def test_an_obj_cloud_keeps_its_normals(tmp_path):
    cloud = opened(tmp_path, "a.obj", "vn 0 0 -1\nv 1 2 3\nvn 0 1 0\nv 4 5 6\n")
    assert cloud.given_normals.tolist() == [[0, 0, -1], [0, 1, 0]]


def test_triangle_strips(tmp_path):
    header = "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
    header += "property float z\nelement tristrips 1\nproperty list int int vertex_indices\n"
    body = "end_header\n0 0 1\n1 0 1\n0 1 1\n1 1 1\n8 0 1 2 3 -1 0 1 3\n"
    assert (
        opened(tmp_path, "a.ply", header + body).to_trimesh().face_normals[:, 2].tolist() == [1] * 3
    )


#: A ball of radius 5 about (1, 2, 30).
STEP = """ISO-10303-21;
HEADER;
FILE_DESCRIPTION((''),'2;1');
FILE_NAME('','',(''),(''),'','','');
FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));
ENDSEC;
DATA;
#1=APPLICATION_CONTEXT('');
#2=PRODUCT_CONTEXT('',#1,'mechanical');
#3=PRODUCT('ball','ball','',(#2));
#4=PRODUCT_DEFINITION_FORMATION('','',#3);
#5=PRODUCT_DEFINITION_CONTEXT('part definition',#1,'design');
#6=PRODUCT_DEFINITION('design','',#4,#5);
#7=PRODUCT_DEFINITION_SHAPE('','',#6);
#8=SHAPE_DEFINITION_REPRESENTATION(#7,#9);
#9=ADVANCED_BREP_SHAPE_REPRESENTATION('',(#10),#30);
#10=MANIFOLD_SOLID_BREP('',#11);
#11=CLOSED_SHELL('',(#12));
#12=ADVANCED_FACE('',(#13),#17,.T.);
#13=FACE_BOUND('',#14,.T.);
#14=VERTEX_LOOP('',#15);
#15=VERTEX_POINT('',#16);
#16=CARTESIAN_POINT('',(1.,2.,25.));
#17=SPHERICAL_SURFACE('',#18,5.);
#18=AXIS2_PLACEMENT_3D('',#19,#20,#21);
#19=CARTESIAN_POINT('',(1.,2.,30.));
#20=DIRECTION('',(0.,0.,1.));
#21=DIRECTION('',(1.,0.,0.));
#30=(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT((#31,#32))
REPRESENTATION_CONTEXT('',''));
#31=(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.));
#32=({unit});
#33=LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),#34);
#34=(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.));
#35=DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.);
ENDSEC;
END-ISO-10303-21;
"""


@pytest.mark.parametrize(
    "unit",
    [
        "LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.)",
        "LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT($,.METRE.)",
        "CONVERSION_BASED_UNIT('INCH',#33)LENGTH_UNIT()NAMED_UNIT(#35)",
        "CONVERSION_BASED_UNIT('ZOLL',#33)LENGTH_UNIT()NAMED_UNIT(#35)",
    ],
)
def test_a_step_solid_is_meshed_finely_in_its_own_unit(tmp_path, extra, unit):
    extra("OCP")
    solid = opened(tmp_path, "a.STP", STEP.format(unit=unit))
    assert solid.unit == ("mm" if "MILLI" in unit else "m" if "METRE" in unit else "in")
    np.testing.assert_allclose(np.linalg.norm(solid.points - (1, 2, 30), axis=1), 5, rtol=1e-12)
    np.testing.assert_allclose(5 * solid.given_normals, solid.points - (1, 2, 30), atol=1e-5)
    ball = solid.to_trimesh()
    radii = np.linalg.norm(ball.triangles_center - (1, 2, 30), axis=1)
    assert 4.99 < radii.min() < radii.max() < 5.0001
    assert ball.volume == pytest.approx(4 / 3 * np.pi * 125, rel=0.005)
    with pytest.raises(gs.InputError, match="truncated"):
        opened(tmp_path, "a.step", STEP.format(unit=unit)[:-99])
    with pytest.raises(gs.InputError, match="#19 is missing"):
        opened(tmp_path, "a.step", STEP.format(unit=unit).replace("#19=", "#99="))
    with pytest.raises(gs.InputError, match="face"):
        opened(tmp_path, "a.step", STEP.format(unit=unit).replace("SPHERICAL", "VENDOR"))
