"""Arrays on their way in and out: intake, the (N, C, *spatial) form, and `out=`."""

from typing import Any

import numpy as np

from ._dtypes import Array, is_float


def _has_masked_values(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_masked_values, value))
    return hasattr(value, "__array__") and bool(np.ma.is_masked(np.asanyarray(value)))


def intake(value: Any) -> Array:
    """Return `value` as a real array in native byte order."""
    if isinstance(value, np.ma.MaskedArray) or _has_masked_values(value):
        raise TypeError("masked arrays are not supported; pass .filled(np.nan)")
    array = np.asarray(value)
    if not (is_float(array.dtype) or array.dtype.kind in "iub"):
        raise TypeError(f"dtype {array.dtype} is not supported")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def to_batch(x: Array, rank: int, channels_last: bool) -> Array:
    """View `x` as (N, C, *spatial)."""
    if x.ndim == rank:
        return x[None, None]
    if x.ndim not in (rank + 1, rank + 2):
        raise ValueError(f"expected {rank} to {rank + 2} axes, got shape {x.shape}")
    batch = x if x.ndim == rank + 2 else x[None]
    return np.moveaxis(batch, -1, 1) if channels_last else batch


def from_batch(result: Array, x: Array, channels_last: bool) -> Array:
    """Give an (N, C, *spatial) result the axes and the memory order of `x`."""
    rank = result.ndim - 2
    if x.ndim == rank:
        return result.squeeze((0, 1)).copy()
    if channels_last:
        result = np.moveaxis(result, 1, -1)
    if x.ndim == rank + 1:
        result = result[0]
    here, there = (-1, -rank - 1) if channels_last else (-rank - 1, -1)
    if not x.flags.c_contiguous and np.moveaxis(x, here, there).flags.c_contiguous:
        return np.moveaxis(np.moveaxis(result, here, there).copy(), there, here)
    return result.copy()


def check_out(result: Array, out: Array | None) -> None:
    if out is None:
        return
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, expected {result.shape}")
    if out.dtype.name != result.dtype.name:
        raise TypeError(f"out has dtype {out.dtype}, expected {result.dtype}")


def deliver(result: Array, out: Array | None) -> Array:
    """Return `result`, by way of `out` if there is one."""
    check_out(result, out)
    if out is None:
        return result
    out[...] = result
    return out
