"""The space of shapes, and the layers and grids of its networks and those of boxes."""

import numpy as np
import pytest
from scipy.ndimage import correlate

import geoscale as gs
from benchmarks.scene.things import average_precision
from geoscale.scene.objects.completion import likeliest_reaches
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.grids import box_grid, symmetric, symmetric_sides
from geoscale.scene.shape.layers import StoredLayers, folded, unfolded
from geoscale.training.things.models import mesh_of
from geoscale.training.things.views import model_picture, model_view


def table(height=21):
    voxels = np.zeros((32, 32, 32), bool)
    voxels[6:26, :, height : height + 2] = True
    for x, y in (7, 1), (7, 29), (23, 1), (23, 29):
        voxels[x : x + 2, y : y + 2, 30 - height : height] = True
    return voxels


def sofa():
    voxels = np.zeros((32, 32, 32), bool)
    voxels[9:23, :, 10:16] = voxels[19:23, :, 10:22] = True
    voxels[9:23, [0, 1, 2, 29, 30, 31], 10:19] = True
    return voxels


@pytest.fixture(scope="module")
def space():
    return gs.scene.shape_space()


def test_a_table_and_a_sofa_are_rebuilt_and_named(space):
    shapes = np.array([table(), sofa()])
    codes = space.encode(shapes)
    assert space.kind(codes) == ["table", "sofa"]
    assert min(map(average_precision, space.decode(codes), shapes)) > 0.85
    assert np.allclose(space.encode(shapes[1].astype(np.int32)), codes[1], atol=1e-4)


def test_the_mean_of_a_low_and_a_high_tables_codes_has_a_top_between_theirs(space):
    blend = space.decode(space.encode([table(19), table(23)]).mean(axis=0))
    layers = blend[10:22, 6:26].mean(axis=(0, 1))
    # The mean of their voxels would have nothing there.
    assert layers[21:23].min() > 0.6 * layers.max() > 0.2


def test_the_far_side_of_a_sofa_is_told_from_a_view_with_a_third_hidden(space):
    grid = model_view(mesh_of(sofa()), 1 / 3, 0.01, np.random.default_rng(0))
    code = space.from_depth(grid[..., 0], grid[..., 1])
    unknown = ~grid.any(axis=-1)
    assert space.kind(code) == "sofa"
    assert average_precision(space.decode(code)[unknown], sofa()[unknown]) > 0.85


def test_a_sofa_is_told_from_its_picture(space, extra):
    extra("transformers")
    code = space.from_photo(*model_picture(mesh_of(sofa()), np.random.default_rng(0)))
    assert space.kind(code) == "sofa"
    assert average_precision(space.decode(code), sofa()) > 0.7


def test_a_mesh_is_closed_faces_out_and_has_the_shapes_volume(space):
    mesh = space.mesh(space.encode(sofa()))
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(sofa().mean(), rel=0.15)
    assert np.allclose(32 * (mesh.bounds + 0.5), [(9, 0, 10), (23, 32, 22)], atol=1)


def test_what_is_no_grid_code_kind_or_mask_is_refused(space):
    calls = {
        "32, 32, 32": lambda: space.encode(np.ones((20, 20, 20))),
        "NaN": lambda: space.decode(np.full(64, np.nan)),
        r"\(64\)": lambda: space.decode(np.zeros(63)),
        "no kind": lambda: space.from_depth(sofa(), ~sofa(), kind="lamp"),
        "mask is empty": lambda: space.from_photo(np.zeros((9, 9, 3), np.uint8), np.zeros((9, 9))),
    }
    for message, call in calls.items():
        with pytest.raises(gs.InputError, match=message):
            call()


def test_a_stored_convolution_is_a_correlation_with_zeros_outside(tmp_path):
    random = np.random.default_rng(0)
    weights, signal = random.integers(-127, 128, (1, 27), np.int8), random.normal(size=(6, 6, 6))
    np.savez(tmp_path / "w.npz", a=weights, **{"a.scale": [0.01], "a.bias": [0.5]})
    layers = StoredLayers(tmp_path / "w.npz")
    true = np.maximum(correlate(signal, weights.reshape(3, 3, 3) / 100, mode="constant") + 0.5, 0)
    found = layers.convolution("a", signal[None, ..., None], 1, 2)
    assert np.allclose(found[0, ..., 0], true[::2, ::2, ::2], atol=1e-5)
    blocks = folded(layers, signal[None, ..., None], 3)
    assert (blocks[0, 1, 0, 1] == signal[3:, :3, 3:].ravel()).all()
    assert (unfolded(layers, blocks, 3)[0, ..., 0] == signal).all()


@pytest.mark.parametrize("symmetry", range(8))
def test_a_boxs_sides_turn_with_its_grid(symmetry):
    box = Cuboid(np.eye(3), np.zeros(3), np.ones(3))
    beyond = [(-0.2, 0.5, 0.5), (1.2, 0.5, 0.5), (0.5, -0.2, 0.5), (0.5, 1.2, 0.5)]
    grids = [
        box_grid(np.empty((0, 3)), np.array([p]), lambda at: at[..., 0] > 9, box) for p in beyond
    ]
    places = np.argwhere(symmetric(np, np.array(grids), symmetry))[:, 1:3]
    outside = np.stack([places < 7, places > 16], axis=2).reshape(4, 4).argmax(axis=1)
    assert symmetric_sides(symmetry)[outside].tolist() == [0, 1, 2, 3]


def test_of_two_likely_lengths_the_likelier_is_taken_and_not_their_mean():
    means = np.zeros((1, 6, 2))
    means[0, 1] = 0.2, 1.4
    logits = np.log(np.broadcast_to([0.3, 0.7], means.shape))
    reaches, chance = likeliest_reaches(logits, means, np.full(means.shape, 0.01))
    assert np.allclose(reaches, [0, 1.4, 0, 0, 0, 0], atol=0.01)
    assert chance == pytest.approx(0.7, abs=0.06)


def test_average_precision_has_its_closed_form():
    truth = np.array([1, 0, 1, 0], bool)
    assert average_precision(np.array([4.0, 3, 2, 1]), truth) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision(np.ones(4), truth) == 0.5
