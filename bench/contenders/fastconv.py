"""fastconv. Like the runtimes, it packs a convolution's weights before the clock starts."""

import importlib
from functools import partial

import numpy as np

import fastconv
from bench.contenders import Call, plain
from bench.kinds import (
    Arrays,
    Conv,
    ConvTranspose,
    Gradient,
    Job,
    LongFilter,
    MatMul,
    ResNet50,
    Workload,
)
from bench.kinds.jobs import Step
from bench.kinds.network import Layer

VERSION = fastconv.__version__


def prepare(workload: Workload, inputs: Arrays, threads: int, **precision: str) -> Call:
    match workload:
        case MatMul():
            return product(workload, inputs, **precision)
        case Conv():
            x, weight, bias = inputs
            kind = fastconv.ConvTranspose if isinstance(workload, ConvTranspose) else fastconv.Conv
            options = workload.options | {"channels_last": workload.channels_last} | precision
            return partial(kind(weight, bias, **options), x)
        case LongFilter():  # the peers transform the kernel on each call too
            return partial(getattr(fastconv, workload.op), *inputs, **workload.options, **precision)
        case ResNet50():
            return partial(network(workload, **precision), *inputs)
        case Gradient():
            return partial(workload.call, importlib.import_module("fastconv.grad"), inputs)
    return plain.prepare(workload, inputs, threads)


def step(job: Job, constants: Arrays, threads: int) -> Step:
    return fastconv.Conv(*constants) if job.op == "conv1d" else job.step(fastconv, *constants)


def product(workload: MatMul, inputs: Arrays, **precision: str) -> Call:
    if workload.views:
        views = (array.transpose(order) for array, order in zip(inputs, workload.orders()))
        return partial(fastconv.matmul, *views, **precision)
    axes = workload.axes and fastconv.MatMulAxes(*workload.axes)
    return partial(fastconv.matmul, *inputs, axes=axes, **precision)


def network(workload: ResNet50, **precision: str) -> Step:
    layout = {"channels_last": workload.channels_last}

    def conv(layer: Layer, weight: np.ndarray, bias: np.ndarray) -> fastconv.Conv:
        window = {"stride": layer.stride, "padding": layer.kernel // 2}
        clip = (0, None) if layer.relu else None
        return fastconv.Conv(weight, bias, **window, clip=clip, **layout, **precision)

    return workload.build(conv, lambda x: fastconv.max_pool2d(x, *workload.POOL, **layout))
