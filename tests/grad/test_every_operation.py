"""What every gradient must pass, on the random calls of its operation."""

from contextlib import nullcontext

import numpy as np
import pytest

import fastconv
from fastconv import grad
from tests.grad.support import (
    DIFFERENTIABLE,
    assert_like,
    assert_matches_a_direction,
    assert_same_bits_at_any_thread_count,
)
from tests.memory import guarded
from tests.operations import OPERATIONS, draw
from tests.processes import run_python
from tests.routes import small_blocks
from tests.support import FLOATS
from tests.views import VIEWS

every_gradient = pytest.mark.parametrize(
    "name", [name for name in grad.__all__ if name in OPERATIONS]
)


def backward(name, seed, dtype, large=False):
    """The arguments of a gradient, with `dy`, and all that `wrt` may name."""
    call = draw(name, seed, large=large, dtype=dtype)
    if "precision" in call.arguments:  # its own errors would hide those of a gradient
        call = call.changed(precision="highest")
    y = call.run()[0]
    dy = np.empty_like(y)
    dy[...] = np.random.default_rng(seed).standard_normal(y.shape)
    return call.changed(dy=dy), tuple(key for key in DIFFERENTIABLE if key in call.arrays)


def run(call, wrt, out=None):
    return getattr(grad, call.name)(**call.arguments, wrt=wrt, out=out)


def widened(array):
    return array if array.dtype.kind in "iu" else array.astype(np.float64)


@every_gradient
def test_float64_matches_the_reference(rng, name):
    for seed in range(6):
        call, wrt = backward(name, seed, np.float64)
        arguments = dict(call.arguments)
        arguments.pop("return_indices", None)
        dy, indices = arguments.pop("dy"), arguments.get("indices")
        if indices is not None:  # each cell at most once, since only the last value stays
            planes = np.moveaxis(indices, -1 if arguments["channels_last"] else 1, 1)
            planes[...] = 2 * rng.permutation(planes[0, 0].size).reshape(planes.shape[2:]) - 1
        for key in wrt:
            with small_blocks() if seed % 2 else nullcontext():
                assert_matches_a_direction(rng, name, dy, arguments, key)


@every_gradient
def test_narrow_floats_match_float64(name):
    for seed, dtype in enumerate([FLOATS[0], FLOATS[0], *FLOATS[2:]] * 2):
        call, wrt = backward(name, seed, dtype, large=seed == 0)
        call = (
            call.changed(fill=0) if "fill" in call.arguments else call
        )  # it moves points by dtype
        with small_blocks() if seed > 3 else nullcontext():
            results = run(call, wrt)
        for result, expected in zip(results, run(call.converted(widened), wrt)):
            assert result.dtype == dtype
            assert_like(result, expected)


@every_gradient
def test_views_are_read_and_written_where_they_lie(name):
    """Each array touches a forbidden page."""
    for seed, view in enumerate(VIEWS):
        call, wrt = backward(name, seed, FLOATS[seed % 2])
        expected = run(call, wrt)
        side = ("start", "end")[(seed + len(name)) % 2]
        out = tuple(guarded(view(np.full_like(result, 77)), side, True) for result in expected)
        views = call.converted(view).converted(lambda array, side=side: guarded(array, side))
        with small_blocks(4) if seed % 3 == 0 else nullcontext():
            assert all(got is given for got, given in zip(run(views, wrt, out), out))
            mixed = run(call.converted(view, "dy"), wrt)
        for got, result in zip((*out, *mixed), expected * 2):
            assert_like(got, result)


@every_gradient
def test_threads_change_no_bit(name):
    call, wrt = backward(name, 1, np.float64, large=True)
    assert_same_bits_at_any_thread_count(lambda: run(call, wrt))


@pytest.mark.any_isa
@every_gradient
def test_a_gradient_has_the_memory_order_of_its_argument(name):
    call, wrt = backward(name, 0, np.float32)
    for result in run(call.converted(np.asfortranarray), wrt):
        assert result.flags.f_contiguous


@pytest.mark.any_isa
@every_gradient
def test_a_wrong_dy_or_an_integer_argument_is_refused(name):
    call, (first, *_) = backward(name, 0, np.float32)
    with pytest.raises(ValueError, match="dy has shape"):
        run(call.converted(lambda dy: dy[None], "dy"), first)
    with pytest.raises(TypeError, match="only floats have gradients"):
        run(call.converted(lambda array: array.astype(np.int32), first), first)


@pytest.mark.any_isa
@every_gradient
def test_an_empty_batch_has_gradients_of_zero(name):
    call, wrt = backward(name, 0, np.float32)
    if "x" in wrt:
        batched = [key for key in ("x", "dy", "residual", "indices") if key in call.arrays]
        call = call.converted(lambda array: array[:0], *batched)
        for key, result in zip(wrt, run(call, wrt)):
            assert result.shape == call.arguments[key].shape
            assert not result.any()


@pytest.mark.any_isa
def test_every_float_operation_has_a_gradient():
    assert {name for name in OPERATIONS if name.islower()} - set(grad.__all__) == {"qmatmul"}


@pytest.mark.any_isa
def test_gradients_are_loaded_on_first_use():
    run_python(
        """
        import sys, fastconv

        assert "fastconv.grad" not in sys.modules
        assert fastconv.grad.conv1d([1.0], [0.0], [2.0]) == [2]
        """
    )
    with pytest.raises(AttributeError, match="gradient"):
        _ = fastconv.gradient
