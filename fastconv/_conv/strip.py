"""Which inputs a block of positions needs along one axis, and where each tap finds them."""

from typing import NamedTuple

from fastconv._conv.phases import Band, Run
from fastconv._core.windows import Window
from fastconv._sizes import ceil_div


class Segments(NamedTuple):
    """Evenly spaced inputs, copied side by side.

    A segment holds `cells` inputs for each position of a block, and `halo` more.
    """

    starts: list[int]  # each one's first input, at position 0
    cells: int
    halo: int
    place: dict[int, tuple[int, int]]  # a tap's offset: its segment, and its shift within that

    def length(self, block: int) -> int:
        return block * self.cells + self.halo

    def size(self, block: int) -> int:
        return len(self.starts) * self.length(block)


class Reach:
    """One axis of a convolution on an input of known size.

    A stride is dealt out into segments, so that a tap finds neighbouring positions side by side.
    Only `pixel_lanes` need that: otherwise, if every input is used, all stay in their order.
    """

    def __init__(
        self, window: Window, bands: tuple[Band, ...], transposed: bool, pixel_lanes: bool
    ) -> None:
        self.size, self.out_size = window.size, window.out_size
        self.bands = [band for band in bands if band[0].phase < window.out_size]
        lead = max(-bands[0][0].phase, 0)
        self.out_stride = min(window.stride, window.out_size + lead) if transposed else 1
        self.positions = ceil_div(window.out_size + lead, self.out_stride)
        stride = 1 if transposed or self.positions == 1 else window.stride
        in_order = not pixel_lanes and window.dilation == 1 and stride <= window.kernel
        self.cells, self.stride = (stride, 1) if in_order else (1, stride)
        self._begin = 0 if transposed else window.begin

        offsets = {offset for band in self.bands for run in band for offset in self.offsets(run)}
        ordered = sorted(offsets or {0}, key=lambda offset: (offset % self.stride, offset))
        self._shared = self._cut(ordered, widest_gap=self.positions)
        self._apart = self._cut(ordered, widest_gap=1)

    def leaves_gaps(self) -> bool:
        """Whether some outputs belong to a phase that is in no band."""
        phases = sum(min(band[-1].end, self.out_size) - band[0].phase for band in self.bands)
        return phases < self.out_stride

    def offsets(self, run: Run) -> list[int]:
        return [run.offset - self._begin + tap * run.offset_step for tap in range(run.taps)]

    def segments(self, block: int) -> Segments:
        """Taps share a segment, unless dilation spreads them further apart than a block is long."""
        return self._shared if self._shared.size(block) <= self._apart.size(block) else self._apart

    def _cut(self, offsets: list[int], widest_gap: int) -> Segments:
        starts: list[int] = []
        place = {}
        for previous, offset in zip([offsets[0], *offsets], offsets):
            gap, misfit = divmod(offset - previous, self.stride)
            if misfit or not 0 < gap <= widest_gap:
                starts.append(offset)
            place[offset] = (len(starts) - 1, (offset - starts[-1]) // self.stride)
        reach = 1 + max(shift for _, shift in place.values())
        return Segments(starts, self.cells, reach - self.cells, place)

    def real_part(self, start: int, halo: int) -> tuple[int, int, int]:
        """Where a segment's real inputs begin and end, and the first of them. All fit 64 bits."""
        begin = max(ceil_div(-start, self.stride), 0)
        end = min(ceil_div(self.size - start, self.stride), self.positions * self.cells + halo)
        return (begin, end, start + begin * self.stride) if begin < end else (0, 0, 0)
