import pytest

import geoscale as gs


@pytest.fixture(scope="session")
def clutter():
    return gs.synthetic.sample_clutter()


@pytest.fixture(scope="session")
def library(clutter):
    return gs.Library(clutter[1])
