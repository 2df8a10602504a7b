import numpy as np

from geoscale import _images as images

MASK = np.array([[1, 1, 0, 0], [0, 1, 0, 1]], bool)


def test_the_pixels_of_a_mask_are_numbered_paired_and_spread_outward():
    assert images.numbered(MASK).tolist() == [[0, 1, -1, -1], [-1, 2, -1, 3]]
    assert images.neighbour_pairs(MASK).T.tolist() == [[2, 1], [1, 0]]
    assert images.neighbour_pairs(MASK, 2).T.tolist() == [[3, 2]]
    assert images.numbered(MASK)[images.nearest_in(MASK)][0].tolist() == [0, 1, 1, 3]


def test_smoothing_takes_nothing_from_outside_the_mask():
    assert np.allclose(images.smoothed_within(MASK, np.full((4, 2), 7.0), 1.5), 7)


def test_a_linear_image_is_interpolated_exactly_and_held_beyond_its_border():
    ramps = np.dstack(np.indices((3, 4), float))
    assert images.interpolated(ramps, [[0.5, 9], [2.25, -1]]).tolist() == [[0.5, 2.25], [2, 0]]
