"""NumPy's dtypes as the kernels know them."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

# Each dtype's C type, in the order of `TypeCode` in dtypes.pxd.
_C_TYPES = {
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "float",
    "float64": "double",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "bool": "uint8_t",
}
_SWAPPED = 16  # added to the code of a dtype that is not in the CPU's byte order

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)


@cache
def c_type(dtype: DType) -> str | None:
    """Name the C type that stores `dtype`, if there is one. By name, bfloat16 needs no import."""
    return _C_TYPES.get(dtype.name)


@cache
def type_code(dtype: DType) -> int:
    """Number a supported dtype. A kernel takes this beside each array."""
    return list(_C_TYPES).index(dtype.name) + (0 if dtype.isnative else _SWAPPED)


@cache
def native(dtype: DType) -> DType:
    """Return the same dtype in the CPU's byte order, as results have it."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def is_float(dtype: DType) -> bool:
    """Tell whether a supported dtype is one of the four floats."""
    return dtype.kind not in "iub"


@cache
def promote(first: DType, second: DType) -> DType:
    """Promote as NumPy does. Where it knows no rule, bfloat16 counts as float32."""
    try:
        return np.promote_types(first, second)
    except TypeError:
        first, second = (FLOAT32 if c_type(d) == "BFloat16" else d for d in (first, second))
        return np.promote_types(first, second)
