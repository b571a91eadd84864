"""A workload as an ONNX model, for ONNX Runtime and OpenVINO."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from bench.kinds import (
    Affine,
    Arrays,
    Conv,
    ConvTranspose,
    MatMul,
    MaxPool,
    Pool,
    ResNet50,
    Sample,
    Shape,
    Spatial,
    Workload,
)
from bench.kinds.network import Layer

GRID_MODES = {"bilinear": "linear", "nearest": "nearest", "bicubic": "cubic"}


class Graph:
    """Collects nodes. Each method returns the name of the value that it adds."""

    def __init__(self) -> None:
        self.nodes, self.constants, self.feeds = [], [], {}

    def feed(self, array: np.ndarray) -> str:
        name = f"input{len(self.feeds)}"
        self.feeds[name] = array
        return name

    def constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"value{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def transpose(self, value: str, order: Shape) -> str:
        return value if list(order) == sorted(order) else self.node("Transpose", value, perm=order)


def build(workload: Workload, inputs: Arrays) -> tuple[bytes, dict[str, np.ndarray]]:
    """Return the serialised model and the arrays to feed it."""
    graph = Graph()
    outputs = (product if isinstance(workload, MatMul) else spatial)(graph, workload, *inputs)

    def declare(name: str, dtype: np.dtype, shape: Shape | None = None) -> Any:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)

    body = helper.make_graph(
        graph.nodes,
        workload.name,
        [declare(name, array.dtype, array.shape) for name, array in graph.feeds.items()],
        list(map(declare, outputs, [workload.result_dtype, np.dtype(np.int64)])),
        graph.constants,
    )
    # bfloat16 convolution came with opset 22; the runtimes' fusions know opset 20 best.
    opset = helper.make_opsetid("", 22 if workload.dtype.name == "bfloat16" else 20)
    model = helper.make_model(body, opset_imports=[opset], ir_version=10)
    return model.SerializeToString(), graph.feeds


def product(graph: Graph, workload: MatMul, a: np.ndarray, b: np.ndarray) -> list[str]:
    a_order, b_order, c_order = workload.orders()
    operands = graph.transpose(graph.feed(a), a_order), graph.transpose(graph.feed(b), b_order)
    op = "MatMulInteger" if workload.dtype.itemsize == 1 else "MatMul"
    return [graph.transpose(graph.node(op, *operands), c_order)]


def spatial(graph: Graph, workload: Spatial, x: np.ndarray, *others: np.ndarray) -> list[str]:
    image, last = graph.feed(x), x.ndim - 1
    if workload.channels_last:
        image = graph.transpose(image, (0, last, *range(1, last)))
    builders = {Conv: conv, Pool: pool, Sample: sample, ResNet50: network}
    add = next(builder for kind, builder in builders.items() if isinstance(workload, kind))
    outputs = add(graph, workload, image, *others)
    if workload.channels_last:
        outputs = [graph.transpose(output, (0, *range(2, last + 1), 1)) for output in outputs]
    return outputs


def window(workload: Spatial, default_stride: int | Shape) -> dict[str, Any]:
    return {
        "strides": workload.per_axis("stride", default_stride),
        "pads": workload.per_axis("padding", 0) * 2,
        "dilations": workload.per_axis("dilation", 1),
    }


def conv(graph: Graph, workload: Conv, image: str, *parameters: np.ndarray) -> list[str]:
    op, attributes = "Conv", window(workload, 1)
    if isinstance(workload, ConvTranspose):
        op, attributes["output_padding"] = "ConvTranspose", workload.per_axis("output_padding", 0)
    constants = map(graph.constant, parameters)
    return [graph.node(op, image, *constants, group=workload.groups, **attributes)]


def pool(graph: Graph, workload: Pool, image: str) -> list[str]:
    options, maximum = workload.options, isinstance(workload, MaxPool)
    attributes = window(workload, workload.kernel)
    attributes |= {"kernel_shape": workload.kernel, "ceil_mode": int(options.get("ceil_mode", 0))}
    if options.get("return_indices"):
        values = graph.node("MaxPool", image, **attributes)
        graph.nodes[-1].output.append("indices")
        return [values, "indices"]
    if workload.kernel == workload.shape[2:] and not any(attributes["pads"]):
        return [graph.node("GlobalMaxPool" if maximum else "GlobalAveragePool", image)]
    if not maximum:
        attributes["count_include_pad"] = int(options.get("count_include_pad", True))
    return [graph.node("MaxPool" if maximum else "AveragePool", image, **attributes)]


def sample(graph: Graph, workload: Sample, image: str, points: np.ndarray) -> list[str]:
    align = {"align_corners": int(workload.align_corners)}
    grid = graph.feed(points.astype(np.float64) if workload.dtype == np.float64 else points)
    if isinstance(workload, Affine):
        grid = graph.node("AffineGrid", grid, graph.constant(np.array(workload.shape)), **align)
    modes = {"mode": GRID_MODES[workload.mode], "padding_mode": workload.padding_mode}
    return [graph.node("GridSample", image, grid, **modes, **align)]


def network(graph: Graph, workload: ResNet50, image: str) -> list[str]:
    def layer_nodes(layer: Layer, *parameters: np.ndarray) -> Callable[..., str]:
        def add(x: str, residual: str | None = None) -> str:
            window = {"strides": [layer.stride] * 2, "pads": [layer.kernel // 2] * 4}
            y = graph.node("Conv", x, *map(graph.constant, parameters), **window)
            y = graph.node("Add", y, residual) if residual else y
            return graph.node("Relu", y) if layer.relu else y

        return add

    kernel, stride, padding = workload.POOL
    window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [padding] * 4}
    return [workload.build(layer_nodes, lambda x: graph.node("MaxPool", x, **window))(image)]
