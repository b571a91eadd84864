"""Viewing lists and other libraries' tensors as NumPy arrays, without importing the library."""

import sys
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv._core.isa import host

_HOST_DEVICES = (1, 3, 11)  # DLPack's numbers for main memory: plain, and pinned by CUDA or ROCm
_REFUSALS = (BufferError, RuntimeError, TypeError)  # how libraries decline to export a tensor


def from_foreign(value: Any, name: str) -> Array:
    """Return anything but a plain ndarray as one, sharing its memory where it has any."""
    masked = sys.modules.get("numpy.ma")  # slow to import, and without it no array is masked
    if masked and isinstance(value, masked.MaskedArray):
        raise TypeError(
            f"{name} is a masked array, whose mask would be ignored: pass {name}.filled(np.nan)"
        )
    export = None
    if hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray | np.generic):
        _check_tensor(value, name)
        # PyTorch's __array__ refuses bfloat16.
        if not hasattr(value, "__array__") or "bfloat16" in str(getattr(value, "dtype", "")):
            export = _Export(value)
    try:
        array: Array = np.from_dlpack(export) if export else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    except _REFUSALS as error:
        raise TypeError(f"{name} cannot be viewed as a NumPy array: {error}") from None
    return array.view(_bfloat16(name)) if export and export.is_bfloat16 else array


def _check_tensor(tensor: Any, name: str) -> None:
    if getattr(tensor, "requires_grad", False):
        raise TypeError(f"{name} requires grad, but fastconv has no autograd: pass {name}.detach()")
    try:
        on_host = tensor.__dlpack_device__()[0] in _HOST_DEVICES
    except (AttributeError, ValueError, *_REFUSALS):  # a device that DLPack has no number for
        on_host = "cpu" in str(getattr(tensor, "device", "cpu")).lower()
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
