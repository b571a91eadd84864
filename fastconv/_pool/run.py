"""From the checked arguments of a pooling to one kernel call."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fastconv._core.arguments import as_int, spread
from fastconv._core.arrays import deliver
from fastconv._core.dtypes import Array, DType, as_storage, specialise
from fastconv._core.isa import kernels
from fastconv._core.threads import launch
from fastconv._core.windows import forward_windows
from fastconv._layout import Layout
from fastconv._pool.axes import Axis, adaptive_axis, sliding_axis
from fastconv._pool.cells import Goal
from fastconv._pool.plan import make_plan

_kernel = kernels("pool")
_INT64 = np.dtype(np.int64)
_FLAT = (-1,)
_BYTES_PER_NANOSECOND = 20


class Pooling:
    """A pooling of arrays of one layout and dtype."""

    def __init__(
        self,
        layout: Layout,
        dtype: DType,
        goal: Goal,
        out_size: tuple[int, ...],
        axes: Callable[[], list[Axis]],
    ) -> None:
        if goal.averages and dtype.kind == "b":
            raise TypeError("x has dtype bool, which has no average: pass x.astype(np.float32)")
        self.layout, self.dtype, self.goal, self.axes = layout, dtype, goal, axes
        self.result = layout.resized(out_size)
        self.kernel = specialise(_kernel.pool, dtype)

    @cached_property
    def walk(self) -> tuple[Any, float]:
        """The kernel's plan and its rough time. Made late, once the result is known to fit."""
        plan = make_plan(self.layout, self.axes(), self.dtype, self.goal)
        cells = math.prod(self.layout.shape) + math.prod(self.result.shape)
        return _kernel.Walk(plan), cells * plan.cells.size / _BYTES_PER_NANOSECOND

    def __call__(self, x: Array, out: Any) -> Any:
        if not self.goal.indices:
            values = self.result.destination(self.dtype, out, (x,))
            self._fill(x, values, None)
            return deliver(values, out)
        values_out, indices_out = _as_pair(out)
        values = self.result.destination(self.dtype, values_out, (x,), "out[0]")
        indices = self.result.destination(_INT64, indices_out, (x, values_out), "out[1]")
        self._fill(x, values, self.result.memory(indices, _FLAT))
        return deliver(values, values_out), deliver(indices, indices_out)

    def _fill(self, x: Array, values: Array, indices: Array | None) -> None:
        if values.size:
            walk, nanoseconds = self.walk
            target = as_storage(self.result.memory(values, _FLAT))
            # An empty x is never read, but the kernel takes the address of its first element.
            source = as_storage(self.layout.memory(x, _FLAT)) if x.size else target
            launch(self.kernel, nanoseconds, walk, target, source, indices)


def _as_pair(out: Any) -> tuple[Any, Any]:
    if out is None:
        return None, None
    if not isinstance(out, tuple | list) or len(out) != 2:
        given = f"{len(out)} entries" if isinstance(out, tuple | list) else type(out).__name__
        raise TypeError(
            f"with return_indices=True, out must be a (values, indices) pair of arrays, got {given}"
        )
    values, indices = out
    if all(isinstance(array, np.ndarray) for array in out) and np.shares_memory(values, indices):
        raise ValueError("out[0] and out[1] overlap: give values and indices an array each")
    return values, indices


@lru_cache(maxsize=256)
def sliding(layout: Layout, dtype: DType, goal: tuple[Any, ...], *window: Any) -> Pooling:
    """Check a pooling, given a `Goal`'s fields and the frozen arguments of `forward_windows`."""
    windows, wanted = forward_windows(layout, *window), Goal(*goal)
    return Pooling(
        layout,
        dtype,
        wanted,
        tuple(window.out_size for window in windows),
        lambda: [sliding_axis(window, wanted.counts_padding) for window in windows],
    )


@lru_cache(maxsize=256)
def adaptive(layout: Layout, dtype: DType, goal: Goal, output_size: Any) -> Pooling:
    """Check an adaptive pooling, given a frozen `output_size`."""
    sizes = layout.spatial
    out_size = tuple(
        size if wanted is None else as_int(wanted, "output_size", 0)
        for size, wanted in zip(sizes, spread(output_size, "output_size", len(sizes)))
    )
    return Pooling(layout, dtype, goal, out_size, lambda: list(map(adaptive_axis, sizes, out_size)))
