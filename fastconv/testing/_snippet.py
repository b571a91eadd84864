"""A failing case as Python source."""

import re
import sys
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array, is_float
from fastconv.testing._case import Case
from fastconv.testing._memory import owner
from fastconv.testing._ops import OPS

# Beyond this, a listing is harder to read than a look-up in the catalogue.
_MOST_LISTED = 300


def can_list(case: Case) -> bool:
    """A `Case` would make a slice dense."""
    arrays = case._judge.call.arrays
    return sum(a.size for a in arrays) <= _MOST_LISTED and all(owner(a) is a for a in arrays)


def _check(case: Case) -> str:
    return 'check(backend, precision="high")' if case._precision == "high" else "check(backend)"


def listing(case: Case, message: str) -> str:
    """Write the case out in full."""
    arrays = dict(zip(OPS[case.op].arrays, case.args))
    arguments = [f'"{case.op}"', *arrays, *(f"{k}={v!r}" for k, v in case.options.items())]
    lines = [
        *["import ml_dtypes"] * any(array.dtype.name == "bfloat16" for array in arrays.values()),
        "import numpy as np",
        "from fastconv.testing import Case",
        "",
        *(_assignment(name, array) for name, array in arrays.items()),
        f"Case({', '.join(arguments)}).{_check(case)}".replace("'", '"'),
        f"# {message}",
    ]
    return "\n".join(lines)


def look_up(case: Case, seed: int, message: str) -> str:
    """Find the case in the catalogue again."""
    catalogue = f'cases("{case.op}", "{case.args[0].dtype.name}", seed={seed})'
    lines = [
        "from fastconv.testing import cases",
        "",
        f'(case,) = (case for case in {catalogue} if case.id == "{case.id}")',
        f"case.{_check(case)}",
        f"# {message}",
    ]
    return "\n".join(lines)


def _assignment(name: str, array: Array) -> str:
    dtype = f"{'ml_dtypes' if array.dtype.name == 'bfloat16' else 'np'}.{array.dtype.name}"
    if array.size == 0:
        return f"{name} = np.zeros({array.shape}, {dtype})"
    # Listing the values in the order of their memory keeps the array's strides.
    order = np.argsort([-stride for stride in array.strides], kind="stable")
    transpose = f".transpose({', '.join(map(str, np.argsort(order)))})"
    if array.flags.c_contiguous:
        order, transpose = np.arange(array.ndim), ""
    listed, reshape = array.transpose(order), ""
    if listed.shape[-1] == 1 and listed.size > 1:  # or each value would take a line
        listed, reshape = listed.ravel(), f".reshape{listed.shape}"
    start = f"{name} = np.array("
    values = np.array2string(
        listed,
        max_line_width=90 - len(reshape + transpose),
        separator=", ",
        prefix=start,
        formatter={"all": _literal},
        threshold=sys.maxsize,
    )
    return re.sub(r"\n+", "\n", f"{start}{values}, {dtype}){reshape}{transpose}")


def _literal(value: Any) -> str:
    """Use the fewest digits that give the value back."""
    if not is_float(value.dtype):
        return str(value)
    if not np.isfinite(value):
        return str(float(value)).replace("nan", "np.nan").replace("inf", "np.inf")
    texts = (repr(float(f"{float(value):.{digits}g}")) for digits in range(1, 18))
    with np.errstate(over="ignore"):
        return next(text for text in texts if np.array(float(text), value.dtype) == value)
