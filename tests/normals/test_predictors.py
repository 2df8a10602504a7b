import copy

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.simulators import photographs as ph
from data_samples.make import SAMPLES
from geoscale.normals.learned import load_backbone
from geoscale.training.figurines import figurine
from geoscale.training.rooms import _plane_normals, rooms
from tests.cli.test_commands import assert_picture, run

PHOTO = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)


def test_the_metrics_of_known_angles():
    angles = np.radians([[5, 15, 25, 55]])
    tilted = gs.NormalMap(np.dstack([np.sin(angles), 0 * angles, -np.cos(angles)]), "opencv")
    errors = gs.normals.errors(tilted, gs.NormalMap(np.tile([0, 0, -1.0], (1, 4, 1)), "opencv"))
    assert np.allclose(errors, (25, 20, 975**0.5, 0.25, 0.5, 0.75))


def test_the_manhattan_frame_is_found_and_snapping_removes_noise():
    frame, random = Rotation.from_rotvec([0.3, 0.4, -0.1]).as_matrix(), np.random.default_rng(0)
    true = frame[random.integers(3, size=(50, 50))]
    true *= -np.sign(true[..., 2:])
    noisy = gs.NormalMap(true + random.normal(0, 0.08, true.shape), "opencv")
    assert np.allclose(gs.normals.manhattan_frame(noisy), frame, atol=0.01)
    assert gs.normals.errors(gs.normals.snapped(noisy), gs.NormalMap(true, "opencv")).median < 0.5


def test_any_function_is_a_predictor():
    def flat(photo, mask):
        return gs.NormalMap(np.tile([0, 0, 1.0], (*photo.shape[:2], 1)), "dsine")

    found = gs.normals.predict(PHOTO / 255, PHOTO[..., 0] > 99, predictor=flat)
    assert np.array_equal(found.normals[..., 2], -1.0 * (PHOTO[..., 0] > 99))
    with pytest.raises(gs.InputError, match="mask is empty"):
        gs.normals.predict(PHOTO, np.zeros((30, 40)), predictor=flat)
    with pytest.raises(gs.InputError, match="must return a NormalMap"):
        gs.normals.predict(PHOTO, predictor=lambda photo, mask: photo)


def test_a_graph_with_the_signature_of_moge2(tmp_path, extra):
    onnx = extra("onnx")
    graph = """
        <ir_version: 9, opset_import: ["" : 17]>
        moge (float[B,3,H,W] image, int64 num_tokens)
            => (float[B,H,W,3] points, float[B,H,W,3] normal, float[B,H,W] mask, float scale) {
            points = Transpose<perm=[0,2,3,1]>(image)
            normal = Neg(points)
            mask = ReduceMax<axes=[1], keepdims=0>(image)
            scale = Cast<to=1>(num_tokens)
        }"""
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "model.onnx")
    found = gs.normals.predict(PHOTO, predictor=gs.normals.Onnx.moge2(tmp_path / "model.onnx"))
    expected = gs.NormalMap(PHOTO / -255, "opencv", PHOTO.max(axis=2) > 127)
    assert np.allclose(found.normals, expected.normals, atol=1e-6)
    with pytest.raises(gs.InputError, match="num_tokens"):
        gs.normals.predict(PHOTO, predictor=gs.normals.Onnx(tmp_path / "model.onnx", "moge"))


def test_the_reference_normals_of_a_plane():
    v, u = np.indices((60, 80))
    rays, normal = (
        np.dstack([(u - 324.582) / 518.858, (v - 252.736) / 519.47, 0 * u + 1]),
        np.array([0.36, 0.48, -0.8]),
    )
    assert np.allclose(_plane_normals(-2 / (rays @ normal))[12:-12, 12:-12], normal)


def test_a_room_and_its_confidence(data, extra):
    extra("transformers")
    photo, normals, edges = next(rooms(data / "normals/nyuv2", "test"))
    found, true = gs.normals.predict(photo), gs.NormalMap(normals, "opencv")
    assert gs.normals.errors(found, true).mean < 27
    ranked = gs.normals.angles_between(found, true)[np.argsort(found.confidence[true.mask])]
    assert ranked[-50_000:].mean() < ranked[:50_000].mean() / 2
    for kind in range(3):
        assert found.edges[..., kind][edges[..., kind]].mean() > 1.3 * found.edges[..., kind].mean()


def test_a_real_object(data, extra):
    extra("transformers")
    true, (image, _) = ph.diligent_shape(data, "cat"), next(ph.diligent(data, "cat"))
    assert gs.normals.errors(gs.normals.predict(image, true.mask), true).mean < 20


def test_training_lowers_the_loss_and_writes_a_head_that_loads(tmp_path, extra, monkeypatch):
    extra("transformers")
    from geoscale.training import head

    for name, value in {"_EPOCHS": 15, "_FUSION_STEPS": 14, "_BATCH": 1}.items():
        monkeypatch.setattr(head, name, value)
    picture = figurine(2)
    examples = 2 * list(head.examples_of([picture], are_rooms=False))
    head.train_head({"some": examples, "others": examples}, tmp_path / "head.npz")
    true = gs.NormalMap(picture.normals, "opencv")
    found = gs.normals.predict(
        picture.photo, true.mask, predictor=gs.normals.Learned(head=tmp_path / "head.npz")
    )
    assert gs.normals.errors(found, true).mean < 35


def test_the_commands_start_from_a_photograph(tmp_path, extra):
    extra("transformers")
    photo, mask = SAMPLES / "reflectance/photo.png", ("--mask", SAMPLES / "reflectance/normals.png")
    assert run("normals", photo, *mask, "--surface", "-o", tmp_path).exit_code == 0
    assert_picture(tmp_path / "prediction.png")
    true = gs.read_normal_map(mask[1], "opengl")
    for name in ("normals.npy", "normals.png"):
        assert gs.normals.errors(gs.read_normal_map(tmp_path / name, "opengl"), true).mean < 22
    assert len(gs.read(tmp_path / "surface.ply").points) == true.mask.sum()
    assert "corners" in run("features", photo, *mask).stdout
    assert "a lamp towards" in run("decompose", photo, *mask, "--point-lights", 1).stdout
    assert "--convention" in run("features", mask[1]).stderr
    assert "config.json" in run("normals", photo, "--backbone", tmp_path).stderr


def test_a_copy_of_the_backbone_must_have_the_weights_that_the_head_knows(tmp_path, extra):
    extra("transformers")
    backbone = copy.deepcopy(load_backbone(None))
    backbone.save_pretrained(tmp_path / "same")
    assert load_backbone(tmp_path / "same").config.hidden_size == 384
    picture = figurine(2)
    true, small = gs.NormalMap(picture.normals, "opencv"), gs.normals.Learned(tmp_path / "same")
    assert gs.normals.errors(small(picture.photo, true.mask), true).mean < 22
    backbone.layernorm.bias.data[0] += 0.01
    backbone.save_pretrained(tmp_path / "tuned")
    with pytest.raises(gs.InputError, match="these weights differ"):
        load_backbone(tmp_path / "tuned")
