"""The matrix products."""

from typing import Any

import numpy as np

import fastconv
from fastconv._core.dtypes import Array
from fastconv.onnx._operator import Operator, Outputs


class MatMul(Operator):
    def _run(self, a: Array, b: Array) -> Outputs:
        return (fastconv.matmul(a, b),)


class Gemm(Operator):
    def _run(
        self,
        a: Array,
        b: Array,
        c: Array | None = None,
        *,
        alpha: float,
        beta: float,
        transA: int,
        transB: int,
        broadcast: int = 1,  # before opset 7, a promise about the shape of c
    ) -> Outputs:
        a, b = a.mT if transA and a.ndim > 1 else a, b.mT if transB else b
        c = c if beta else None
        if alpha == 1 and (c is None or beta == 1):
            return (fastconv.matmul(a, b, bias=c),)
        if a.dtype.kind in "iu" and alpha % 1 == beta % 1 == 0:  # float64 would lose digits
            factors = np.array([alpha, beta]).astype(np.int64).astype(a.dtype)
            return (fastconv.matmul(a * factors[0], b, bias=None if c is None else c * factors[1]),)
        # 16-bit floats keep their float32 sums, so that they round only once.
        sums = fastconv.matmul(a, b, dtype=np.float32 if a.itemsize == 2 else None)
        wide = np.result_type(sums.dtype, np.float32)
        result = sums.astype(wide, copy=False)
        result *= alpha
        if c is not None:
            result += beta * c.astype(wide)
        return (result.astype(a.dtype, copy=False),)


class MatMulInteger(Operator):
    def _run(
        self,
        a: Array,
        b: Array,
        a_zero_point: Array | None = None,
        b_zero_point: Array | None = None,
    ) -> Outputs:
        if a_zero_point is not None:
            a = _centred(a, _per_row(a_zero_point, a), "a_zero_point")
        if b_zero_point is not None:
            b = _centred(b, b_zero_point, "b_zero_point")
        return (fastconv.matmul(a, b),)


class QLinearMatMul(Operator):
    def _run(
        self,
        a: Array,
        a_scale: Array,
        a_zero_point: Array,
        b: Array,
        b_scale: Array,
        b_zero_point: Array,
        y_scale: Array,
        y_zero_point: Array,
    ) -> Outputs:
        levels = {
            "a_scale": a_scale,
            "a_zero_point": a_zero_point,
            "b_scale": b_scale,
            "b_zero_point": b_zero_point,
        }
        output = {"scale": y_scale, "zero_point": y_zero_point, "dtype": y_zero_point.dtype}
        return (_quantised_product(a, b, levels, output),)


def _centred(operand: Array, zero_point: Array, name: str) -> Array:
    pairs = zip(zero_point.shape[::-1], operand.shape[::-1])
    if zero_point.ndim > operand.ndim or any(own not in (1, size) for own, size in pairs):
        raise ValueError(f"{name} has shape {zero_point.shape}, but its operand {operand.shape}")
    centred: Array = np.subtract(operand, zero_point, dtype=np.int16)
    return centred


def _per_row(level: Array, a: Array) -> Array:
    return level[:, None] if level.ndim == 1 and a.ndim > 1 else level


def _quantised_product(a: Array, b: Array, levels: dict[str, Any], output: dict[str, Any]) -> Array:
    """qmatmul shares its levels across a batch, so multiply apart what has levels of its own."""
    if all(size == 1 for level in levels.values() for size in level.shape[:-2]):
        shared = {name: level.ravel() for name, level in levels.items()}
        return fastconv.qmatmul(a, b, **shared, **output)
    batch = np.broadcast_shapes(*(array.shape[:-2] for array in (a, b, *levels.values())))
    result = np.empty((*batch, *a.shape[-2:-1], *b.shape[1:][-1:]), output["dtype"])
    for index in np.ndindex(batch):
        own = {name: _entry(level, batch, index) for name, level in levels.items()}
        result[index] = _quantised_product(
            _entry(a, batch, index), _entry(b, batch, index), own, output
        )
    return result


def _entry(array: Array, batch: tuple[int, ...], index: tuple[int, ...]) -> Any:
    return np.broadcast_to(array, (*batch, *array.shape[-2:]))[index]
