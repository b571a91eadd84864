"""The expected results come from fastconv, so the reference, which shares no code, checks them."""

import re

import numpy as np
import pytest

import fastconv
from fastconv import reference
from fastconv._core.isa import supported
from fastconv.testing import cases
from fastconv.testing._ops import GRAD, OPS

pytestmark = pytest.mark.usefixtures("few_mixes")

FORWARD = [op for op in OPS if not op.startswith(GRAD)]
_EVERY_FEW, _MOST_ELEMENTS = 5, 4000  # of the gradients' cases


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


@pytest.mark.any_isa
@pytest.mark.parametrize("op", FORWARD)
def test_gradients_are_adjoint_to_the_reference(op, rng):
    """A step in one argument changes sum(dy * y) by sum(gradient * step)."""
    for case in cases(GRAD + op, "float64")[::_EVERY_FEW]:
        (dy, *arrays), options = case.args, dict(case.options)
        names, wrt = OPS[op].arrays, options.pop("wrt", OPS[op].arrays[0])
        if case.corner or max(array.size for array in case.args) > _MOST_ELEMENTS:
            continue
        argument = arrays[names.index(wrt)]
        is_linear = wrt != "grid" and "max_pool" not in op
        step = rng.standard_normal(argument.shape) * (1 if is_linear else 1e-9)
        if wrt == "grid":  # a slope jumps at each pixel, and there the tolerance is wide
            step *= case.tolerance < 1e-6
        results = []
        for moved in (argument + step, argument - step):
            arrays[names.index(wrt)] = moved
            results.append(getattr(reference, op)(*arrays, **options))
        changes, terms = dy * (results[0] - results[1]) / 2, case.expected * step
        rounding = 1e-13 * np.abs(dy * results[0]).sum() + 1e-13 * np.abs(terms).sum()
        allowed = rounding / 30 + 1e-4 * np.linalg.norm(terms) if not is_linear else rounding
        assert abs(changes.sum() - terms.sum()) <= allowed, case


@pytest.mark.parametrize("op", OPS)
def test_fastconv_passes(op):
    """The dtypes take turns at the cases, and so do the instruction sets."""
    by_label = {}
    for case in cases(op):
        by_label.setdefault(re.sub(r"(mix_.*\d)_\D+$", r"\1", case.id.split("-")[2]), []).append(
            case
        )
    share = list(by_label.values())[supported.index(fastconv.get_isa()) :: len(supported)]
    for turn, alike in enumerate(share):
        alike[turn % len(alike)].check(fastconv)
