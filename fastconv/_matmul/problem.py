"""From arrays with axes anywhere to a batch of strided matrices."""

import math
from functools import lru_cache
from typing import NamedTuple

from fastconv._core.dtypes import DType
from fastconv._sizes import contiguous_steps
from fastconv.axes import MatMulAxes

Shape = tuple[int, ...]
# An array's shape, strides and dtype.
Signature = tuple[Shape, Shape, DType]
# The axes of an array's rows and columns. A 1-D operand, and so its result, lacks one.
MatrixAxes = tuple[int | None, int | None]


class Contraction(NamedTuple):
    shape: Shape
    a: MatrixAxes
    b: MatrixAxes
    c: MatrixAxes


class Matrices(NamedTuple):
    """An array as a batch of matrices. Steps count elements, and are 0 along an axis of size 1."""

    dtype: DType
    batch: Shape
    row: int
    column: int
    constant: bool = False  # packed beforehand; its batch steps then count whole matrices

    def transposed(self) -> "Matrices":
        return self._replace(row=self.column, column=self.row)


class Problem(NamedTuple):
    batch: Shape
    m: int
    n: int
    k: int
    a: Matrices
    b: Matrices
    c: Matrices
    bias: Matrices

    @property
    def arrays(self) -> tuple[Matrices, ...]:
        return self.a, self.b, self.c, self.bias

    def transposed(self) -> "Problem":
        """The same work, as the transpose of C from those of B and A."""
        a, b, c, bias = (array.transposed() for array in (self.b, self.a, self.c, self.bias))
        return Problem(self.batch, self.n, self.m, self.k, a, b, c, bias)


@lru_cache(maxsize=256)
def contract(a_shape: Shape, b_shape: Shape, axes: MatMulAxes | None) -> Contraction:
    """Check that two shapes multiply, and find the matrix axes."""
    if axes is not None:
        shape = axes.output_shape(a_shape, b_shape)
        ranks = (len(a_shape),) * 2 + (len(b_shape),) * 2 + (len(shape),) * 2
        a_m, a_k, b_k, b_n, c_m, c_n = (axis % rank for axis, rank in zip(axes, ranks))
        return Contraction(shape, (a_m, a_k), (b_k, b_n), (c_m, c_n))
    if not a_shape or not b_shape:
        raise ValueError(
            f"a has shape {a_shape} and b has shape {b_shape}, but each needs at least one axis: "
            "use * to multiply by a scalar"
        )
    has_m, has_n = len(a_shape) > 1, len(b_shape) > 1
    if a_shape[-1] != b_shape[-1 - has_n]:
        raise ValueError(
            f"a has shape {a_shape} and b has shape {b_shape}, whose sizes of k differ "
            f"({a_shape[-1]} and {b_shape[-1 - has_n]}): transpose one, or place k with axes="
        )
    *batch, m, n = MatMulAxes(-2, -1, -2, -1, -2, -1).output_shape(
        a_shape if has_m else (1, *a_shape), b_shape if has_n else (*b_shape, 1)
    )
    return Contraction(
        (*batch, *[m] * has_m, *[n] * has_n),
        (len(a_shape) - 2 if has_m else None, len(a_shape) - 1),
        (len(b_shape) - 1 - has_n, len(b_shape) - 1 if has_n else None),
        (len(batch) if has_m else None, len(batch) + has_m if has_n else None),
    )


def split(values: Shape, axes: MatrixAxes, missing: int) -> tuple[Shape, int, int]:
    """Part per-axis values into those of the batch, the rows and the columns."""
    row, column = (missing if axis is None else values[axis] for axis in axes)
    return tuple(value for axis, value in enumerate(values) if axis not in axes), row, column


def _matrices(
    signature: Signature, axes: MatrixAxes, batch_rank: int, constant: bool = False
) -> Matrices:
    shape, strides, dtype = signature
    steps = tuple(stride // dtype.itemsize * (size > 1) for size, stride in zip(shape, strides))
    batch, row, column = split(steps, axes, 0)
    if constant:
        sizes = split(shape, axes, 1)[0]
        batch = tuple(step * (size > 1) for size, step in zip(sizes, contiguous_steps(sizes)))
    return Matrices(dtype, (0,) * (batch_rank - len(batch)) + batch, row, column, constant)


def as_problem(
    contraction: Contraction,
    a: Signature,
    b: Signature,
    c: Signature,
    bias: Signature | None,
    constant: str,
) -> Problem:
    """`constant` names the operand that is packed beforehand, if any."""
    batch, m, n = split(contraction.shape, contraction.c, 1)
    shape, strides, dtype = bias or ((), (), c[2])
    added = len(contraction.shape) - len(shape)
    arrays = [
        _matrices(a, contraction.a, len(batch), constant == "a"),
        _matrices(b, contraction.b, len(batch), constant == "b"),
        _matrices(c, contraction.c, len(batch)),
        _matrices(((1,) * added + shape, (0,) * added + strides, dtype), contraction.c, len(batch)),
    ]
    return _simplify_batch(Problem(batch, m, n, split(a[0], contraction.a, 1)[2], *arrays))


def _with_batch(problem: Problem, axes: list[Shape]) -> Problem:
    batch, *steps = zip(*axes or [(1, 0, 0, 0, 0)])
    a, b, c, bias = (array._replace(batch=step) for array, step in zip(problem.arrays, steps))
    return problem._replace(batch=batch, a=a, b=b, c=c, bias=bias)


def batch_axes(problem: Problem) -> list[Shape]:
    """Each batch axis's size, and its step in A, B, C and the bias."""
    return list(zip(problem.batch, *(array.batch for array in problem.arrays)))


def _simplify_batch(problem: Problem) -> Problem:
    """Drop batch axes of size 1, and join those that continue each other in every array."""
    joined: list[Shape] = []
    for size, *steps in batch_axes(problem):
        if joined and list(joined[-1][1:]) == [size * step for step in steps]:
            joined[-1] = (joined[-1][0] * size, *steps)
        elif size != 1:
            joined.append((size, *steps))
    return _with_batch(problem, joined)


def fold_batch(problem: Problem, into_rows: bool, into_columns: bool) -> Problem:
    """Make one tall product of a batch that shares B, or one wide product if it shares A."""
    if into_rows:
        problem = _fold_into_rows(problem)
    return _fold_into_rows(problem.transposed()).transposed() if into_columns else problem


def _fold_into_rows(problem: Problem) -> Problem:
    *outer, (size, a_step, b_step, c_step, bias_step) = batch_axes(problem)
    arrays, steps = (problem.a, problem.c, problem.bias), (a_step, c_step, bias_step)
    if b_step or problem.a.constant or math.prod(problem.batch) == 1:
        return problem
    if problem.m == 1:
        a, c, bias = (array._replace(row=step) for array, step in zip(arrays, steps))
        problem = problem._replace(a=a, c=c, bias=bias)
    elif any(step != problem.m * array.row for array, step in zip(arrays, steps)):
        return problem
    return _with_batch(problem._replace(m=problem.m * size), outer)
