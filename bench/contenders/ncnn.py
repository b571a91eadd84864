"""ncnn's convolutions, in float32 throughout, one image of a batch at a time."""

import ncnn
import numpy as np

from bench.contenders import Call
from bench.kinds import Arrays, Conv, ConvTranspose

VERSION = ncnn.__version__

NARROW = ["fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"]
# For each rank, the Permute layer's order that moves the channels first, and the one back.
PERMUTES = {1: (1, 1), 2: (4, 3), 3: (18, 9)}


def prepare(workload: Conv, inputs: Arrays, threads: int) -> Call:
    x, weight, bias = inputs
    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in NARROW:
        setattr(net.opt, f"use_{option}", False)
    if isinstance(workload, ConvTranspose):
        weight = weight.reshape(workload.groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    weights = bytes(4) + weight.tobytes() + bias.tobytes()  # a tag of zero means float32
    layers = [convolution(workload)]
    if workload.channels_last:
        there, back = PERMUTES[workload.rank]
        layers = [("Permute", {0: there}), *layers, ("Permute", {0: back})]
    if net.load_param_mem(describe(layers)) or net.load_model_mem(weights):
        raise NotImplementedError("the model does not load")

    def run(image: np.ndarray) -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("0", ncnn.Mat(image))
            return np.asarray(extractor.extract(str(len(layers)))[1])

    def call() -> np.ndarray:
        return np.ascontiguousarray(run(x[0]))[None] if len(x) == 1 else np.stack([*map(run, x)])

    call.weights = weights  # the net only points at them
    return call


def convolution(workload: Conv) -> tuple[str, dict[int, int]]:
    """Return the layer's type and its numbered parameters."""
    transposed = isinstance(workload, ConvTranspose)
    kind = "Deconvolution" if transposed else "Convolution"
    kind += "DepthWise" * (workload.groups > 1) + f"{workload.rank}D" * (workload.rank != 2)
    size = int(np.prod(workload.weight))
    parameters = {0: workload.out_channels(), 5: 1, 6: size, 7: workload.groups}
    per_axis = {  # the numbers for the width, the height and the depth
        (1, 11, 21): workload.weight[2:],
        (2, 12, 22): workload.per_axis("dilation", 1),
        (3, 13, 23): workload.per_axis("stride", 1),
        (4, 14, 24): workload.per_axis("padding", 0),
        (15, 16, 17): workload.per_axis("padding", 0),
    }
    if transposed:
        per_axis[18, 19, 20] = workload.per_axis("output_padding", 0)
    for numbers, values in per_axis.items():
        parameters.update(zip(numbers, values[::-1]))
    return kind, parameters


def describe(layers: list[tuple[str, dict[int, int]]]) -> str:
    """Return a chain of layers in ncnn's text format. The values between them are numbered."""
    lines = ["7767517", f"{len(layers) + 1} {len(layers) + 1}", "Input input 0 1 0"]
    for index, (kind, parameters) in enumerate(layers):
        settings = " ".join(f"{number}={value}" for number, value in parameters.items())
        lines.append(f"{kind} layer{index} 1 1 {index} {index + 1} {settings}")
    return "\n".join(lines) + "\n"
