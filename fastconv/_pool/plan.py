"""How a pooling is carried out: what is reduced, by which method, and in tiles of what size.

Everything here follows from shapes alone, so a result's bits never depend on the thread count.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fastconv._core.dtypes import DType
from fastconv._layout import Layout
from fastconv._pool.axes import CHANNELS, COLUMNS, LARGEST_COUNT, Axis, global_axis, kept_axis
from fastconv._pool.cells import VECTOR_BYTES, Cells, Goal, choose_cells, longest_sum
from fastconv._pool.methods import choose_methods
from fastconv._pool.tiling import Tiling


class Plan(NamedTuple):
    """What a `Walk` is made from. `pool_plan.pxd` explains the fields."""

    axes: list[Axis]
    cells: Cells
    finishes: bool
    divisor: float
    spread: int
    tile: list[int]
    piece: list[int]
    shares: int
    buffer_bytes: int
    total_bytes: int
    counts_bytes: int


def make_plan(layout: Layout, spatial: Sequence[Axis], dtype: DType, goal: Goal) -> Plan:
    """Plan a pooling whose result is not empty."""
    channels = layout.channels if layout.interleaved else 1
    planes = layout.batch * layout.channels // channels
    narrow = channels * dtype.itemsize < VECTOR_BYTES
    axes = [kept_axis(planes), *_simplify(spatial, narrow), kept_axis(channels)]
    cells = choose_cells(axes, dtype, goal)
    axes = choose_methods(axes, cells)
    tiling = Tiling(axes, cells)
    tile = tiling.choose_tile()
    piece = tiling.choose_piece(tile)
    row_counts = tile[COLUMNS] * tile[CHANNELS] if goal.averages else 0
    return Plan(
        axes,
        cells,
        finishes=cells.kind == "plain" and (not goal.averages or _last_pass_can_divide(axes)),
        divisor=max(min(goal.divisor or 0, LARGEST_COUNT), -LARGEST_COUNT),
        spread=tiling.spread,
        tile=tile,
        piece=piece,
        shares=tiling.choose_shares(tile, piece),
        buffer_bytes=tiling.scratch_bytes(tile, piece) + tiling.row_bytes(tile, piece),
        total_bytes=math.prod(tile) * cells.size if tiling.count_pieces(tile, piece) > 1 else 0,
        counts_bytes=row_counts * max(cells.lane_size, 4),
    )


def _simplify(spatial: Sequence[Axis], narrow: bool) -> list[Axis]:
    """Return three axes, with rows as long as possible. No flat index changes."""
    unit = kept_axis(1)
    axes = [axis for axis in spatial if not (axis.is_kept and axis.size == 1)]
    while len(axes) > 1:
        size = axes[-2].size * axes[-1].size
        if axes[-2].is_kept and axes[-1].is_kept:
            axes[-2:] = [kept_axis(size)]
        elif axes[-2].is_global and axes[-1].is_global and size <= longest_sum(narrow):
            axes[-2:] = [global_axis(size)]
        else:
            break
    return [unit, unit, unit, *axes][-3:]


def _last_pass_can_divide(axes: list[Axis]) -> bool:
    """A fold has a divisor for each region, a slide has one for all, and a scan has none."""
    last = next(axis for axis in reversed(axes) if axis.method != "keep")
    if last.method == "fold":
        return all(axis.has_few_edges for axis in axes if axis is not last)
    return last.method != "scan" and all(axis.counts_alike for axis in axes)
