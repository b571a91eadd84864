"""How a pooling is carried out: what is reduced, by which method, and in tiles of what size.

Everything here follows from shapes alone, so a result's bits never depend on the thread count.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from fastconv._dtypes import DType, is_float
from fastconv._isa import kernels
from fastconv._layout import Layout
from fastconv._pool.axes import LARGEST_COUNT, Axis, global_axis, kept_axis

_VECTOR_BYTES: int = kernels("pool").VECTOR_BYTES

PLANES, DEPTH, ROWS, COLUMNS, CHANNELS = range(5)

_TILE_BYTES = 48 << 10  # of scratch: enough to dwarf a tile's set-up, and still near the core
_TILE_INPUT_BYTES = 256 << 10
_SCAN_TILES = 3
_PIECE_BYTES = 1 << 20  # the most scratch for one pass, however large the windows are
_PIECE_INPUT_BYTES = 2 << 20
_TASKS = 64  # with fewer tiles than this, threads share a tile's pieces
_FLOAT32_CHAIN = 256  # a sum with more additions in a row is done in float64


class Goal(NamedTuple):
    """What to compute over each window."""

    averages: bool = False
    indices: bool = False
    ignore_nan: bool = False
    counts_padding: bool = False
    divisor: int | None = None


class Cells(NamedTuple):
    """The form in which elements are reduced: see `pool_cells.pxd`."""

    kind: str
    reduction: str
    lane_size: int
    size: int
    ignore_nan: bool = False


class Plan(NamedTuple):
    """What `Walk`, in `pool.pyx`, is made from."""

    axes: list[Axis]
    cells: Cells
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
    narrow = channels * dtype.itemsize < _VECTOR_BYTES
    axes = [kept_axis(planes), *_simplify(spatial, narrow), kept_axis(channels)]
    cells = _sum_cells(axes, dtype, goal) if goal.averages else _max_cells(axes, dtype, goal)
    pixel_bytes = channels * cells.size
    for along in (DEPTH, ROWS, COLUMNS):
        narrow = along == COLUMNS and pixel_bytes < _VECTOR_BYTES
        axes[along] = axes[along]._replace(method=_method(axes[along], narrow, pixel_bytes))

    tiling = _Tiling(axes, cells)
    tile = tiling.choose_tile()
    piece = tiling.choose_piece(tile)
    tiles = math.prod(-(-axis.out_size // size) for axis, size in zip(axes, tile))
    pieces = math.prod(-(-whole // size) for whole, size in zip(tiling.inputs(tile), piece))
    tile_bytes = math.prod(tile) * cells.size
    return Plan(
        axes,
        cells,
        divisor=max(min(goal.divisor or 0, LARGEST_COUNT), -LARGEST_COUNT),
        spread=tiling.spread,
        tile=tile,
        piece=piece,
        shares=max(min(pieces, _TASKS // tiles, _PIECE_BYTES // (tiles * tile_bytes)), 1),
        buffer_bytes=tiling.scratch_bytes(tile, piece) + tiling.row_bytes(tile, piece),
        total_bytes=tile_bytes if pieces > 1 else 0,
        counts_bytes=tile[COLUMNS] * tile[CHANNELS] * cells.lane_size if goal.averages else 0,
    )


def _simplify(spatial: Sequence[Axis], narrow: bool) -> list[Axis]:
    """Return three axes, with rows as long as possible. No flat index changes."""
    unit = kept_axis(1)
    axes = [axis for axis in spatial if not (axis.is_kept and axis.size == 1)]
    while len(axes) > 1:
        size = axes[-2].size * axes[-1].size
        if axes[-2].is_kept and axes[-1].is_kept:
            axes[-2:] = [kept_axis(size)]
        elif axes[-2].is_global and axes[-1].is_global and size <= _longest_sum(narrow):
            axes[-2:] = [global_axis(size)]
        else:
            break
    return [unit, unit, unit, *axes][-3:]


def _longest_sum(spreads: bool) -> int:
    """Return the most taps to add in float32. Spreading keeps many sums side by side."""
    return _FLOAT32_CHAIN * (16 if spreads else 1)


def _max_cells(axes: list[Axis], dtype: DType, goal: Goal) -> Cells:
    size, ignore_nan = dtype.itemsize, goal.ignore_nan and is_float(dtype)
    if goal.indices:
        fits = size <= 4 and math.prod(axis.size for axis in axes) < 1 << 30
        size = 8 if fits else 16
        return Cells("keys", f"MAX_INT{8 * size}", size, size, ignore_nan)
    if ignore_nan or (is_float(dtype) and size == 2):
        return Cells("ordered", f"MAX_INT{8 * size}", size, size, ignore_nan)
    return Cells(
        "plain", "MAX_UINT8" if dtype.kind == "b" else f"MAX_{dtype.name.upper()}", size, size
    )


def _sum_cells(axes: list[Axis], dtype: DType, goal: Goal) -> Cells:
    """Choose the narrowest type that sums floats accurately, or integers exactly."""
    taps = math.prod(axis.taps for axis in axes)
    listed = any(axis.rule == "listed" for axis in axes)
    divisor = abs(goal.divisor or (LARGEST_COUNT if listed else math.prod(a.kernel for a in axes)))
    if is_float(dtype):
        narrow = axes[CHANNELS].size * 4 < _VECTOR_BYTES
        short = all(
            axis.taps <= _longest_sum(narrow and along == COLUMNS)
            for along, axis in enumerate(axes)
        )
        size = 4 if dtype.itemsize <= 4 and short and max(taps, divisor) <= 1 << 22 else 8
    else:
        # Below these bounds, a rounded quotient never passes for a tie.
        largest = max(taps << 8 * dtype.itemsize, divisor)
        if dtype.itemsize == 8 or largest > 1 << 52:
            return Cells("exact", "SUM_INT128", 16, 16)
        size = 4 if dtype.itemsize <= 2 and largest <= 1 << 23 else 8
    ignore_nan = goal.ignore_nan and is_float(dtype)
    plain = is_float(dtype) and dtype.itemsize == size and not ignore_nan
    kind = "plain" if plain else "sums"
    return Cells(kind, f"SUM_FLOAT{8 * size}", size, 2 * size if ignore_nan else size, ignore_nan)


def _method(axis: Axis, narrow: bool, pixel_bytes: int) -> str:
    """Choose among the passes of `pool_passes.pxd`."""
    if axis.is_kept:
        return "keep"
    dense, overlap = axis.dilation == 1, axis.taps / axis.stride
    if not narrow or axis.rule == "listed":
        return "scan" if dense and overlap > 5 and axis.out_size > 4 else "fold"
    if axis.rule == "adaptive":
        return "spread"
    distant = axis.out_size == 1 or 2 * axis.stride * pixel_bytes > _VECTOR_BYTES
    if distant and dense and overlap < 16 and axis.taps > 4:
        return "spread"
    return "fold" if axis.stride * pixel_bytes > 4 * _VECTOR_BYTES and axis.taps <= 4 else "slide"


class _Tiling:
    """Sizes along the five axes: a tile counts outputs, and a piece counts inputs."""

    def __init__(self, axes: list[Axis], cells: Cells) -> None:
        self.axes, self.cell_bytes = axes, cells.size
        # The first pass reads plain cells from the array, so only its results need room.
        first = next((along for along, axis in enumerate(axes) if axis.method != "keep"), PLANES)
        in_place = cells.kind == "plain" and axes[first].method in ("fold", "scan")
        self.read_in_place = first if in_place else None
        fit = max(_VECTOR_BYTES // (axes[CHANNELS].size * cells.size), 1)
        self.spread = 1 << (min(fit, max(axes[COLUMNS].taps // 2, 1)).bit_length() - 1)

    def inputs(self, tile: list[int]) -> list[int]:
        return [axis.inputs(size) for axis, size in zip(self.axes, tile)]

    def row_bytes(self, tile: list[int], piece: list[int]) -> int:
        """Bound the length of a row in scratch, with its padding."""
        axis, outputs, pixels = self.axes[COLUMNS], tile[COLUMNS], piece[COLUMNS]
        if axis.method == "slide":
            travel = (outputs - 1) * axis.stride
            span = travel + min(axis.span, pixels + travel)
            pixels = span + min(axis.stride, span)
        elif axis.method == "spread":
            outputs *= self.spread
        elif self.read_in_place == COLUMNS:
            pixels = 0
        return max(pixels, outputs) * tile[CHANNELS] * self.cell_bytes

    def scratch_bytes(self, tile: list[int], piece: list[int]) -> int:
        """Bound the size of what any pass leaves in scratch."""
        rows = math.prod(
            tile[along] if along == self.read_in_place else max(tile[along], piece[along])
            for along in (PLANES, DEPTH, ROWS)
        )
        return rows * self.row_bytes(tile, piece)

    def load(self, tile: list[int]) -> float:
        """Compare a tile with the ideal size."""
        inputs = self.inputs(tile)
        input_bytes = math.prod(inputs) * self.cell_bytes
        load = max(self.scratch_bytes(tile, inputs) / _TILE_BYTES, input_bytes / _TILE_INPUT_BYTES)
        # A scan down the columns needs tall tiles, and memory streams best if they are wide too.
        return load / _SCAN_TILES if self.axes[ROWS].method == "scan" else load

    def least_outputs(self, along: int) -> int:
        """Return how many outputs make it worthwhile to handle the inputs at a tile's rim."""
        axis = self.axes[along]
        rim = (min(axis.span, axis.size) - 1) // axis.stride
        if along == self.read_in_place:
            wanted = rim + 2 if axis.method == "scan" else 1
        else:
            wanted = rim * (8 if along == COLUMNS else 3) + 1
        return max(min(wanted, axis.out_size), 1)

    def without_rim(self, tile: list[int]) -> list[int]:
        return [
            min((size - 1) * axis.stride + 1, max(axis.size, 1))
            for axis, size in zip(self.axes, tile)
        ]

    def choose_tile(self) -> list[int]:
        tile = [1, *map(self.least_outputs, (DEPTH, ROWS, COLUMNS)), self.axes[CHANNELS].size]
        line = 64 // self.cell_bytes
        while self.load(tile) > 4 and tile[CHANNELS] >= 16 * line:
            tile[CHANNELS] = -(-tile[CHANNELS] // (2 * line)) * line
        while (
            max(tile[DEPTH:CHANNELS]) > 1
            and 2 * self.scratch_bytes(tile, self.without_rim(tile)) > _PIECE_BYTES
        ):
            along = max((DEPTH, ROWS, COLUMNS), key=tile.__getitem__)
            tile[along] = -(-tile[along] // 2)
        for along in (COLUMNS, ROWS, DEPTH, PLANES):
            whole = self.axes[along].out_size
            larger = range(tile[along] + 1, whole + 1)
            tile[along] += bisect_right(
                larger, 1, key=lambda size: self.load([*tile[:along], size, *tile[along + 1 :]])
            )
            if tile[along] < whole:
                if self.axes[along].method != "scan":
                    tile[along] = -(-whole // -(-whole // tile[along]))  # equal tiles
                break
        return tile

    def choose_piece(self, tile: list[int]) -> list[int]:
        piece, least = self.inputs(tile), self.without_rim(tile)
        # Only overlapping windows gain from a piece too large for the cache.
        overlaps = any(size > 1 and axis.span > axis.stride for axis, size in zip(self.axes, tile))
        room = _PIECE_BYTES if overlaps else 4 * _TILE_BYTES
        for along in (DEPTH, ROWS, COLUMNS):
            while piece[along] > least[along] and (
                (self.scratch_bytes(tile, piece) > room and along != self.read_in_place)
                or math.prod(piece) * self.cell_bytes > _PIECE_INPUT_BYTES
            ):
                piece[along] = max(-(-piece[along] // 2), least[along])
        return piece
