"""The axes and memory order of a batch of signals, images or volumes."""

from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.arguments import as_flag
from fastconv._core.arrays import can_write_directly, check_out, empty
from fastconv._core.dtypes import Array, DType


class Layout(NamedTuple):
    """How an array is indexed by its user, and how it lies in memory. Hashable, for caches."""

    batch: int
    channels: int
    spatial: tuple[int, ...]
    interleaved: bool  # in memory, a pixel's channels lie together; otherwise they are planes
    shape: tuple[int, ...]  # as the user sees it: the batch and channel axes may be missing
    channels_last: bool  # where the user's channel axis is
    to_memory: tuple[int, ...] | None  # reorders the user's axes as in memory, if they differ

    @property
    def volume(self) -> tuple[int, ...]:
        """Depth, height and width: kernels see a signal or an image as a volume."""
        return (1, 1, *self.spatial)[-3:]

    def resized(self, spatial: tuple[int, ...], channels: int | None = None) -> "Layout":
        """Return the layout of a result: the same axes and memory order, with other sizes."""
        channels = self.channels if channels is None else channels
        leading = len(self.shape) - len(spatial)
        shape = spatial
        if leading:
            shape = (*spatial, channels) if self.channels_last else (channels, *spatial)
            shape = (self.batch, *shape) if leading == 2 else shape
        return self._replace(channels=channels, spatial=spatial, shape=shape)

    def memory(self, array: Array, shape: tuple[int, ...]) -> Array:
        """Return `array` in memory order, C-contiguous, reshaped to what a kernel takes.

        Memory order is ``(N, *spatial, C)`` if interleaved, and otherwise ``(N, C, *spatial)``.
        This is a view of a dense array, and so of any `destination`; others are copied.
        """
        if self.to_memory:
            array = array.transpose(self.to_memory)
        return np.ascontiguousarray(array).reshape(shape)

    def destination(
        self, dtype: DType, out: Any, inputs: tuple[Array | None, ...], name: str = "out"
    ) -> Array:
        """Check `out` and return the array for a kernel to fill: `out` itself where possible."""
        order = self.to_memory
        if out is not None:
            check_out(out, self.shape, dtype, name)
            in_memory = out.transpose(order) if order else out
            if in_memory.flags.c_contiguous and can_write_directly(out, inputs):
                return out  # type: ignore[no-any-return]
        if not order:
            return empty(self.shape, dtype)
        result = empty(tuple([self.shape[axis] for axis in order]), dtype)
        return result.transpose([order.index(axis) for axis in range(len(order))])


def layout_of(x: Array, rank: int, channels_last: Any) -> Layout:
    """Read the layout of `x`, which has `rank` spatial axes."""
    return _read_layout(x.shape, x.strides, rank, as_flag(channels_last, "channels_last"))


def layout_of_shape(shape: tuple[int, ...], rank: int, channels_last: Any) -> Layout:
    """Return the layout of a C-contiguous array of this shape."""
    return _read_layout(shape, (0,) * len(shape), rank, as_flag(channels_last, "channels_last"))


@lru_cache(maxsize=512)
def _read_layout(
    shape: tuple[int, ...], strides: tuple[int, ...], rank: int, channels_last: bool
) -> Layout:
    leading = len(shape) - rank
    if not 0 <= leading <= 2:
        axes = ", ".join(("L",) if rank == 1 else "DHW"[-rank:])
        full = f"N, {axes}, C" if channels_last else f"N, C, {axes}"
        raise ValueError(
            f"x has shape {shape}, but must be ({full}), with or without N, or a bare ({axes})"
        )
    if leading == 0:
        return Layout(1, 1, shape, channels_last, shape, channels_last, None)

    batch_axes = tuple(range(leading - 1))
    if channels_last:
        channel, spatial_axes = len(shape) - 1, range(leading - 1, len(shape) - 1)
        other_order = (*batch_axes, channel, *spatial_axes)
    else:
        channel, spatial_axes = leading - 1, range(leading, len(shape))
        other_order = (*batch_axes, *spatial_axes, channel)

    def fits(order: tuple[int, ...]) -> bool:
        steps = [abs(strides[axis]) for axis in order if shape[axis] > 1 and strides[axis]]
        return all(outer >= inner for outer, inner in pairwise(steps))

    reordered = fits(other_order) and not fits(tuple(range(len(shape))))
    return Layout(
        batch=shape[0] if batch_axes else 1,
        channels=shape[channel],
        spatial=tuple(shape[axis] for axis in spatial_axes),
        interleaved=channels_last != reordered,
        shape=shape,
        channels_last=channels_last,
        to_memory=other_order if reordered else None,
    )


def channels_hint(layout: Layout, channels: int | None = None) -> str:
    """Suggest the other channel axis, for an error message, where that looks like the mistake."""
    if len(layout.shape) == len(layout.spatial):
        return ""
    other = layout.spatial[0 if layout.channels_last else -1]
    if other == channels or (channels is None and other <= 4 < layout.channels):
        place = "first" if layout.channels_last else "last"
        return f"; if the channels of x come {place}, pass channels_last={not layout.channels_last}"
    return ""
