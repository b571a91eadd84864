import numpy as np
import pytest

from fastconv import MatMulAxes, grad
from fastconv.grad import _sums
from tests.grad.support import (
    assert_adjoint,
    assert_matches_finite_differences,
    assert_same_bits_at_any_thread_count,
    random_dy,
)
from tests.support import FLOATS, random_array, scratch_per_thread

# The shapes of a, b and the bias, and the axes.
PRODUCTS = [
    ((3, 4), (4, 5), (5,), None),
    ((4,), (4,), (), None),
    ((4,), (2, 4, 3), (2, 1), None),
    ((2, 3, 4), (4,), (3,), None),
    ((2, 1, 3, 4), (3, 4, 2), (3, 1, 1), None),
    ((2, 1, 2, 1, 2, 3), (2, 1, 2, 3, 2), (1,), None),
    ((4, 2, 3), (5, 4), (3, 1, 5), MatMulAxes(2, 0, 1, 0, 0, 2)),
    ((0, 3, 4), (4, 2), (2,), None),
    ((3, 0), (0, 2), (3, 2), None),
]


def arguments_of(rng, product, dtype=np.float64):
    *shapes, axes = product
    arrays = [np.asarray(rng.standard_normal(shape)).astype(dtype) for shape in shapes]
    return dict(zip(("a", "b", "bias"), arrays), axes=axes)


@pytest.mark.any_isa
@pytest.mark.parametrize("clip", [None, (-0.5, 1)])
@pytest.mark.parametrize("product", PRODUCTS, ids=str)
def test_finite_differences(rng, product, clip):
    arguments = arguments_of(rng, product) | {"clip": clip}
    dy = random_dy(rng, "matmul", arguments)
    for wrt in ("a", "b", "bias"):
        assert_matches_finite_differences("matmul", dy, arguments, wrt)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    "product",
    [((7, 1, 33, 20), (5, 20, 17), (5, 1, 17), None), ((3, 2), (300, 2, 99), (3, 1), None)],
    ids=str,
)
def test_the_adjoint_identity(rng, product, dtype):
    arguments = arguments_of(rng, product, dtype)
    dy = random_dy(rng, "matmul", arguments)
    for wrt in ("a", "b", "bias"):
        assert_adjoint(rng, "matmul", dy, arguments, wrt)


def test_a_clip_passes_none_where_it_clipped():
    a = np.array([[-1.0], [0.0], [1.0], [2.0], [3.0], [np.nan]])
    da = grad.matmul(np.full((6, 1), np.inf), a, [[1.0]], clip=(0, 2))
    assert da.ravel().tolist() == [0, np.inf, np.inf, np.inf, 0, 0]


def test_a_clip_is_judged_before_the_result_is_rounded():
    a, b = np.array([[1, 2**-12]], np.float16), np.ones((2, 1), np.float16)
    assert not grad.matmul([[1]], a, b, clip=(None, 1)).any()


def test_the_other_operand_and_dy_may_hold_integers():
    da = grad.matmul([[1, 2]], np.zeros((1, 1), np.float32), np.array([[3, 4]], np.uint8))
    np.testing.assert_array_equal(da, np.array([[11]], np.float32), strict=True)


@pytest.mark.any_isa
@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float64])
@pytest.mark.parametrize("product", PRODUCTS, ids=str)
def test_tiles_and_parts_leave_no_seam(monkeypatch, rng, product, dtype):
    arguments = arguments_of(rng, product, np.float32)
    arguments["b"] = rng.integers(100, size=product[1]).astype(dtype)
    dy = rng.integers(100, size=random_dy(rng, "matmul", arguments).shape).astype(dtype)
    wide = arguments | {"b": arguments["b"].astype(np.float64)}
    expected = grad.matmul(dy.astype(np.float64), **wide, wrt=("a", "bias"))
    monkeypatch.setattr(_sums, "TILE_SIDE", 2)
    monkeypatch.setattr(_sums, "LONGEST_SUM", 3)
    for got, right in zip(grad.matmul(dy, **arguments, wrt=("a", "bias")), expected):
        np.testing.assert_array_equal(got, right, strict=True)


@pytest.mark.any_isa
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("a", "b", "dy_dtype", "b_dtype"),
    [
        ((1500, 1500), (40, 1500, 16), "f4", "f4"),
        ((2000, 1500), (1500, 4), "f8", "f4"),
        ((4000, 4), (4, 2000), "i1", "f4"),
        ((4000, 4), (4, 2000), "i1", "i1"),
    ],
    ids=str,
)
def test_scratch_stays_within_its_limit(set_threads, a, b, dy_dtype, b_dtype):
    set_threads(1)
    a, b = np.broadcast_to(np.float32(0), a), np.ones(b, b_dtype)
    dy = np.ones((*b.shape[:-2], len(a), b.shape[-1]), dy_dtype)
    assert scratch_per_thread(lambda: grad.matmul(dy, a, b)) < 8e6


def test_long_sums_stay_accurate():
    a, b = np.ones((1000, 1000, 2), np.float32), np.ones((2, 3), np.float32)
    dy = np.full((1000, 1000, 3), 0.1, np.float32)
    for gradient in grad.matmul(dy, a, b, bias=b[0], wrt=("b", "bias")):
        np.testing.assert_allclose(gradient, 1e5, 1e-5)


def test_threads_change_no_bit(rng):
    a, b = (random_array(rng, shape, np.float32) for shape in [(40, 500, 48), (48, 40)])
    dy = random_array(rng, (40, 500, 40), np.float32)
    assert_same_bits_at_any_thread_count(
        lambda: grad.matmul(dy, a, b, bias=b[0], wrt=("a", "b", "bias"))
    )
