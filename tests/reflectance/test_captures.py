"""Photometric stereo on captures as people really take them."""

import numpy as np
import pytest
from PIL import Image

import geoscale as gs
from benchmarks.reflectance.photometric import relit_held_out
from benchmarks.simulators.domes import dome, rings
from geoscale import reflectance as rf
from geoscale.io.photos import displayed
from geoscale.reflectance.formats import rti
from geoscale.reflectance.photometric import height, solution


def error_of(found, shape):
    return gs.normals.errors(found.normal_map, shape).mean


@pytest.fixture(scope="module")
def plaque():
    made = dome(rings(each=4), size=48)
    return made, rf.photometric_stereo(made.photos, made.lamps)


def test_near_lamps_room_light_gains_and_a_tone_curve_are_found():
    made = dome(distance=2.5, room=1, gains=0.2, contrast=0.5, gloss=0.3, size=48)
    found = rf.photometric_stereo(made.photos, made.lamps)
    assert found
    assert error_of(found, made.shape) < 1.5
    assert found.lamp_distance == pytest.approx(2.5, 0.15)
    assert found.room_light == pytest.approx(1, 0.3)


def test_a_flat_painting_is_trusted_and_copies_of_a_photograph_are_not():
    made = dome(rings(each=3), relief=0, size=32)
    assert rf.photometric_stereo(made.photos, made.lamps)
    assert "same" in rf.photometric_stereo(made.photos[:1] * 9, made.lamps).reason


def test_bad_photographs_are_left_out_and_the_rest_solved_from_a_grid(plaque, monkeypatch):
    made, _ = plaque
    monkeypatch.setattr(solution, "_MOST_SEARCHED", 300)
    photos = list(made.photos)
    photos[2], photos[5] = 0 * photos[2], np.roll(photos[5], 5, axis=1)
    found = rf.photometric_stereo(photos, made.lamps)
    assert (found.left_out, len(found.lamps)) == ((2, 5), 12)
    assert error_of(found, made.shape) < 1


def test_the_cat_needs_no_intensities_and_its_error_is_foreseen(data):
    from benchmarks.simulators import photographs as ph

    folder, true = data / "reflectance/diligent_cat", ph.diligent_shape(data, "cat")
    paths = sorted(folder.glob("0*.png"))
    ways = [each.directions[0] for each in rf.read_lamps(folder / "light_directions.txt", paths)]
    true = gs.NormalMap(true.normals[::3, ::3], "opencv")
    photos = [photo[::3, ::3] for photo in rf.read_photos(paths)]
    found = rf.photometric_stereo(photos, rf.PointLights(ways), true.mask)
    assert error_of(found, true) < 6
    assert np.degrees(found.uncertainty) == pytest.approx(error_of(found, true), 0.4)


def test_a_real_coin_is_relit_better_than_by_a_cubic(data):
    paths = sorted((data / "reflectance/real_rti/item9").glob("*.jpg"))
    photos = [photo[::7, ::7] for photo in rf.read_photos(paths)]
    _, ours, cubic = relit_held_out(photos, rf.read_lamps(paths[0].with_name("dirs.lp"), paths))
    assert ours > cubic + 0.5


def test_the_albedo_stays_within_one_and_a_lamp_gives_its_photograph_back(plaque):
    made, found = plaque
    assert found.exposure > 1
    assert np.mean(found.albedo == 1) < 0.01
    relit = displayed(found.relit(rf.PointLights(made.lamps.directions[3])), 1.0)
    assert np.abs(relit - made.photos[3].astype(int)).mean() < 2


def test_the_height_is_the_plaques_and_the_mesh_faces_up(plaque, monkeypatch):
    made, found = plaque
    assert np.std(found.height + made.depths) < 0.1
    mesh = found.mesh()
    assert len(mesh.faces) == 2 * 47**2
    assert mesh.to_trimesh().face_normals[:, 2].min() > 0.5
    monkeypatch.setattr(height, "_MOST_COARSE", 300)
    assert np.std(height.height_of(made.shape) + made.depths) < 0.15


def test_ptm_and_rti_files_show_the_photographs(plaque, tmp_path):
    made, found = plaque
    (u, v, _), photo = made.lamps.directions[5] * (1, -1, -1), made.photos[5]
    found.save(tmp_path / "a.ptm")
    *header, body = (tmp_path / "a.ptm").read_bytes().split(b"\n", 6)
    assert header[:4] == [b"PTM_1.2", b"PTM_FORMAT_RGB", b"48", b"48"]
    scales, biases = (np.array(line.split(), float) for line in header[4:])
    planes = (np.frombuffer(body, "u1").reshape(3, 48, 48, 6) - biases) * scales
    shown = planes @ [u * u, v * v, u * v, u, v, 1]
    terms = rti.polynomial(made.lamps.directions)
    nearest = np.tensordot(terms[5] @ np.linalg.pinv(terms), made.photos, 1)
    assert np.abs(np.moveaxis(shown, 0, -1)[::-1] - nearest).mean() < 1
    found.save(tmp_path / "a.rti")
    *header, body = (tmp_path / "a.rti").read_bytes().split(b"\r\n", 4)
    assert header == [b"#HSH1.2", b"3", b"48 48 3", b"9 2 1"]
    scales, biases = np.frombuffer(body[:72], "<f4").reshape(2, 9)
    planes = np.frombuffer(body[72:], "u1").reshape(48, 48, 3, 9) / 255 * scales + biases
    assert np.abs(255 * planes @ rti.harmonics(made.lamps.directions)[5] - photo).mean() < 3
    with pytest.raises(gs.InputError, match=r"\.ptm"):
        found.save(tmp_path / "a.png")


def test_the_harmonics_are_orthonormal_on_the_hemisphere():
    from geoscale._tables import sphere_points

    terms = rti.harmonics(sphere_points(4000)[2000:])
    assert np.allclose(2 * np.pi * terms.T @ terms / 2000, np.eye(9), atol=0.01)


@pytest.mark.parametrize("name", ["white-acrylic", "black-phenolic"])
def test_a_ball_is_found_beside_the_object(name):
    made, ball = dome(rings(each=2), size=150), gs.NormalMap.sphere(44)
    for photo, way in zip(made.photos, made.lamps.directions, strict=True):
        picture = displayed(rf.render(ball, rf.material(name), rf.PointLights(way)), 0.45)
        photo[100:144, 8:52][ball.mask] = picture[ball.mask]
    found = np.array([each.directions[0] for each in rf.lamps_from_ball(made.photos)])
    assert np.vecdot(found, made.lamps.directions).min() > np.cos(np.radians(4))
    with pytest.raises(gs.InputError, match="no shiny ball"):
        rf.find_ball([photo[:95] for photo in made.photos])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_lamps_turn_with_their_photographs_and_serve_by_order(tmp_path, orientation):
    """The lamp shines from the side of the stored picture that is bright."""
    stored = np.zeros((5, 7), np.uint8)
    stored[0, 5] = 255  # two pixels up and two to the right
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, own in zip(paths, (orientation, 6), strict=True):
        exif = Image.Exif()
        exif[274] = own
        Image.fromarray(stored).save(path, exif=exif)
    (tmp_path / "dome.lp").write_text("2\nled1.jpg 1 1 1\nled2.jpg 0 0 1\n")
    first, second = rf.read_photos(paths)
    assert np.array_equal(first, second)
    down, right = np.argwhere(first[..., 0])[0] - np.array(first.shape[:2]) // 2
    lamp = rf.read_lamps(tmp_path / "dome.lp", paths)[0]
    assert np.allclose(lamp.directions[0] * 3**0.5, [right / 2, down / 2, -1])
