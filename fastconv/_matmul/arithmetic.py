"""A product's dtypes: that of its result, and the words that the kernel multiplies."""

from functools import cache
from typing import NamedTuple

from fastconv._core import isa
from fastconv._core.dtypes import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    DType,
    c_type,
    is_float,
    native,
    promote,
)
from fastconv._shared.gemm import HAS_INT16_PAIRS

# VNNI takes one signed and one unsigned operand, so another needs its sums corrected afterwards.
# Shorter sums than this do not repay that.
SHORTEST_VNNI_SUM = 32
# Rows of an odd length are packed into pairs one by one. Shorter sums than this do not repay that,
# unless each row and column is used so many times.
SHORTEST_ODD_SUM = 17
MANY_USES = 64


class Arithmetic(NamedTuple):
    word: DType  # the sums' dtype
    values: int  # along k, in each word of an operand


@cache
def result_dtype(a: DType, b: DType, wanted: DType | None) -> DType:
    if "b" in (a.kind, b.kind):
        raise TypeError(
            f"a is {a} and b is {b}, but bool cannot be multiplied: use .astype(np.uint8)"
        )
    a, b = native(a), native(b)
    natural = promote(a, b)
    if not (is_float(a) or is_float(b)):
        if is_float(natural):
            raise TypeError(
                f"a is {a} and b is {b}, and no integer dtype holds both: cast one of them"
            )
        natural = INT32 if max(a.itemsize, b.itemsize) < 4 else natural
    if wanted is None:
        return natural
    if c_type(wanted) and is_float(wanted) and not is_float(natural):
        raise TypeError(
            f"dtype={wanted} does not widen {natural}, since integers are never summed as floats: "
            f"cast the result, or one operand, with .astype(np.{wanted})"
        )
    holds_both = c_type(wanted) and promote(promote(a, b), wanted) == wanted
    if not holds_both or wanted.itemsize < natural.itemsize:
        raise TypeError(
            f"dtype={wanted} does not widen {natural}, the dtype of {a} by {b}: "
            "leave it out, and cast the result"
        )
    return wanted


def most_values_in_a_word(k: int, uses: int) -> int:
    """How many values it pays to pack together, in rows of `k` that are each used so often."""
    if k >= SHORTEST_VNNI_SUM:
        return 4
    return 1 if k % 2 and 1 < k < SHORTEST_ODD_SUM and uses < MANY_USES else 2


def arithmetic_of(a: DType, b: DType, result: DType, most_values: int) -> Arithmetic:
    """Pick the narrowest words that this CPU can multiply without losing anything."""
    if result.itemsize == 8:
        return Arithmetic(FLOAT64 if is_float(result) else INT64, 1)
    if most_values == 1:
        return Arithmetic(FLOAT32 if is_float(result) else INT32, 1)
    types = {c_type(a), c_type(b)}
    if is_float(result):
        return Arithmetic(FLOAT32, 2 if types == {"BFloat16"} and "bf16" in isa.extensions else 1)
    if types <= {"int8_t", "uint8_t"} and "vnni" in isa.extensions and most_values == 4:
        return Arithmetic(INT32, 4)
    pairs = types <= {"int8_t", "uint8_t", "int16_t"} and HAS_INT16_PAIRS
    return Arithmetic(INT32, 2 if pairs else 1)
