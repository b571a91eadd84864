"""Which of the kernel's passes reduces each axis."""

import math

from fastconv._pool.axes import CHANNELS, COLUMNS, DEPTH, ROWS, Axis
from fastconv._pool.cells import MOST_JOINED_TAPS, VECTOR_BYTES, Cells

_PASS_COST = 2  # storing a vector and finding it again, in loads
_UNROLLED_TAPS = 4  # see `run_unrolled` in pool_loops.pxd


def choose_methods(axes: list[Axis], cells: Cells) -> list[Axis]:
    """Return the axes with their methods, of which at least one is not "keep"."""
    pixel_bytes = axes[CHANNELS].size * cells.size
    windowed = [along for along in (DEPTH, ROWS, COLUMNS) if not axes[along].is_kept] or [COLUMNS]
    methods: dict[int, str] = {}
    taps = 1  # in the first pass
    first_pass = True
    for along in windowed:
        axis = axes[along]
        narrow = along == COLUMNS and pixel_bytes < VECTOR_BYTES
        if narrow:
            method = _method_in_row(axis, pixel_bytes, cells)
            joins = first_pass and _joins_in_row(axis, taps, pixel_bytes, cells)
        else:
            method = _elementwise_method(axis)
            joins = first_pass and method == "fold" and _joins(axis, taps)
        first_pass = cells.tracks or joins
        if first_pass:
            methods = dict.fromkeys(methods, "join")
        methods[along] = "fold" if first_pass else method
        taps *= axis.taps
    return [axis._replace(method=methods.get(along, "keep")) for along, axis in enumerate(axes)]


def _elementwise_method(axis: Axis) -> str:
    overlaps = axis.dilation == 1 and axis.taps > 5 * axis.stride
    return "scan" if overlaps and axis.out_size > 4 else "fold"


def _method_in_row(axis: Axis, pixel_bytes: int, cells: Cells) -> str:
    if axis.rule == "listed":
        return _elementwise_method(axis)
    if axis.rule == "adaptive":
        return "fold" if axis.out_size <= 16 and axis.taps <= 8 else "spread"
    stride = axis.stride // _halvings(axis, pixel_bytes, cells)
    distant = axis.out_size == 1 or 2 * stride * pixel_bytes > VECTOR_BYTES
    if distant and axis.dilation == 1 and 4 < axis.taps < 16 * axis.stride:
        return "spread"
    return "fold" if axis.stride * pixel_bytes > 4 * VECTOR_BYTES and axis.taps <= 4 else "slide"


def _halvings(axis: Axis, pixel_bytes: int, cells: Cells) -> int:
    """Return by how much a slide shrinks its windows and their stride, by pairing neighbours."""
    pairs = pixel_bytes == cells.lane_size and axis.dilation == 1
    return math.gcd(axis.kernel, axis.stride, 8) if pairs else 1


def _joins(axis: Axis, taps: int) -> bool:
    """Tell whether the pass over `taps` earlier taps should reduce this axis too."""
    joined, apart = taps * axis.taps, (taps + _PASS_COST) * axis.stride + axis.taps
    return axis.has_few_edges and joined <= min(apart + _PASS_COST, MOST_JOINED_TAPS)


def _joins_in_row(axis: Axis, taps: int, pixel_bytes: int, cells: Cells) -> bool:
    """The same for narrow pixels, which gain only in an unrolled loop over long enough rows."""
    in_lanes = pixel_bytes == cells.lane_size and axis.dilation == 1
    halves = in_lanes and axis.stride == 2 and axis.taps <= 3
    if not axis.has_few_edges or axis.out_size * pixel_bytes < VECTOR_BYTES * (1 if halves else 2):
        return False
    if halves:
        return taps <= _UNROLLED_TAPS
    if axis.taps > 2 and _halvings(axis, pixel_bytes, cells) > 1:
        return False
    return taps * axis.taps <= _UNROLLED_TAPS or (taps == 1 and axis.taps <= 8)
