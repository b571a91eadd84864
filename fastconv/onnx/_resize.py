"""Resize, whose coordinate modes are each an affine map for the engine of `interpolate`."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.arguments import as_choice
from fastconv._core.arrays import as_array, empty
from fastconv._core.dtypes import FLOAT64, Array, DType, native
from fastconv._core.layout import layout_of
from fastconv._resize.api import interpolate
from fastconv._resize.maps import CUBIC, LINEAR, NEAREST, AxisMap
from fastconv._resize.run import Call
from fastconv.onnx._operator import Operator, Outputs, Sizes

_FILTERS = {"nearest": NEAREST, "linear": LINEAR, "cubic": CUBIC}
# What each way to the nearest cell adds to a position, and whether it then rounds up.
_ROUNDINGS = {
    "round_prefer_floor": (-0.5, True),
    "round_prefer_ceil": (0.5, False),
    "floor": (0.0, False),
    "ceil": (0.0, True),
}
_TRANSFORMS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)
_MOST_AXES = 3  # that the engine resizes at once
_LARGEST_DENOMINATOR = 1000  # of a fraction that a float32 is taken to stand for
_SLACK = 1e-9  # in cells: more than the rounding of a position, and less than any real distance


class _Axis(NamedTuple):
    """An axis that is resized by the scale ``after / before``, within a region of interest."""

    place: int
    size: int
    out_size: int
    before: float
    after: float
    start: float = 0.0
    end: float = 1.0

    def changes(self) -> bool:
        is_whole = (self.start, self.end) == (0, 1)
        return self.size != self.out_size or self.before != self.after or not is_whole


class Resize(Operator):
    def _run(
        self,
        x: Array,
        roi: Array | None = None,
        scales: Array | None = None,
        sizes: Array | None = None,
        *,
        axes: Sizes,
        coordinate_transformation_mode: str,
        extrapolation_value: float,
        keep_aspect_ratio_policy: str,
        **filtering: Any,
    ) -> Outputs:
        x = as_array(x, "X")
        transform = as_choice(
            coordinate_transformation_mode, "coordinate_transformation_mode", _TRANSFORMS
        )
        if len(self.onnx_node.input) == 2:  # opset 10, which has only scales
            scales, transform, filtering["nearest_mode"] = roi, "asymmetric", None
        resized = _sized_axes(
            x.shape, _places(axes, x.ndim), scales, sizes, keep_aspect_ratio_policy
        )
        crops = transform == "tf_crop_and_resize"
        resized = list(filter(_Axis.changes, _cropped(resized, roi) if crops else resized))
        shape = list(x.shape)
        for axis in resized:
            shape[axis.place] = axis.out_size
        if 0 in shape:
            return (empty(tuple(shape), native(x.dtype)),)
        if x.size == 0:
            raise ValueError(f"X has shape {x.shape}, but each axis that is resized needs a cell")

        maps = [_with_filter(_positions(axis, transform), axis, **filtering) for axis in resized]
        result = _resampled(x, [axis.place for axis in resized], maps)
        for axis in resized if crops else ():
            result = _extrapolated(result, axis, extrapolation_value)
        return (result,)


def _places(axes: Sizes, rank: int) -> list[int]:
    if not axes:
        return list(range(rank))
    if not all(-rank <= axis < rank for axis in axes) or len({a % rank for a in axes}) < len(axes):
        raise ValueError(f"axes is {axes}, but must name different axes of the {rank} that X has")
    return [axis % rank for axis in axes]


def _sized_axes(
    shape: tuple[int, ...], places: list[int], scales: Any, sizes: Any, policy: str
) -> list[_Axis]:
    """An input that is left out may also be an empty tensor."""
    has_scales, has_sizes = (given is not None and given.size > 0 for given in (scales, sizes))
    if has_scales == has_sizes:
        raise ValueError(f"Resize needs scales or sizes, got {'both' if has_sizes else 'neither'}")
    name, given = ("scales", scales) if has_scales else ("sizes", sizes)
    is_valid = (given > 0) & np.isfinite(given) if has_scales else given >= 0
    if given.shape != (len(places),) or not is_valid.all():
        raise ValueError(f"{name} is {given.tolist()}, but must be {len(places)} positive numbers")
    lengths, wanted = [shape[place] for place in places], given.tolist()
    if has_scales:
        # In float32 a scale of 0.7 makes 7 cells of 10. In float64 its error would leave 6.
        return [
            _Axis(place, length, _floor_in_float32(length * scale), *_as_meant(scale)[::-1])
            for place, length, scale in zip(places, lengths, wanted)
        ]
    policy = as_choice(policy, "keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller"))
    if policy == "stretch" or 0 in lengths:
        return list(map(_Axis, places, lengths, wanted, lengths, wanted))
    choose = min if policy == "not_larger" else max
    before, after = choose(zip(lengths, wanted), key=lambda pair: pair[1] / pair[0])
    return [
        _Axis(place, length, (2 * length * after + before) // (2 * before), before, after)
        for place, length in zip(places, lengths)
    ]


def _floor_in_float32(product: float) -> int:
    return math.floor(np.float32(product) if product < 2**24 else product)


def _as_meant(value: float) -> tuple[float, float]:
    """Return the numerator and denominator of the simple fraction that rounds to a float32.

    The float32 nearest to 1/3 is above it, and would put output 1 just short of cell 3.
    """
    fraction = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
    is_meant = abs(value) < 2**24 and float(np.float32(float(fraction))) == value
    return fraction.as_integer_ratio() if is_meant else (value, 1)


def _cropped(axes: list[_Axis], roi: Array | None) -> list[_Axis]:
    ends = [] if roi is None else roi.astype(FLOAT64).ravel().tolist()
    if len(ends) != 2 * len(axes) or not all(abs(end) < 1e30 for end in ends):
        raise ValueError(
            f"roi is {ends}, but must be {2 * len(axes)} finite numbers: every axis's start, then "
            "every axis's end"
        )
    ends = [numerator / denominator for numerator, denominator in map(_as_meant, ends)]
    return [
        a._replace(start=start, end=end) for a, start, end in zip(axes, ends, ends[len(axes) :])
    ]


def _positions(axis: _Axis, transform: str) -> AxisMap:
    """Place the outputs, in rising order also where a region of interest runs backwards."""
    _, size, out_size, before, after, start, end = axis
    line = AxisMap(LINEAR, size, out_size, before, after)
    if transform in ("align_corners", "tf_crop_and_resize") and out_size > 1:
        span, first = abs(end - start) * (size - 1), min(start, end) * (size - 1)
        return line._replace(numerator=span, denominator=out_size - 1, offset=first)
    if transform == "tf_crop_and_resize":
        return line._replace(offset=(start + end) * (size - 1) / 2)
    if transform == "tf_half_pixel_for_nn":
        return line._replace(centre=0.5)
    if transform in ("asymmetric", "align_corners") or (
        transform == "pytorch_half_pixel" and out_size == 1
    ):
        return line
    margin = (size - out_size * before / after) / 2 if transform == "half_pixel_symmetric" else 0
    return line._replace(centre=0.5, offset=margin - 0.5)


def _with_filter(
    line: AxisMap,
    axis: _Axis,
    *,
    mode: str,
    nearest_mode: str | None,
    antialias: int,
    cubic_coeff_a: float,
    exclude_outside: int,
) -> AxisMap:
    shrinkage = max(axis.before / axis.after, 1)
    if _FILTERS[as_choice(mode, "mode", _FILTERS)] == NEAREST:
        nearest_mode = nearest_mode or ("ceil" if shrinkage > 1 else "floor")  # as in opset 10
        shift, rounds_up = _ROUNDINGS[as_choice(nearest_mode, "nearest_mode", _ROUNDINGS)]
        if line.offset or line.numerator % 1:  # rounding must not tip a position that is whole
            shift += -_SLACK if rounds_up else _SLACK
        return line._replace(filter=NEAREST, offset=line.offset + shift, rounds_up=rounds_up)
    if not math.isfinite(cubic_coeff_a):
        raise ValueError(f"cubic_coeff_a must be finite, got {cubic_coeff_a}")
    return line._replace(
        filter=_FILTERS[mode],
        stretch=shrinkage if antialias else 1,
        cubic=float(cubic_coeff_a),
        excludes_outside=bool(exclude_outside),
    )


def _resampled(x: Array, places: list[int], maps: list[AxisMap]) -> Array:
    """Resize any axes. Between groups of them, blends stay in float64 and so round only once."""
    dtype, blends = native(x.dtype), any(axis.filter != NEAREST for axis in maps)
    if blends and dtype.kind == "b":
        raise TypeError("X is bool, which cannot hold a blend of its values: use mode='nearest'")
    while len(maps) > _MOST_AXES:
        x = _along(x, places[:_MOST_AXES], maps[:_MOST_AXES], FLOAT64 if blends else dtype)
        places, maps = places[_MOST_AXES:], maps[_MOST_AXES:]
    return _along(x, places, maps, dtype) if maps else x.astype(dtype)


def _along(x: Array, places: list[int], maps: list[AxisMap], dtype: DType) -> Array:
    rank = len(maps)
    moved = np.moveaxis(x, places, range(-rank, 0))
    others = moved.shape[:-rank]
    batch = moved.reshape(-1, *moved.shape[-rank:]) if len(others) > 2 else moved
    layout, sizes = layout_of(batch.shape, rank, False), tuple([axis.out_size for axis in maps])
    result = Call(layout, layout.resized(sizes), tuple(maps), dtype).run(batch)
    return np.moveaxis(result.reshape(*others, *sizes), range(-rank, 0), places)


def _extrapolated(result: Array, axis: _Axis, value: float) -> Array:
    """Give `value` to the outputs outside the data, and put them all in the region's order."""
    middle = (axis.start + axis.end) / 2
    ends = (axis.start, axis.end) if axis.out_size > 1 else (middle, middle)
    positions = np.linspace(*ends, axis.out_size) * (axis.size - 1)
    if ends[0] > ends[1]:
        result = np.flip(result, axis.place)
    fill = (
        bool(value) if result.dtype.kind == "b" else interpolate([value], [1], dtype=result.dtype)
    )
    outside = (positions < -_SLACK) | (positions > axis.size - 1 + _SLACK)
    np.moveaxis(result, axis.place, 0)[outside] = fill
    return result
