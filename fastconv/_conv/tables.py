"""A planned convolution as the tables that `conv_plan.pxi` declares."""

import math
from functools import reduce
from operator import mul
from typing import Any

import numpy as np

from fastconv._conv.blocks import Blocks
from fastconv._conv.packing import Pass, kernel
from fastconv._conv.phases import Band, phase_count
from fastconv._core.dtypes import Array
from fastconv._layout import Layout
from fastconv._sizes import contiguous_steps, even_block, round_up, spaced

# Sums are formed this many steps at a time, for the caches and for accuracy.
_BLOCK_STEPS = 512
_FETCH_LINES = 32  # prefetched after each tile
_FEW_PLANES = 64
_CACHED_WORDS = 2 << 20


def _memory_steps(layout: Layout) -> tuple[int, ...]:
    """The steps along batch, depth, height, width and channels."""
    if layout.interleaved:
        return contiguous_steps((layout.batch, *layout.volume, layout.channels))
    image, channel, *spatial = contiguous_steps((layout.batch, layout.channels, *layout.volume))
    return (image, *spatial, channel)


def _sums(*terms: Any) -> Array:
    """Every sum of one entry from each list, in C order."""
    return np.ravel(reduce(np.add.outer, [np.asarray(term, np.intp) for term in terms]))


