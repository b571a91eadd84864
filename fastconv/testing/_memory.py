"""How a case's arrays lie in memory, and copies that lie the same way."""

from collections.abc import Callable

import numpy as np

from fastconv._core.dtypes import Array, is_float

Layout = Callable[[Array], Array]


def channels_last(x: Array) -> Array:
    """Keep the shape (N, C, *spatial), and interleave the channels in memory."""
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2).copy().swapaxes(-1, -2)


def sliced(array: Array, step: int = 1) -> Array:
    """Put a dense array inside a larger one, whose other cells spoil any result that reads them.

    No row then starts on a vector's boundary. `step` applies to the innermost axis.
    """
    order = np.argsort([-stride for stride in array.strides], kind="stable")
    steps = [1] * (array.ndim - 1) + [step]
    cuts = [slice(1, 1 + array.shape[axis] * gap, gap) for axis, gap in zip(order, steps)]
    filler = np.nan if is_float(array.dtype) else np.iinfo(array.dtype).max
    larger = np.full([cut.stop + (cut is cuts[-1]) * 2 for cut in cuts], filler, array.dtype)
    view = larger[tuple(cuts)].transpose(np.argsort(order))
    view[...] = array
    return view


def stepped(array: Array) -> Array:
    return sliced(array, 2)


def sliced_channels_last(x: Array) -> Array:
    return sliced(channels_last(x))


def sliced_transposed(matrices: Array) -> Array:
    return sliced(transposed(matrices))


# Of images, for crossing with an operation's options.
LAYOUTS: dict[str, Layout] = {
    "batch": np.asarray,
    "channels_last": channels_last,
    "sliced": sliced,
    "sliced_channels_last": sliced_channels_last,
    "stepped": stepped,
}


def owner(array: Array) -> Array:
    """The larger array that a slice lies in, or else the array itself."""
    is_slice = array.base is not None and array.base.size > array.size
    return np.asarray(array.base) if is_slice else array


def offset(array: Array) -> int:
    """The bytes from the start of its owner to an array's first element."""
    return int(array.ctypes.data - owner(array).ctypes.data)


def duplicate(array: Array) -> Array:
    if owner(array) is array:
        return array.copy("K")
    memory = owner(array).copy().reshape(-1).view(np.uint8)
    return np.ndarray(array.shape, array.dtype, memory, offset(array), array.strides)
