"""How a case's arrays lie in memory, and copies that lie the same way."""

from collections.abc import Callable

import numpy as np

from fastconv._core.dtypes import Array, is_float

Layout = Callable[[Array], Array]


def channels_last(x: Array) -> Array:
    """Keep the shape (N, C, *spatial), and interleave the channels in memory."""
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)


def planar(grid: Array) -> Array:
    """Keep the shape (N, *size, rank), and give each coordinate a plane."""
    return np.moveaxis(np.moveaxis(grid, -1, 1).copy(), 1, -1)


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2).copy().swapaxes(-1, -2) if matrices.ndim > 1 else matrices


def _within(array: Array, before: list[int], after: list[int], step: int = 1) -> Array:
    """Put a dense array inside a larger one, whose other cells spoil any result that reads them.

    The margins go from the outermost axis in memory to the innermost, to which `step` applies.
    """
    order = np.argsort([-stride for stride in array.strides], kind="stable")
    steps = [1] * (array.ndim - 1) + [step]
    cuts = [
        slice(i, i + array.shape[axis] * gap, gap) for i, axis, gap in zip(before, order, steps)
    ]
    filler = np.nan if is_float(array.dtype) else np.iinfo(array.dtype).max
    larger = np.full([cut.stop + margin for cut, margin in zip(cuts, after)], filler, array.dtype)
    view = larger[tuple(cuts)].transpose(np.argsort(order))
    view[...] = array
    return view


def sliced(array: Array, step: int = 1) -> Array:
    """No row starts on a vector's boundary."""
    return _within(array, [1] * array.ndim, [0] * (array.ndim - 1) + [2], step)


def pitched(array: Array) -> Array:
    """Rows are padded to whole vectors, as a GPU allocates them."""
    row = array.shape[array.ndim - 1 - np.argmin(array.strides[::-1])]
    return _within(array, [0] * array.ndim, [0] * (array.ndim - 1) + [8 - row % 8])


def narrowed(array: Array) -> Array:
    """Some channels of many: each item of the batch is dense, but there are gaps between them."""
    margins = [int(axis == 1) for axis in range(array.ndim)]
    return _within(array, margins, margins)


def shifted(array: Array) -> Array:
    """Dense, but off a vector's boundary."""
    return sliced(array.ravel()).reshape(array.shape)


def expanded(array: Array) -> Array:
    """The first item stands for all, by a stride of 0."""
    first = array[:1].copy()
    return np.ndarray(array.shape, array.dtype, first.view(np.uint8), 0, (0, *first.strides[1:]))


def flipped(array: Array) -> Array:
    """Rows run backwards, by a negative stride."""
    return shifted(array[..., ::-1])[..., ::-1]


def stepped(array: Array) -> Array:
    return sliced(array, 2)


def sliced_channels_last(x: Array) -> Array:
    return sliced(channels_last(x))


def sliced_transposed(matrices: Array) -> Array:
    return sliced(transposed(matrices))


def pitched_channels_last(x: Array) -> Array:
    return pitched(channels_last(x))


def pitched_transposed(matrices: Array) -> Array:
    return pitched(transposed(matrices))


# Of images, for crossing with an operation's options.
LAYOUTS: dict[str, Layout] = {
    "batch": np.asarray,
    "channels_last": channels_last,
    "sliced": sliced,
    "sliced_channels_last": sliced_channels_last,
    "stepped": stepped,
}


def owner(array: Array) -> Array:
    """The array that a slice or an expansion lies in, or else the array itself."""
    is_slice = array.base is not None and array.base.size != array.size
    return np.asarray(array.base) if is_slice else array


def offset(array: Array) -> int:
    """The bytes from the start of its owner to an array's first element."""
    return int(array.ctypes.data - owner(array).ctypes.data)


def duplicate(array: Array) -> Array:
    if owner(array) is array:
        return array.copy("K")
    memory = owner(array).copy().reshape(-1).view(np.uint8)
    return np.ndarray(array.shape, array.dtype, memory, offset(array), array.strides)
