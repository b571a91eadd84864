"""`dy`, `wrt` and `out`, which every gradient treats alike."""

import numpy as np
import pytest

from fastconv import grad

pytestmark = pytest.mark.any_isa

DY, A, B = np.ones((2, 4)), np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)
DA, DB = DY @ B.T, A.T @ DY


def test_a_name_gives_an_array_and_a_tuple_gives_a_tuple():
    np.testing.assert_array_equal(grad.matmul(DY, A, B), DA, strict=True)
    (db,) = grad.matmul(DY, A, B, wrt=("b",))
    np.testing.assert_array_equal(db, DB, strict=True)
    assert [d.shape for d in grad.matmul(DY, A, B, wrt=("b", "a"))] == [B.shape, A.shape]
    assert grad.matmul(DY, A, B, wrt=()) == ()


def test_a_gradient_has_its_arguments_dtype_and_memory_order():
    a = np.asfortranarray(A.astype(">f4"))
    da = grad.matmul(DY, a, B)
    assert (da.dtype, da.flags.f_contiguous) == (np.float32, True)
    assert grad.matmul(DY, np.broadcast_to(0.0, A.shape), B).flags.c_contiguous


def test_out_may_be_an_argument_that_another_gradient_reads():
    a, b = A.copy(), B.copy()
    da, db = grad.matmul(DY, a, b, wrt=("a", "b"), out=(a, b))
    assert da is a
    assert db is b
    np.testing.assert_array_equal(a, DA)
    np.testing.assert_array_equal(b, DB)


def test_outs_may_interleave_but_not_overlap():
    both = np.zeros((3, 8))
    with pytest.raises(ValueError, match="out for a and out for b share memory"):
        grad.matmul(DY, A, B, wrt=("a", "b"), out=(both[:2, :3], both[:, 2:6]))
    assert not both.any()
    da, db = grad.matmul(DY, A, B, wrt=("a", "b"), out=(both[:2, :6:2], both[:, 1::2]))
    np.testing.assert_array_equal(da, DA)
    np.testing.assert_array_equal(db, DB)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"dy": DY.T}, ValueError, r"dy has shape \(4, 2\), but .* \(2, 4\)"),
        ({"dy": 1.0}, ValueError, "broadcast_to"),
        ({"wrt": ("a", "x")}, ValueError, "one of 'a', 'b', 'bias', got 'x'"),
        ({"wrt": ("a", "a")}, ValueError, "once"),
        ({"wrt": ("a", "bias")}, ValueError, "bias is None"),
        ({"wrt": 0}, TypeError, "wrt must be an argument's name"),
        ({"b": B.astype(int)}, TypeError, "b has dtype int64"),
        ({"wrt": ("a",)}, TypeError, "out must be a tuple"),
        ({"b": np.ones((3, 4), np.float32)}, TypeError, "out for b has dtype"),
        ({"precision": "low"}, ValueError, "precision"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(changes, error, message):
    out = np.zeros(A.shape), np.zeros(B.shape)
    with pytest.raises(error, match=message):
        grad.matmul(**{"dy": DY, "a": A, "b": B, "wrt": ("a", "b"), "out": out} | changes)
    assert not any(array.any() for array in out)
