"""The arguments of `interpolate`, checked and turned into a map for each axis."""

import math
from collections.abc import Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

from fastconv._core.arguments import as_choice, as_dtype, as_flag, as_int
from fastconv._core.dtypes import DType, c_type, native
from fastconv._core.foreign import from_foreign
from fastconv._core.layout import Layout, layout_of
from fastconv._resize.maps import AREA, CUBIC, LANCZOS, LINEAR, NEAREST, AxisMap, identity_map
from fastconv._resize.run import UINT8, Call

# Each mode's filter, and the rank that its name tells.
_MODES = {
    "nearest": (NEAREST, None),
    "nearest-exact": (NEAREST, None),
    "linear": (LINEAR, 1),
    "bilinear": (LINEAR, 2),
    "trilinear": (LINEAR, 3),
    "bicubic": (CUBIC, 2),
    "lanczos": (LANCZOS, 2),
    "area": (AREA, None),
}
_LARGEST = 2**62
_PLAIN_TYPES = frozenset([type(None), bool, int, float, str, type])


def check_resize(
    shape: tuple[int, ...], x_dtype: DType, size: Any, scale_factor: Any, *options: Any
) -> Call:
    """Check `interpolate` of an `x` that has this shape and dtype.

    That takes as long as resizing a thumbnail, so the answer for plain arguments is kept.
    """
    is_plain = (
        _PLAIN_TYPES.issuperset(map(type, options))
        and (type(size) in _PLAIN_TYPES or _is_tuple_of(int, size))
        and (type(scale_factor) in _PLAIN_TYPES or _is_tuple_of(float, scale_factor))
    )
    return (_check_plain if is_plain else _check)(shape, x_dtype, size, scale_factor, *options)


def _is_tuple_of(kind: type, value: Any) -> bool:
    return type(value) is tuple and set(map(type, value)) == {kind}


def _check(
    shape: tuple[int, ...],
    x_dtype: DType,
    size: Any,
    scale_factor: Any,
    mode: Any,
    align_corners: Any,
    recompute_scale_factor: Any,
    antialias: Any,
    compat: Any,
    dtype: Any,
    channels_last: Any,
) -> Call:
    filter, named_rank = _MODES[as_choice(mode, "mode", _MODES)]
    aligned = align_corners is not None and as_flag(align_corners, "align_corners")
    antialias = as_flag(antialias, "antialias")
    recomputes = recompute_scale_factor is not None and as_flag(
        recompute_scale_factor, "recompute_scale_factor"
    )
    if (size is None) == (scale_factor is None):
        given = "neither" if size is None else "both"
        raise ValueError(f"pass either size or scale_factor, got {given}")
    if recomputes and size is not None:
        raise ValueError("recompute_scale_factor needs a scale_factor, got a size: leave it out")
    if (align_corners is not None and filter <= AREA) or (aligned and filter == LANCZOS):
        raise ValueError(
            f"align_corners is for the linear modes and 'bicubic', got mode={mode!r}: leave it out"
        )
    if antialias and filter <= AREA:
        raise ValueError(
            f"antialias is for the linear modes, 'bicubic' and 'lanczos', got mode={mode!r}: "
            "leave it out, or pass mode='bilinear'"
        )

    name, value = ("size", size) if scale_factor is None else ("scale_factor", scale_factor)
    entries = as_entries(value, name)
    if entries is None:
        # A bad scalar is reported as such, and not echoed in a hint about its axes.
        value = as_int(size, name, 1) if scale_factor is None else as_real(value, name, True)
        entries = (value,) * (named_rank or _implied_rank(shape, name, value, channels_last))
    layout = layout_of(shape, len(entries), channels_last)
    if 0 in layout.spatial:
        raise ValueError(f"x has shape {shape}, but each axis that is resized needs a cell")
    factors: Sequence[float | None] = (None,) * len(entries)
    if scale_factor is None:
        sizes = tuple([as_int(entry, "size", 1) for entry in entries])
        if max(sizes) > _LARGEST:
            raise MemoryError(f"size {sizes} is too large for any memory")
    else:
        exact = [as_real(entry, name, positive=True) for entry in entries]
        sizes = tuple(map(_scaled, layout.spatial, exact))
        if not (recomputes or filter == AREA or compat is not None):
            factors = exact

    result = result_dtype(x_dtype, dtype, takes_bool=filter == NEAREST)
    if compat is not None:
        _check_pillow(compat, layout, x_dtype, antialias, aligned)
    axes = [
        _axis_map(mode, *axis, aligned, antialias) for axis in zip(layout.spatial, sizes, factors)
    ]
    call = Call(layout, layout.resized(sizes), tuple(axes), result, is_pillow=compat is not None)
    return call._replace(filler=call.choose_filler(x_dtype, result))