class Tables:
    """Lays out a task's strip and sums, and lists where each pass reads and writes them.

    With pixel lanes the strip is ``[channel][segments][block + halo]`` and the sums are
    ``[channel][phases][block]``. Otherwise channels come last in both, after a row's phases.
    """

    def __init__(self, blocks: Blocks, result: Layout, skip_padding: bool) -> None:
        self.blocks, self.result, self.skip_padding = blocks, result, skip_padding
        self.packing = blocks.packing
        self.segments = [r.segments(size) for r, size in zip(blocks.reaches, blocks.block[1:])]
        self.table: list[Array] = []
        self.table_size = 0
        self.listed: dict[bytes, int] = {}
        self._lay_out_strip()
        self._lay_out_sums()

    def _lay_out_strip(self) -> None:
        batch, *block = self.blocks.block
        shape = [len(axis.starts) for axis in self.segments]
        shape += [batch, *(axis.length(size) for size, axis in zip(block, self.segments))]
        channels, pixels = self.blocks.groups * self.packing.inputs, math.prod(shape)
        # A pixel that is broadcast may lie anywhere, so a few planes need no transposing.
        few_planes = channels <= _FEW_PLANES and not self.blocks.layout.interleaved
        if self.blocks.pixel_lanes or (few_planes and not self.blocks.slides):
            by_pixel, by_channel = 1, spaced(pixels) if pixels > 64 else pixels
            self.real_plane = channels * by_channel
            words = self.real_plane + self.skip_padding * by_channel
        else:
            by_pixel, by_channel = spaced(channels) if channels % 256 == 0 else channels, 1
            self.real_plane, words = 0, pixels * by_pixel
        steps = contiguous_steps(shape, by_pixel)
        self.segment_steps, self.cell_steps = steps[:3], steps[3:]
        self.cells = [1, *(axis.cells for axis in self.segments)]
        self.strip_steps = (*map(mul, self.cell_steps, self.cells), by_channel)
        # A last vector, and the last rows of a sliding tile, may run over.
        overrun = kernel.SLIDING_ROWS * self.strip_steps[2 if self.blocks.pixel_lanes else 3]
        self.strip_words = spaced(words + self.packing.lanes + overrun * self.blocks.slides)

    def _lay_out_sums(self) -> None:
        self.sums_steps: tuple[int, ...]
        blocks, phases = self.blocks, self.blocks.band_phases
        batch, depth, height, width = blocks.block
        if blocks.sums_in_place:
            by_image, *self.phase_steps, by_channel = _memory_steps(self.result)
            spatial = (r.out_stride * step for r, step in zip(blocks.reaches, self.phase_steps))
            self.sums_steps, self.sums_words = (by_image, *spatial, by_channel), 0
        elif blocks.pixel_lanes:
            pitch = self.strip_steps[2]
            layer = round_up((height - 1) * pitch + width, self.packing.lanes)
            by_channel, *self.phase_steps = contiguous_steps(
                [1, *phases], spaced(batch * depth * layer)
            )
            self.sums_steps = (depth * layer, layer, pitch, 1, by_channel)
            self.sums_words = blocks.groups * blocks.channels * by_channel
        else:
            shape = [*phases[:2], *blocks.block, phases[2], blocks.channels]
            steps = contiguous_steps(shape)
            self.phase_steps = [*steps[:2], steps[6]]
            self.sums_steps, self.sums_words = (*steps[2:6], 1), math.prod(shape)

    def _list(self, entries: Array) -> int:
        """Add entries to the table, unless another pass listed the same, and say where they are."""
        start = self.listed.setdefault(entries.tobytes(), self.table_size)
        if start == self.table_size:
            self.table.append(entries)
            self.table_size += len(entries)
        return start

    def _pass(self, band: tuple[Band, ...], work: Pass) -> list[int]:
        """The fields of the kernel's struct Pass, in order."""
        taps, places = [], []
        for axis, (run, reach) in enumerate(zip(work.runs, self.blocks.reaches)):
            found = [self.segments[axis].place[offset] for offset in reach.offsets(run)]
            by_segment, by_shift = self.segment_steps[axis], self.cell_steps[1 + axis]
            taps.append([segment * by_segment + shift * by_shift for segment, shift in found])
            first = run.phase - band[axis][0].phase
            places.append(np.arange(first, first + run.phases) * self.phase_steps[axis])
        inputs = np.arange(self.packing.filters.inputs // self.packing.depth) * self.strip_steps[4]
        offsets = _sums(inputs, *taps) if self.blocks.pixel_lanes else _sums(*taps, inputs)
        most = work.steps if self.skip_padding else _BLOCK_STEPS
        block_steps = even_block(work.steps, most) if work.steps else 0
        chains = self._chains(offsets.tolist()) if self.blocks.slides else []
        steps = np.array(chains, np.intp).ravel() if chains else offsets
        sizes = [work.phases, work.taps, work.steps, block_steps, len(chains)]
        return [*sizes, work.weights, work.pitch, self._list(steps), self._list(_sums(*places))]

    def _chains(self, offsets: list[int]) -> list[tuple[int, int, int, int]]:
        """Group the steps that lie one tile's row apart, as the kernel's struct Chain."""
        by_row = self.strip_steps[2 if self.blocks.pixel_lanes else 3]
        by_step = 1 if self.blocks.pixel_lanes else self.packing.panel
        weights = {offset: (1 + step) * by_step for step, offset in enumerate(offsets)}
        chains = []
        for offset in sorted(offsets):
            if first := weights.pop(offset, 0):
                taps, link = 1, weights.get(offset + by_row, first) - first
                while (
                    taps < kernel.LONGEST_CHAIN
                    and weights.get(offset + taps * by_row) == first + taps * link
                ):
                    del weights[offset + taps * by_row]
                    taps += 1
                chains.append((taps, offset, first, link))
        return chains

    def _beyond_cache(self) -> bool:
        return math.prod(self.result.shape) + math.prod(self.blocks.layout.shape) > _CACHED_WORDS

    def build(self) -> Any:
        blocks, packing, reaches = self.blocks, self.packing, self.blocks.reaches
        segments, first_segment = [], [0, 0]
        for reach, axis, step in zip(reaches, self.segments, self.segment_steps):
            for number, start in enumerate(axis.starts):
                segments.append([*reach.real_part(start, axis.halo), number * step])
            first_segment.append(len(segments))

        bands: list[list[int]] = []
        passes: list[list[int]] = []
        for band in blocks.bands:
            first_pass = len(passes)
            passes += [self._pass(band, work) for work in packing.passes[band]]
            firsts = [runs[0].phase for runs in band]
            bands.append([0, *firsts, 1, *map(phase_count, band), first_pass, len(passes)])

        geometry = {
            "walk": packing.walk,
            "depth": packing.depth,
            "skip_padding": self.skip_padding,
            "slides": blocks.slides,
            "sums_in_place": blocks.sums_in_place,
            "tasks": blocks.tasks,
            "fetch_lines": _FETCH_LINES if self._beyond_cache() else 0,
            "groups": packing.groups,
            "group_inputs": packing.inputs,
            "group_outputs": packing.outputs,
            "inputs": blocks.layout.channels // packing.depth,
            "outputs": self.result.channels,
            "group_weights": packing.group_words,
            "block_groups": blocks.groups,
            "block_channels": blocks.channels,
            "band_count": len(bands),
            "positions": blocks.positions,
            "block": blocks.block,
            "in_stride": [1, *(min(reach.stride, reach.size) for reach in reaches)],
            "out_stride": [1, *(reach.out_stride for reach in reaches)],
            "out_size": [self.result.batch, *self.result.volume],
            "x_steps": _memory_steps(blocks.layout),
            "out_steps": _memory_steps(self.result),
            "strip_words": self.strip_words,
            "real_plane": self.real_plane,
            "strip_steps": self.strip_steps,
            "cells": self.cells,
            "cell_steps": self.cell_steps,
            "halo": [0, *(axis.halo for axis in self.segments)],
            "first_segment": first_segment,
            "sums_words": self.sums_words,
            "sums_steps": self.sums_steps,
            "phase_steps": [0, *self.phase_steps],
        }
        rows = [np.array(table, np.intp) for table in (segments, bands, passes)]
        return kernel.Plan(geometry, *rows, np.concatenate(self.table))
