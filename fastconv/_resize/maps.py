"""How the outputs along one axis are made from its cells. This is all that the kernel is told."""

from typing import NamedTuple

import numpy as np

from fastconv._core.dtypes import Array
from fastconv._core.windows import PADDING_MODES
from fastconv._resize.weights import cells_read

IDENTITY, NEAREST, AREA, LINEAR, CUBIC, LANCZOS, KERNEL = range(7)  # as in axis.pxd
ZEROS, CIRCULAR = PADDING_MODES.index("zeros"), PADDING_MODES.index("circular")


class AxisMap(NamedTuple):
    """A linear map from `size` cells to `out_size` outputs.

    Cell i is at position i, and output o at ``(o + centre) * numerator / denominator + offset``.
    Positions may lie outside the axis, but must not fall from one output to the next.
    NEAREST takes the cell at or before that position. LINEAR, CUBIC and LANCZOS weigh the cells
    around it. AREA averages the cells that an output overlaps, and KERNEL correlates.
    """

    filter: int
    size: int
    out_size: int
    numerator: float = 1.0
    denominator: float = 1.0
    centre: float = 0.0
    offset: float = 0.0
    stretch: float = 1.0  # widens the filter, to antialias
    cubic: float = -0.75  # the coefficient of Keys' cubic
    excludes_outside: bool = False  # taps beyond the ends are dropped, not given to the end cells
    rounds_up: bool = False  # NEAREST takes the cell at or after the position

    kernel: Array | None = None  # contiguous float64, or int64 for exact sums
    before: int = 0  # the taps that come before the output's own cell
    padding: int = ZEROS

    normalises: bool = True  # each output's weights are divided by their sum, except a kernel's
    transposed: bool = False  # `x` holds outputs, and the result is a sum for each cell
    held_first: int = 0  # where on the whole axis `x` starts
    made_first: int = 0  # and where the result does

    def part(self, start: int, stop: int) -> tuple[range, "AxisMap"]:
        """Return the cells that some outputs need, and a map that makes those from just these.

        The bits are those of the whole. With circular padding the range may pass the ends of the
        axis, and then wraps.
        """
        if self.kernel is not None and self.padding == CIRCULAR:
            cells = range(start - self.before, stop - self.before + len(self.kernel) - 1)
            size = len(cells)
            return cells, self._replace(
                size=size, out_size=size, padding=ZEROS, made_first=self.before
            )
        cells = cells_read(self, start, stop)
        return cells, self._replace(held_first=cells.start, made_first=start)

    def halves(self) -> bool:
        """Whether output o lies midway between cells 2o and 2o + 1, under a plain filter."""
        is_midway = self.numerator == 2 * self.denominator and 2 * self.centre + self.offset == 0.5
        return is_midway and self.stretch == 1 and not self.transposed

    def transpose(self) -> "AxisMap":
        """Return the map that takes a gradient from the outputs back to the cells."""
        if self.kernel is not None and self.padding in (ZEROS, CIRCULAR):
            after = len(self.kernel) - 1 - self.before
            return self._replace(kernel=self.kernel[::-1].copy(), before=after)
        return self if self.filter == IDENTITY else self._replace(transposed=True)

    def skip_padding(self) -> "AxisMap":
        """Return the same map in a form that multiplies no padded zero by an inf or a NaN.

        A sliding kernel sums padded rows. The transpose of its transpose names only real cells.
        """
        if self.kernel is None or self.padding != ZEROS or np.isfinite(self.kernel).all():
            return self
        return self if self.transposed else self.transpose()._replace(transposed=True)


def identity_map(size: int) -> AxisMap:
    return AxisMap(IDENTITY, size, size)


def kernel_map(kernel: Array, size: int, padding: int) -> AxisMap:
    """Correlate with a kernel that is centred as by ``padding="same"``."""
    before = (len(kernel) - 1) // 2
    if len(kernel) > 2 * size + 1 > 1:
        kernel, before = _folded(kernel, before, size, PADDING_MODES[padding]), size
    return AxisMap(KERNEL, size, size, kernel=kernel, before=before, padding=padding)


def _folded(kernel: Array, before: int, size: int, mode: str) -> Array:
    """Shorten a kernel to a radius of `size`, by adding up the taps that read the same cells."""
    if mode == "zeros":
        return kernel[before - size : before + size + 1]
    shifts = np.arange(len(kernel)) - before
    if mode == "replicate":
        shifts = shifts.clip(-size, size)
    else:
        period = {"circular": size, "symmetric": 2 * size, "reflect": max(2 * size - 2, 1)}[mode]
        shifts = np.where(abs(shifts) > size, (shifts + size) % period - size, shifts)
    folded = np.zeros(2 * size + 1, kernel.dtype)
    np.add.at(folded, shifts + size, kernel)
    return folded
