"""ONNX Runtime as a backend. Each call becomes a model of one node."""

import math
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

Array = np.ndarray
Sizes = tuple[int, ...]

ATTRIBUTES = {
    "kernel_size": "kernel_shape",
    "stride": "strides",
    "dilation": "dilations",
    "groups": "group",
}
MODES = {"bilinear": "linear", "nearest": "nearest", "bicubic": "cubic"}

onnxruntime.disable_telemetry_events()


def run(op: str, *arrays: Array | None, outputs: int = 1, **options: Any) -> list[Array]:
    """Run one node, whose attributes are given by torch's names where they have one."""
    attributes = {ATTRIBUTES.get(name, name): value for name, value in options.items()}
    padding = attributes.pop("padding", "valid")
    if padding == "same":
        attributes["auto_pad"] = "SAME_UPPER"
    elif padding != "valid":
        attributes["pads"] = padding * 2  # all the beginnings, then all the ends
    if "Pool" in op or "Unpool" in op:
        attributes.setdefault("strides", attributes["kernel_shape"])

    inputs = ["" if array is None else f"input{i}" for i, array in enumerate(arrays)]
    feeds = {name: array for name, array in zip(inputs, arrays) if name}
    names = [f"output{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, inputs, names, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
            for name, array in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in names],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 4  # a refusal is an exception, and needs no log line too
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), settings, providers=["CPUExecutionProvider"]
        )
    except (errors.NotImplemented, errors.InvalidGraph) as error:
        raise NotImplementedError(f"{op} has no kernel for {arrays[0].dtype}") from error
    return session.run(None, feeds)


def require_batch(x: Array, rank: int) -> None:
    if x.ndim != rank + 2:
        raise NotImplementedError("ONNX needs a batch axis")


def plane_starts(shape: Sizes) -> Array:
    """ONNX counts indices through the whole array, and torch within each plane."""
    planes = np.arange(shape[0] * shape[1]).reshape(*shape[:2], *[1] * len(shape[2:]))
    return planes * math.prod(shape[2:])


def convolve(op: str, rank: int, x: Array, *parameters: Array, **options: Any) -> Array:
    require_batch(x, rank)
    return run(op, x, *parameters, **options)[0]


def max_pool(rank: int, x: Array, return_indices: bool = False, **options: Any) -> Any:
    require_batch(x, rank)
    if not return_indices:
        return run("MaxPool", x, **options)[0]
    values, indices = run("MaxPool", x, outputs=2, **options)
    return values, indices - plane_starts(x.shape)


def avg_pool(rank: int, x: Array, count_include_pad: bool = True, **options: Any) -> Array:
    require_batch(x, rank)
    if "divisor_override" in options:
        raise NotImplementedError("ONNX has no divisor_override")
    return run("AveragePool", x, count_include_pad=count_include_pad, **options)[0]


def max_unpool(rank: int, x: Array, indices: Array, **options: Any) -> Array:
    require_batch(x, rank)
    size = options.pop("output_size", None)
    if size is None:
        kernel = np.array(options["kernel_size"])
        stride, padding = options.get("stride", kernel), np.array(options.get("padding", 0))
        size = (np.array(x.shape[2:]) - 1) * stride + kernel - 2 * padding
    shape = (*x.shape[:2], *size)
    return run("MaxUnpool", x, indices + plane_starts(shape), np.array(shape), **options)[0]


def grid_sample(x: Array, grid: Array, mode: str = "bilinear", **options: Any) -> Array:
    return run("GridSample", x, grid, mode=MODES[mode], **options)[0]


def affine_grid(theta: Array, size: Sizes, **options: Any) -> Array:
    return run("AffineGrid", theta, np.array(size), **options)[0]


def interpolate(
    x: Array,
    size: Sizes | None = None,
    scale_factor: tuple[float, ...] | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    recompute_scale_factor: bool = False,
    antialias: bool = False,
) -> Array:
    if mode in ("area", "lanczos"):
        raise NotImplementedError(f"ONNX has no mode {mode}")
    if recompute_scale_factor:
        size = tuple(int(n * factor) for n, factor in zip(x.shape[2:], scale_factor))
    centres = "asymmetric" if mode == "nearest" else "half_pixel"
    attributes = {
        "mode": "nearest" if "nearest" in mode else "cubic" if "cubic" in mode else "linear",
        "coordinate_transformation_mode": "align_corners" if align_corners else centres,
        "nearest_mode": "floor" if mode == "nearest" else "round_prefer_ceil",
    }
    if antialias:
        attributes |= {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    if size is None:
        return run("Resize", x, None, np.float32([1, 1, *scale_factor]), **attributes)[0]
    return run("Resize", x, None, None, np.array([*x.shape[:2], *size]), **attributes)[0]


def matmul(a: Array, b: Array) -> Array:
    return run("MatMulInteger" if a.itemsize == 1 else "MatMul", a, b)[0]


RANKED = {
    "conv": partial(convolve, "Conv"),
    "conv_transpose": partial(convolve, "ConvTranspose"),
    "max_pool": max_pool,
    "avg_pool": avg_pool,
    "max_unpool": max_unpool,
}
BACKEND = {
    **{f"{name}{rank}d": partial(f, rank) for name, f in RANKED.items() for rank in (1, 2, 3)},
    "grid_sample": grid_sample,
    "affine_grid": affine_grid,
    "interpolate": interpolate,
    "matmul": matmul,
}
