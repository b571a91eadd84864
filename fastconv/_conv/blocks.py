"""Cutting a convolution into tasks that fit in cache, and guessing what they cost.

Everything here follows from shapes alone, so results have the same bits at any thread count.
"""

import math
from itertools import product

from fastconv._conv.packing import Packing, Walk, kernel
from fastconv._conv.phases import phase_count
from fastconv._conv.strip import Reach
from fastconv._layout import Layout
from fastconv._sizes import ceil_div, even_block, round_up

# A task's strip and sums: in L1 where weights are few, in L2 where they must be reused.
_SMALL_TASK_BYTES, _LARGE_TASK_BYTES, _MAX_TASK_BYTES = 96 << 10, 400 << 10, 3 << 20
_WORTH_A_NEARER_CACHE = 1.08
_FEWEST_PIXELS = 64  # with fewer, loading the weights takes longer than using them
_PIXEL_LANE_ROWS = 64
_ROW_START = 2048  # what starting a row of a plane costs, in pixels: memory serves long runs best
_ENOUGH_TASKS, _SHORT_TASK_CYCLES = 48, 200_000
_FEWEST_TASKS, _SHORTEST_TASK_CYCLES = 8, 12_500

# The cost model, in vector multiply-adds.
_SUM_OVERHEAD = 2  # starting a vector of sums and storing it
_UNALIGNED_ROW, _LONE_UNALIGNED_ROW = 1.15, 1.7  # pixel lanes wait for their loads, few rows most
_LONE_VECTOR = 1.2  # one broadcast for each multiply-add
_COPY, _TRANSPOSING_COPY = 4, 8


