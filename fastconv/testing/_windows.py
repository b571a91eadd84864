"""The factors of sliding windows, and the geometry that a row of them stands for."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastconv.testing._design import Factors, Row
from fastconv.testing._factors import ANY_AXIS, Sizes, either, plane, unless_default

KERNEL, HALF_KERNEL = 0, -1  # as strides

_PADDINGS: dict[str, Callable[[int], int]] = {  # from a window's span
    "none": lambda span: 0,
    "half": lambda span: (span - 1) // 2,
    "same": lambda span: (span - 1) // 2,
    "over_half": lambda span: span // 2,
    "one": lambda span: 1,
    "full": lambda span: span - 1,
    "beyond": lambda span: span + 1,
}
_EVERY_OPTION = "kernel stride dilation padding"
WINDOWS: Factors = {
    "kernel": (1, 2, 3, 3, 3, 4, 5, 7, (6, 8, 9, 11, 13, 16), range(17, 140)),
    "stride": (1, 1, 1, 2, 2, (KERNEL, KERNEL, HALF_KERNEL), (3, 4, 3, 4, 5, 8)),
    "dilation": (1, 1, 1, 1, 2, (3, 4, 3, 5, 6, 12, 40)),
    "spare": (0, 1, 99),  # cells beyond the last window, as far as the stride allows
    # The options that have the row's value along one axis, and another along the rest.
    "uneven": ("", "", "", "", "kernel", ("stride", "dilation", "padding"), _EVERY_OPTION),
    "axis": (ANY_AXIS,),
}
USUAL_WINDOWS: Factors = {"dilation": (1,), "uneven": ("",)}


class Windows(NamedTuple):
    kernel: Sizes
    stride: Sizes
    dilation: Sizes
    padding: Sizes
    counts: Sizes
    spare: Sizes
    lengths: Sizes  # of the plane that they slide over

    @classmethod
    def of(cls, row: Row, rank: int, *, is_pool: bool = False) -> "Windows":
        """The row's plane counts the windows, so that any row is valid."""
        axes = []
        for axis, count in enumerate(plane(row, rank)):
            differing = row.uneven if axis != row.axis % rank else ""
            kernel = row.kernel
            if "kernel" in differing:
                kernel = 3 if kernel < 3 else 1 + row.spare % 3
            stride = _stride(row, kernel)
            if "stride" in differing:
                stride = 2 if stride == 1 else 1
            dilation = 1 if "dilation" in differing else row.dilation
            span = (kernel - 1) * dilation + 1
            padding = _PADDINGS["none" if "padding" in differing else row.padding](span)
            if is_pool:
                padding = min(padding, kernel // 2)
            spare = min(row.spare, stride - 1)
            first = span - 2 * padding + spare
            least = 1 - (first - 1) // stride  # the padding alone may hold several windows
            windows = max(count, least)
            length = first + (windows - 1) * stride
            axes.append((kernel, stride, dilation, padding, windows, spare, length))
        return cls(*zip(*axes))

    def options(self, default_stride: Sizes) -> dict[str, Any]:
        rank = len(self.kernel)
        return unless_default(
            stride=(self.stride, default_stride),
            padding=(self.padding, (0,) * rank),
            dilation=(self.dilation, (1,) * rank),
        )


def _stride(row: Row, kernel: Any) -> Any:
    stride = either(row.stride == KERNEL, kernel, row.stride)
    stride = either(row.stride == HALF_KERNEL, (kernel + 1) // 2, stride)
    return either(row.padding == "same", 1, stride)


def extents(row: Row, rank: int) -> tuple[Any, Any, Any]:
    """Estimate the taps, the windows and the cells under them, for a row of arrays."""
    is_uneven = (row.uneven == "kernel") | (row.uneven == _EVERY_OPTION)
    taps = windows = cells = 1.0
    for axis, count in enumerate(plane(row, rank)):
        kernel = either(is_uneven & (row.axis % rank != axis), 3, row.kernel)
        stride, span = _stride(row, kernel), (kernel - 1) * row.dilation + 1
        taps = taps * kernel
        windows = windows * np.maximum(count, span // stride * (row.padding != "none"))
        cells = cells * ((count - 1) * stride + np.maximum(span, stride))
    return taps, windows, cells
