"""The order in which the kernel reads a convolution's weights, and putting them in that order."""

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from fastconv._conv.phases import Band, Run
from fastconv._core import isa as _isa
from fastconv._core.arrays import empty
from fastconv._core.dtypes import Array, DType, specialise, type_code
from fastconv._core.threads import launch
from fastconv._sizes import ceil_div, contiguous_steps, even_block, round_up, spaced

kernel = _isa.kernels("conv")

_PIECE_WORDS = 1 << 15  # weights are packed in pieces that stay in cache across all passes
_PIECE_AXES = 9
_DEPTHWISE_CHANNELS = 256


class Walk(IntEnum):
    """What a vector's lanes hold. See `Walk` in tile.pxd."""

    PIXEL_LANES = 1
    CHANNEL_LANES = 2
    DEPTHWISE = 3


class Filters(NamedTuple):
    """The shape of a weight array. `inputs` and `outputs` are channels per group."""

    transposed: bool
    groups: int
    inputs: int
    outputs: int
    kernel: tuple[int, ...]


class Pass(NamedTuple):
    """One matrix product: a run from each axis, and where its weights lie within a group's."""

    runs: tuple[Run, ...]
    phases: int
    taps: int
    steps: int
    weights: int
    pitch: int


# An extent, its step in the source array, and its step in the packed one.
_Axis = tuple[int, int, int]
_Box = tuple[int, int, list[_Axis]]


