"""PyTorch as a backend. Its names and arguments are already right, so only arrays are converted."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch

POSITIONS = {"weight": 1, "grid": 1, "b": 1, "bias": 2}  # of the arguments that `wrt` may name


def to_tensor(array: np.ndarray) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:  # torch.from_numpy does not know it
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_array(tensor: torch.Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def function_named(name: str) -> Callable[..., Any]:
    function = getattr(torch if name == "matmul" else torch.nn.functional, name)

    def guarded(first: torch.Tensor, *others: torch.Tensor, **options: Any) -> Any:
        if name == "grid_sample" and first.itemsize == 2 and first.numel() > 2**15:
            raise NotImplementedError("PyTorch reads outside so large a 16-bit image")
        return function(first, *others, **options)

    return guarded


class Gradients:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = function_named(name)

        def gradient(dy: np.ndarray, *arrays: np.ndarray, wrt: str = "", **options: Any) -> Any:
            tensors = list(map(to_tensor, arrays))
            wanted = tensors[POSITIONS.get(wrt, 0)].requires_grad_()
            (result,) = torch.autograd.grad(function(*tensors, **options), wanted, to_tensor(dy))
            return to_array(result)

        return gradient


class Torch:
    grad = Gradients()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = function_named(name)

        def on_arrays(*arrays: np.ndarray, **options: Any) -> Any:
            result = function(*map(to_tensor, arrays), **options)
            return tuple(map(to_array, result)) if isinstance(result, tuple) else to_array(result)

        return on_arrays


BACKEND = Torch()
