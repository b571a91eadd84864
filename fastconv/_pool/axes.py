"""The windows of one axis of a pooling, in numbers that fit a kernel's 64 bits."""

from typing import NamedTuple

import numpy as np

from fastconv._core.dtypes import Array
from fastconv._core.windows import Window
from fastconv._sizes import ceil_div

# Memory is seen as five axes. Only the middle three have windows.
PLANES, DEPTH, ROWS, COLUMNS, CHANNELS = range(5)

_LARGEST_FIELD = 1 << 60
LARGEST_COUNT = 10**100  # larger counts are cut to this, so that three multiply in a double


class Axis(NamedTuple):
    """An axis as `pool_plan.pxd` describes it."""

    rule: str  # "sliding", "adaptive" or "listed"
    size: int
    out_size: int
    kernel: int = 1  # for any rule, no window has more taps
    stride: int = 1  # for any rule, neighbouring windows start no further apart
    dilation: int = 1
    begin: int = 0
    counted: tuple[int, int] = (0, 0)  # where the positions that a divisor counts start; how many
    table: tuple[Array, Array] | None = None  # listed: each window's (first, taps), and its count
    method: str = "keep"

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def taps(self) -> int:
        """The most cells of data that a window holds."""
        return min(self.kernel, ceil_div(self.size, self.dilation))

    @property
    def is_kept(self) -> bool:
        """Whether each output is the input in its place."""
        unmoved = self.rule == "sliding" and self.size == self.out_size and self.begin == 0
        return unmoved and self.kernel == self.stride == 1

    @property
    def is_global(self) -> bool:
        """Whether there is one window, which is exactly the data."""
        alone = self.rule == "sliding" and self.out_size == self.dilation == 1
        return alone and self.begin == 0 and self.kernel == self.size

    @property
    def last_start(self) -> int:
        return (self.out_size - 1) * self.stride - self.begin

    @property
    def has_few_edges(self) -> bool:
        """Whether its windows slide and all hold data, so that long stretches of them are alike."""
        meets_data = self.begin < self.span and self.last_start < self.size
        return self.rule == "sliding" and meets_data and self.dilation <= self.size

    @property
    def counts_alike(self) -> bool:
        """Whether a divisor counts the whole of every window."""
        first, count = self.counted
        inside = first <= -self.begin and self.last_start + self.span <= first + count
        return self.rule == "sliding" and inside

    def inputs(self, outputs: int) -> int:
        """Return the longest stretch of data that neighbouring outputs read."""
        if self.rule == "listed":
            return max(self.size, 1)
        return max(min((outputs - 1) * self.stride + self.span, self.size), 1)


def kept_axis(size: int) -> Axis:
    return Axis("sliding", size, size, counted=(0, size))


def global_axis(size: int) -> Axis:
    return Axis("sliding", size, 1, size, size, counted=(0, size))


def adaptive_axis(size: int, out_size: int) -> Axis:
    stride = ceil_div(size, out_size)
    if size and size % out_size == 0:
        return Axis("sliding", size, out_size, stride, stride, counted=(0, size))
    return Axis("adaptive", size, out_size, stride + 1, max(stride, 1), counted=(0, size))


def sliding_axis(window: Window, counts_padding: bool) -> Axis:
    size, out_size, kernel, stride, dilation, begin, end = window
    counted = (-begin, begin + size + end) if counts_padding else (0, size)
    if kernel == 1:
        dilation = 1
    if out_size == 1:
        stride = kernel
    if max(out_size * stride, kernel * dilation, begin, end) < _LARGEST_FIELD:
        return Axis("sliding", size, out_size, kernel, stride, dilation, begin, counted)

    starts = np.arange(out_size).astype(object) * stride - begin
    counts = _clip(starts - counted[0], kernel, dilation, counted[1])[1]
    windows = np.stack(_clip(starts, kernel, dilation, size), axis=1).astype(np.int64)
    table = windows, np.minimum(counts, np.array(LARGEST_COUNT, object)).astype(np.float64)
    kernel, dilation = min(kernel, size + 1), min(dilation, size + 1)
    return Axis("listed", size, out_size, kernel, 1, dilation, 0, counted=(0, 0), table=table)


def _clip(starts: Array, kernel: int, dilation: int, size: int) -> tuple[Array, Array]:
    """Return each window's first tap in ``range(size)``, and how many it has there."""
    most_taps, end = np.array(kernel, object), np.array(size, object)
    skipped = np.maximum(-(starts // dilation), 0)
    reached = np.minimum(-((starts - size) // dilation), most_taps)
    return np.minimum(starts + skipped * dilation, end), np.maximum(reached - skipped, 0)
