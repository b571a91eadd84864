"""PyTorch in inference mode, sharing memory with NumPy and keeping the workload's memory order."""

from collections.abc import Callable
from functools import partial

import ml_dtypes
import numpy as np
import torch
from torch.nn import functional

from bench.contenders import Call
from bench.kinds import Affine, Arrays, Conv, Gradient, MatMul, MinPool, Resize, Spatial, Workload
from bench.kinds.jobs import WARP_SIZE, Job, Step

VERSION = torch.__version__

# Entered once for the whole process, so that no call pays for it.
INFERENCE = torch.inference_mode()
INFERENCE.__enter__()


def to_tensor(array: np.ndarray) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_array(tensor: torch.Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:
        return tensor.contiguous().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.contiguous().numpy()


def prepare(workload: Workload, inputs: Arrays, threads: int) -> Call:
    torch.set_num_threads(threads)
    if isinstance(workload, Gradient):
        return gradient(workload, *inputs)
    if isinstance(workload, Resize):
        return resize(workload, *inputs)
    tensors = [to_tensor(array) for array in inputs]
    if isinstance(workload, MatMul):
        return product(workload, *tensors)

    def restore(tensor: torch.Tensor) -> np.ndarray:
        return to_array(tensor.movedim(1, -1) if workload.channels_last else tensor)

    call = spatial(workload, *tensors)
    if workload.options.get("return_indices"):
        return lambda: tuple(map(restore, call()))
    return lambda: restore(call())


def step(job: Job, constants: Arrays, threads: int) -> Step:
    torch.set_num_threads(threads)
    tensor = torch.from_numpy

    def on_photo(function: Callable[[torch.Tensor], torch.Tensor]) -> Step:
        return lambda x: to_array(function(tensor(x[None]).movedim(3, 1)).movedim(1, 3))[0]

    def on_plane(function: Callable[[torch.Tensor], torch.Tensor]) -> Step:
        return lambda x: function(tensor(x[None, None])).numpy()[0, 0]

    match job.op, *map(tensor, constants):
        case ("halve",):
            return on_photo(lambda x: functional.avg_pool2d(x.float(), 2).round_().byte())
        case ("dilate",):
            return on_photo(lambda x: functional.max_pool2d(x, 3, 1, 1))
        case ("pool",):
            return on_plane(lambda x: functional.max_pool2d(x, 2))
        case ("resize",):
            return on_photo(lambda x: functional.interpolate(x, WARP_SIZE, mode="bilinear"))
        case "blur", kernel:
            weight = kernel.repeat(3, 1, 1, 1)
            return on_photo(lambda x: functional.conv2d(x.float(), weight, padding=2, groups=3))
        case "conv2d", kernel:
            weight = kernel[None, None]
            return on_plane(lambda x: functional.conv2d(x, weight))
        case "conv1d", weight, bias:
            return lambda x: functional.conv1d(tensor(x), weight, bias).numpy()
        case "matmul", b:
            return lambda x: torch.matmul(tensor(x), b).numpy()
        case "sample", grid:
            grid = grid[None]
            return on_plane(lambda x: functional.grid_sample(x, grid, align_corners=False))
    raise NotImplementedError("no warp of 8-bit photos")


def spatial(workload: Spatial, x: torch.Tensor, *others: torch.Tensor) -> Callable:
    if workload.channels_last:
        x = x.movedim(-1, 1)
        if isinstance(workload, Conv):
            weight, bias = others
            others = weight.movedim(1, -1).contiguous().movedim(-1, 1), bias
    if isinstance(workload, Affine):
        grid = partial(functional.affine_grid, *others, x.shape, workload.align_corners)
        return lambda: functional.grid_sample(x, grid(), **sampling_options(workload))
    if workload.op == "grid_sample":
        grid = others[0].double() if x.dtype == torch.float64 else others[0]
        return partial(functional.grid_sample, x, grid, **sampling_options(workload))
    if isinstance(workload, MinPool):
        invert = torch.neg if x.is_floating_point() else torch.bitwise_not
        maximum = getattr(functional, workload.op.replace("min", "max"))
        return lambda: invert(maximum(invert(x), **workload.options))
    return partial(getattr(functional, workload.op), x, *others, **workload.options)


def resize(workload: Resize, x: np.ndarray) -> Call:
    """A Fortran-ordered array is resized as its transpose, and 16-bit integers as float32."""
    turn = np.transpose if workload.order == "F" else np.asarray
    options = workload.options | ({"size": workload.size[::-1]} if workload.order == "F" else {})
    missing = workload.rank + 2 - x.ndim
    batch = to_tensor(turn(x)[(None,) * missing])
    batch = batch.movedim(-1, 1) if workload.channels_last else batch

    def call() -> np.ndarray:
        if x.dtype == np.int16:
            y = functional.interpolate(batch.float(), **options).round_().short()
        else:
            y = functional.interpolate(batch, **options)
        return turn(to_array(y.movedim(1, -1) if workload.channels_last else y)[(0,) * missing])

    return call


def gradient(workload: Gradient, *inputs: np.ndarray) -> Call:
    """The backward pass alone, on a graph that is kept."""
    with torch.inference_mode(False), torch.enable_grad():
        dy, *arguments = map(to_tensor, inputs)
        dy = dy.movedim(-1, 1) if workload.channels_last else dy
        if workload.channels_last and workload.wrt == "weight":
            arguments[1] = arguments[1].movedim(1, -1).contiguous().movedim(-1, 1)
        leaf = arguments[workload.wrt != "x"].requires_grad_()
        y = spatial(workload.forward, *arguments)()

    def call() -> np.ndarray:
        (result,) = torch.autograd.grad(y, leaf, dy, retain_graph=True)
        return result.numpy() if workload.wrt == "weight" else to_array(result)

    return call


def sampling_options(workload: Spatial) -> dict:
    return {"align_corners": False} | workload.options  # torch warns when it is left out


def product(workload: MatMul, a: torch.Tensor, b: torch.Tensor) -> Call:
    multiply = torch._int_mm if a.dtype == torch.int8 else torch.matmul
    if workload.axes is None:
        return lambda: to_array(multiply(a, b))
    a_order, b_order, c_order = workload.orders()
    a, b = a.permute(a_order), b.permute(b_order)
    if c_order == (1, 0):
        return lambda: to_array(multiply(b.T, a.T))
    return lambda: to_array(multiply(a, b).permute(c_order))
