"""The corners of a call on which libraries disagree, read from its arguments."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastconv._core.dtypes import Array, is_float
from fastconv.testing._bounds import Expected, expect
from fastconv.testing._floats import least_normal, magnitude
from fastconv.testing._ops import Call
from fastconv.testing._positions import positions


class Corner(NamedTuple):
    """A backend may refuse any corner. Apart from what is disputed, its answer must be right."""

    name: str
    disputed: Array | np.bool | None = None  # a mask of the result's elements
    disputed_shape: bool = False


@np.errstate(all="ignore")
def corners(call: Call, expected: Expected, precision: str) -> list[Corner]:
    if call.op.is_gradient:  # where a disputed element's gradient goes is disputed too
        return [
            corner if corner.disputed is None else corner._replace(disputed=np.True_)
            for corner in corners(call.forward, _forward_result(call), precision)
        ]
    found = [
        corner
        for family, find in _FINDERS.items()
        if family in call.op.family
        for corner in find(call, expected)
        if corner.disputed is None or corner.disputed.any()
    ]
    if precision == "high" and call.op.multiplies and is_float(expected.dtype):
        found += _transformed(call, expected)
    if any(array.size == 0 for array in (*call.arrays, expected.values)):
        # torch gives a convolution with no input channels no output channels either.
        has_batch = call.op.rank > 0 and len(call.arrays[0]) > 0
        found.append(Corner("an empty array", disputed_shape=has_batch))
    if call.op.rank and call.arrays[0].ndim == call.op.rank + 1:
        found.append(Corner("no batch axis"))
    if any(stride < 0 for array in call.arrays for stride in array.strides):
        found.append(Corner("a negative stride"))
    return found


def _forward_result(gradient: Call) -> Expected:
    """As much of it as the corners need, which is no tolerance."""
    call = gradient.forward
    if "max_pool" in call.op.family:
        return expect(call._replace(options=call.options | {"return_indices": True}), "highest")
    values = np.asarray(call.evaluate(*call.arrays))
    return Expected(values.dtype, values.astype(np.float64), np.zeros(()))


def _transformed(call: Call, expected: Expected) -> Iterator[Corner]:
    """A transform subtracts and scales its inputs, which harms those at the ends of the range."""
    sizes = [magnitude(array) for array in call.arrays]
    if any(0 < size.max(initial=0) < 2**10 * least_normal(expected.dtype) for size in sizes):
        yield Corner("subnormals in a transform", np.True_)
    if call.op.family != "matmul" and np.isinf(expected.values).any():
        yield Corner("an inf in a transform", np.isinf(expected.values))


def _finite(array: Array) -> bool:
    return bool(np.isfinite(array.astype(np.float64)).all())


def _convolution(call: Call, expected: Expected) -> Iterator[Corner]:
    x, weight = call.arrays[:2]
    stride = call.per_axis("stride", 1)
    if not _finite(weight):
        yield Corner("a non-finite weight, which may meet padding", ~np.isinf(expected.values))
    if not _finite(x):
        yield Corner("a non-finite input, which may spread", np.isfinite(expected.values))
    for name in ("stride", "dilation") if call.options.get("padding") == "same" else ():
        if call.per_axis(name, 1).max() > 1:
            yield Corner(f"'same' padding with a {name}")
    if (call.per_axis("output_padding", 0) >= stride).any():
        yield Corner("output_padding of a stride or more")


def _maximum(call: Call, expected: Expected) -> Iterator[Corner]:
    (x,), values = call.arrays, expected.values
    yield Corner("NaN in a maximum", np.isnan(values))
    yield Corner("a window with nothing above -inf", values == -np.inf)
    if expected.indices is not None:
        yield Corner("the index of a window with no data", expected.indices < 0)
        # A stable sort ranks the last of equal values highest, and fastconv finds the first.
        ranks = np.empty(x.size, np.int64)
        ranks[x.astype(values.dtype).argsort(axis=None, kind="stable")] = np.arange(x.size)
        _, last = call.evaluate(ranks.reshape(x.shape), return_indices=True)
        yield Corner("the index of equal maxima", last != expected.indices)


def _windows(call: Call, expected: Expected) -> Iterator[Corner]:
    if "kernel_size" not in call.options:
        return
    kernel, padding = call.per_axis("kernel_size", 1), call.per_axis("padding", 0)
    span = (kernel - 1) * call.per_axis("dilation", 1) + 1
    lengths = np.array(call.arrays[0].shape[-call.op.rank :])
    travel = lengths + 2 * padding - span
    every_window = np.ceil(travel / call.per_axis("stride", kernel)) + 1
    dropped = (every_window > expected.values.shape[-call.op.rank :]).any()
    if (span > lengths).any():
        yield Corner("a window longer than the data", disputed_shape=bool((travel < 0).any()))
    if dropped and call.options.get("ceil_mode"):
        yield Corner("a last window that starts beyond the data", disputed_shape=True)
    if (2 * padding > kernel).any():
        yield Corner("padding of over half the kernel")
    if _finite(call.arrays[0]):
        yield Corner("the average of no cells", np.isnan(expected.values))


def _sampling(call: Call, expected: Expected) -> Iterator[Corner]:
    x, position, mode = call.arrays[0], positions(call), call.options.get("mode")
    overflows = ~(np.abs(position) < np.finfo(np.float32).max / 4)
    yield Corner("a coordinate that is not finite in float32", overflows.any(-1))
    last = np.array(x.shape[:1:-1]) - 1
    if mode == "nearest":
        near = (position > -1) & (position < last + 1)
        matters = near | (call.options.get("padding_mode") == "reflection")
        yield Corner("a point halfway between pixels", (matters & (position % 1 == 0.5)).any(-1))
    elif not _finite(x):
        on_a_pixel = np.abs(position - np.rint(position)) <= 2**-21 * (np.abs(position) + last + 1)
        on_an_edge = on_a_pixel | (position < 0) | (position > last)
        yield Corner("a non-finite pixel whose weight may be zero", on_an_edge.any(-1))
    if mode == "bicubic" and x.ndim == 5:
        yield Corner("bicubic sampling of a volume")


def _resizing(call: Call, expected: Expected) -> Iterator[Corner]:
    (x,) = call.arrays
    if call.options.get("antialias") and call.options.get("align_corners"):
        yield Corner("antialiasing with aligned corners", np.True_)
    if is_float(x.dtype) and not _finite(x):
        is_odd = ~np.isfinite(x.astype(np.float64))
        share = np.abs(call.evaluate(is_odd.astype(np.float64)))
        # It may or may not spread within its plane, through weights of about zero or a near tie.
        is_reached = is_odd.any(tuple(range(2, x.ndim)), keepdims=True)
        is_sure = (share > 0.1) & (not call.options.get("mode", "nearest").startswith("nearest"))
        yield Corner("a non-finite pixel whose weight may be zero", is_reached & ~is_sure)


def _affine(call: Call, expected: Expected) -> Iterator[Corner]:
    if 1 in expected.values.shape[1:-1] and call.options.get("align_corners"):
        yield Corner("aligning the corners of one pixel", np.ones(expected.values.shape, bool))


# Each serves the families whose names contain its key.
_FINDERS = {
    "conv": _convolution,
    "max_pool": _maximum,
    "_pool": _windows,
    "grid_sample": _sampling,
    "interpolate": _resizing,
    "affine_grid": _affine,
}
