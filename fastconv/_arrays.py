"""Taking arrays in, and handing results back through ``out=``."""

import math
import sys
from typing import Any

import numpy as np

from fastconv._dtypes import Array, DType, c_type
from fastconv._foreign import from_foreign
from fastconv._isa import host

_CACHE_LINE = 64
_WORTH_ALIGNING_BYTES = 1 << 15


def as_array(value: Any, name: str) -> Array:
    """Return `value` as an aligned, native-endian array of a supported dtype, copying if needed."""
    array = value if type(value) is np.ndarray else from_foreign(value, name)
    dtype = array.dtype
    if c_type(dtype) is None:
        if array.ndim == 0 and dtype.kind in "OSU":
            raise TypeError(f"{name} must be an array, got {type(value).__name__}")
        raise TypeError(
            f"{name} has dtype {dtype}, but must hold floats, integers or bools of at most 64 "
            f"bits: cast it, as in np.asarray({name}, np.float32)"
        )
    if not dtype.isnative:
        return array.astype(dtype.newbyteorder("="))
    return array if array.flags.aligned else array.copy(order="K")


def empty(shape: tuple[int, ...], dtype: DType) -> Array:
    """Like ``np.empty``, but a large array starts on a cache line, so no vector straddles two."""
    size = math.prod(shape) * dtype.itemsize
    if 0 < size < _WORTH_ALIGNING_BYTES:
        return np.empty(shape, dtype)
    if math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize - _CACHE_LINE:
        raise MemoryError(f"an array of shape {shape} and dtype {dtype} cannot fit in memory")
    if size == 0:
        return np.empty(shape, dtype)
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -host.address(memory) % _CACHE_LINE)


def check_out(out: Any, shape: tuple[int, ...], dtype: DType, name: str = "out") -> None:
    """Refuse an ``out=`` that cannot take the result."""
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        hint = f": pass {name}.numpy(), which shares its memory" if hasattr(out, "numpy") else ""
        raise TypeError(f"{name} must be a plain NumPy array, got {type(out).__name__}{hint}")
    if out.shape != shape:
        raise ValueError(f"{name} has shape {out.shape}, but the result has shape {shape}")
    if out.dtype != dtype and out.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"{name} has dtype {out.dtype}, but the result has dtype {dtype}")
    if not out.flags.writeable:
        raise ValueError(f"{name} is read-only: pass a writeable array")


def can_write_directly(out: Array, inputs: tuple[Array | None, ...]) -> bool:
    """Tell whether a kernel may write a checked `out` while it reads `inputs`."""
    return (
        out.flags.aligned
        and out.dtype.isnative
        and 0 not in out.strides  # kernels keep running sums in it
        and not any(array is not None and np.may_share_memory(out, array) for array in inputs)
    )


def deliver(result: Array, out: Array | None) -> Array:
    """Return the result, in `out` if one was given."""
    if out is None:
        return result
    if result is not out:
        out[...] = result
    return out
