"""The cases of over 2^24 cells find offsets that are held in a float."""

import pytest

import fastconv as fc
from fastconv.testing import _factors, cases

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize(
    "op", ["conv1d", "max_pool2d", "avg_pool3d", "grid_sample", "interpolate", "matmul"]
)
def test_a_rounded_offset_is_found(op, monkeypatch):
    monkeypatch.setattr(_factors, "_ROWS", 3)
    (case,) = (case for case in cases(op, "float32") if case.id.endswith("vast"))
    x, *others = case.args
    case.check_result(getattr(fc, op)(x, *others, **case.options))
    beyond = x.reshape(-1)[2**24 :]  # here, float32 holds only the even numbers
    beyond[1::2] = beyond[:-1:2]
    with pytest.raises(AssertionError, match="are off"):
        case.check_result(getattr(fc, op)(x, *others, **case.options))
