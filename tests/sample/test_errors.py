"""Bad arguments are named, and each hint leads to the right result."""

import re

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

from fastconv import affine_grid, affine_sample, grid_sample

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"mode": "linear"}, ValueError, "mode must be one of 'bilinear'"),
        ({"padding_mode": "wrap"}, ValueError, "padding_mode must be one of"),
        ({"mode": ["nearest"]}, ValueError, "mode must be one of"),
        ({"channels_last": [1]}, TypeError, "channels_last must be True or False"),
        ({"align_corners": 0.0}, TypeError, "align_corners must be True or False"),
        ({"units": None}, ValueError, "units must be one of"),
        ({"ties": "up"}, ValueError, "ties must be one of"),
        ({"nonfinite": "zero"}, ValueError, "nonfinite must be one of"),
        ({"align_corners": "no"}, TypeError, "align_corners must be True or False"),
        ({"grid": np.zeros((5, 2))}, ValueError, r"grid has shape \(5, 2\)"),
        ({"grid": np.zeros((2, 5, 5))}, ValueError, r"np.moveaxis\(grid, 0, -1\)"),
        ({"grid": np.zeros((7, 2, 5, 5))}, ValueError, r"np.moveaxis\(grid, 1, -1\)"),
        ({"grid": 0.5}, ValueError, "on the last axis$"),
        ({"grid": np.zeros((3, 4, 4, 2))}, ValueError, "grid has a batch of 3"),
        ({"grid": np.zeros((4, 4, 2), complex)}, TypeError, "grid has dtype complex128"),
        ({"x": np.zeros(5)}, ValueError, r"x has shape \(5,\)"),
        ({"x": np.zeros((0, 5))}, ValueError, "no pixels"),
        ({"x": np.zeros((5, 5), bool)}, TypeError, "mode='nearest'"),
        ({"x": np.zeros((9, 9, 3)), "fill": [1, 2, 3]}, ValueError, "channels_last=True"),
        ({"x": np.zeros((5, 5), np.float16), "fill": 1e5}, ValueError, "cannot hold"),
        ({"x": np.zeros((5, 5)), "fill": 10**400}, ValueError, "cannot hold"),
        *[({"fill": fill}, ValueError, "cannot hold") for fill in (256, -1, 0.5, nan, inf, 1e30)],
        *[({"fill": fill}, TypeError, "fill must be a real") for fill in ("0", None, 1j)],
        ({"fill": [[1, 2, 3]]}, ValueError, "fill has shape"),
        ({"fill": np.broadcast_to(0, (10**6, 10**6))}, ValueError, "fill has shape"),
        ({"fill": [np.zeros((2, 2)), np.zeros((2, 3))]}, TypeError, "fill must be a real"),
        ({"fill": np.ma.masked_equal([1, 2, 3], 1)}, TypeError, "fill is a masked array"),
        ({"fill": np.timedelta64(3, "ns")}, TypeError, "fill has dtype timedelta"),
        ({"grid": np.zeros((0, 4, 2)), "fill": 0.5}, ValueError, "cannot hold"),
        ({"out": np.zeros((2, 3, 4, 4))}, TypeError, "out has dtype float64"),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    arguments = {"x": np.zeros((2, 3, 5, 5), np.uint8), "grid": np.zeros((4, 4, 2))}
    grid_sample(**arguments)  # no error may hide behind the cached checks of a good call
    with pytest.raises(error, match=message):
        grid_sample(**arguments | changes)


@pytest.mark.parametrize(
    ("theta", "size", "error", "message"),
    [
        (np.eye(3), (4, 4, 4), ValueError, "fourth column"),
        (np.eye(4, 3), (4, 4), ValueError, "theta has shape"),
        (np.zeros(6), (4, 4), ValueError, "theta has shape"),
        (np.eye(2, 3), (4, 4, 4), ValueError, r"size must be the output's \(H, W\)"),
        (np.eye(2, 3), (4, -1), ValueError, "size must be at least 0"),
        (np.eye(2, 3), (4.0, 4), TypeError, "size must be an integer"),
        (np.eye(2, 3), (2**70, 4), MemoryError, "cannot fit"),
        (np.eye(2, 3), (10**400, 4), MemoryError, "cannot fit"),
    ],
)
def test_a_bad_matrix_or_size_is_named(theta, size, error, message):
    with pytest.raises(error, match=message):
        affine_grid(theta, size)
    with pytest.raises(error, match=message):
        affine_sample(np.zeros((4, 4)), theta, size)


def test_flow_and_mismatched_batches_are_refused():
    with pytest.raises(ValueError, match="got 'flow'"):
        affine_sample(np.zeros((4, 4)), np.eye(2, 3), units="flow")
    with pytest.raises(ValueError, match="theta has a batch of 2"):
        affine_sample(np.zeros((3, 1, 4, 4)), np.zeros((2, 2, 3)))
    with pytest.raises(ValueError, match="theta has a batch of 2"):
        affine_grid(np.zeros((2, 2, 3)), (3, 1, 4, 4))


def message_of(function, *arguments):
    with pytest.raises(ValueError) as refusal:
        function(*arguments)
    return str(refusal.value)


@pytest.mark.parametrize(("batch", "rank"), [((), 2), ((), 3), ((4,), 3)])
def test_the_hint_for_a_list_of_points(rng, batch, rank):
    x = rng.random((*batch, 2, *(5, 6, 7)[-rank:]))
    points = rng.integers(5, size=(*batch, 9, rank))
    hint = re.search(r"points\[.*\]", message_of(grid_sample, x, points))[0]
    result = grid_sample(x, eval(hint, {"points": points}), units="pixels")
    for image in np.ndindex(batch):
        expected = x[image][(slice(None), *points[image].T[::-1])]
        assert_array_equal(result[image].reshape(2, 9), expected)


@pytest.mark.parametrize("shape", [(5, 6), (4, 5, 6)])
def test_the_hint_for_coordinates_on_the_first_axis(rng, shape):
    x, grid = rng.random(shape), np.indices(shape)
    code = re.findall(r"np\.moveaxis\(.*?\)|\[\.\.\., ::-1\]", message_of(grid_sample, x, grid))
    moved = eval("".join(code), {"np": np, "grid": grid})
    assert_array_equal(grid_sample(x, moved, units="pixels"), x)