_check_plain = lru_cache(maxsize=256, typed=True)(_check)


def is_sequence(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return True
    if isinstance(value, int | float | str | bytes | type):
        return False
    return isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0


def as_entries(value: Any, name: str) -> tuple[Any, ...] | None:
    """Return the one to three entries of a sequence, or None for a scalar."""
    if not is_sequence(value):
        return None
    if not 1 <= len(value) <= 3:
        raise ValueError(f"{name} must have an entry for each of 1 to 3 axes, got {len(value)}")
    return tuple(value)


def as_real(value: Any, name: str, positive: bool = False) -> float:
    """Return a finite float that is not negative."""
    if type(value) is not float:
        if getattr(value, "ndim", None) == 0:
            value = from_foreign(value, name).item()
        if isinstance(value, bool) or not isinstance(value, Real):
            raise TypeError(f"{name} must be a number, got {value!r}")
    if not 0 <= value <= 1e308 or (positive and value == 0):
        least = "above 0" if positive else "at least 0"
        raise ValueError(f"{name} must be finite and {least}, got {value!r}")
    return float(value)


def as_result_dtype(value: Any) -> DType:
    dtype = as_dtype(value, "dtype")
    if c_type(dtype) is None or dtype.kind == "b":
        raise TypeError(f"dtype must be a float or an integer of at most 64 bits, got {dtype}")
    return native(dtype)


def result_dtype(x_dtype: DType, dtype: Any, takes_bool: bool) -> DType:
    """The dtype of `x`, unless ``dtype=`` names another."""
    if dtype is not None and not (x_dtype.kind == as_dtype(dtype, "dtype").kind == "b"):
        return as_result_dtype(dtype)
    if x_dtype.kind == "b" and not takes_bool:
        raise TypeError("x is bool, which cannot hold a blend of its values: pass dtype=np.float32")
    return native(x_dtype)


def _implied_rank(shape: tuple[int, ...], name: str, value: Any, channels_last: Any) -> int:
    """As in torch, a scalar means that `x` has both a batch and a channel axis."""
    is_photo = len(shape) == 3 and (channels_last is not False or shape[2] <= 4 < shape[1])
    if len(shape) in (3, 4, 5) and not is_photo:
        return len(shape) - 2
    layout = " with channels_last=True" if is_photo else ""
    raise ValueError(
        f"x has shape {shape}, so {name}={value!r} does not tell which axes to resize: pass a "
        f"pair, {name}={(value, value)}{layout}, for an image, or {name}={(value,)} for signals"
    )


def _scaled(size: int, factor: float) -> int:
    if size * factor < 1:
        raise ValueError(
            f"scale_factor {factor} leaves nothing of an axis of {size}: pass a size of at least 1"
        )
    if size * factor > _LARGEST:
        raise MemoryError(f"scale_factor {factor} makes an axis of {size} too long for any memory")
    return math.floor(size * factor)


def _check_pillow(
    compat: Any, layout: Layout, dtype: DType, antialias: bool, aligned: bool
) -> None:
    as_choice(compat, "compat", ("pillow",))
    if dtype != UINT8:
        raise TypeError(f"compat='pillow' is for uint8 images, got {dtype}: leave compat out")
    if len(layout.spatial) != 2:
        raise ValueError(f"compat='pillow' resizes 2 axes, got {len(layout.spatial)}: pass a pair")
    if not antialias or aligned:
        raise ValueError(
            "compat='pillow' needs antialias=True, mode 'bilinear', 'bicubic' or 'lanczos', and no "
            "align_corners"
        )


def _axis_map(
    mode: str, size: int, out_size: int, factor: float | None, aligned: bool, antialias: bool
) -> AxisMap:
    """Follow torch, whose conventions differ from mode to mode."""
    filter = _MODES[mode][0]
    numerator, denominator = (size, out_size) if factor is None else (1.0, factor)
    if aligned:
        numerator, denominator = (size - 1, out_size - 1) if out_size > 1 else (0, 1)
    # These move the cells by a factor even if it is too near 1 to change the size.
    may_move = filter == NEAREST or (filter == CUBIC and not antialias)
    if size == out_size and not (may_move and numerator != denominator and size > 1):
        return identity_map(size)
    if filter <= AREA:
        centre = 0.5 if mode == "nearest-exact" else 0.0
        return AxisMap(filter, size, out_size, numerator, denominator, centre)
    if antialias:
        stretch = max(numerator / denominator, 1.0)
        return AxisMap(
            filter, size, out_size, numerator, denominator, 0.5, -0.5, stretch, -0.5, True
        )
    centre = 0.0 if aligned else 0.5
    return AxisMap(
        filter,
        size,
        out_size,
        numerator,
        denominator,
        centre,
        -centre,
        1.0,
        -0.75,
        filter == LANCZOS,
    )