class Packing:
    """A layout of packed weights. It does not depend on the input, so `Conv` can keep it.

    With pixel lanes, a pass's weights are one row per output channel and phase: the bias, then each
    input channel's taps. Otherwise they are panels of output channels: a row of biases, then one
    row for each tap and input channel. A depthwise panel of channels counts as one group.
    """

    def __init__(
        self,
        filters: Filters,
        bands: tuple[tuple[Band, ...], ...],
        walk: Walk,
        word: DType,
        depth: int,
    ) -> None:
        self.key = repr((filters, bands, walk, word, depth))  # a string remembers its hash
        self.filters, self.walk, self.word, self.depth = filters, walk, word, depth
        self.lanes: int = kernel.VECTOR_BYTES // word.itemsize
        if walk == Walk.DEPTHWISE:
            self.panel = self._even_panel(filters.groups, _DEPTHWISE_CHANNELS // self.lanes)
            self.groups = ceil_div(filters.groups, self.panel)
            self.inputs = self.outputs = self.panel
        else:
            self.panel = self._even_panel(filters.outputs, kernel.PANEL_VECTORS)
            self.groups = filters.groups
            self.inputs, self.outputs = filters.inputs // depth, filters.outputs

        self.group_words = 0
        self.passes = {
            band: [self._place(runs) for runs in product(*band)] for band in product(*bands)
        }

    def _even_panel(self, channels: int, most_vectors: int) -> int:
        return even_block(ceil_div(channels, self.lanes), most_vectors) * self.lanes

    def _place(self, runs: tuple[Run, ...]) -> Pass:
        phases, taps = math.prod(run.phases for run in runs), math.prod(run.taps for run in runs)
        steps = taps * (self.filters.inputs // self.depth)
        if self.walk == Walk.PIXEL_LANES:
            pitch, count = spaced(1 + steps) if steps > 64 else 1 + steps, self.outputs * phases
        else:
            pitch, count = (1 + steps) * self.panel, ceil_div(self.outputs, self.panel)
        self.group_words += pitch * count
        return Pass(runs, phases, taps, steps, self.group_words - pitch * count, pitch)

    def pack(self, weight: Array, bias: Array | None) -> Array:
        """Pack a C-contiguous weight array and bias, of any dtype."""
        packed = empty((round_up(self.groups * self.group_words, self.lanes),), self.word)
        packed.fill(0)
        copy = specialise(kernel.pack, self.word)
        code, pieces, by_input = type_code(weight.dtype), self._weight_pieces, self._weight_steps[2]
        launch(copy, weight.size / 2, packed, weight, code, pieces, self.depth, by_input)
        if bias is not None:
            launch(copy, 0, packed, bias, type_code(bias.dtype), self._bias_pieces, 1, 0)
        return packed

    @cached_property
    def _weight_steps(self) -> tuple[int, ...]:
        """The source's steps between groups, outputs, inputs and each axis's taps."""
        transposed, groups, inputs, outputs, size = self.filters
        if not transposed:
            return contiguous_steps((groups, outputs, inputs, *size))
        group, by_input, by_output, *taps = contiguous_steps((groups, inputs, outputs, *size))
        return (group, by_output, by_input, *taps)

    @cached_property
    def _weight_pieces(self) -> Array:
        by_group, by_output, by_input, *by_tap = self._weight_steps
        inputs, boxes = self.filters.inputs // self.depth, []
        for work in (work for passes in self.passes.values() for work in passes if work.steps):
            if self.walk == Walk.PIXEL_LANES:
                first, to_input, to_tap = 1, work.taps, 1
            else:
                first, to_input, to_tap = self.panel, self.panel, inputs * self.panel
            to_taps = contiguous_steps([run.taps for run in work.runs], to_tap)
            start = sum(run.tap * step for run, step in zip(work.runs, by_tap))
            steps = [(inputs, by_input * self.depth, to_input)] + [
                (run.taps, run.tap_step * step, to)
                for run, step, to in zip(work.runs, by_tap, to_taps)
            ]
            for source, target, axes in self._outputs(work, by_group, by_output, by_tap):
                boxes.append((source + start, target + first, axes + steps))
        return _as_pieces(boxes, ceil_div(self.groups * self.group_words, _PIECE_WORDS))

    @cached_property
    def _bias_pieces(self) -> Array:
        works = [work for passes in self.passes.values() for work in passes]
        by_group = self.filters.outputs
        return _as_pieces([box for w in works for box in self._outputs(w, by_group, 1, [0] * 3)], 1)

    def _outputs(
        self, work: Pass, by_group: int, by_output: int, by_phase: list[int]
    ) -> Iterator[_Box]:
        """Boxes over the groups, output channels and phases of a pass, each at its bias."""
        groups = [(self.groups, by_group, self.group_words)]
        if self.walk == Walk.PIXEL_LANES:
            counts = [self.outputs, *(run.phases for run in work.runs)]
            rows = zip(counts, [by_output, *by_phase], contiguous_steps(counts, work.pitch))
            yield 0, work.weights, [*groups, *rows]
            return
        channels, by_channel, pitch = self.outputs, by_output, work.pitch
        if self.walk == Walk.DEPTHWISE:
            groups = []
            channels, by_channel, pitch = self.filters.groups, by_group, self.group_words
        whole, rest = divmod(channels, self.panel)
        by_panel = self.panel * by_channel
        yield 0, work.weights, [*groups, (whole, by_panel, pitch), (self.panel, by_channel, 1)]
        yield whole * by_panel, work.weights + whole * pitch, [*groups, (rest, by_channel, 1)]


def _as_pieces(boxes: list[_Box], parts: int) -> Array:
    """Cut each box across its slowest source axis, and list the pieces in the source's order."""
    pieces = []
    for source, target, axes in boxes:
        (extent, by, to), *rest = sorted(
            axes, key=lambda axis: (axis[0] > 1, axis[1]), reverse=True
        )
        rest += [(1, 0, 0)] * (_PIECE_AXES - len(axes))
        size = ceil_div(extent, parts) if to != 1 else extent
        for start in range(0, extent, max(size, 1)):
            place = (0, source + start * by, target + start * to)
            pieces.append([place, (min(size, extent - start), by, to), *rest])
    return np.array(sorted(pieces), np.intp).reshape(-1, 1 + _PIECE_AXES, 3)
