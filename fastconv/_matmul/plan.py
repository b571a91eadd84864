"""How to run a product: which way round, what to pack, and in what blocks.

The order in which each element is summed follows from shapes and strides alone. The number of
threads only decides how C is shared out, along whole tiles, so it never changes a bit.
"""

import math
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import DType, is_float, specialise, type_code
from fastconv._core.threads import team_size
from fastconv._matmul.arithmetic import Arithmetic, arithmetic_of, kernel
from fastconv._matmul.problem import (
    Contraction,
    Matrices,
    Problem,
    Signature,
    as_problem,
    batch_axes,
    fold_batch,
)
from fastconv._sizes import ceil_div, even_block, round_up

_BLOCK_STEPS = 512  # KC
_DOT_STEPS = 4096
_STREAM_STEPS = 8  # rows of an unpacked B that are read side by side: the ways of an L1 set
_STREAM_BYTES = 16 << 10  # or more of them, if they lie this close together
_STREAM_PART_STEPS = 256
_STREAM_SUMS_BYTES = 128 << 10
_SAME_SET_BYTES = 4096  # rows this far apart compete for one L1 set
_PANELS_BYTES = (512 if kernel.VECTOR_BYTES == 64 else 256) << 10  # a packed block of B stays in L2
_L1_BYTES = 24 << 10
_MAX_BLOCK_ROWS, _MAX_BLOCK_COLUMNS = 1536, 4096
_WHOLE_TILES = 24  # rows that every height of tile divides
_SHORT_ROWS, _SHORT_STEPS = 64, 64
_BIAS_WORDS = 1024  # short rows take their bias this many words at a time
_STREAM_ROWS = 3  # so few rows wait for memory, and leave registers for a wider panel
_FEW_ROWS = 12  # packing B for so few would cost more than it saves
_NARROW_BYTES = 256  # a B whose rows lie this close is nearly a panel already
_PART_STEPS, _MAX_PARTS, _SMALL_RESULT = 2048, 32, 128 * 128


class Packed(NamedTuple):
    """How a constant operand is packed: as rows along k, or as panels of `panel` columns."""

    word: DType
    depth: int
    flip: bool
    panel: int

    def item_words(self, width: int, k: int) -> int:
        return round_up(width, self.panel or 1) * ceil_div(k, self.depth)


class Plan(NamedTuple):
    run: Any
    tables: Any
    word: DType
    swapped: bool  # the kernel's A and B are the caller's B and A
    shifts: tuple[int, int]  # what packing adds to the kernel's A and B, to suit VNNI
    undo_shifts: Any  # the kernel's Quantisation for a plain product
    packed: Packed | None
    nanoseconds: float


@lru_cache(maxsize=256)
def plan(
    contraction: Contraction,
    a: Signature,
    b: Signature,
    c: Signature,
    bias: Signature | None,
    constant: str,
    uniform: tuple[bool, bool],
    threads: int,
) -> Plan:
    """`uniform` tells whether all rows, and all columns, have the same scale and zero point."""
    problem = fold_batch(as_problem(contraction, a, b, c, bias, constant), *uniform)
    arithmetic = arithmetic_of(a[2], b[2], c[2])
    swapped, dots = _orient(problem, arithmetic)
    planner = _Planner(problem.transposed() if swapped else problem, arithmetic, dots, threads)
    undo_shifts = kernel.Quantisation()
    undo_shifts.subtract(*np.array(planner.shifts, np.int32)[:, None])
    return Plan(
        run=specialise(kernel.product, arithmetic.word),
        tables=planner.tables(has_bias=bias is not None),
        word=arithmetic.word,
        swapped=swapped,
        shifts=planner.shifts,
        undo_shifts=undo_shifts,
        packed=planner.packed,
        nanoseconds=planner.nanoseconds,
    )


