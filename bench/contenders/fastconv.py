"""fastconv. Like the runtimes, it packs a convolution's weights before the clock starts."""

from functools import partial

import fastconv
from bench.contenders import Call, plain
from bench.jobs import Job, Step
from bench.kinds import Arrays, Conv, ConvTranspose, MatMul, Workload

VERSION = fastconv.__version__


def prepare(workload: Workload, inputs: Arrays, threads: int) -> Call:
    if isinstance(workload, MatMul):
        return product(workload, inputs)
    if isinstance(workload, Conv):
        x, weight, bias = inputs
        kind = fastconv.ConvTranspose if isinstance(workload, ConvTranspose) else fastconv.Conv
        layer = kind(weight, bias, **workload.options, channels_last=workload.channels_last)
        return partial(layer, x)
    return plain.prepare(workload, inputs, threads)


def step(job: Job, constants: Arrays, threads: int) -> Step:
    return fastconv.Conv(*constants) if job.op == "conv1d" else job.step(fastconv, *constants)


def product(workload: MatMul, inputs: Arrays) -> Call:
    if workload.views:
        views = (array.transpose(order) for array, order in zip(inputs, workload.orders()))
        return partial(fastconv.matmul, *views)
    axes = workload.axes and fastconv.MatMulAxes(*workload.axes)
    return partial(fastconv.matmul, *inputs, axes=axes)
