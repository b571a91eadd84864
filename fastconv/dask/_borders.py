"""Along one axis: padding that repeats the data, so that its cells may lie in any chunk."""

from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import Array
from fastconv._core.layout import Layout
from fastconv._core.windows import Window
from fastconv.dask._graph import Cells
from fastconv.dask._halos import clamp, span


class Border(NamedTuple):
    """Positions on a padded axis of `size` cells. Those outside ``range(size)`` are padding."""

    positions: range
    size: int
    mode: str

    @classmethod
    def of(cls, outputs: range, window: Window, mode: str) -> "Border":
        """Return the positions under the windows of some outputs."""
        first = outputs.start * window.stride - window.begin
        length = (len(outputs) - 1) * window.stride + span(window)
        # Positions far into the padding move to equal ones nearby, which fit in 64 bits.
        if mode == "replicate":
            first = clamp(first, -length, window.size)
        elif first < 0 or first + length > window.size:
            first %= _period(window.size, mode)
        return cls(range(first, first + length), window.size, mode)

    def sources(self, positions: Any) -> Any:
        """Return the cell that each position holds."""
        if self.mode == "replicate":
            return np.clip(positions, 0, self.size - 1)
        period = _period(self.size, self.mode)
        positions = np.mod(positions, period)
        mirrored = period - positions - (self.mode == "symmetric")
        return np.where(positions < self.size, positions, mirrored)

    def cells(self) -> Cells:
        """Return the cells to read."""
        positions, size = self.positions, self.size
        if self.mode == "circular" and size < positions.stop < positions.start + size:
            return range(positions.stop - size), range(positions.start, size)
        period = _period(size, self.mode)
        turns = [turn for turn in (size - 1, period, period + size - 1) if turn in positions]
        ends = self.sources([positions[0], positions[-1], *turns])
        return range(int(ends.min()), int(ends.max()) + 1)

    def indices(self) -> Array:
        """Return the place of each position among `cells`."""
        sources: Array = self.sources(np.arange(self.positions.start, self.positions.stop))
        cells = self.cells()
        if isinstance(cells, range):
            return sources - cells.start
        head, tail = cells
        return np.where(sources < head.stop, sources, sources - tail.start + head.stop)


def _period(size: int, mode: str) -> int:
    return {"circular": size, "reflect": max(2 * size - 2, 1)}.get(mode, 2 * size)


def padded(x: Array, borders: list[Border], layout: Layout) -> Array:
    """Turn the cells that were read into the positions of each spatial axis."""
    for axis, border in zip(layout.axes[-len(borders) :], borders):
        if border.positions.start < 0 or border.positions.stop > border.size:
            x = x.take(border.indices(), axis)
    return x
