"""Cases of pooling and unpooling."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fastconv
from fastconv._core.dtypes import Array
from fastconv.testing._draw import TAILS, Drafts, Draw, draft
from fastconv.testing._memory import channels_last

_NAN, _INF = np.nan, np.inf


def _values(draw: Draw, family: str) -> Callable[..., Array]:
    """Integers that are averaged leave room for their sum in 64 bits."""
    return lambda *shape: draw.random(*shape, bits=40 if "avg" in family else 64)


def _geometries(draw: Draw) -> dict[str, dict[str, Any]]:
    """Window arguments that suit a plane of (5, 6, 8)."""
    axes = draw.axes
    overlapping = {"kernel_size": axes(3), "stride": axes(2)}
    return {
        "plain": {"kernel_size": axes(2, 2, 3)},
        "stride": {"kernel_size": axes(2, 3, 3), "stride": axes(1, 2, 1)},
        "stride_over_kernel": {"kernel_size": axes(1, 2, 2), "stride": axes(2, 3, 3)},
        "padding": {**overlapping, "padding": axes(1, 0, 1)},
        "ceil_mode": {**overlapping, "ceil_mode": True},
        "ceil_mode_padding": {**overlapping, "padding": axes(1), "ceil_mode": True},
        "global": {"kernel_size": axes(5, 6, 8)},
    }


def _shared(draw: Draw, family: str, halve: Callable[..., dict[str, Any]]) -> Drafts:
    """Cases for any pooling. `halve(*size)` gives arguments that about halve such a plane."""
    values, axes = _values(draw, family), draw.axes
    small = axes(2, 2, 4)
    yield draft("tiny", values(1, 1, *small), **halve(*small))
    for n in TAILS:
        wide = axes(2, 2, 2 * n)
        yield draft(f"width_{n}", values(1, 2, *wide), **halve(*wide))
        yield draft(f"channels_{n}", values(1, n, *small), **halve(*small))
    yield draft("channels_last_memory", channels_last(values(2, 19, *small)), **halve(*small))
    plane = draw.plane_of_tiles()
    yield draft("many_tiles", values(1, 2, *plane), **halve(*plane))
    yield draft("no_batch_axis", values(3, *small), **halve(*small))
    yield draft("empty_batch", values(0, 3, *small), **halve(*small))
    if draw.floats:
        rows = {
            "nan": (_NAN, 1, 2, _NAN, 3, 4, _NAN, _NAN),
            "inf": (_INF, 1, 2, -_INF, 3, 4, 5, 6),
            "only_minus_inf": (-_INF, -_INF, 1, 2),
        }
        for name, row in rows.items():
            yield draft(name, draw.row(*row), **halve(*axes(1, 1, len(row))))
            if "max" in family:
                options = halve(*axes(1, 1, len(row)))
                yield draft(f"{name}_indices", draw.row(*row), **options, return_indices=True)
    if "max" in family:
        ties = draw.row(1, 1, 2, 2)
        yield draft("tied_indices", ties, **halve(*ties.shape[2:]), return_indices=True)
        lowest = draw.row(draw.lowest, draw.lowest, 1, 2)  # below a start at -1e30, or at -127
        yield draft("lowest", lowest, **halve(*lowest.shape[2:]))
        untied = draw.locally_distinct(1, 2, *plane)
        yield draft("many_tiles_indices", untied, **halve(*plane), return_indices=True)
        wide = axes(2, 2, 34)
        yield draft(
            "wide_indices", draw.distinct(2, 17, *wide), **halve(*wide), return_indices=True
        )
    elif draw.floats:
        large = draw.row(*draw.huge * draw.rng.uniform(0.6, 1, 4))
        yield draft("large_values", large, **halve(*large.shape[2:]))
    else:
        halves = draw.row(1, 2, 2, 3, 3, 4)
        yield draft("rounding", halves, **halve(*halves.shape[2:]))


def sliding(draw: Draw, family: str) -> Drafts:
    values, axes, along_row = _values(draw, family), draw.axes, draw.along_row
    shape = (2, 3, *axes(5, 6, 8))
    yield from _shared(draw, family, lambda *size: {"kernel_size": tuple(min(n, 2) for n in size)})
    geometries = _geometries(draw)
    if family == "max_pool":
        geometries["dilation"] = {
            "kernel_size": axes(2),
            "stride": axes(1),
            "dilation": axes(2, 2, 3),
        }
        geometries["all_options"] = {**geometries["ceil_mode_padding"], "dilation": axes(1, 2, 2)}
    for name, options in geometries.items():
        yield draft(name, values(*shape), **options)
        if family == "max_pool":
            yield draft(f"{name}_indices", draw.distinct(*shape), **options, return_indices=True)
        elif "padding" in name or "ceil" in name:
            yield draft(f"{name}_uncounted", values(*shape), **options, count_include_pad=False)

    wide = values(1, 2, *axes(3, 5, 67))
    for stride in (1, 2):
        options = {"kernel_size": axes(3), "stride": axes(stride), "padding": axes(1)}
        yield draft(f"3_wide_stride_{stride}", wide, **options)
    long = axes(1, 1, 4099) if draw.rank == 1 else axes(2, 45, 47)
    yield draft("long_window", draw.positive(1, 2, *long), kernel_size=long)
    plane = draw.positive(1, 1, *axes(3, 3, 7))
    if family == "avg_pool":
        if draw.rank > 1:  # torch's avg_pool1d has no such argument
            yield draft(
                "divisor_override", values(*shape), **geometries["padding"], divisor_override=29
            )
        if draw.floats:  # a running sum would lose the ones
            row = draw.row(draw.huge, 1, 1, 1)
            yield draft("huge_value", row, **along_row(kernel_size=2, stride=1))
    elif draw.dtype.kind != "u":  # padding must not count as zeros
        yield draft("negative_padding", -plane, **geometries["padding"])

    row = draw.row(3, 1, 4, 2, 5, 9, 7)
    yield draft("last_window", row, **along_row(kernel_size=2, padding=1), ceil_mode=True)
    yield draft("window_over_data", row, **along_row(kernel_size=8, stride=2), ceil_mode=True)
    yield draft("wide_padding", row, **along_row(kernel_size=3, stride=1, padding=2))


def adaptive(draw: Draw, family: str) -> Drafts:
    values, axes = _values(draw, family), draw.axes
    shape = (2, 3, *axes(4, 6, 10))
    yield from _shared(
        draw, family, lambda *size: {"output_size": tuple(max(n // 2, 1) for n in size)}
    )
    sizes = {
        "even": axes(2, 3, 5),
        "uneven": axes(3, 4, 7),
        "global": axes(1),
        "same_size": shape[2:],
        "larger": axes(5, 7, 13),
    }
    for name, size in sizes.items():
        yield draft(name, values(*shape), output_size=size)
        if "max" in family:
            yield draft(
                f"{name}_indices", draw.distinct(*shape), output_size=size, return_indices=True
            )
    long = axes(1, 1, 4099) if draw.rank == 1 else axes(2, 45, 94)
    yield draft("long_window", draw.positive(1, 2, *long), output_size=axes(1, 1, 2))


def unpooling(draw: Draw, family: str) -> Drafts:
    axes, pool = draw.axes, getattr(fastconv, f"max_pool{draw.rank}d")

    def pooled(*shape: int, **options: Any) -> tuple[Array, Array]:
        pair: tuple[Array, Array] = pool(draw.distinct(*shape), **options, return_indices=True)
        return pair

    def round_trip(name: str, *shape: int, **options: Any) -> Any:
        return draft(name, *pooled(*shape, **options), **options)

    halve = {"kernel_size": axes(2)}
    yield round_trip("tiny", 1, 1, *axes(2, 2, 4), **halve)
    yield round_trip("plain", 2, 3, *axes(4, 4, 9), kernel_size=axes(2, 2, 3))
    yield round_trip("stride", 1, 2, *axes(5, 5, 8), **halve, stride=axes(3))
    yield round_trip("overlap", 1, 2, *axes(3, 5, 7), kernel_size=axes(3), stride=axes(2))
    yield round_trip("padding", 1, 2, *axes(2, 4, 6), **halve, padding=axes(1))
    for n in TAILS[:-1]:
        yield round_trip(f"width_{n}", 1, 2, *axes(1, 2, 2 * n), kernel_size=axes(1, 2, 2))
        yield round_trip(f"channels_{n}", 1, n, *axes(2, 2, 4), **halve)
    size = draw.plane_of_tiles()
    x, indices = pool(draw.locally_distinct(1, 2, *size), **halve, return_indices=True)
    yield draft("many_tiles", x, indices, **halve, output_size=size)
    size = axes(3, 5, 7)
    x, indices = pooled(2, 3, *size, **halve)
    yield draft("output_size", x, indices, **halve, output_size=size)
    x, indices = pooled(2, 3, *axes(2, 4, 6), **halve)
    yield draft("full_precision", draw.random(*x.shape), indices, **halve)
    yield draft("channels_last_memory", channels_last(x), channels_last(indices), **halve)
    yield draft("no_batch_axis", x[0], indices[0], **halve)
    yield draft("empty_batch", x[:0], indices[:0], **halve)
