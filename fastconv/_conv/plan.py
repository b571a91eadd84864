"""The choice of how to run a convolution, from its shapes alone."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

from fastconv._conv.blocks import Blocks
from fastconv._conv.packing import Filters, Packing, Walk
from fastconv._conv.phases import Band, forward_bands, phase_count, transposed_bands
from fastconv._conv.strip import Reach
from fastconv._conv.tables import Tables
from fastconv._dtypes import DType
from fastconv._layout import Layout
from fastconv._windows import Window

_BAND_PHASES = 64
_SLIDING_STEPS = 1024
_CYCLES_PER_NS = 4


class Problem(NamedTuple):
    """A checked convolution, with three windows."""

    filters: Filters
    windows: tuple[Window, ...]
    source: Layout
    result: Layout
    word: DType
    rounds: bool  # the result is narrower than a word
    depth: int  # 2 where bfloat16 channels are multiplied in pairs


class Plan(NamedTuple):
    packing: Packing
    tables: Any  # None if no tap reaches any output
    leaves_gaps: bool  # some phases have no tap and are not computed: they hold the bias alone
    nanoseconds: float


@lru_cache(maxsize=256)
def plan(problem: Problem, skip_padding: bool = False) -> Plan:
    """Choose the cheapest way to run a convolution.

    Lanes hold pixels, which suits few output channels and wide rows, or output channels, which
    suits small images and interleaved memory. Only pixel lanes can `skip_padding`.
    """
    filters = problem.filters
    no_lead: tuple[int, ...] = (0, 0, 0)
    ways = [(Walk.PIXEL_LANES, no_lead)]
    if not skip_padding:
        leads = tuple(w.begin % w.stride if w.stride <= w.kernel else 0 for w in problem.windows)
        if filters.transposed and leads != no_lead:
            ways.append((Walk.PIXEL_LANES, leads))
        if filters.outputs > 1:
            ways.append((Walk.CHANNEL_LANES, no_lead))
        elif filters.inputs == 1 and filters.groups > 1:
            ways.append((Walk.DEPTHWISE, no_lead))

    candidates = []
    for walk, leads in ways:
        bands = _bands(problem, walk, leads)
        packing = _packing(filters, bands, walk, problem.word, 1 if skip_padding else problem.depth)
        reaches = [Reach(*axis, filters.transposed) for axis in zip(problem.windows, bands)]
        if not all(reach.bands for reach in reaches):
            return Plan(packing, None, True, 0)
        slides = [walk == Walk.DEPTHWISE]
        if walk == Walk.PIXEL_LANES and _may_slide(problem):
            slides.append(True)
        candidates += [Blocks(packing, problem.source, reaches, s, problem.rounds) for s in slides]
    best = min(candidates, key=Blocks.cycles)
    gaps = any(sum(map(phase_count, reach.bands)) < reach.out_stride for reach in best.reaches)
    tables = Tables(best, problem.result, skip_padding).build()
    return Plan(best.packing, tables, gaps, best.cycles() / _CYCLES_PER_NS)


def _may_slide(problem: Problem) -> bool:
    """A sliding tile makes one output channel, in one unbroken sum, which must stay accurate."""
    transposed, _, inputs, outputs, kernel = problem.filters
    short = inputs * math.prod(kernel) <= _SLIDING_STEPS
    return not transposed and outputs == problem.depth == 1 and short


_packing = lru_cache(maxsize=256)(Packing)


def _bands(problem: Problem, walk: Walk, leads: tuple[int, ...]) -> tuple[tuple[Band, ...], ...]:
    if not problem.filters.transposed:
        return tuple(map(forward_bands, problem.windows))
    # With pixel lanes, phases are a tile's rows. Otherwise only those along W share cache lines.
    room, bands = _BAND_PHASES if walk == Walk.PIXEL_LANES else 8, []
    for window, lead in zip(reversed(problem.windows), reversed(leads)):
        bands.append(transposed_bands(window, lead, room if walk == Walk.PIXEL_LANES else 1, room))
        room = max(room // window.stride, 1) if walk == Walk.PIXEL_LANES else 1
    return tuple(reversed(bands))
