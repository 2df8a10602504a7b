"""Processes, threads and installations as users have them."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import geoscale as gs
from data_samples.make import SAMPLES
from geoscale._threads import parallel_map, serial_blas, together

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


def test_nested_work_comes_back_in_order():
    def table(row):
        return parallel_map(lambda col: time.sleep(0.0001 * col) or (row, col), range(5))

    assert parallel_map(table, range(30)) == [[(i, k) for k in range(5)] for i in range(30)]


def test_a_waiting_caller_helps_with_the_work_that_its_task_hands_out():
    started, both = threading.Event(), threading.Barrier(2, timeout=20)

    def hand_out():
        started.set()
        return parallel_map(lambda _: both.wait(), range(2))

    assert sorted(together(lambda: started.wait(20), hand_out)[1]) == [0, 1]


def test_the_first_failure_is_raised_after_all_work_has_stopped():
    running = []

    def fail(number):
        running.append(number)
        time.sleep(0.02 * (number != 1))
        running.remove(number)
        raise ValueError(number)

    with pytest.raises(ValueError, match="0"):
        parallel_map(fail, range(50))
    assert not running


def test_blas_gets_its_threads_back_after_the_last_of_two_overlapping_calls():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    pose()
    with threadpool_limits(2, "blas"):
        first, second = serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}


def test_registering_scans_frees_them_at_once():
    """Fresh memory can double the time of a call, and a cycle would keep the old from reuse."""
    scans = [gs.read(path) for path in SCANS]
    kept = [weakref.ref(each) for each in scans]
    gs.register(*SCANS)
    gc.disable()
    try:
        assert gs.register(*scans)
        del scans
        time.sleep(0.1)  # until the other thread has let go of its last task
        assert [each() for each in kept] == [None, None]
    finally:
        gc.enable()


def test_one_thread_and_two_give_the_same_bits(monkeypatch):
    on_two = pose()
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    assert np.array_equal(pose(), on_two)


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
