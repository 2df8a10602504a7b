"""Processes, threads and installations as users have them."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest

import geoscale as gs
from data_samples.make import SAMPLES

SCANS = [str(SAMPLES / f"boulder_{angle}.ply") for angle in ("000", "060")]
PACKAGE = Path(gs.__file__).parent


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    """The other tests run on one thread, which leaves the pool out."""
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)


def pose(_=None):
    return gs.register(*SCANS).transform


def python(code, cwd=None, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=cwd,
        env=os.environ | {"NUMBA_NUM_THREADS": "2"} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_two_threads_at_once_get_the_same_pose():
    with ThreadPoolExecutor(2) as pool:
        assert all(np.array_equal(each, pose()) for each in pool.map(pose, range(4)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_pool_works_after_a_first_call():
    first = pose()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(np.array_equal(each, first) for each in pool.map_async(pose, range(2)).get(120))


def test_a_second_process_compiles_nothing_and_needs_no_open3d(tmp_path):
    code = f"""
import sys
sys.modules["open3d"] = None
from geoscale.cli.main import app
app(["assemble", *{SCANS}, "-o", {str(tmp_path)!r}])
"""
    python(code)
    done = python(code)
    assert "compiling" not in done.stderr
    assert (tmp_path / "group_1_mesh.ply").exists()


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = (
        "import sys, geoscale.cli.main; print({'numba', 'numpy', 'matplotlib'} & set(sys.modules))"
    )
    assert python(code).stdout.strip() == "set()"


def test_it_runs_where_nothing_can_be_written(tmp_path):
    """Files stand where folders would have to be made, which stops even root."""
    for source in PACKAGE.rglob("*.py*"):
        if "__pycache__" not in source.parts:
            copy = tmp_path / source.relative_to(PACKAGE.parent)
            copy.parent.mkdir(exist_ok=True, parents=True)
            copy.write_bytes(source.read_bytes())
            (copy.parent / "__pycache__").touch()
    (blocked := tmp_path / "home").touch()
    code = """
import numpy as np, geoscale as gs
print(gs.__file__, gs.Surface.from_depth(np.ones((9, 9)), np.eye(3)).normals[40, 2])
"""
    variables = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert python(code, tmp_path, **variables).stdout.split() == [
        str(tmp_path / "geoscale/__init__.py"),
        "-1.0",
    ]
    assert not list(tmp_path.rglob("*.nbi"))
