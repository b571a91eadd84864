"""A gradient refuses the odd arguments that its operation refuses, and takes the others.

``python -m tests.grad.test_fuzz FIRST LAST`` tries other seeds.
"""

import itertools
import sys
import warnings

import numpy as np
import pytest

from fastconv import grad
from tests.grad.support import DIFFERENTIABLE
from tests.memory import spare_memory
from tests.operations import OPERATIONS
from tests.processes import linux_only, run_python
from tests.support import FLOATS
from tests.test_fuzz import LARGEST_CHECKED, odd_call

# Those that are linear in x, but for a constant.
LINEAR = ("conv", "avg_pool", "sample")


def check(call, rng):
    gradient = getattr(grad, call.name)
    wrt = tuple(
        key for key, a in call.arrays.items() if key in DIFFERENTIABLE and a.dtype in FLOATS
    )
    try:
        y = call.run()[0]
    except (TypeError, ValueError):
        with pytest.raises((TypeError, ValueError)):
            gradient(np.zeros(()), **call.arguments, wrt=wrt)
        return
    if y.dtype in FLOATS and y.size <= LARGEST_CHECKED:
        dy = rng.standard_normal(y.shape)
        for key, result in zip(wrt, gradient(dy, **call.arguments, wrt=wrt)):
            assert result.shape == call.arguments[key].shape
        if "x" in wrt and any(word in call.name for word in LINEAR):
            check_adjoint(call.converted(lambda x: rng.standard_normal(x.shape), "x"), dy)


def check_adjoint(call, dy):
    call = call.changed(**{key: None for key in ("clip", "dtype") if key in call.arguments})
    dx = getattr(grad, call.name)(dy, **call.arguments)
    y, constant = call.run()[0], call.converted(np.zeros_like, "x").run()[0]
    if np.isfinite(y).all() and np.isfinite(dx).all():
        error = np.sum(dx * call.arguments["x"]) - np.sum(dy * (y - constant))
        assert abs(error) <= 1e-9 * (np.abs(y).sum() + np.abs(dx).sum())


def fuzz(seeds):
    warnings.simplefilter("ignore", RuntimeWarning)  # casts of the odd values
    with spare_memory(2**27):
        for seed, name in itertools.product(seeds, sorted({*grad.__all__} & {*OPERATIONS})):
            call = odd_call(name, seed)
            print(seed, call, flush=True)  # the last line tells what failed, crashed or hung
            try:
                check(call, np.random.default_rng(seed))
            except MemoryError:
                continue


@linux_only
@pytest.mark.any_isa
def test_odd_arguments():
    code = "from tests.grad.test_fuzz import fuzz; fuzz(range(100))"
    run_python(code, MALLOC_ARENA_MAX="1", OMP_NUM_THREADS="2")


if __name__ == "__main__":
    fuzz(range(int(sys.argv[1]), int(sys.argv[2])))
