"""The axes of a batch of signals, images or volumes, and their order in memory."""

from typing import Any, NamedTuple

from fastconv._core.arguments import as_flag
from fastconv._core.arrays import destination
from fastconv._core.dtypes import Array, DType

# Where an array has its batch, channel, depth, height and width axes. None if it lacks one.
Axes = tuple[int | None, ...]


class Layout(NamedTuple):
    """How the user indexes an array. How it lies in memory is told by its strides alone."""

    batch: int
    channels: int
    spatial: tuple[int, ...]
    shape: tuple[int, ...]  # the batch and channel axes may be missing
    channels_last: bool
    axes: Axes  # for `canonical`

    def resized(self, spatial: tuple[int, ...], channels: int | None = None) -> "Layout":
        """Return the layout of a result: the same axes, with other sizes."""
        batch, own_channels, _, own_shape, channels_last, axes = self
        channels = own_channels if channels is None else channels
        leading = len(own_shape) - len(spatial)
        shape = spatial
        if leading:
            shape = (*spatial, channels) if channels_last else (channels, *spatial)
            shape = (batch, *shape) if leading == 2 else shape
        return Layout(batch, channels, spatial, shape, channels_last, axes)

    def destination(
        self, dtype: DType, x: Array, out: Any, inputs: tuple[Array | None, ...], name: str = "out"
    ) -> Array:
        """Return the array for a kernel to fill: `out`, or a new one in the memory order of `x`."""
        order = None if x.flags.c_contiguous else self._memory_order(x)
        return destination(self.shape, dtype, out, inputs, order, name)

    def _memory_order(self, x: Array) -> tuple[int, ...] | None:
        """Sort the axes of `x` from the longest stride to the shortest. None is C order.

        Axes that are broadcast or of size 1 fit anywhere, so the usual orders are tried first.
        """
        strides = [abs(stride) * (size > 1) for size, stride in zip(x.shape, x.strides)]
        if _descend(strides):
            return None
        batch, channel, *spatial = self.axes
        planar, interleaved = (
            tuple([axis for axis in order if axis is not None])
            for order in (self.axes, (batch, *spatial, channel))
        )
        given = interleaved if self.channels_last else planar
        for order in (planar, interleaved, given[::-1]):
            if _descend([strides[axis] for axis in order]):
                return order
        return tuple(sorted(given, key=lambda axis: (strides[axis] > 0, -strides[axis])))


def _descend(strides: list[int]) -> bool:
    moving = [stride for stride in strides if stride]
    return moving == sorted(moving, reverse=True)


def _axes(rank: int, leading: int, channels_last: bool) -> Axes:
    batch = 0 if leading == 2 else None
    channel = leading - 1 + rank * channels_last if leading else None
    first = max(leading - channels_last, 0)
    return (batch, channel, *[None] * (3 - rank), *range(first, first + rank))


_AXES = {
    (rank, leading, channels_last): _axes(rank, leading, channels_last)
    for rank in (1, 2, 3)
    for leading in (0, 1, 2)
    for channels_last in (False, True)
}


def layout_of(shape: tuple[int, ...], rank: int, channels_last: Any) -> Layout:
    """Read the shape of an `x` that has `rank` spatial axes."""
    channels_last = as_flag(channels_last, "channels_last")
    axes = _AXES.get((rank, len(shape) - rank, channels_last))
    if axes is None:
        names = ", ".join(("L",) if rank == 1 else "DHW"[-rank:])
        full = f"N, {names}, C" if channels_last else f"N, C, {names}"
        raise ValueError(
            f"x has shape {shape}, but must be ({full}), with or without N, or a bare ({names})"
        )
    batch = 1 if axes[0] is None else shape[0]
    channels = 1 if axes[1] is None else shape[axes[1]]
    return Layout(batch, channels, shape[axes[-rank] :][:rank], shape, channels_last, axes)


def channels_hint(layout: Layout, channels: int | None = None) -> str:
    """Suggest the other channel axis, for an error message, where that looks like the mistake."""
    if len(layout.shape) == len(layout.spatial):
        return ""
    other = layout.spatial[0 if layout.channels_last else -1]
    if other == channels or (channels is None and other <= 4 < layout.channels):
        place = "first" if layout.channels_last else "last"
        return f"; if the channels of x come {place}, pass channels_last={not layout.channels_last}"
    return ""
