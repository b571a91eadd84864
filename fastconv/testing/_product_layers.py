"""Convolutions and products of the sizes and layouts that real networks have."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv.testing import _memory
from fastconv.testing._draw import (
    LAUNCH_LIMIT,
    MULTIPLES,
    REPEATED,
    Draft,
    Drafts,
    Draw,
    Operand,
    draft,
)
from fastconv.testing._memory import Layout

Values = Callable[..., Array]


def _scaled(draw: Draw, *shape: int, axis: int, power: int) -> Array:
    """Scale each channel by its own factor, from 1e-4 to 1e4, which the other operand undoes."""
    factors = 10.0 ** (power * (np.arange(shape[axis]) * 7 % 9 - 4))
    values = np.moveaxis(draw.rng.standard_normal(shape), axis, -1) * factors
    return np.moveaxis(values, -1, axis).astype(draw.dtype, "C")


def _hard_values(draw: Draw, first_axis: int, second_axis: int) -> dict[str, tuple[Values, Values]]:
    """Pairs of operands, given the axes that are summed over."""
    pairs: dict[str, tuple[Values, Values]] = {"offset": (Draw.offset, Draw.random)}
    if draw.dtype != np.float16:
        pairs["lopsided"] = Draw.large, Draw.random
        pairs["channel_scales"] = (
            partial(_scaled, axis=first_axis, power=1),
            partial(_scaled, axis=second_axis, power=-1),
        )
    if draw.keeps_subnormals:
        pairs["subnormal_input"] = Draw.subnormal, Draw.large
        pairs["subnormal_weight"] = Draw.large, Draw.subnormal
        pairs["subnormal_result"] = Draw.subnormal, Draw.random
    return pairs


def convolution(draw: Draw, family: str) -> Drafts:
    if not draw.floats:
        return
    transposed, axes, plane = family == "conv_transpose", draw.axes, draw.plane

    def per_axis(value: int | tuple[int, ...]) -> tuple[int, ...]:
        return value if isinstance(value, tuple) else axes(value)

    def layer(
        name: str,
        shape: tuple[int, ...],  # the batch, and the channels in and out
        size: tuple[int, ...],
        kernel: int | tuple[int, ...] = 3,
        values: tuple[Values, Values] = (Draw.random, Draw.random),
        layouts: tuple[Layout, Layout] = (np.asarray, np.asarray),
        bias: bool = True,
        **options: Any,
    ) -> Draft:
        """`size` is that of the larger side, which for a transposed layer is its output."""
        batch, inputs, outputs = shape
        first, second = (inputs, outputs) if transposed else (outputs, inputs)
        groups = options.pop("groups", 1)
        windows: dict[str, Any] = {name: per_axis(value) for name, value in options.items()}
        if transposed:
            size = tuple(-(-n // stride) for n, stride in zip(size, windows.get("stride", axes(1))))
        return draft(
            name,
            Operand((batch, inputs, *size), values[0], layouts[0]),
            Operand((first, second // groups, *per_axis(kernel)), values[1], layouts[1]),
            *[Operand((outputs,), values[1])] * bias,
            **windows | ({"groups": groups} if groups > 1 else {}),
        )

    last = _memory.channels_last, _memory.channels_last
    small, square = plane(49, 7, 7, 3, 4, 4), plane(64, 8, 8, 4, 4, 4)
    large: dict[str, Any] = {
        "layer": ((3, 64, 128), plane(256, 16, 16, 4, 8, 8), 3, {"padding": 1}),
        "odd_layer": ((3, 67, 131), plane(285, 15, 19, 5, 5, 7), 3, {"padding": 1}),
        "deep_layer": ((1, 515 if draw.rank < 3 else 163, 72), small, 3, {"padding": 1}),
        "deep_pointwise": ((3, 4096, 64), plane(32, 4, 8, 2, 4, 4), 1, {}),
        "wide_pointwise": ((4, 264, 520), small, 1, {}),
        "large_plane": ((1, 3, 2), plane(70001, 259, 263, 37, 41, 47), 3, {"padding": 1}),
        "stem": ((1, 3, 8), plane(66560, 256, 288, 32, 40, 64), 4, {"stride": 2, "padding": 1}),
        "downsampling": ((3, 128, 256), square, 3, {"stride": 2, "padding": 1, "layouts": last}),
        "dilated_layer": (
            (1, 32, 32),
            plane(2880, 40, 72, 8, 10, 36),
            3,
            {"dilation": 2, "padding": 2, "layouts": (_memory.sliced_channels_last, np.asarray)},
        ),
        "depthwise_layer": ((3, 384, 384), square, 3, {"groups": 384, "padding": 1}),
        "wide_depthwise": (
            (1, 16, 16),
            plane(4620, 66, 70, 6, 11, 70),
            5,
            {"groups": 16, "padding": 2},
        ),
        "grouped_layer": ((5, 256, 256), small, 3, {"groups": 32, "padding": 1, "layouts": last}),
        "large_batch": ((261, 5, 7), small, 3, {}),
        "long_kernel": (
            (1, 16, 8),
            plane(1500, 35, 41, 9, 11, 19),
            (129, 11, 5)[draw.rank - 1],
            {},
        ),
    }
    for name, (shape, size, kernel, options) in large.items():
        yield layer(name, shape, size, kernel, **options)
        yield layer(f"{name}_whole", shape, size, kernel, (Draw.whole, Draw.whole), **options)
    yield layer(REPEATED, (2, 64, 64), plane(1024, 32, 32, 4, 8, 16), padding=1)
    yield layer("launch_batch", (LAUNCH_LIMIT + 2, 1, 1), axes(1, 1, 2), 1)
    for axis in range(draw.rank):  # windows that reach beyond the halo of any tile
        along = partial(draw.along, axis)
        gaps: dict[str, Any] = {"dilation": along(515), "padding": along(515, 0)}
        yield layer(f"long_dilation_{axis}", (1, 2, 3), along(1100, 2), along(3), **gaps)
        yield layer(f"long_window_{axis}", (1, 1, 2), along(1100), along(1031))

    # A library picks its kernel by the window and by whether the channels fill its vectors.
    windows: dict[str, dict[str, Any]] = {
        "pointwise_padding": {"kernel": 1, "padding": 1},
        "pointwise_stride": {"kernel": 1, "stride": 2},
        "row_kernel": {"kernel": axes(1, 1, 7), "padding": axes(0, 0, 3)},
        "column_kernel": {"kernel": axes(1, 7, 1), "padding": axes(0, 3, 0)},
        "unpadded": {},
        "wide_padding": {"padding": 2},
        "stride": {"stride": 2, "padding": 1},
        "uneven_stride": {"stride": axes(1, 2, 3), "padding": axes(1, 1, 0)},
        "stride_and_dilation": {"stride": 2, "dilation": 2, "padding": 2},
        "5_wide_stride": {"kernel": axes(1, 5, 5), "stride": 2, "padding": axes(0, 2, 2)},
        "patches": {"kernel": axes(2, 8, 16), "stride": axes(2, 8, 16)},
    }
    groupings = {"dense": (32, 32, 1), "depthwise": (32, 32, 32), "multiplier": (16, 32, 16)}
    for grouping, (inputs, outputs, groups) in groupings.items():
        for name, options in windows.items():
            shape, size = (1, inputs, outputs), axes(3, 8, 16)
            yield layer(f"aligned_{grouping}_by_{name}", shape, size, groups=groups, **options)
    yield layer("one_pixel", (3, 64, 72), axes(1), padding=1)

    for n in MULTIPLES:
        yield layer(f"inputs_{n}", (1, n, 8), plane(12, 3, 4, 3, 3, 4), padding=1)
        yield layer(f"outputs_{n}", (1, 8, n), plane(12, 3, 4, 3, 3, 4), padding=1)
        yield layer(f"row_{n}", (1, 8, 8), axes(2, 4, n), padding=1, bias=False)
    layouts: dict[str, tuple[Layout, Layout]] = {
        "batch": (np.asarray, np.asarray),
        "channels_last": last,
        "sliced": (_memory.sliced, _memory.sliced),
        "sliced_channels_last": (_memory.sliced_channels_last, _memory.stepped),
        "stepped": (_memory.stepped, np.asarray),
    }
    crossed: dict[str, dict[str, Any]] = {
        "plain": {"bias": False},
        "padding": {"padding": 1},
        "stride": {"stride": 2, "padding": 1, **({"output_padding": 1} if transposed else {})},
        "dilation": {"dilation": 2},
        "groups": {"groups": 2},
        "depthwise": {"groups": 8, "padding": 1},
        "pointwise": {"kernel": 1},
    }
    size = plane(37, 9, 13, 5, 6, 7)
    for memory, pair in layouts.items():
        for name, options in crossed.items():
            yield layer(f"{memory}_by_{name}", (3, 8, 8), size, layouts=pair, **options)
    for name, values in _hard_values(draw, 1, 0 if transposed else 1).items():
        yield layer(name, (1, 18, 16), size, values=values, bias=False, padding=1)


def matmul(draw: Draw, family: str) -> Drafts:
    def product(
        name: str,
        a: tuple[int, ...],
        b: tuple[int, ...],
        values: tuple[Values, Values] = (Draw.summable, Draw.summable),
        layouts: tuple[Layout, Layout] = (np.asarray, np.asarray),
    ) -> Draft:
        return draft(name, *map(Operand, (a, b), values, layouts))

    large = {
        "layer": ((384, 512), (512, 384)),
        "odd_layer": ((389, 263), (263, 391)),
        "deep": ((64, 4096), (4096, 96)),
        "odd_deep": ((33, 8201), (8201, 35)),
        "tall": ((66001, 5), (5, 2)),
        "wide": ((2, 5), (5, 66001)),
        "long_row": ((1, 2048), (2048, 520)),
        "long_column": ((520, 2051), (2051,)),
        "attention": ((3, 4, 72, 64), (3, 4, 64, 136)),
        "shared_weights": ((5, 50, 1280), (1280, 136)),
        "large_batch": ((1031, 4, 8), (1031, 8, 4)),
    }
    for name, (a, b) in large.items():
        yield product(name, a, b)
        if draw.floats:
            yield product(f"{name}_whole", a, b, (Draw.whole, Draw.whole))
    yield product(REPEATED, (256, 1024), (1024, 256))
    # A GPU walks its tiles in groups of eight or so, and the last group may be short.
    yield product("groups_of_tile_rows", (1157, 8), (8, 264))
    yield product("groups_of_tile_columns", (264, 8), (8, 1157))
    yield product("launch_batch", (LAUNCH_LIMIT + 2, 1, 2), (LAUNCH_LIMIT + 2, 2, 1))
    for n in (*MULTIPLES, 512, 1024):
        yield product(f"rows_{n}", (n, 16), (16, 16))
        yield product(f"terms_{n}", (16, n), (n, 16))
        yield product(f"columns_{n}", (16, 16), (16, n))
    for n in (8, 32, 64, 128):
        yield product(f"square_{n}", (n, n), (n, n))
    layouts: dict[str, Layout] = {
        "transposed": _memory.transposed,
        "sliced": _memory.sliced,
        "sliced_transposed": _memory.sliced_transposed,
        "stepped": _memory.stepped,
    }
    crossed = {
        "tiles": ((136, 160), (160, 72)),
        "batch": ((3, 9, 17), (3, 17, 11)),
        "broadcast": ((4, 1, 9, 17), (3, 17, 11)),
        "row": ((1, 33), (33, 19)),
    }
    for memory, layout in layouts.items():
        for name, (a, b) in crossed.items():
            yield product(f"{memory}_a_by_{name}", a, b, layouts=(layout, np.asarray))
            yield product(f"{memory}_b_by_{name}", a, b, layouts=(np.asarray, layout))
        yield product(f"{memory}_both", *crossed["tiles"], layouts=(layout, layout))
    for name, values in (_hard_values(draw, 1, 0) if draw.floats else {}).items():
        yield product(name, (40, 72), (72, 48), values)
