"""The expected results come from fastconv, so the reference, which shares no code, checks them."""

import numpy as np
import pytest

import fastconv
from fastconv import reference
from fastconv._core.isa import supported
from fastconv.testing import cases
from fastconv.testing._ops import GRAD, OPS

FORWARD = [op for op in OPS if not op.startswith(GRAD)]


@pytest.mark.any_isa
@pytest.mark.parametrize("op", FORWARD)
def test_the_reference_passes(op):
    """float64 has every shape and layout, and other dtypes differ in their small cases."""
    for case in cases(op):
        operands = case._source.operands
        if "adaptive_max" in op and np.prod(case.options["output_size"]) > 10**4:
            continue  # the reference visits these windows one by one
        if "float64" in case.id or all(isinstance(array, np.ndarray) for array in operands):
            case.check(reference)


@pytest.mark.parametrize("op", OPS)
def test_fastconv_passes(op):
    """The dtypes take turns at the cases, and so do the instruction sets."""
    by_label = {}
    for case in cases(op):
        by_label.setdefault(case.id.split("-")[2], []).append(case)
    share = list(by_label.values())[supported.index(fastconv.get_isa()) :: len(supported)]
    for turn, alike in enumerate(share):
        alike[turn % len(alike)].check(fastconv)
