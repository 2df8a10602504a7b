import numpy as np


def assert_grid(scan, grid):
    np.testing.assert_array_equal(
        np.where(scan.grid[..., None] >= 0, scan.points[scan.grid], np.nan), grid
    )


def measured(grid):
    return grid[np.isfinite(grid[..., 0])]
