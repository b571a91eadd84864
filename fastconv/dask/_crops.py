"""Along one axis: the cells that sampling between two positions reads, under each padding."""

import math
from typing import NamedTuple

from fastconv.dask._graph import Cells
from fastconv.dask._halos import clamp

_EXACT_LIMIT = 2.0**52  # beyond it, a whole number of periods cannot be subtracted exactly


class Crop(NamedTuple):
    """Sampling `cells` at ``position - origin`` equals sampling the whole axis at `position`.

    The padding mode stays the same: a crop ends at the image's edge wherever that is crossed.
    A position also stays in the same repeat of the image, since a tap of weight zero passes on a
    NaN inside the image, but not in its padding.
    """

    cells: Cells
    origin: float


def crop(
    low: float, high: float, length: int, mode: str, padding_mode: str, align_corners: bool
) -> Crop:
    """Crop an axis of `length` cells to what the finite positions from `low` to `high` need."""
    margin = 2 if mode == "bicubic" else 0
    taps = range(math.floor(low) - margin, math.floor(high) + 2 + margin)
    if padding_mode == "zeros" and (taps.stop <= 0 or taps.start >= length):
        return Crop(range(0), math.inf)  # it stays far outside whatever is sampled
    if padding_mode in ("zeros", "border"):
        cells = _cells_between(low, high, length, margin)
        return Crop(cells, cells.start)
    if taps.stop - taps.start >= length or max(-low, high) > _EXACT_LIMIT:
        return Crop(range(length), 0)
    if padding_mode == "circular":
        # A negative position on the crop's first cell could wrap to 0, which counts as inside.
        return _wrapped(range(taps.start - (low < 0), taps.stop), length)
    return _mirrored(low, high, length, margin, align_corners)


def _cells_between(low: float, high: float, length: int, margin: int) -> range:
    start = max(clamp(math.floor(low), 0, length - 1) - margin, 0)
    stop = min(clamp(math.floor(high), 0, length - 1) + 2 + margin, length)
    return range(start - start % 2, stop)  # an even start keeps the side to which a tie rounds


def _wrapped(taps: range, length: int) -> Crop:
    periods, start = divmod(taps.start, length)
    beyond, dropped = start + len(taps) - length, length - len(taps)
    if beyond <= 0:
        return Crop(range(start, start + len(taps)), periods * dropped + start)
    # The two ends, joined into a shorter image, still meet at its seam.
    return Crop((range(beyond), range(start, length)), (periods + 1) * dropped)


def _mirrored(low: float, high: float, length: int, margin: int, align_corners: bool) -> Crop:
    first, span = (0.0, length - 1) if align_corners else (-0.5, length)
    last = first + span
    # After whole periods, the middle position lies in the image or in its reflection to the left.
    periods = round(((low + high) / 2 - first) / (2 * span))
    low, high = low - periods * 2 * span, high - periods * 2 * span
    reflected = (low + high) / 2 < first
    if reflected:
        low, high = 2 * first - high, 2 * first - low
    margin += 1  # or a tap from the padding could reach the crop's first cell, and count as inside
    cells = _cells_between(min(low, 2 * last - high), max(high, 2 * first - low), length, margin)
    shift = periods * 2 * (length - len(cells))
    return Crop(cells, shift - cells.start if reflected else shift + cells.start)
