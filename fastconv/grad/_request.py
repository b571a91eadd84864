"""The arguments that every gradient has: `dy`, `wrt` and `out`."""

import itertools
from typing import Any, TypeAlias

import numpy as np

from fastconv._core.arrays import as_array, check_out, deliver, destination
from fastconv._core.dtypes import Array, is_float, native
from fastconv.grad._sums import boxes, word_for

CACHED_ELEMENTS = 1 << 16
OVERLAP_EFFORT: Any = 1 << 20  # enough for NumPy to tell interleaved views of one buffer apart

Wrt: TypeAlias = str | tuple[str, ...]
Gradients: TypeAlias = Any  # an array for one name, and a tuple of arrays for a tuple of names


def as_dy(dy: Any, shape: tuple[int, ...]) -> Array:
    """Check `dy` against the shape of the operation's result. It may have any dtype and strides."""
    array = as_array(dy, "dy")
    if array.shape != shape:
        hint = f": for a constant, pass np.broadcast_to(dy, {shape})" if array.ndim == 0 else ""
        raise ValueError(
            f"dy has shape {array.shape}, but must have the shape of the result, {shape}{hint}"
        )
    return array


class Request:
    """The gradients that a call asks for, and the arrays that take them.

    `arguments` has each argument that has a gradient, or None where the caller left it out. A
    gradient has its argument's shape, dtype and memory order.
    """

    def __init__(self, wrt: Any, out: Any, dy: Array, **arguments: Array | None) -> None:
        self._is_single = isinstance(wrt, str)
        self._names = (wrt,) if self._is_single else _as_names(wrt)
        self._wanted = {name: _float_argument(name, arguments) for name in self._names}
        if len(self._wanted) < len(self._names):
            raise ValueError(f"wrt must name each argument once, got {wrt!r}")
        self._outs = (out,) if self._is_single else _as_outs(out, len(self._names))
        self._inputs = (dy, *arguments.values())
        self._results: dict[str, Array] = {}
        for name, given in zip(self._names, self._outs):
            if given is not None:
                argument = self._wanted[name]
                check_out(given, argument.shape, native(argument.dtype), f"out for {name}")
        _check_apart(self._names, self._outs)

    def __contains__(self, name: str) -> bool:
        return name in self._wanted

    def destination(self, name: str, *also_read: Array | None) -> Array:
        """Return the array to fill with a gradient. It overlaps no argument, nor `also_read`."""
        argument, out = self._wanted[name], self._outs[self._names.index(name)]
        inputs = (*self._inputs, *also_read)
        self._results[name] = destination(
            argument.shape, native(argument.dtype), out, inputs, memory_order(argument)
        )
        return self._results[name]

    def deliver(self) -> Gradients:
        """Return the gradients, once each `destination` is filled."""
        results = [deliver(self._results[name], out) for name, out in zip(self._names, self._outs)]
        return results[0] if self._is_single else tuple(results)


def _as_names(wrt: Any) -> tuple[str, ...]:
    if not isinstance(wrt, tuple | list) or not all(isinstance(name, str) for name in wrt):
        raise TypeError(f"wrt must be an argument's name, or a tuple of names, got {wrt!r}")
    return tuple(wrt)


def _float_argument(name: str, arguments: dict[str, Array | None]) -> Array:
    if name not in arguments:
        raise ValueError(f"wrt must be one of {', '.join(map(repr, arguments))}, got {name!r}")
    argument = arguments[name]
    if argument is None:
        raise ValueError(f"wrt names {name!r}, but {name} is None: pass it, or take it out of wrt")
    if not is_float(argument.dtype):
        raise TypeError(
            f"wrt names {name!r}, but {name} has dtype {argument.dtype}, and only floats have "
            f"gradients: pass np.asarray({name}, np.float32)"
        )
    return argument


def _as_outs(out: Any, count: int) -> tuple[Any, ...]:
    if out is None:
        return (None,) * count
    if not isinstance(out, tuple | list) or len(out) != count:
        raise TypeError(f"out must be a tuple with an array or None for each of the {count} in wrt")
    return tuple(out)


def _check_apart(names: tuple[str, ...], outs: tuple[Any, ...]) -> None:
    given = [(name, out) for name, out in zip(names, outs) if out is not None]
    for (name, out), (other_name, other) in itertools.combinations(given, 2):
        if np.may_share_memory(out, other, OVERLAP_EFFORT):
            raise ValueError(
                f"out for {name} and out for {other_name} share memory, so one gradient would "
                "overwrite the other: pass separate arrays, and add them for a sum"
            )


def memory_order(array: Array) -> tuple[int, ...] | None:
    """Sort the axes from the longest stride to the shortest. None is C order.

    An axis that is broadcast, or of size 1, keeps its place.
    """
    if array.flags.c_contiguous:
        return None
    moving = [axis for axis in range(array.ndim) if array.strides[axis] and array.shape[axis] > 1]
    ranked = iter(sorted(moving, key=lambda axis: -abs(array.strides[axis])))
    return tuple([next(ranked) if axis in moving else axis for axis in range(array.ndim)])


def unclipped(dy: Array, y: Array, bounds: tuple[float, float]) -> Array:
    """Return `dy`, with zeros where a clip would change `y`. A value on a bound is not changed.

    `y` is a new float32 or float64 array, which is overwritten unless `dy` needs a wider one.
    """
    with np.errstate(over="ignore"):
        low, high = np.array(bounds, np.float64).astype(y.dtype)
    word = word_for(dy.dtype, y.dtype)
    result = y if word == y.dtype else np.empty_like(y, word)
    order = memory_order(y) or tuple(range(y.ndim))
    sums, given, kept = (np.atleast_1d(array.transpose(order)) for array in (y, dy, result))
    for box in boxes(kept.shape, CACHED_ELEMENTS):
        passes = (low <= sums[box]) & (sums[box] <= high)
        kept[box] = given[box]
        bits = kept[box].view(f"i{word.itemsize}")
        bits *= passes  # np.where is several times slower, and 0 times inf would be NaN
    return result
