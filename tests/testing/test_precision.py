"""At high precision, honest kernels that multiply less pass, and faulty ones do not."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import fastconv
from fastconv.testing import Case, cases, check_backend

pytestmark = [pytest.mark.any_isa, pytest.mark.usefixtures("few_mixes")]


def toom_cook(points, taps):
    """Return the matrices for the inputs, the weights and the outputs, with infinity last."""

    def evaluation(count):
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    size = len(points) + 1
    matrices = np.linalg.inv(evaluation(size)).T, evaluation(taps), evaluation(size - taps + 1).T
    return [matrix.astype(np.float32) for matrix in matrices]


def winograd(points, spoil=lambda tiles: tiles):
    inputs, weights, outputs = toom_cook(points, 3)

    def conv2d(x, weight, bias=None, padding=(0, 0)):
        if weight.shape[2:] != (3, 3) or isinstance(padding, str):
            raise NotImplementedError
        step, size = len(outputs), [n + 2 * p - 2 for n, p in zip(x.shape[2:], padding)]
        x = np.pad(x, [(0, 0), (0, 0), *((p, p + -n % step) for p, n in zip(padding, size))])
        tiles = sliding_window_view(x, (step + 2,) * 2, (2, 3))[:, :, ::step, ::step]
        tiles, weight = spoil(inputs @ tiles @ inputs.T), weights @ weight @ weights.T
        y = outputs @ np.einsum("nchwij,ocij->nohwij", tiles, weight, optimize=True) @ outputs.T
        y = y.swapaxes(3, 4).reshape(*y.shape[:2], y.shape[2] * step, -1)[..., : size[0], : size[1]]
        return y if bias is None else y + bias[:, None, None]

    return {"conv2d": conv2d}


def by_fft(short=0):
    def conv1d(x, weight, bias=None, padding=(0,)):
        if x.ndim < 3 or isinstance(padding, str):
            raise NotImplementedError
        x = np.pad(x, [(0, 0), (0, 0), padding * 2])
        size = x.shape[-1] - short
        spectra = np.fft.rfft(x, size), np.fft.rfft(weight, size).conj()
        y = np.fft.irfft(np.einsum("ncf,ocf->nof", *spectra), size)
        y = np.pad(y, [(0, 0), (0, 0), (0, short)])[..., : x.shape[-1] - weight.shape[-1] + 1]
        return y if bias is None else y + bias[:, None]

    return {"conv1d": conv1d}


def through_float16(tiles):
    return tiles.astype(np.float16).astype(np.float32)


@pytest.mark.parametrize(
    ("backend", "is_honest"),
    [
        pytest.param(winograd([0, 1, -1]), True, id="F(2,3)"),
        pytest.param(winograd([0, 1, -1, 2, -2]), True, id="F(4,3)"),
        pytest.param(by_fft(), True, id="FFT"),
        pytest.param(winograd([0, 1, -1], through_float16), False, id="float16 tiles"),
        pytest.param(by_fft(short=1), False, id="a block that wraps"),
    ],
)
def test_kernels_that_multiply_less(backend, is_honest):
    report = check_backend(backend, dtypes="float32", precision="high")
    assert report.ok == is_honest, str(report)
    if not is_honest:
        with pytest.raises(AssertionError, match="are off"):
            exec(report.wrong[0].code, {"backend": backend})


def test_the_default_precision_refuses_them():
    (case,) = (c for c in cases("conv1d", "float32") if c.id.endswith("-layer_whole"))
    case.check(by_fft(), precision="high")
    with pytest.raises(AssertionError, match="are off"):
        case.check(by_fft())


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int32"])
def test_zeros_never_pass(dtype):
    case = cases("matmul", dtype, precision="high")[1]
    case.check(fastconv)
    with pytest.raises(AssertionError, match="are off"):
        case.check_result(np.zeros_like(case.expected, dtype))


def test_the_bound_is_a_share_of_the_largest_result():
    case = Case("matmul", np.float32([[1000], [0.5]]), np.float32([1]))
    case.check_result(np.float32([1000, 0.519]), precision="high")
    with pytest.raises(AssertionError, match="are off"):
        case.check_result(np.float32([1000, 0.521]), precision="high")
    with pytest.raises(ValueError, match="'highest', 'high'"):
        case.check(fastconv, precision="medium")