class Blocks:
    """The size of a task: `block` positions (batch, depth, height, width), groups and channels."""

    def __init__(
        self, packing: Packing, layout: Layout, reaches: list[Reach], slides: bool, rounds: bool
    ) -> None:
        self.packing, self.layout, self.reaches = packing, layout, reaches
        self.pixel_lanes = packing.walk == Walk.PIXEL_LANES
        self.slides = slides
        self.sums_in_place = not rounds and self._tiles_fit_result()
        self.positions = [layout.batch, *(reach.positions for reach in reaches)]
        self.bands = list(product(*(reach.bands for reach in reaches)))
        self.band_phases = [max(map(phase_count, reach.bands)) for reach in reaches]
        self.passes = [work for band in self.bands for work in packing.passes[band]]

        self.block, self.groups, self.channels = list(self.positions), 1, packing.panel
        if self.pixel_lanes:
            fewest = packing.lanes if layout.interleaved else 8
            most = max(_PIXEL_LANE_ROWS // math.prod(self.band_phases), fewest)
            self.channels = min(even_block(packing.outputs, most, 8), packing.outputs)
        many_groups = self.pixel_lanes and self.channels == packing.outputs
        if many_groups and layout.interleaved:  # use whole cache lines of each pixel
            self.groups = min(ceil_div(16, max(packing.inputs, 1)), packing.groups)

        weight_bytes = packing.group_words * packing.word.itemsize
        budget = min(max(8 * weight_bytes, _SMALL_TASK_BYTES), _LARGE_TASK_BYTES)
        while self._too_large(_LARGE_TASK_BYTES) and self._halve():
            pass
        while self._too_large(budget) and self._halve_if_cheap():
            pass
        while self.groups > 1 and self._bytes() > _MAX_TASK_BYTES:
            self.groups //= 2
        if many_groups and self.block == self.positions:
            room = min(budget // self._bytes(), self.tasks // _FEWEST_TASKS)
            self.groups = min(self.groups * max(room, 1), packing.groups)

    def _tiles_fit_result(self) -> bool:
        """Whether a tile's vectors lie whole in the result, with nothing to crop or interleave."""
        if self.pixel_lanes:
            return self.slides and not self.layout.interleaved
        whole = self.slides or self.packing.outputs % self.packing.lanes == 0
        cropped = any(
            (reach.positions - 1) * reach.out_stride + reach.bands[-1][-1].end > reach.out_size
            for reach in self.reaches
        )
        return self.layout.interleaved and whole and not cropped

    @property
    def tasks(self) -> int:
        channel_blocks = ceil_div(self.packing.outputs, self.channels)
        return self._strips() * channel_blocks * len(self.bands)

    def _strips(self) -> int:
        blocks = math.prod(map(ceil_div, self.positions, self.block))
        return blocks * ceil_div(self.packing.groups, self.groups)

    def _strip_words(self) -> int:
        sizes = [
            reach.segments(size).size(size) for reach, size in zip(self.reaches, self.block[1:])
        ]
        return self.block[0] * math.prod(sizes) * self.groups * self.packing.inputs

    def _rows_of_sums(self) -> int:
        """The pixels that a task computes. Pixel lanes run on through the halo between rows."""
        batch, depth, height, width = self.block
        if not self.pixel_lanes:
            return batch * depth * height * width
        pitch = width + self.reaches[-1].segments(width).halo
        return batch * depth * round_up((height - 1) * pitch + width, self.packing.lanes)

    def _bytes(self) -> int:
        sums = self._rows_of_sums() * self.groups * self.channels * math.prod(self.band_phases)
        return (self._strip_words() + sums * (not self.sums_in_place)) * self.packing.word.itemsize

    def _too_large(self, budget: int) -> bool:
        size = self._bytes()
        if math.prod(self.block) < 2 * _FEWEST_PIXELS:
            return size > _MAX_TASK_BYTES
        if size > budget:
            return True
        tasks = self.tasks
        if tasks >= _ENOUGH_TASKS:
            return False
        short = _SHORT_TASK_CYCLES if tasks >= _FEWEST_TASKS else _SHORTEST_TASK_CYCLES
        return self.cycles() / tasks > short

    def _halve(self) -> bool:
        """Halve the axis whose halo, and the cost of starting a row, grow the least by it."""
        halos = [r.segments(size).halo / r.cells for r, size in zip(self.reaches, self.block[1:])]
        row_start = 2 if self.layout.interleaved and not self.pixel_lanes else _ROW_START
        overheads = [0, halos[0] + 0.1, halos[1] + 0.2, halos[2] + row_start]  # outer axes win ties
        axes = [axis for axis in range(4) if self.block[axis] > 1]
        if not axes:
            return False
        axis = min(axes, key=lambda axis: overheads[axis] / self.block[axis])
        half = ceil_div(self.block[axis], 2)
        tile = 1
        if axis == 3 and self.pixel_lanes:
            tile = self.packing.lanes
        elif self.slides and axis == (2 if self.pixel_lanes else 3):
            tile = kernel.SLIDING_ROWS
        self.block[axis] = round_up(half, tile) if half > tile else half
        return True

    def _halve_if_cheap(self) -> bool:
        """Halve the block, unless its halo would then cost more than a nearer cache saves."""
        block, cycles = list(self.block), self.cycles()
        if self._halve() and self.cycles() <= _WORTH_A_NEARER_CACHE * cycles:
            return True
        self.block = block
        return False

    def cycles(self) -> float:
        """A rough time, in vector multiply-adds."""
        packing, lanes = self.packing, self.packing.lanes
        pixels = math.prod(self.positions)
        if self.slides and self.pixel_lanes:
            _, _, height, width = self.block
            padded = round_up(height, kernel.SLIDING_ROWS) * round_up(width, lanes)
            per_vector = float(self.passes[0].steps + _SUM_OVERHEAD)
            vectors = pixels * padded / (height * width * lanes)
        elif self.pixel_lanes:
            per_vector = sum(
                max(_UNALIGNED_ROW * packing.outputs * work.phases, _LONE_UNALIGNED_ROW)
                * (work.steps + _SUM_OVERHEAD)
                for work in self.passes
            )
            vectors = pixels * self._rows_of_sums() / math.prod(self.block) / lanes
        else:
            across = max(ceil_div(packing.outputs, lanes), _LONE_VECTOR)
            per_vector = across * sum(work.steps + _SUM_OVERHEAD for work in self.passes)
            vectors = pixels
        phases = sum(work.phases for work in self.passes)
        outputs = pixels * phases * packing.outputs * packing.groups
        copied = self._strips() * self._strip_words() + outputs * (not self.sums_in_place)
        copy = _TRANSPOSING_COPY if self.pixel_lanes == self.layout.interleaved else _COPY
        return vectors * per_vector * packing.groups + copied * copy / lanes
