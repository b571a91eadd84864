"""Pooling and unpooling at the sizes and in the layouts that real networks have."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv.testing import _memory
from fastconv.testing._draw import MULTIPLES, REPEATED, Drafts, Draw, Operand, draft
from fastconv.testing._memory import LAYOUTS, Layout


def _spikes(draw: Draw, *shape: int) -> Array:
    """Give each plane one maximum: the first few near its ends, and the others anywhere."""
    planes = draw.whole(*shape).reshape(math.prod(shape[:2]), -1)
    cells = draw.rng.integers(planes.shape[1], size=len(planes))
    cells[:6] = 0, -1, -2, 1, -9, -33
    planes[np.arange(len(planes)), cells] = 100
    return planes.reshape(shape)


def _shapes(draw: Draw) -> Iterator[tuple[str, tuple[int, ...], Layout]]:
    """Inputs for any pooling that halves a plane."""
    plane, axes = draw.plane, draw.axes
    yield "layer", (3, 64, *plane(512, 16, 32, 4, 8, 16)), np.asarray
    yield "odd_layer", (3, 67, *plane(437, 19, 23, 5, 7, 13)), _memory.channels_last
    yield "deep_layer", (4, 520, *plane(14, 6, 6, 2, 4, 4)), np.asarray
    yield "deep_channels_last", (3, 512, *plane(14, 6, 6, 2, 4, 4)), _memory.channels_last
    yield "many_planes", (258, 256, *axes(1, 1, 2)), np.asarray
    yield "large_plane", (1, 2, *plane(70001, 259, 263, 37, 41, 47)), np.asarray
    yield REPEATED, (2, 32, *plane(4096, 64, 64, 16, 16, 16)), np.asarray
    for n in MULTIPLES:
        yield (
            f"planes_{n}",
            (1, n, *axes(2, 2, 4)),
            _memory.channels_last if n % 2 == 0 else np.asarray,
        )
        yield f"row_{n}", (1, 2, *axes(2, 4, 2 * n)), np.asarray


def _variants(name: str, family: str, x: Operand, **options: Any) -> Drafts:
    """A maximum is checked with and without its indices, which must not tie."""
    yield draft(name, x, **options)
    if "max" in family and name != REPEATED:
        untied = x._replace(values=Draw.locally_distinct) if x.values is Draw.summable else x
        yield draft(f"{name}_indices", untied, **options, return_indices=True)


def _global(draw: Draw, family: str) -> Drafts:
    """Windows that span a whole plane."""
    huge = (1, 2, *draw.plane(2**18, 512, 512, 64, 64, 64))
    long = (3, 16, *draw.plane(4099, 63, 65, 15, 16, 17))
    inputs = {
        "global_layer": Operand((3, 520, *draw.plane(49, 7, 7, 3, 4, 5)), _spikes),
        "global_huge": Operand(huge, Draw.summable),
        "global_long": Operand(long, _spikes if "max" in family else Draw.summable),
    }
    if "avg" in family:
        inputs["global_huge_whole"] = Operand(huge, Draw.whole)
        inputs["global_huge_positive"] = Operand(huge, Draw.positive)
    for name, x in inputs.items():
        size = (
            {"output_size": draw.axes(1)} if "adaptive" in family else {"kernel_size": x.shape[2:]}
        )
        if name == "global_huge":
            yield draft(name, x, **size)
        else:
            yield from _variants(name, family, x, **size)


def _subnormal(draw: Draw, family: str, **options: Any) -> Drafts:
    if draw.keeps_subnormals or (draw.floats and "max" in family):
        yield draft("subnormal", Operand((1, 3, *draw.axes(2, 4, 38)), Draw.subnormal), **options)


def sliding(draw: Draw, family: str) -> Drafts:
    axes = draw.axes
    halving = {"kernel_size": axes(2)}
    overlapping = {"kernel_size": axes(3), "stride": axes(2), "padding": axes(1)}
    for name, shape, layout in _shapes(draw):
        x = Operand(shape, Draw.summable, layout)
        options = overlapping
        if min(shape[2:]) < 3:
            options = {"kernel_size": tuple(min(n, 2) for n in shape[2:])}
        yield from _variants(name, family, x, **options)
    image = Operand((1, 2, *draw.plane(66560, 256, 288, 32, 40, 64)), Draw.summable)
    yield from _variants("even_plane", family, image, **halving)
    same = {"kernel_size": axes(3), "stride": axes(1), "padding": axes(1)}
    tiles = Operand((1, 8, *draw.plane(4620, 66, 70, 9, 17, 35)), Draw.summable)
    yield from _variants("same_plane", family, tiles, **same)
    yield draft("wide_window", tiles, kernel_size=axes(9, 13, 33), stride=axes(1))
    yield from _global(draw, family)
    yield from _subnormal(draw, family, **halving)

    other: dict[str, Any] = (
        {"dilation": axes(2)} if "max" in family else {"count_include_pad": False}
    )
    crossed: dict[str, dict[str, Any]] = {
        "plain": halving,
        "padding": overlapping,
        "ceil_mode": {"kernel_size": axes(3), "stride": axes(2), "ceil_mode": True},
        next(iter(other)): {**same, **other},
    }
    for memory, layout in LAYOUTS.items():
        x = Operand((3, 8, *draw.plane(38, 8, 14, 6, 6, 8)), Draw.summable, layout)
        for name, options in crossed.items():
            yield from _variants(f"{memory}_by_{name}", family, x, **options)


def adaptive(draw: Draw, family: str) -> Drafts:
    for name, shape, layout in _shapes(draw):
        x, size = Operand(shape, Draw.summable, layout), tuple((n + 1) // 2 for n in shape[2:])
        yield from _variants(name, family, x, output_size=size)
    for axis in range(draw.rank):  # an output's number times the input's length passes 2^31
        before, after = draw.along(axis, 70001), draw.along(axis, 50021)
        x = Operand((1, 1, *before), Draw.summable)
        yield from _variants(f"long_axis_{axis}", family, x, output_size=after)
    yield from _global(draw, family)
    yield from _subnormal(draw, family, output_size=draw.axes(1, 2, 19))
    crossed = {"even": draw.axes(2, 3, 7), "uneven": draw.axes(3, 4, 9), "global": draw.axes(1)}
    for memory, layout in LAYOUTS.items():
        for name, size in crossed.items():
            values = _spikes if name == "global" else Draw.summable
            x = Operand((3, 8, *draw.axes(4, 6, 14 + 28 * (name == "global"))), values, layout)
            yield from _variants(f"{memory}_by_{name}", family, x, output_size=size)


def _cell_of_each_window(draw: Draw, *shape: int) -> Array:
    """Indices that halving a plane could have given."""
    size = shape[2:]
    cells = [2 * window + draw.rng.integers(0, 2, shape) for window in np.indices(size)]
    return np.asarray(np.ravel_multi_index(cells, [2 * n for n in size]), np.int64)


def unpooling(draw: Draw, family: str) -> Drafts:
    small = (3, 8, *draw.axes(4, 6, 14))
    crossed = [(f"{memory}_by_plain", small, layout) for memory, layout in LAYOUTS.items()]
    for name, unpooled, layout in [*_shapes(draw), *crossed]:
        shape = (*unpooled[:2], *((n + 1) // 2 for n in unpooled[2:]))
        if name == "many_planes" and draw.rank > 1:  # its windows would make it very large
            continue
        operands = Operand(shape, layout=layout), Operand(shape, _cell_of_each_window, layout)
        yield draft(name, *operands, kernel_size=draw.axes(2))
    if draw.floats:
        shape = (1, 3, *draw.axes(2, 2, 19))
        operands = Operand(shape, Draw.subnormal), Operand(shape, _cell_of_each_window)
        yield draft("subnormal", *operands, kernel_size=draw.axes(2))
