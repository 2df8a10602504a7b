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
