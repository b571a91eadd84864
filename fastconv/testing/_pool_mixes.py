"""Pooling and unpooling from covering designs."""

from functools import partial
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv.testing import _factors
from fastconv.testing._design import Factors, Row
from fastconv.testing._draw import Drafts, Draw, Operand, draft
from fastconv.testing._factors import image_sizes, mixed, unless_default
from fastconv.testing._resize_mixes import SCALING, scaled, scaling_cost
from fastconv.testing._windows import KERNEL, USUAL_WINDOWS, WINDOWS, Windows, extents


def _inputs(draw: Draw, family: str) -> Factors:
    is_max = "max" in family
    return {
        "layout": _factors.IMAGE_LAYOUTS,
        "values": _factors.values(draw, Draw.random if is_max else Draw.summable),
        "return_indices": (False, is_max),
    }


def _spoilers(draw: Draw) -> Factors:
    """Values that harm other windows than their own, if windows share their partial results."""
    floats = (Draw.outliers, Draw.outliers, Draw.nonfinite, Draw.offset)
    return {"values": floats if draw.floats else (Draw.extreme, Draw.random)}


def sliding(draw: Draw, family: str) -> Drafts:
    rank, is_max = draw.rank, family == "max_pool"
    has_divisor = not is_max and draw.floats and rank > 1  # torch's avg_pool1d has none
    others = WINDOWS | _inputs(draw, family)
    others |= {
        "kernel": (*WINDOWS["kernel"], 2, range(8, 40)),
        "stride": (1, 1, 1, 2, 2, KERNEL, KERNEL, (3, 4, 5)),
        "dilation": WINDOWS["dilation"] if is_max else (1,),
        "padding": ("none", "none", "over_half", "over_half", "one"),
        "ceil_mode": (False, False, True),
        "count_include_pad": (True, is_max),
        "divisor": (0, 0, 0, (1, 2, 7)) if has_divisor else (0,),
    }
    usual = USUAL_WINDOWS | {"kernel": (2, 2, 3, 3, 3, (4, 5, 7)), "stride": (1, 2, KERNEL)}
    # Wide windows that overlap invite running sums, integral images and van Herk's maxima.
    wide = _spoilers(draw) | {
        "kernel": ((5, 7), (8, 9, 11, 13), range(15, 40)),
        "stride": (1, 1, 1, 2),
    }

    def cost(row: Row) -> Any:
        taps, windows, cells = extents(row, rank)
        return row.batch * row.channels * (cells / 2 + windows * (1 + taps / 100))

    for label, row in mixed(
        draw, family, (3, 4, 3)[rank - 1], cost, image_sizes(rank), others, usual, wide
    ):
        windows = Windows.of(row, rank, is_pool=True)
        options = windows.options(windows.kernel) | unless_default(
            ceil_mode=(row.ceil_mode, False),
            count_include_pad=(row.count_include_pad, True),
            divisor_override=(row.divisor, 0),
            return_indices=(row.return_indices, False),
        )
        x = Operand((row.batch, row.channels, *windows.lengths), row.values, row.layout)
        yield draft(label, x, kernel_size=windows.kernel, **options)


def adaptive(draw: Draw, family: str) -> Drafts:
    """Networks mostly pool any plane to a few cells, or to one, along all axes or along one."""
    rank = draw.rank
    others = SCALING | _inputs(draw, family) | {"cells": (0,)}
    usual: Factors = {
        "ratio": (1,),
        "other_ratio": (1,),
        "spare": (0,),
        "cells": (1, 1, range(2, 8), 7),
    }
    cost = partial(scaling_cost, rank=rank)
    special = usual | _spoilers(draw) | {"cells": (range(2, 8), range(8, 17))}
    for label, row in mixed(draw, family, 3, cost, image_sizes(rank), others, usual, special):
        before, after = scaled(row, rank)
        if row.cells:
            kept = row.axis if rank > 1 else -1
            after = tuple(n if axis == kept else row.cells for axis, n in enumerate(before))
        x = Operand((row.batch, row.channels, *before), row.values, row.layout)
        options = unless_default(return_indices=(row.return_indices, False))
        yield draft(label, x, output_size=after, **options)


def _cell_of_each_window(draw: Draw, *shape: int, windows: Windows) -> Array:
    """Indices that such a pooling could have given, of which no two are equal."""
    axes = zip(np.indices(shape[2:]), windows.kernel, windows.stride, windows.padding)
    cells = [
        number * stride - padding + draw.rng.integers(0, min(kernel, stride), shape)
        for number, kernel, stride, padding in axes
    ]
    return np.asarray(np.ravel_multi_index(cells, windows.lengths, "clip"), np.int64)


def unpooling(draw: Draw, family: str) -> Drafts:
    rank = draw.rank
    others = WINDOWS | {
        "kernel": (2, 2, 3, 3, (4, 5, 8)),
        "stride": (KERNEL, KERNEL, 2, (3, 4)),
        "dilation": (1,),
        "padding": ("none", "none", "one"),
        "layout": _factors.IMAGE_LAYOUTS,
        "values": _factors.values(draw, Draw.random),
    }

    def cost(row: Row) -> Any:
        return row.batch * row.channels * extents(row, rank)[2]

    for label, row in mixed(draw, family, 1.5, cost, image_sizes(rank), others, USUAL_WINDOWS):
        windows = Windows.of(row, rank, is_pool=True)
        if any(p >= min(s, (k + 1) // 2) for k, s, _, p, *_ in zip(*windows)):
            continue  # the cells to choose from could all be padding
        shape = (row.batch, row.channels, *windows.counts)
        options = windows.options(windows.kernel)
        if any(windows.spare):
            options["output_size"] = windows.lengths
        x = Operand(shape, row.values, row.layout)
        indices = Operand(shape, partial(_cell_of_each_window, windows=windows), row.layout)
        yield draft(label, x, indices, kernel_size=windows.kernel, **options)
