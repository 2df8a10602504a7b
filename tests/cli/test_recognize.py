import json

import numpy as np
import pytest

import geoscale as gs
from data_samples.make import SAMPLES
from tests.cli.test_commands import OTHER, assert_picture, run

SCENE, MODELS = SAMPLES / "clutter/scene.ply", SAMPLES / "clutter/models"


def test_recognize_writes_its_detections_and_a_library_that_it_reads_again(tmp_path):
    done = run("recognize", SCENE, "--models", MODELS, "-o", tmp_path, "--save-library")
    assert done.exit_code == 0
    facts = json.loads((tmp_path / "detections.json").read_text())
    assert sorted(each["name"] for each in facts["detections"]) == ["cobble", "flint", "flint"]
    rows = [row.split(",") for row in (tmp_path / "detections.csv").read_text().splitlines()]
    assert sorted(row[2] for row in rows[1:]) == ["1", "2", "2"]
    translation = np.array(facts["detections"][0]["transform"])[:3, 3]
    assert np.allclose(np.array(rows[1][5].split(), float), translation)
    assert len(gs.read(tmp_path / "explained.ply").points) == len(gs.read(SCENE).points)
    assert_picture(tmp_path / "recognition.png")

    done = run("recognize", OTHER, "--models", tmp_path / "library.npz", "-o", tmp_path)
    assert (done.exit_code, done.stdout[:13]) == (1, "nothing found")
    assert not (tmp_path / "explained.ply").exists()
    assert (tmp_path / "library.npz").exists()


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--factor", "1000"], 1, "units"),
        (["--factor", "flint=1", "--factor", "1000"], 0, "flint at"),
        (["--factor", "mm"], 2, "takes a number"),
        (["--models", MODELS / "flint.ply"], 2, "both named flint"),
    ],
)
def test_factors_and_names(options, status, words):
    done = run("recognize", SCENE, "--models", MODELS, *options)
    assert done.exit_code == status
    assert words in done.output
