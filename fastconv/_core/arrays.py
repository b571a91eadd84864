"""Taking arrays in, and handing results back through ``out=``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastconv._core.buffers import empty as _empty
from fastconv._core.dtypes import Array, DType, c_type, native
from fastconv._core.foreign import from_foreign

_USUAL_DTYPES = frozenset(map(np.dtype, "efdbhilBHIL?"))  # quicker to look up than any other
_OVERLAP_EFFORT: Any = 1000  # candidates that NumPy tries before it assumes that views overlap

empty: Callable[[tuple[int, ...], DType], Array] = _empty


def as_array(value: Any, name: str) -> Array:
    """Return `value` as an array of a supported dtype. Kernels read any array where it lies."""
    array = value if type(value) is np.ndarray else from_foreign(value, name)
    if array.dtype not in _USUAL_DTYPES:
        if array.ndim == 0 and array.dtype.kind in "OSU":
            raise TypeError(f"{name} must be an array, got {type(value).__name__}")
        check_dtype(array.dtype, name)
    return array


def check_dtype(dtype: DType, name: str) -> None:
    """Refuse an array's dtype, unless the kernels read it."""
    if c_type(dtype) is None:
        raise TypeError(
            f"{name} has dtype {dtype}, but must hold floats, integers or bools of at most 64 "
            f"bits: {_conversion_hint(dtype, name)}"
        )


def _conversion_hint(dtype: DType, name: str) -> str:
    """Suggest only what keeps the values: a cast would drop an imaginary part, or a field."""
    if dtype.kind == "c":
        return f"work on {name}.real and {name}.imag apart, or on np.abs({name})"
    if dtype.names:
        return f"pass one field, such as {name}[{dtype.names[0]!r}]"
    return f"cast it, as in np.asarray({name}, np.float{32 if dtype.itemsize < 4 else 64})"


def as_native(value: Any, name: str) -> Array:
    """Like `as_array`, but aligned and in the CPU's byte order, which may take a copy."""
    array = as_array(value, name)
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(native(array.dtype))


def cast(array: Array, dtype: DType) -> Array:
    """Give an array a native dtype's values. In the other byte order it already has those.

    An axis that is broadcast stays so.
    """
    if native(array.dtype) == dtype:
        return array
    stored = array[(*[slice(None if stride else 1) for stride in array.strides], ...)]
    result = np.empty_like(stored, dtype)
    copy_into(result, stored)
    return result if result.shape == array.shape else np.broadcast_to(result, array.shape)


def copy_into(target: Array, source: Array) -> None:
    """Like ``target[...] = source``, in which ml_dtypes would take a bool's byte for its value."""
    if source.dtype.kind == "b":
        np.not_equal(source.view(np.uint8), 0, out=target, casting="unsafe")
    else:
        target[...] = source


def check_out(out: Any, shape: tuple[int, ...], dtype: DType, name: str = "out") -> None:
    """Refuse an ``out=`` that cannot take the result."""
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        hint = f": pass {name}.numpy(), which shares its memory" if hasattr(out, "numpy") else ""
        raise TypeError(f"{name} must be a plain NumPy array, got {type(out).__name__}{hint}")
    if out.shape != shape:
        raise ValueError(f"{name} has shape {out.shape}, but the result has shape {shape}")
    if native(out.dtype) != dtype:
        raise TypeError(f"{name} has dtype {out.dtype}, but the result has dtype {dtype}")
    if not out.flags.writeable:
        raise ValueError(f"{name} is read-only: pass a writeable array")


def destination(
    shape: tuple[int, ...],
    dtype: DType,
    out: Any,
    inputs: tuple[Array | None, ...],
    order: tuple[int, ...] | None = None,
    name: str = "out",
) -> Array:
    """Check `out`, and return it if a kernel may write it while reading `inputs`.

    Otherwise return a new array, whose axes lie in memory in the given order. `deliver` then
    copies it to `out`.
    """
    if out is not None:
        check_out(out, shape, dtype, name)
        if not _overlaps(out, inputs):
            return out  # type: ignore[no-any-return]
    if order is None:
        return empty(shape, dtype)
    result = empty(tuple([shape[axis] for axis in order]), dtype)
    return result.transpose([order.index(axis) for axis in range(len(order))])


def _overlaps(out: Array, inputs: tuple[Array | None, ...]) -> bool:
    """Whether `out` shares memory with an input, or its own elements may share any."""
    if not out.flags.forc:
        span = out.itemsize
        for stride, size in sorted(zip(map(abs, out.strides), out.shape)):
            if size > 1 and stride < span:
                return True
            span += (size - 1) * stride
    return any(a is not None and np.may_share_memory(out, a, _OVERLAP_EFFORT) for a in inputs)


def deliver(result: Array, out: Array | None) -> Array:
    """Return the result, in `out` if one was given."""
    if out is None:
        return result
    if result is not out:
        out[...] = result
    return out
