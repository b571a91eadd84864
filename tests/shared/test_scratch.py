"""The fences and the poison that every other test relies on."""

import numpy as np
import pytest

from fastconv._shared import scratch

pytestmark = pytest.mark.any_isa


def test_fresh_scratch_is_nan():
    floats = np.frombuffer(scratch.write_piece(20, 8), np.float32)
    np.testing.assert_array_equal(floats, [0, 0, np.nan, np.nan, np.nan])


@pytest.mark.unsanitized
@pytest.mark.parametrize("size", [0, 1, 63, 64])
def test_one_byte_too_many_is_seen(size):
    assert scratch.write_piece(size, size) == bytes(size)
    with pytest.raises(AssertionError, match="piece 0 of the scratch was overrun"):
        scratch.write_piece(size, size + 1)
