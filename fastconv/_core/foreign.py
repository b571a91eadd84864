"""Viewing lists and other libraries' tensors as NumPy arrays, without importing the library."""

import sys
from array import ArrayType
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array, DType
from fastconv._core.isa import host

_HOST_DEVICES = (1, 3, 11)  # DLPack's numbers for main memory: plain, and pinned by CUDA or ROCm
_REFUSALS = (BufferError, RuntimeError, TypeError)  # how libraries decline to export a tensor
_NUMBERS = frozenset({bool, int, float})
_HOLD_NO_ARRAYS = (str, bytes, bytearray, memoryview, range, ArrayType)
_MOST_AXES = 64  # NumPy's limit


def from_foreign(value: Any, name: str, depth: int = 0) -> Array:
    """Return anything but a plain ndarray as one, sharing its memory where it has any."""
    masked = sys.modules.get("numpy.ma")  # slow to import, and without it no array is masked
    chunk = getattr(value, "_meta", value)  # stands for a Dask array's, whose masks NumPy drops
    if masked and isinstance(chunk, masked.MaskedArray) and (not depth or chunk is not value):
        raise TypeError(
            f"{name} {'holds' if depth else 'is'} a masked array, whose mask would be ignored: "
            + _filling_hint("array" if depth else name, chunk.dtype, is_lazy=chunk is not value)
        )
    if isinstance(value, Sequence) and not isinstance(value, _HOLD_NO_ARRAYS):
        value = _checked_items(value, name, depth)
    array = _convert(value, name)
    if type(array) is not np.ndarray and np.any(getattr(array, "mask", False)):
        raise TypeError(
            f"{name} holds masked values, whose mask would be ignored: for each masked array, "
            + _filling_hint("np.ma.asarray(array[...])", array.dtype)
        )
    return np.asarray(array)


def _filling_hint(array: str, dtype: DType, is_lazy: bool = False) -> str:
    """Only floats hold a NaN. NumPy would turn it into True for bools."""
    floats = array if dtype.kind not in "iub" else f"{array}.astype(float)"
    if is_lazy:
        return f"pass dask.array.ma.filled({floats}, np.nan)"
    return f"pass {floats}.filled(np.nan)"


def _checked_items(items: Sequence[Any], name: str, depth: int) -> Sequence[Any]:
    """Take in the arrays within a nested list one by one, as NumPy would drop their masks."""
    if _NUMBERS.issuperset(map(type, items)):
        return items
    if depth == _MOST_AXES:
        raise ValueError(f"{name} is not an array: it is nested more than {depth} deep")
    checked = list(items)
    for i, item in enumerate(items):
        if type(item) in (list, tuple):
            checked[i] = _checked_items(item, name, depth + 1)
        elif not (np.isscalar(item) or type(item) is np.ndarray):
            checked[i] = from_foreign(item, name, depth + 1)
    return checked


def _convert(value: Any, name: str) -> Array:
    """The result may be of a subclass of ndarray."""
    is_tensor = hasattr(type(value), "__dlpack__") and not isinstance(
        value, np.ndarray | np.generic
    )
    if is_tensor:
        _check_tensor(value, name)
    try:
        array, is_bfloat16 = _view_tensor(value) if is_tensor else (np.asanyarray(value), False)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    except _REFUSALS as error:
        hint = f" Pass {name}.full_tensor()" if hasattr(value, "full_tensor") else ""
        raise TypeError(f"{name} cannot be viewed as a NumPy array: {error}{hint}") from None
    return array.view(_bfloat16(name)) if is_bfloat16 else array


def _view_tensor(tensor: Any) -> tuple[Array, bool]:
    """Return an array, and whether its 16-bit integers are the bits of bfloat16 values."""
    dtype, torch = getattr(tensor, "dtype", ""), sys.modules.get("torch")
    numpy_lacks_it = not isinstance(dtype, np.dtype) and "bfloat16" in str(dtype)
    if torch and isinstance(tensor, torch.Tensor):
        # PyTorch's DLPack export drops a pending negation, and exports tensors that have no data.
        if tensor.is_neg():
            raise TypeError("its negative bit is set. Call resolve_neg() on it first")
        plain = numpy_lacks_it and tensor.layout == torch.strided
        array = np.asarray(tensor.view(torch.int16) if plain else tensor)
        has_data = not array.size or tensor.data_ptr()
    elif hasattr(tensor, "__array__") and not numpy_lacks_it:
        return np.asanyarray(tensor), False
    else:
        array = np.from_dlpack(export := _Export(tensor))
        # Given a null pointer, NumPy allocates memory of its own.
        numpy_lacks_it, has_data = export.is_bfloat16, not (array.size and array.flags.owndata)
    if not has_data:
        raise TypeError("it has no data")
    return array, numpy_lacks_it


def _check_tensor(tensor: Any, name: str) -> None:
    if getattr(tensor, "requires_grad", False):
        raise TypeError(f"{name} requires grad, but fastconv has no autograd: pass {name}.detach()")
    try:
        on_host = tensor.__dlpack_device__()[0] in _HOST_DEVICES
    except (AttributeError, ValueError, *_REFUSALS):  # DLPack has no number for it, or for several
        several = getattr(tensor, "devices", None)  # as a sharded JAX array has
        devices = several() if callable(several) else [getattr(tensor, "device", "cpu")]
        on_host = all("cpu" in str(device).lower() for device in devices)
    if not on_host:
        raise TypeError(
            f"{name} is on device {getattr(tensor, 'device', 'memory')}, but fastconv runs on the "
            f"CPU: copy it there, as with {name}.cpu() in PyTorch or {name}.get() in CuPy"
        )


class _Export:
    """A tensor's DLPack export, in which bfloat16 passes through NumPy as uint16."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.is_bfloat16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.tensor.__dlpack__(**options)
        self.is_bfloat16 = host.relabel_bfloat16(capsule)
        return capsule


def _bfloat16(name: str) -> Any:
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError(
            f"{name} is bfloat16, for which NumPy needs ml_dtypes: pip install ml_dtypes"
        ) from None
    return ml_dtypes.bfloat16
