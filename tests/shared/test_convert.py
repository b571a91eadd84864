"""Converting between dtypes while copying, where a block of the stage is left with one cell."""

import numpy as np
import pytest

import fastconv


@pytest.mark.parametrize("dtype", ["float16", "uint8", "int16"])
@pytest.mark.parametrize("rows", [3, 16, 19, 64])
@pytest.mark.parametrize("length", [129, 257, 683, 2049])
def test_rows_one_longer_than_the_stage(dtype, rows, length, rng):
    a, b = rng.integers(0, 2, (2, rows, length))
    np.testing.assert_array_equal(fastconv.matmul(a.astype(dtype), b.astype(dtype).T), a @ b.T)