def _orient(problem: Problem, arithmetic: Arithmetic) -> tuple[bool, bool]:
    """Whether to swap the operands, and whether lanes run along k instead of along C's rows."""
    lanes = kernel.VECTOR_BYTES // arithmetic.word.itemsize
    swapped = problem.m < problem.n
    tall = problem.transposed() if swapped else problem
    if tall.n <= max(lanes // 4, 1):
        along_k = tall.a.column == 1 and not tall.a.constant
        if tall.k >= tall.n * lanes * arithmetic.depth // 2 and (along_k or tall.m < lanes):
            return swapped, True
        if tall.m >= lanes and (tall.a.row == 1 or tall.a.constant or tall.n == 1):
            return not swapped, False
    return 0 < abs(problem.c.row) < abs(problem.c.column), False


class _Planner:
    def __init__(self, problem: Problem, arithmetic: Arithmetic, dots: bool, threads: int) -> None:
        self.problem, self.dots = problem, dots
        self.word, self.depth = arithmetic
        self.lanes = kernel.VECTOR_BYTES // self.word.itemsize
        self.steps = ceil_div(problem.k, self.depth)
        self.batch = math.prod(problem.batch)
        vectors = ceil_div(problem.n, self.lanes)
        wide = problem.m <= _STREAM_ROWS and not problem.b.constant
        widest = kernel.TILE_VECTORS if wide else kernel.PANEL_VECTORS
        self.panel = problem.n if dots else even_block(vectors, widest) * self.lanes

        work = problem.m * (problem.n / self.lanes if dots else vectors) * (self.steps + 4)
        traffic = (problem.m + problem.n) * self.steps / self.lanes
        self.nanoseconds = self.batch * (work + 3 * traffic) / 4
        self.threads = team_size(self.nanoseconds, threads)

        # VNNI multiplies an unsigned A by a signed B.
        vnni = self.depth == 4
        flips = (vnni and problem.a.dtype.kind == "i", vnni and problem.b.dtype.kind == "u")
        self.shifts = (128 * flips[0], -128 * flips[1])
        self.packed = None
        if problem.a.constant or problem.b.constant:
            in_panels = problem.b.constant and not dots
            self.packed = Packed(
                self.word, self.depth, flips[problem.b.constant], self.panel * in_panels
            )

        self._choose_what_to_pack()
        self._split_k()
        self._share_out_c()

    def _holds_words(self, array: Matrices) -> bool:
        same_kind = is_float(array.dtype) == is_float(self.word)
        return same_kind and array.dtype.itemsize == self.word.itemsize

    def _choose_what_to_pack(self) -> None:
        _, m, n, k, a, b, c, _ = self.problem
        self.a_ready = a.constant or (self._holds_words(a) and (a.column == 1 or k <= 1))
        self.c_ready = self._holds_words(c) and (c.column == 1 or n == 1)
        small = k * n * self.word.itemsize <= _L1_BYTES
        if self.dots:
            in_place = b.row == 1
        else:
            compact = small or 0 < b.row * self.word.itemsize <= _NARROW_BYTES
            in_place = (b.column == 1 or n == 1) and m <= (_SHORT_ROWS if compact else _FEW_ROWS)
        in_place &= self._holds_words(b) and not b.constant and k > 0
        self.b_ready = b.constant or in_place
        self.streams = in_place and not self.dots and abs(b.row) > self.panel and not small

    def _split_k(self) -> None:
        self.parts, self.part_steps = 1, self.steps
        size = self.batch * self.problem.m * self.problem.n
        # Streaming threads read whole rows of B each, which memory serves faster than half rows.
        memory_bound = self.streams and self.problem.m <= _STREAM_ROWS
        fewest = _STREAM_PART_STEPS if memory_bound else _PART_STEPS
        narrow = memory_bound or max(self.problem.m, self.problem.n) <= 256
        if self.steps >= 2 * fewest and size <= _SMALL_RESULT and narrow:
            self.part_steps = round_up(max(ceil_div(self.steps, _MAX_PARTS), fewest), self.lanes)
            self.parts, self.c_ready = ceil_div(self.steps, self.part_steps), False
        most = _DOT_STEPS if self.dots else _BLOCK_STEPS
        if self.streams:
            pitch = abs(self.problem.b.row) * self.word.itemsize
            crowded = memory_bound or pitch % _SAME_SET_BYTES == 0
            most = max(_STREAM_STEPS if crowded else 2 * _STREAM_STEPS, _STREAM_BYTES // pitch)
        elif self.problem.m <= _SHORT_ROWS and self.problem.b.column == 1 and not self.b_ready:
            most = _SHORT_STEPS  # packing dominates, and is fastest along long rows
        elif not (self.dots or self.a_ready or self.problem.a.column == 1):
            most //= 2  # A is transposed anew for each block of columns, and this widens the blocks
        block_steps = even_block(max(self.part_steps, 1), most, self.lanes)
        self.block_steps = min(block_steps, most, self.steps)

    def _share_out_c(self) -> None:
        _, m, n, *_ = self.problem
        size, steps = self.word.itemsize, max(self.block_steps, 1)
        widest = (
            _STREAM_SUMS_BYTES // (m * size) if self.streams else _PANELS_BYTES // (steps * size)
        )
        panels = min(max(min(widest, _MAX_BLOCK_COLUMNS) // self.panel, 1), ceil_div(n, self.panel))
        shapes = []
        for columns in range(self.panel, (panels + 1) * self.panel, self.panel):
            others = self.batch * self.parts * ceil_div(n, columns)
            fewest = ceil_div(m, _MAX_BLOCK_ROWS)
            for count in {
                max(ceil_div(share * self.threads, others), fewest) for share in (0, 1, 2, 4)
            }:
                shapes.append((min(round_up(ceil_div(m, count), _WHOLE_TILES), m), columns))
        self.block_rows, self.block_columns = min(shapes, key=self._span)

        # A chunk of rows is packed, summed and finished while it stays in cache.
        rows = 4 * _L1_BYTES // (size * max(steps, self.block_columns))
        unit = kernel.DOTTED_ROWS if self.dots else 2 * _WHOLE_TILES
        self.chunk_rows = min(max(rows // unit, 1) * unit, self.block_rows)

        self.block_items = 1
        if self.chunk_rows == m and self.block_columns >= n and self.parts == 1:
            item = (m * steps + (steps + m) * self.block_columns) * size
            self.block_items = min(max(2 * _L1_BYTES // item, 1), max(self.problem.batch))

    def _span(self, block: tuple[int, int]) -> float:
        """The relative time until the last thread is done. Short tasks even out a slow thread.

        The unit is one element of C. Fetching a column of B or a row of A costs a few of those,
        and more where it must be packed.
        """
        rows, columns = block
        tasks = (
            self.batch
            * self.parts
            * ceil_div(self.problem.m, rows)
            * ceil_div(self.problem.n, columns)
        )
        packing = columns * (1 if self.b_ready else 6) + rows * (3 if self.a_ready else 12)
        rounds = ceil_div(tasks, self.threads) + (0.05 if self.threads > 1 else 0)
        return rounds * (rows * columns + packing + 64)

    def _rooms(self) -> dict[str, int]:
        items, steps, columns = self.block_items, self.block_steps, self.block_columns
        summed_rows = self.chunk_rows if steps == self.steps else self.block_rows
        sizes = {
            "left_room": 0 if self.a_ready else items * self.chunk_rows * steps,
            "right_room": 0 if self.b_ready and not self._b_end() else items * steps * columns,
            "sums_room": 0 if self.c_ready or self.parts > 1 else items * summed_rows * columns,
            "bias_room": max(columns, _BIAS_WORDS),
            "ones_room": steps,
            "row_totals_room": items * self.block_rows,
            "column_totals_room": items * columns,
        }
        starts = accumulate((round_up(size, self.lanes) for size in sizes.values()), initial=0)
        return dict(zip([*sizes, "room"], starts))

    def _b_end(self) -> int:
        batch, _, n, k, _, b, _, _ = self.problem
        if self.dots or b.constant or n % self.lanes == 0:
            return 0
        return n + sum(
            max((size - 1) * step, 0) for size, step in zip((*batch, k), (*b.batch, b.row))
        )

    def _as_packed(self, array: Matrices, width: int, row: int, column: int) -> Matrices:
        assert self.packed
        item = self.packed.item_words(width, self.problem.k)
        return Matrices(self.word, tuple(step * item for step in array.batch), row, column)

    def tables(self, has_bias: bool) -> Any:
        problem, b_panel = self.problem, self.panel
        if problem.a.constant:
            problem = problem._replace(a=self._as_packed(problem.a, problem.m, self.steps, 1))
        elif problem.b.constant:
            steps = (1, self.steps) if self.dots else (self.panel, 1)
            problem = problem._replace(b=self._as_packed(problem.b, problem.n, *steps))
            b_panel *= self.steps
        axes = batch_axes(problem)[::-1]
        if self.block_items > axes[0][0]:
            axes.sort(reverse=True)
        runs = ceil_div(axes[0][0], self.block_items) * (self.batch // axes[0][0])
        blocks = ceil_div(problem.m, self.block_rows) * ceil_div(problem.n, self.block_columns)

        geometry = {
            "m": problem.m,
            "n": problem.n,
            "k": problem.k,
            "flip_a": bool(self.shifts[0]),
            "flip_b": bool(self.shifts[1]),
            "has_bias": has_bias,
            "unsigned_sums": problem.c.dtype.kind == "u",
            "b_panel": b_panel,
            "b_end": self._b_end(),
            "tasks": runs * blocks * self.parts,
            "bias_words": _BIAS_WORDS,
            **self._rooms(),
            **vars(self),  # the other fields of the kernel's Geometry are attributes of their name
        }
        for name, array, item in zip(("a", "b", "c", "bias"), problem.arrays, axes[0][1:]):
            geometry[name] = {"item": item, "row": array.row, "column": array.column}
            geometry[f"{name}_code"] = type_code(array.dtype)
        return kernel.Plan(geometry, np.array(axes, np.intp))
