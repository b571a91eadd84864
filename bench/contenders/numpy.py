"""NumPy: its BLAS for products, and strided slices for windows that tile the image."""

import itertools
from functools import reduce

import numpy as np

from bench.contenders import Call
from bench.kinds import Arrays, Conv, GlobalAverage, MatMul, MaxPool, Pool, Workload
from bench.kinds.jobs import Job, Step

VERSION = np.__version__

# BLAS has none of these types, and casting beats NumPy's own loops many times over.
BLAS_TYPES = {"float16": "float32", "bfloat16": "float32", "int8": "float64", "uint8": "float64"}


def prepare(workload: Workload, inputs: Arrays, threads: int) -> Call:
    if isinstance(workload, Conv):
        return correlation(workload, *inputs)
    return (product if isinstance(workload, MatMul) else pool)(workload, *inputs)


def step(job: Job, constants: Arrays, threads: int) -> Step:
    if job.op != "matmul":
        raise NotImplementedError("only products")
    (b,) = constants
    return lambda x: np.matmul(x, b)


def correlation(workload: Conv, x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> Call:
    if workload.options != {"padding": weight.size - 1}:
        raise NotImplementedError("only one signal, with full padding")
    return lambda: (np.correlate(x[0, 0], weight[0, 0], "full") + bias)[None, None]


def product(workload: MatMul, a: np.ndarray, b: np.ndarray) -> Call:
    a_order, b_order, c_order = workload.orders()
    a, b = a.transpose(a_order), b.transpose(b_order)
    if wide := BLAS_TYPES.get(workload.dtype.name):
        return lambda: (a.astype(wide) @ b.astype(wide)).astype(workload.result_dtype)
    if workload.axes is None:
        return lambda: a @ b
    if c_order == (1, 0):
        return lambda: b.T @ a.T
    return lambda: np.ascontiguousarray((a @ b).transpose(c_order))


def pool(workload: Pool, x: np.ndarray) -> Call:
    if set(workload.options) != {"kernel_size"} and not isinstance(workload, GlobalAverage):
        raise NotImplementedError("only windows that tile the image")
    first = 1 if workload.channels_last else 2
    if not isinstance(workload, MaxPool) and workload.kernel == workload.shape[2:]:
        return lambda: x.mean(tuple(range(first, first + workload.rank)), keepdims=True)
    per_axis = [
        [slice(tap, length // size * size, size) for tap in range(size)]
        for length, size in zip(workload.shape[2:], workload.kernel)
    ]
    taps = [x[(slice(None),) * first + index] for index in itertools.product(*per_axis)]
    if isinstance(workload, MaxPool):
        return lambda: reduce(np.maximum, taps)
    return lambda: reduce(np.add, taps) / len(taps)
