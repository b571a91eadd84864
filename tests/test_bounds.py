"""The comparison that the cross-cutting tests rely on accepts rounding, and nothing more."""

import numpy as np
import pytest

from tests.operations import OPERATIONS, assert_close, draw


@pytest.mark.parametrize("name", OPERATIONS)
def test_results_are_within_rounding_of_the_reference(name):
    for seed in range(12):
        call = draw(name, seed)
        assert_close(call.run(), call.run_reference(), call)


@pytest.mark.any_isa
@pytest.mark.parametrize("name", OPERATIONS)
def test_an_error_is_seen_however_small_the_values(name):
    call = draw(name, dtype=np.float32)
    if name != "qmatmul":
        scaled = {"x", "a", "other", "bias", "residual"} & set(call.arrays)
        call = call.converted(lambda array: array * np.float32(1e-6), *scaled) if scaled else call
    if name == "affine_grid":  # without a homography's last row, which would undo the scale
        call = call.converted(lambda theta: theta[:, : theta.shape[2] - 1] * np.float32(1e-6))
    call = call.changed(clip=None) if "clip" in call.arguments else call
    call = call.changed(fill=0) if "sample" in name else call
    (right, *others) = call.run_reference()
    wrong = right.copy()
    at = np.unravel_index(np.argmax(np.nan_to_num(np.abs(right), posinf=0)), right.shape)
    wrong[at] = ~right[at] if name == "qmatmul" else right[at] * 1.002
    with pytest.raises(AssertionError, match=r"^1 of \d+ are off"):
        assert_close((wrong, *others), (right, *others), call)
