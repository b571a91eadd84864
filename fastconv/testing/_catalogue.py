"""Choosing operations and dtypes, and gathering their cases."""

import fnmatch
import importlib
import importlib.util
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastconv._core.arguments import as_dtype, as_int, is_high
from fastconv._core.dtypes import DType, is_float
from fastconv.testing import (
    _pool_cases,
    _pool_layers,
    _pool_mixes,
    _product_cases,
    _product_layers,
    _product_mixes,
    _resize_cases,
    _resize_mixes,
    _sample_cases,
    _sample_layers,
    _sample_mixes,
)
from fastconv.testing._case import Case
from fastconv.testing._draw import Drafts, Draw
from fastconv.testing._ops import GRAD, OPS, unknown
from fastconv.testing._recipe import Recipe, gradients
from fastconv.testing._vast_cases import vast

_Sources = list[Callable[[Draw, str], Drafts]]

_CONV: _Sources = [
    _product_cases.convolution,
    _product_layers.convolution,
    _product_mixes.convolution,
]
_SLIDING: _Sources = [_pool_cases.sliding, _pool_layers.sliding, _pool_mixes.sliding, vast]
_ADAPTIVE: _Sources = [_pool_cases.adaptive, _pool_layers.adaptive, _pool_mixes.adaptive, vast]
# A family's first source has its small cases. Exported vectors keep their values, so it must not
# change what it draws.
_FAMILIES: dict[str, _Sources] = {
    "conv": [*_CONV, vast],
    "conv_transpose": _CONV,
    "matmul": [_product_cases.matmul, _product_layers.matmul, _product_mixes.matmul, vast],
    "max_pool": _SLIDING,
    "avg_pool": _SLIDING,
    "adaptive_max_pool": _ADAPTIVE,
    "adaptive_avg_pool": _ADAPTIVE,
    "max_unpool": [_pool_cases.unpooling, _pool_layers.unpooling, _pool_mixes.unpooling],
    "grid_sample": [
        _sample_cases.grid_sample,
        _sample_layers.grid_sample,
        _sample_mixes.grid_sample,
        vast,
    ],
    "affine_grid": [
        _sample_cases.affine_grid,
        _sample_layers.affine_grid,
        _sample_mixes.affine_grid,
    ],
    "interpolate": [
        _resize_cases.interpolate,
        _resize_cases.layers,
        _resize_mixes.interpolate,
        vast,
    ],
}
_USUAL_DTYPES = ("float32", "float64", "float16", "bfloat16", "int8", "uint8", "int32", "int64")
_DTYPES = (*_USUAL_DTYPES, "int16", "uint16", "uint32", "uint64")

Names = str | Iterable[str] | None


def cases(
    ops: Names = None, dtypes: Any = None, seed: int = 0, *, precision: str = "highest"
) -> list[Case]:
    """Generate test cases, ready for ``pytest.mark.parametrize``.

    Parameters
    ----------
    ops : str or iterable of str, optional
        Names such as ``"conv2d"``, or patterns such as ``"*pool2d"``. By default, all.
        Gradients match only a pattern that starts as theirs do, such as ``"grad.*"``.
    dtypes : dtype or iterable of dtypes, optional
        Floats and integers. By default float16, float32, float64, int8, uint8, int32 and int64,
        and bfloat16 if ``ml_dtypes`` is installed. Each operation takes those that it has.
    seed : int
        Changes the random values, and neither the shapes nor the ids. A case's values do not
        depend on which other cases are chosen.
    precision : {"highest", "high"}
        With ``"high"``, convolutions and products may err as Winograd's algorithm and the FFT do.

    Returns
    -------
    list of Case

    Examples
    --------
    >>> cases("conv2d", "float32")[:2]
    [<Case conv2d-float32-tiny>, <Case conv2d-float32-plain>]
    """
    patterns = listed(ops)
    return generate(choose_ops(patterns), patterns, dtypes, seed, precision)


def listed(ops: Names) -> list[str]:
    if ops is None:
        return ["*"]
    names = list(ops) if isinstance(ops, Iterable) and not isinstance(ops, str) else [ops]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"ops must be names such as 'conv2d', got {ops!r}")
    return names


def choose_ops(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        if not any(_matches(op, pattern) for op in OPS):
            raise unknown("operation", pattern, OPS)
    return [op for op in OPS if any(_matches(op, pattern) for pattern in patterns)]


def _matches(op: str, pattern: str) -> bool:
    may_match = pattern == "*" or pattern.startswith("grad") or not op.startswith(GRAD)
    return may_match and fnmatch.fnmatch(op, pattern)


def generate(
    ops: list[str],
    required: list[str],
    dtypes: Any,
    seed: int,
    precision: str,
    *,
    is_small: bool = False,
) -> list[Case]:
    """Make the cases of `ops`, and refuse to leave one that is `required` by name without any."""
    chosen, seed = choose_dtypes(dtypes), as_int(seed, "seed", 0)
    is_high(precision)  # refuses any other word
    found = [
        c for op in ops for dtype in chosen for c in _cases_of(op, dtype, seed, precision, is_small)
    ]
    covered = {case.op for case in found}
    if bare := [op for op in ops if op not in covered and (op in required or not found)]:
        raise ValueError(f"{', '.join(bare)} has no cases of dtypes {[d.name for d in chosen]}")
    if not found:
        raise ValueError("ops is empty; pass None to choose every operation")
    return found


def choose_dtypes(dtypes: Any) -> list[DType]:
    has_bfloat16 = importlib.util.find_spec("ml_dtypes") is not None
    if has_bfloat16:
        importlib.import_module("ml_dtypes")  # teaches NumPy the name
    if dtypes is None:
        dtypes = [name for name in _USUAL_DTYPES if has_bfloat16 or name != "bfloat16"]
    elif isinstance(dtypes, str) or not isinstance(dtypes, Iterable):
        dtypes = [dtypes]
    names = []
    for dtype in dtypes:
        if not has_bfloat16 and dtype == "bfloat16":
            raise ValueError("bfloat16 needs the ml_dtypes package: pip install ml_dtypes")
        try:
            names.append(as_dtype(dtype, "dtypes").name)
        except TypeError:
            names.append(str(dtype))
        if names[-1] not in _DTYPES:
            raise unknown("dtype", names[-1], _DTYPES)
    return [np.dtype(name) for name in dict.fromkeys(names)]


def _cases_of(name: str, dtype: DType, seed: int, precision: str, is_small: bool) -> Iterable[Case]:
    op = OPS[name]
    if op.is_gradient and not is_float(dtype):
        return
    rng = np.random.default_rng([seed, zlib.crc32(f"{name}-{dtype.name}".encode())])
    draw = Draw(rng, dtype, op.rank)
    sources = _FAMILIES[op.family][: 1 if is_small else None]
    drafts = (draft for source in sources for draft in source(draw, op.family))
    for label, operands, options in gradients(op, drafts) if op.is_gradient else drafts:
        case_id = f"{name}-{dtype.name}-{label}"
        recipe = Recipe(op, operands, options, dtype, (seed, zlib.crc32(case_id.encode())))
        yield Case._lazy(case_id, options, recipe, precision)
