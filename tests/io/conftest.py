import numpy as np
import pytest


@pytest.fixture
def grid():
    """A tilted plane in front of a camera, 5 × 7, with holes. Its values are exact in 32 bits."""
    row, col = np.mgrid[:5, :7]
    points = np.stack([col / 8 - 0.25, row / 8 - 0.25, 2 + col / 16], axis=-1)
    points[0, 0] = points[2, 3] = points[4, 5:] = np.nan
    return points
