"""Each script that makes a shipped file, from its command and on a tiny input."""

import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import geoscale as gs
from geoscale import reflectance as rf
from geoscale.reflectance.fitting import space
from geoscale.reflectance.inverse.prior import Prior, shipped_prior
from geoscale.reflectance.inverse.reflectance_map import binned, photo_of
from geoscale.reflectance.materials.measured import THETA_D, THETA_H
from geoscale.reflectance.rendering.tables import albedos_of
from geoscale.training import gloss, pictures
from geoscale.training.__main__ import app

NAMES = "chrome", "gold-paint", "pvc", "red-plastic", "white-fabric"


def train(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def write_slices(folder, names):
    for name in names:
        values = rf.material(name).evaluate(THETA_H, THETA_D[:, None])
        values.astype("<f4").tofile(folder / f"{name}.slice")


def test_the_fits_of_materials_are_read_as_the_shipped_ones_are(tmp_path, monkeypatch):
    write_slices(tmp_path, NAMES[1:3])
    true = rf.material("pvc")
    train("materials", tmp_path, "--output", tmp_path / "fits.npz")
    monkeypatch.setattr(space, "MATERIALS", tmp_path / "fits.npz")
    fits = space.material_space.__wrapped__()
    assert tuple(fits) == NAMES[1:3]
    ((name, difference),) = fits.nearest(true)
    assert name == "pvc"
    assert difference < 0.05


def test_a_small_prior_tells_a_mirror_from_a_fabric(tmp_path, monkeypatch, extra):
    extra("torch")
    write_slices(tmp_path, NAMES)
    rf.studio().resized(16).save(tmp_path / "studio.hdr")
    monkeypatch.setattr(pictures, "LIGHTS", 2)
    monkeypatch.setattr(pictures, "_REPAINTED_LIGHTS", 1)
    monkeypatch.setattr(gloss, "_MATERIAL", (192, 40))
    train("prior", tmp_path, tmp_path, "--output", tmp_path / "prior.npz")
    prior, shipped = Prior.load(tmp_path / "prior.npz"), shipped_prior()
    assert [each.shape for each, _ in prior.color_layers] == [
        each.shape for each, _ in shipped.color_layers
    ]
    ball, peaks = gs.NormalMap.sphere(48), []
    for name in ("chrome", "white-fabric"):
        photo = photo_of(rf.render(ball, rf.material(name), rf.studio()), ball)
        table = prior.table(prior.guess(binned(photo.pixels)).coordinates)
        peaks.append(table[1, 0] / albedos_of(table[1]))
    assert peaks[0] > 10 * peaks[1]


def test_the_head_is_trained_on_every_kind_of_picture(tmp_path, monkeypatch, extra, data):
    extra("transformers")
    extra("embreex")
    from geoscale.normals.learned import BASE, HEADS
    from geoscale.training import head

    nyu = data / "normals/nyuv2"
    (tmp_path / "train").mkdir()
    shutil.copy(nyu / "depth8_scale.csv", tmp_path)
    for path in sorted((nyu / "train").iterdir())[:4]:
        shutil.copy(path, tmp_path / "train")
    sizes = dict.fromkeys(("_FIGURINES", "_PLAQUES", "_RELIEFS", "_WIDE_LENSES", "_EPOCHS"), 2)
    for name, value in (sizes | {"_LONG_LENS_STEP": 1, "_BATCH": 1, "_FUSION_STEPS": 4}).items():
        monkeypatch.setattr(head, name, value)
    train("normals", tmp_path, "--start", HEADS[BASE], "--output", tmp_path / "head.npz")
    with np.load(HEADS[BASE]) as before, np.load(tmp_path / "head.npz") as after:
        assert list(after) == list(before)
        changes = [np.abs(after[name] - before[name]).max() for name in before]
    assert min(changes) > 0
    assert max(changes) == pytest.approx(0, abs=0.02)


def test_the_networks_of_things_train_and_run_as_the_shipped_ones_do(data, tmp_path, extra):
    extra("torch")
    from geoscale.scene.objects.networks import sides_and_kind
    from geoscale.scene.shape.layers import StoredLayers
    from geoscale.training.things import examples, losses, models, recipe

    voxels, kinds = models.modelnet(data / "range/modelnet10_32.npz", "test")
    by_kind = {
        name: [*filter(None, (models.furniture_model(k, voxels[k], number) for k in own[:4]))]
        for number, name in enumerate(gs.scene.shape_space().kinds)
        for own in [np.flatnonzero(kinds == number)]
    }
    random = np.random.default_rng(0)
    rooms = examples.seen_rooms(by_kind, 3, random)
    table = recipe.table_of(each for room in rooms for each in examples.box_examples(room, random))
    layers = recipe.fitted("sides", losses.box_loss, table, recipe.Run(data, tmp_path, share=1e-4))
    grids = np.unpackbits(table.grid[:2], axis=1).reshape(2, 24, 24, -1)
    given = [each.astype("f4") for each in (grids, table.facts[:2], np.zeros((2, 11)))]
    trained = sides_and_kind(layers, *map(recipe.torch.from_numpy, given))
    saved = sides_and_kind(StoredLayers(tmp_path / "sides.npz"), *given)
    assert np.allclose(saved[-1], trained[-1], atol=0.02)
