"""From arrays with axes anywhere to batches of matrices."""

from functools import lru_cache
from typing import NamedTuple

from fastconv._core.layout import Axes
from fastconv.axes import MatMulAxes

Shape = tuple[int, ...]

BATCH_AXES = 3  # that the kernel takes
_LAST_TWO = MatMulAxes(-2, -1, -2, -1, -2, -1)


class Contraction(NamedTuple):
    """The result's shape, and where each array has its batch axes, its rows and its columns.

    The batch axes line up across the arrays, and there are at least `BATCH_AXES` of them. A 1-D
    operand, and so its result, lacks rows or columns.
    """

    shape: Shape
    a: Axes
    b: Axes
    c: Axes


def contract(a_shape: Shape, b_shape: Shape, axes: MatMulAxes | None) -> Contraction:
    """Check that two shapes multiply, and find the matrix axes."""
    a_rank, b_rank = len(a_shape), len(b_shape)
    if axes is not None:
        shape = axes.output_shape(a_shape, b_shape)
        ranks = (a_rank, a_rank, b_rank, b_rank, len(shape), len(shape))
        positions: Axes = tuple([axis % rank for axis, rank in zip(axes, ranks)])
        return Contraction(shape, *_line_up(a_rank, b_rank, len(shape), positions))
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
    batch = a_shape[:-2]
    if b_rank > 2 and b_shape[:-2] != batch:
        batch = _LAST_TWO.output_shape((*batch, 1, 1), (*b_shape[:-2], 1, 1))[:-2]
    shape = batch + a_shape[-2:-1] + b_shape[-1:] * has_n
    positions = (
        *(a_rank - 2 if has_m else None, a_rank - 1),
        *(b_rank - 1 - has_n, b_rank - 1 if has_n else None),
        *(len(batch) if has_m else None, len(shape) - 1 if has_n else None),
    )
    return Contraction(shape, *_line_up(a_rank, b_rank, len(shape), positions))


@lru_cache(maxsize=256)
def _line_up(a_rank: int, b_rank: int, c_rank: int, positions: Axes) -> tuple[Axes, Axes, Axes]:
    """List each array's axes, given the positions of its rows and columns as in `MatMulAxes`."""
    a, b, c = (
        (*(axis for axis in range(rank) if axis not in matrix), *matrix)
        for rank, matrix in zip((a_rank, b_rank, c_rank), zip(positions[::2], positions[1::2]))
    )
    count = max(len(c), BATCH_AXES + 2)
    return (
        (None,) * (count - len(a)) + a,
        (None,) * (count - len(b)) + b,
        (None,) * (count - len(c)) + c,
    )


def broadcast_axes(contraction: Contraction, rank: int) -> Axes:
    """List the axes of an array of this rank that broadcasts against the result."""
    missing = len(contraction.shape) - rank
    return tuple(
        [None if axis is None or axis < missing else axis - missing for axis in contraction.c]
    )
