"""SciPy's ``ndimage`` for warps and blurs, and its FFT for long kernels."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy
from scipy import fft, ndimage, signal

from bench.contenders import Call
from bench.contenders.pixels import pixel_matrix
from bench.kinds import Affine, Arrays, Blur, LongFilter, Workload
from bench.timing import fastest

VERSION = scipy.__version__

ORDERS = {"nearest": 0, "bilinear": 1}
MODES = {"zeros": "grid-constant", "border": "nearest", "reflection": "reflect"}


def prepare(workload: Workload, inputs: Arrays, threads: int) -> Call:
    if isinstance(workload, LongFilter):
        return long_filter(workload, *inputs, threads)
    return (blur if isinstance(workload, Blur) else warp)(workload, *inputs)


def long_filter(workload: LongFilter, x: np.ndarray, weight: np.ndarray, threads: int) -> Call:
    """The faster of ``fftconvolve`` and ``oaconvolve``. Neither can sum over channels."""

    def call(function: Callable[..., np.ndarray], *arguments: np.ndarray) -> np.ndarray:
        with fft.set_workers(threads):
            return np.ascontiguousarray(function(*arguments))

    if workload.groups and weight.shape[1] > 1:
        return partial(call, workload.by_fft, fft, x, weight)
    axes = tuple(range(-workload.rank, 0))
    kernel = np.flip(weight.swapaxes(0, 1) if workload.groups else weight, axes)
    ways = [partial(way, mode="same", axes=axes) for way in (signal.fftconvolve, signal.oaconvolve)]
    return fastest([partial(call, way, x, kernel) for way in ways])


def blur(workload: Blur, x: np.ndarray) -> Call:
    """Integers go through float32, since SciPy would truncate them after each axis."""

    def call() -> np.ndarray:
        y = np.empty_like(x, np.float32)
        ndimage.gaussian_filter(x, workload.sigma, output=y, mode="mirror", axes=workload.axes)
        return y if x.dtype == y.dtype else np.rint(y, out=y).astype(x.dtype)

    return call


def warp(workload: Affine, x: np.ndarray, theta: np.ndarray) -> Call:
    matrix = pixel_matrix(workload, theta[0])
    linear, offset = matrix[:-1, :-1], matrix[:-1, -1]
    options = {"order": ORDERS[workload.mode], "mode": MODES[workload.padding_mode]}

    def call() -> np.ndarray:
        result = np.empty_like(x)
        sources, targets = workload.channels_first(x), workload.channels_first(result)
        for plane in np.ndindex(workload.shape[:2]):
            ndimage.affine_transform(
                sources[plane], linear[::-1, ::-1], offset[::-1], output=targets[plane], **options
            )
        return result

    return call
