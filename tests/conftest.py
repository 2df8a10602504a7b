import os
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

import geoscale as gs


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Where `GEOSCALE_DATA` names it, a missing one is a failure."""
    folder = Path(os.environ.get("GEOSCALE_DATA", Path(__file__).parents[2] / "shared/data"))
    if not (folder / "range").is_dir():
        stop = pytest.fail if "GEOSCALE_DATA" in os.environ else pytest.skip
        stop(f"the real scans are not in {folder}; set GEOSCALE_DATA")
    return folder


@pytest.fixture(scope="session")
def extra():
    """Imports an optional module. With `GEOSCALE_NEEDS_EXTRAS` set, a missing one is a failure."""
    if "GEOSCALE_NEEDS_EXTRAS" in os.environ:
        return import_module
    return partial(pytest.importorskip, exc_type=ImportError)


@pytest.fixture(scope="session")
def open3d(extra):
    return extra("open3d")


@pytest.fixture(scope="session")
def boulder():
    return gs.synthetic.boulder()


@pytest.fixture(scope="session")
def views(boulder):
    """Two scans of the boulder, 50° apart, whose poses lead to its frame."""
    return gs.synthetic.turntable(boulder, (0, 50), shape=(150, 150))
