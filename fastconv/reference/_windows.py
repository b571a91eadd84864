"""Window arithmetic, one axis at a time and in Python integers."""

import operator
from typing import Any, NamedTuple

import numpy as np


class Axis(NamedTuple):
    """Tap `t` of window `i` lies on cell `i * stride + t * dilation - begin`."""

    kernel: int
    stride: int
    dilation: int
    begin: int
    end: int
    size: int  # of the result


def per_axis(value: Any, rank: int) -> list[Any]:
    values = list(value) if np.iterable(value) else [value]
    values = values * rank if len(values) == 1 else values
    if len(values) != rank:
        raise ValueError(f"expected one value or {rank}, got {value!r}")
    return values


def stride_or(stride: Any, kernel_size: Any) -> Any:
    """As in torch, a pooling's stride is by default its kernel size, and so is an empty one."""
    return kernel_size if stride is None or np.size(stride) == 0 else stride


def integers(value: Any, rank: int, least: int) -> list[int]:
    values = [operator.index(entry) for entry in per_axis(value, rank)]
    if min(values) < least:
        raise ValueError(f"expected values of at least {least}, got {value!r}")
    return values


def forward_axes(
    shape: tuple[int, ...],
    kernel: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool | str = False,
) -> list[Axis]:
    """The geometry of pooling and of forward convolution."""
    if ceil_mode not in (False, True, "full"):
        raise ValueError(f"ceil_mode must be False, True or 'full', got {ceil_mode!r}")
    axes = []
    for length, k, s, d, pad in _arguments(shape, kernel, stride, dilation, padding):
        span = (k - 1) * d + 1
        if isinstance(pad, str):
            size = ceil_div(length, s)
            begin, end = _split(max(0, (size - 1) * s + span - length), pad)
        else:
            begin, end = pad
            travel = begin + length + end - span
            size = 1 + (ceil_div(travel, s) if ceil_mode else travel // s)
            if ceil_mode and ceil_mode != "full" and (size - 1) * s >= begin + length:
                size -= 1
        if size < 1:
            raise ValueError(f"a window of {span} cells does not fit into {length}")
        axes.append(Axis(k, s, d, begin, end, size))
    return axes


def transposed_axes(
    shape: tuple[int, ...],
    kernel: Any,
    stride: Any,
    padding: Any,
    dilation: Any = 1,
    output_padding: Any = 0,
) -> list[Axis]:
    """The geometry of transposed convolution, where padding crops the result."""
    arguments = _arguments(shape, kernel, stride, dilation, padding)
    axes = []
    for (length, k, s, d, pad), extra in zip(arguments, integers(output_padding, len(shape), 0)):
        span = (k - 1) * d + 1
        if isinstance(pad, str):
            if extra:
                raise ValueError(f"padding={pad!r} takes no output_padding")
            pad = _split(span - s, pad) if span >= s else (0, span - s)
        begin, end = pad
        size = (length - 1) * s + span - begin - end + extra
        if size < 0:
            raise ValueError(f"padding {padding!r} crops more than the whole result")
        axes.append(Axis(k, s, d, begin, end, size))
    return axes


def inside(first: int, step: int, count: int, length: int) -> tuple[slice, slice]:
    """Of `count` cells from `first` on, `step` apart, find those within `range(length)`.

    Returns their numbers among the `count`, and the cells themselves.
    """
    start = max(0, ceil_div(-first, step))
    stop = min(count, ceil_div(length - first, step))
    if start >= stop:
        return slice(0, 0), slice(0, 0)
    last = first + (stop - 1) * step
    return slice(start, stop), slice(first + start * step, last + 1, min(step, length))


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def _split(total: int, padding: str) -> tuple[int, int]:
    less, more = total // 2, total - total // 2
    return (less, more) if padding == "same" else (more, less)


def _arguments(
    shape: tuple[int, ...], kernel: Any, stride: Any, dilation: Any, padding: Any
) -> list[tuple[Any, ...]]:
    """Return (length, kernel, stride, dilation, padding) for each axis."""
    rank = len(shape)
    steps = (integers(value, rank, 1) for value in (kernel, stride, dilation))
    return list(zip(shape, *steps, _pads(padding, rank)))


def _pads(padding: Any, rank: int) -> list[Any]:
    """Return "same", "same_lower" or a (begin, end) pair for each axis."""
    if isinstance(padding, str):
        if padding not in ("valid", "same", "same_lower"):
            raise ValueError(f"unknown padding {padding!r}")
        return [(0, 0) if padding == "valid" else padding] * rank
    if rank == 1 and np.shape(padding) == (2,):
        padding = [padding]
    return [integers(entry, 2, 0) for entry in per_axis(padding, rank)]
