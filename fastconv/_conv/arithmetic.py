"""A convolution's dtypes: those of its sums and its result, and the words that it multiplies."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastconv._core import isa
from fastconv._core.clip import Bounds, bounds_as_words
from fastconv._core.dtypes import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Array,
    DType,
    c_type,
    is_float,
    native,
    promote,
)
from fastconv._shared.gemm import HAS_INT16_PAIRS


class Arithmetic(NamedTuple):
    result: DType
    sums: DType  # the bias is cast to it, and integers wrap in it
    word: DType
    has_pairs: bool  # a word may hold two channels


@lru_cache(maxsize=256)
def arithmetic_of(x: DType, weight: DType, wanted: DType | None) -> Arithmetic:
    """`wanted` may be any dtype: the sums are as wide as it, and no narrower than without it."""
    x, weight = native(x), native(weight)
    sums, types = promote(x, weight), {c_type(x), c_type(weight)}
    if wanted is not None and is_float(wanted):
        sums = promote(sums, wanted)
    elif not (is_float(x) or is_float(weight)):
        if is_float(sums):
            raise TypeError(
                f"x is {x} and weight is {weight}, and no integer dtype holds both: cast one of "
                "them, or pass dtype=np.float64"
            )
        sums = INT32 if max(x.itemsize, weight.itemsize) < 4 else sums
        if wanted is not None and wanted.itemsize > sums.itemsize:
            sums = wanted if wanted.kind == sums.kind else INT64

    word: DType
    if sums.itemsize == 8:
        word, has_pairs = FLOAT64 if is_float(sums) else INT64, False
    elif is_float(sums):
        word, has_pairs = FLOAT32, types == {"BFloat16"} and "bf16" in isa.extensions
    else:
        narrow = types <= {"int8_t", "uint8_t", "int16_t"} and "b" not in (x.kind, weight.kind)
        word, has_pairs = INT32, narrow and HAS_INT16_PAIRS
    return Arithmetic(sums if wanted is None else wanted, sums, word, has_pairs)


def limits_of(clip: Bounds | None, arithmetic: Arithmetic) -> Array | None:
    """The bounds of the sums, as the bytes of two words. Integers saturate by these too."""
    result, sums, word, _ = arithmetic
    if not is_float(sums) and result != sums:
        low, high = np.iinfo(result).min, np.iinfo(result).max
        first, last = (min(max(bound, low), high) for bound in clip or (-math.inf, math.inf))
        clip = first, last
    return None if clip is None else bounds_as_words(clip, sums, word).view(np.uint8)
