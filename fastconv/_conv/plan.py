"""The choice of how to run a convolution, from its shapes alone."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from fastconv._conv.blocks import Blocks
from fastconv._conv.packing import Filters, Packing, Walk
from fastconv._conv.phases import Band, forward_bands, transposed_bands
from fastconv._conv.strip import Reach
from fastconv._conv.tables import Tables
from fastconv._core.dtypes import DType
from fastconv._core.windows import Window
from fastconv._layout import Layout

_NO_LEAD = (0, 0, 0)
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
    filters, depth = problem.filters, 1 if skip_padding else problem.depth
    candidates = []
    for walk, leads in [(Walk.PIXEL_LANES, _NO_LEAD)] if skip_padding else _ways(problem):
        bands = _bands(problem, walk, leads)
        packing = _packing(filters, bands, walk, problem.word, depth)
        reaches = [
            Reach(*axis, filters.transposed, walk == Walk.PIXEL_LANES)
            for axis in zip(problem.windows, bands)
        ]
        if not all(reach.bands for reach in reaches):
            return Plan(packing, None, True, 0)
        candidates += [
            Blocks(packing, problem.source, reaches, slides, problem.rounds)
            for slides in _sliding_choices(packing)
        ]
    best = min(candidates, key=Blocks.cycles)
    gaps = any(reach.leaves_gaps() for reach in best.reaches)
    tables = Tables(best, problem.result, skip_padding).build()
    return Plan(best.packing, tables, gaps, best.cycles() / _CYCLES_PER_NS)


def _ways(problem: Problem) -> Iterator[tuple[Walk, tuple[int, ...]]]:
    """The walks that apply, each with its lead along every axis: see `transposed_bands`."""
    filters = problem.filters
    yield Walk.PIXEL_LANES, _NO_LEAD
    leads = tuple(w.begin % w.stride if w.stride <= w.kernel else 0 for w in problem.windows)
    if filters.transposed and leads != _NO_LEAD:
        yield Walk.PIXEL_LANES, leads
    if filters.outputs > 1:
        yield Walk.CHANNEL_LANES, _NO_LEAD
    elif filters.inputs == 1 and filters.groups > 1:
        yield Walk.DEPTHWISE, _NO_LEAD


def _sliding_choices(packing: Packing) -> list[bool]:
    """A sliding tile makes one output channel, in one unbroken sum, which must stay accurate."""
    filters = packing.filters
    steps = max(work.steps for passes in packing.passes.values() for work in passes)
    short = steps <= _SLIDING_STEPS
    if packing.walk == Walk.DEPTHWISE:
        return [True] if short else []
    lone = not filters.transposed and filters.outputs == packing.depth == 1
    return [False, True] if lone and short else [False]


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
