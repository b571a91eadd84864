"""What a gradient is judged by. `name` is an operation, and `arguments` are its keywords."""

import numpy as np

import fastconv
from fastconv import grad, reference
from tests.support import epsilon

DIFFERENTIABLE = ("x", "weight", "bias", "residual", "grid", "theta", "a", "b")


def _widened(arguments):
    return {
        key: value.astype(np.float64)
        if isinstance(value, np.ndarray) and value.dtype.kind not in "iub"
        else value
        for key, value in arguments.items()
        if key != "dtype"
    }


def _loss(name, dy, arguments):
    return np.sum(dy.astype(np.float64) * getattr(reference, name)(**arguments))


def random_dy(rng, name, arguments):
    """Normal values, with the shape and dtype of the operation's result."""
    y = getattr(fastconv, name)(**arguments)
    return np.asarray(rng.standard_normal(y.shape)).astype(y.dtype)


def finite_differences(name, dy, arguments, wrt, step=1e-6):
    """The whole gradient, from the reference in float64, at two calls for each element."""
    arguments = _widened(arguments)
    argument = arguments[wrt]
    gradient = np.empty(argument.shape)
    for index in np.ndindex(argument.shape):
        value, losses = argument[index], []
        for shift in (step, -step):
            argument[index] = value + shift
            losses.append(_loss(name, dy, arguments))
        argument[index] = value
        gradient[index] = (losses[0] - losses[1]) / (2 * step)
    return gradient


def assert_matches_finite_differences(name, dy, arguments, wrt, step=1e-6):
    got = getattr(grad, name)(dy, **arguments, wrt=wrt)
    assert (got.shape, got.dtype.name) == (arguments[wrt].shape, arguments[wrt].dtype.name)
    expected = finite_differences(name, dy, arguments, wrt, step)
    summing = epsilon(np.float64 if got.itemsize == 8 else np.float32)
    allowed = (1e-7 + 16 * summing) * np.abs(expected).max(initial=1)
    np.testing.assert_allclose(got.astype(float), expected, epsilon(got.dtype), allowed)


def assert_adjoint(rng, name, dy, arguments, wrt):
    """For an operation f that is affine in `wrt`: sum(dy * (f(v) - f(0))) == sum(gradient * v)."""
    got = getattr(grad, name)(dy, **arguments, wrt=wrt)
    assert (got.shape, got.dtype.name) == (arguments[wrt].shape, arguments[wrt].dtype.name)
    wide, v = _widened(arguments), np.asarray(rng.standard_normal(got.shape))
    losses = [_loss(name, dy, wide | {wrt: value}) for value in (v, np.zeros(got.shape))]
    terms = got.astype(float) * v
    summing = epsilon(np.float64 if got.itemsize == 8 else np.float32)
    # The elements' errors are independent, so they add up as squares.
    allowed = (2 * epsilon(got.dtype) + 32 * summing) * np.sqrt(np.sum(terms**2))
    allowed += 1e-13 * (np.abs(terms).sum() + np.abs(losses).sum() + dy.size)
    assert abs(terms.sum() - (losses[0] - losses[1])) <= allowed + 4 * summing


def assert_matches_a_direction(rng, name, dy, arguments, wrt, step=1e-8):
    """For float64 arguments of any size: the derivative along one random direction."""
    got, at = getattr(grad, name)(dy, **arguments, wrt=wrt), arguments[wrt]
    assert (got.shape, got.dtype.name) == (at.shape, "float64")
    v, wide = rng.standard_normal(at.shape), _widened(arguments)
    ahead, behind = (getattr(reference, name)(**wide | {wrt: at + h * v}) for h in (step, -step))
    known = np.isfinite(ahead)  # an empty window's result is no function of anything
    terms = dy[known] * (ahead[known] - behind[known]) / (2 * step)
    noise = np.linalg.norm(terms) + np.linalg.norm(ahead[known])
    assert abs(np.sum(got * v) - terms.sum()) <= 1e-6 * noise, (wrt, name)


def assert_like(got, expected):
    """Within the rounding of `got`, and of float32 sums unless it is float64."""
    summing = epsilon(np.float64 if got.itemsize == 8 else np.float32)
    expected = expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(
        got.astype(float), expected, epsilon(got.dtype), 32 * summing * largest
    )


def assert_same_bits_at_any_thread_count(call):
    """`call` returns an array, or a tuple of them. It must be large enough to be shared out."""
    seen = set()
    try:
        for threads in (1, 2, 3, 16):
            fastconv.set_num_threads(threads)
            results = call()
            results = results if isinstance(results, tuple) else (results,)
            seen.add(b"".join(result.tobytes() for result in results))
    finally:
        fastconv.set_num_threads(None)
    assert len(seen) == 1
