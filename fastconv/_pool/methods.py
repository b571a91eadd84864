"""Which of the kernel's passes reduces each axis. docs/pooling.md describes them."""

import math

from fastconv._pool.axes import CHANNELS, COLUMNS, DEPTH, ROWS, Axis
from fastconv._pool.cells import MOST_JOINED_TAPS, VECTOR_BYTES, Cells

_PASS_COST = 2  # storing a vector and finding it again, in loads
_UNROLLED_TAPS = 4  # see `run_unrolled` in pool_loops.pxd


def choose_methods(axes: list[Axis], cells: Cells) -> list[Axis]:
    """Return the axes with their methods, of which at least one is not "keep"."""
    windowed = [along for along in (DEPTH, ROWS, COLUMNS) if not axes[along].is_kept] or [COLUMNS]
    row = _Row(axes, cells)
    methods: dict[int, str] = {}
    taps, in_first_pass = 1, True
    for along in windowed:
        axis = axes[along]
        if along == COLUMNS and row.pixel_bytes < VECTOR_BYTES:
            method, joins = row.method(), row.joins(taps)
        else:
            method = _elementwise_method(axis)
            joins = method == "fold" and _joins(axis, taps)
        in_first_pass = cells.tracks or (in_first_pass and joins)
        if in_first_pass:
            methods, method = dict.fromkeys(methods, "join"), "fold"
        methods[along] = method
        taps *= axis.taps
    return [axis._replace(method=methods.get(along, "keep")) for along, axis in enumerate(axes)]


def _elementwise_method(axis: Axis) -> str:
    overlaps = axis.dilation == 1 and axis.taps > 5 * axis.stride
    return "scan" if overlaps and axis.out_size > 4 else "fold"


def _joins(axis: Axis, taps: int) -> bool:
    """Tell whether the pass over `taps` earlier taps should reduce this axis too."""
    joined, apart = taps * axis.taps, (taps + _PASS_COST) * axis.stride + axis.taps
    return axis.has_few_edges and joined <= min(apart + _PASS_COST, MOST_JOINED_TAPS)


class _Row:
    """The same two choices for a row of pixels that are narrower than a vector."""

    def __init__(self, axes: list[Axis], cells: Cells) -> None:
        self.axis = axis = axes[COLUMNS]
        self.pixel_bytes = axes[CHANNELS].size * cells.size
        # Where a pixel is one lane, pairing neighbours halves both a window and its stride.
        self.pairs = self.pixel_bytes == cells.lane_size and axis.dilation == 1
        self.shrink = math.gcd(axis.kernel, axis.stride, 8) if self.pairs else 1
        self.counts_vary = (
            cells.kind == "plain"
            and cells.reduction.startswith("SUM")
            and not all(axis.counts_alike for axis in axes)
        )

    def method(self) -> str:
        axis, step = self.axis, self.axis.stride * self.pixel_bytes
        if axis.rule == "listed":
            return _elementwise_method(axis)
        if axis.rule == "adaptive":
            return "fold" if axis.size <= 12 and axis.out_size <= 16 else "spread"
        distant = axis.out_size == 1 or 2 * step > VECTOR_BYTES * self.shrink
        if distant and axis.dilation == 1 and 4 < axis.taps < 16 * axis.stride:
            return "spread"
        if self.counts_vary and axis.has_few_edges and axis.span <= (5 if axis.size > 16 else 3):
            return "fold"  # a slide would need another pass to divide
        return "fold" if step > 4 * VECTOR_BYTES and axis.taps <= 4 else "slide"

    def joins(self, taps: int) -> bool:
        """Narrow pixels gain only in an unrolled loop, over rows that outweigh their edges."""
        axis = self.axis
        halves = self.pairs and axis.stride == 2 and axis.taps <= 3
        padded = axis.begin > 0 or axis.last_start + axis.span > axis.size
        vectors = axis.out_size * self.pixel_bytes / VECTOR_BYTES
        if not axis.has_few_edges or vectors < (6 if padded else 1 if halves else 2):
            return False
        if halves:
            return taps <= _UNROLLED_TAPS
        if axis.taps > 2 and self.shrink > 1:
            return False
        return taps * axis.taps <= _UNROLLED_TAPS or (taps == 1 and axis.taps <= 8)
