"""The covering designs reach faults that need several things at once."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import fastconv as fc
from fastconv.testing import _memory, cases
from fastconv.testing._design import covering

pytestmark = pytest.mark.any_isa


def test_a_design_has_every_pair_and_most_triples():
    factors = dict.fromkeys("abcdefgh", (0, 1, 2, 3))
    rows = covering("a name", 100, lambda row: row.size, {"size": (1, 10**9)}, factors)
    assert {row.size for row in rows} == {1}
    for count, share in ((2, 1), (3, 0.8)):
        groups = list(itertools.combinations(factors, count))
        met = {(names, *(vars(row)[name] for name in names)) for row in rows for names in groups}
        assert len(met) >= share * len(groups) * 4**count


def test_the_seed_changes_no_call():
    first, second = (
        [(case.id, case.options, case._source.operands[0].shape) for case in chosen]
        for chosen in (cases("avg_pool1d", "f4", seed) for seed in (0, 1))
    )
    assert first == second


def describe(case):
    x, *others = case._source.operands
    idle = {"stride": (1, 1), "dilation": (1, 1), "padding": (0, 0), "groups": 1, "mode": ""}
    w = others[0].shape if others else None
    return SimpleNamespace(**idle | case.options, x=x.shape, w=w, layout=x.layout)


def is_dense_3_by_3(c):
    return c.w[2:] == (3, 3) and c.stride == c.dilation == (1, 1) and c.groups == 1


@pytest.mark.parametrize(
    ("op", "paths"),
    [
        (
            "conv2d",
            [
                lambda c: is_dense_3_by_3(c) and c.x[1] % 8 == 0 and c.x[3] > 64,
                lambda c: c.groups == c.x[1] > 16 and c.w[2:] == (5, 5) and c.stride == (2, 2),
                lambda c: c.groups > 1 and c.w[1] > 1 and c.w[0] // c.groups % 16 > 8,
                lambda c: c.layout is _memory.shifted and c.x[3] % 4 == 0,
                lambda c: c.layout is _memory.narrowed and c.x[0] > 1,
            ],
        ),
        (
            "matmul",
            [
                lambda c: len(c.x) > 2 and c.x[-1] > 1024 and c.x[-1] % 256,
                lambda c: len(c.x) > 2 and c.x[0] > 1 and c.layout is _memory.expanded,
                lambda c: c.x == c.w and c.x[-1] > 64,
            ],
        ),
        (
            "max_pool2d",
            [
                lambda c: min(c.kernel_size) >= 5 and c.stride == (1, 1) and c.x[3] > 32,
                lambda c: max(c.dilation) > 1 and {"ceil_mode", "return_indices"} <= set(vars(c)),
            ],
        ),
        (
            "interpolate",
            [
                lambda c: c.mode == "bicubic" and c.layout is _memory.channels_last and c.x[1] == 3,
                lambda c: c.mode == "nearest-exact" and len(c.x) == 5 and c.x[0] > 2,
            ],
        ),
    ],
)
def test_a_fault_on_a_narrow_path_is_found(op, paths):
    """On its path, the kernel gets one element of its last tile wrong."""
    mixes = [(case, describe(case)) for case in cases(op, "float32") if "mix_" in case.id]
    for takes_path in paths:
        case = next(case for case, call in mixes if takes_path(call) and not case.corner)
        result = getattr(fc, op)(*case.args, **case.options)
        case.check_result(result)
        values = result[0] if isinstance(result, tuple) else result
        values.flat[-1] = np.nan_to_num(values.flat[-1]) + 1
        with pytest.raises(AssertionError, match="are off"):
            case.check_result(result)


def summed_area(x):
    sums = np.pad(x, [(0, 0), (0, 0), (1, 0), (1, 0)])
    return sums.cumsum(2).cumsum(3)


@pytest.mark.parametrize("op", ["avg_pool2d", "adaptive_avg_pool2d"])
def test_an_integral_image_for_wide_windows_is_found(op):
    """Its differences round each cell to the precision of the sum before it."""

    def pool(x, **options):
        return getattr(fc, op)(np.diff(np.diff(summed_area(x), axis=2), axis=3), **options)

    def is_wide(case):
        if op == "avg_pool2d":
            return min(case.options["kernel_size"]) >= 7 and describe(case).stride == (1, 1)
        return min(np.divide(describe(case).x[2:], case.options["output_size"])) >= 3

    case = next(c for c in cases(op, "float32") if c.id.endswith("outliers") and is_wide(c))
    case.check(fc)
    with pytest.raises(AssertionError, match="are off"):
        case.check(pool)


@pytest.mark.parametrize("name", ["shifted", "pitched", "narrowed", "expanded", "flipped"])
def test_a_layout_survives_a_copy(name, rng):
    x = rng.random((1, 3, 4, 5)).repeat(2, 0)
    laid_out = getattr(_memory, name)(x)
    copy = _memory.duplicate(laid_out)
    assert copy.strides == laid_out.strides and not np.shares_memory(copy, laid_out)
    assert _memory.offset(copy) == _memory.offset(laid_out)
    np.testing.assert_array_equal(copy, x)
