"""How the tests and the docstrings' examples are collected and shared among processes."""

import os
import re
from doctest import UnexpectedException
from pathlib import Path

import pytest
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from geoscale import MissingExtraError

ROOT = Path(__file__).parent
#: Tests whose paths match one of these share costly kernels or fixtures, and go to one process.
#: The first group starts first, so that the other process compiles the kernels of geometry.
GROUPS = {
    "reflectance": r"reflectance/|normals/|training/|cli/test_materials",
    "assembly": r"^tests/assembly/test_(assembly|meshes|workers)\.py",
    "recognition": r"^tests/recognition/test_(frames|library|recognize)\.py",
}


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        share_compilation(Path(config.option.basetemp).parent)


def share_compilation(locks):
    """Let one process compile a kernel, while any other waits and then loads it from the cache.

    numba does not lock its cache, so two processes that save one kernel for different types at
    once may leave one's code under the other's name. Locks are taken from caller to callee, and
    under numba's own lock, so that neither processes nor threads can wait in a circle.
    """
    compile_or_load = Dispatcher.compile

    def locked(self, signature):
        name = f"{self.py_func.__module__}.{self.py_func.__name__}"
        if not name.startswith("geoscale.") or self.is_compiling:
            return compile_or_load(self, signature)
        with global_compiler_lock, FileLock(locks / f"{name}.lock"):
            return compile_or_load(self, signature)

    Dispatcher.compile = locked


def pytest_ignore_collect(collection_path):
    """Leave out our modules that have no example: some of them import an extra."""
    if collection_path.is_relative_to(ROOT / "geoscale") and collection_path.suffix == ".py":
        return b">>> " not in collection_path.read_bytes() or None
    return None


def group_of(item):
    path = item.nodeid.partition("::")[0]
    return next((name for name, paths in GROUPS.items() if re.search(paths, path)), path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=lambda item: group_of(item) != "reflectance")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """Work in a folder of its own that has the samples, as the root of a clone does."""
    (tmp_path / "data_samples").symlink_to(ROOT / "data_samples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def _examples_run_in_a_clone(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("clone")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip an example or a page that needs an extra, unless `GEOSCALE_NEEDS_EXTRAS` is set."""
    try:
        return (yield)
    except (UnexpectedException, MissingExtraError) as failure:
        error = failure.exc_info[1] if isinstance(failure, UnexpectedException) else failure
        if isinstance(error, MissingExtraError) and "GEOSCALE_NEEDS_EXTRAS" not in os.environ:
            pytest.skip(str(error))
        raise
