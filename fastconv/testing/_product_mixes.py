"""Convolutions and products from covering designs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv.testing import _factors, _memory
from fastconv.testing._design import Factors, Row
from fastconv.testing._draw import Drafts, Draw, Operand, draft
from fastconv.testing._factors import either, mixed, unless_default
from fastconv.testing._windows import HALF_KERNEL, KERNEL, USUAL_WINDOWS, WINDOWS, Windows, extents

_PRODUCTS = 400  # that take as long as judging one element


def _effort(row: Row) -> Any:
    """An exact sum needs no bounds, and is judged sooner."""
    return np.where(row.values == Draw.whole, 0.3, 1)


def _partner(draw: Draw, values: Any) -> Any:
    """The values of the second operand. Whole numbers keep a sum exact."""
    if values in (Draw.whole, Draw.sparse, Draw.nonfinite):
        return Draw.whole
    return Draw.random if draw.floats else values


def _channels(row: Row) -> tuple[Any, Any, Any]:
    """Count the groups, and the channels in and out of each."""
    kind = row.grouping
    is_wide = (kind == "dense") | (kind == "few_groups")
    groups = either(is_wide, either(kind == "dense", 1, row.few), row.channels)
    inputs = either(is_wide, row.channels, either(kind == "narrow_groups", row.few, 1))
    outputs = either(is_wide, row.outputs, either(kind == "depthwise", 1, row.few))
    return groups, inputs, either(row.is_square & is_wide, inputs, outputs)


def convolution(draw: Draw, family: str) -> Drafts:
    if not draw.floats:
        return
    transposed, rank = family == "conv_transpose", draw.rank
    paddings = ("none", "none", "half", "half", "half", ("one", "over_half"), ("full", "beyond"))
    groupings = ("depthwise", "depthwise", "few_groups", ("multiplier", "narrow_groups"))
    sizes = _factors.image_sizes(rank) | {"outputs": _factors.CHANNELS}
    others = WINDOWS | {
        "padding": paddings if transposed else (*paddings, "same"),
        "grouping": ("dense", "dense", "dense", "dense", *groupings),
        "few": ((2, 2, 3, 4, 4, 8),),
        "bias": (False, True, True),
        "layout": _factors.IMAGE_LAYOUTS,
        "weight_layout": (np.asarray, *_factors.USUAL_LAYOUTS, _factors.SLICES),
        "values": (*_factors.values(draw, Draw.random), Draw.whole, Draw.whole, Draw.whole),
    }
    usual = USUAL_WINDOWS | {
        "kernel": (1, 1, 3, 3, 3, 3, 5, 7, (2, 4, 4, 9, 11)),
        "stride": (1, 1, 1, 2, 2),
        "padding": ("none", "half", "half"),
        "weight_layout": (np.asarray, *_factors.USUAL_LAYOUTS),
        "values": (Draw.random, Draw.whole, Draw.whole),
    }
    if transposed:
        usual["kernel"] = (2, 3, 3, 4, 4, (1, 5, 7), (6, 8, 16))
        usual["stride"] = (1, 2, 2, KERNEL, HALF_KERNEL)
        usual["padding"] = ("none", "half", "one")
    elif rank == 1:  # as in audio
        usual["kernel"] = (1, 3, 3, 4, (5, 7), range(8, 32), range(32, 300))
        usual["dilation"] = (1, 1, (2, 3, 4, 9, 64))
    elif rank == 3:  # as in video
        usual |= {"uneven": ("", "", "kernel", "stride"), "axis": (0,)}

    def cost(row: Row) -> Any:
        (taps, windows, cells), (groups, inputs, outputs) = extents(row, rank), _channels(row)
        before, after = (windows, cells) if transposed else (cells, windows)
        images = row.batch * (inputs * before / 2 + outputs * after)
        weights = inputs * outputs * taps * (0.3 + row.batch * windows / _PRODUCTS)
        return groups * (images + weights) * _effort(row)

    for label, row in mixed(draw, family, (3, 4.5, 2)[rank - 1], cost, sizes, others, usual):
        windows, (groups, inputs, outputs) = Windows.of(row, rank), _channels(row)
        options = windows.options(draw.axes(1)) | unless_default(groups=(groups, 1))
        if transposed:
            options |= unless_default(output_padding=(windows.spare, draw.axes(0)))
        elif row.padding == "same" and "stride" not in options:
            options["padding"] = "same"
        first, second = (inputs, outputs) if transposed else (outputs, inputs)
        size, values = windows.counts if transposed else windows.lengths, _partner(draw, row.values)
        has_bias = row.bias and row.values is not Draw.subnormal  # which it would drown
        yield draft(
            label,
            Operand((row.batch, groups * inputs, *size), row.values, row.layout),
            Operand((groups * first, second, *windows.kernel), values, row.weight_layout),
            *[Operand((groups * outputs,), values)] * has_bias,
            **options,
        )


def _lengths(row: Row) -> dict[str, Any]:
    j, k = either(row.is_square, row.i, row.j), either(row.is_square & row.is_cube, row.i, row.k)
    return {"n": row.n, "i": row.i, "j": j, "k": k}


def _matmul_cost(row: Row) -> Any:
    n, i, j, k = _lengths(row).values()
    batch = either(np.char.count(row.axes, "n") > 0, n, 1) * (1 + np.char.count(row.axes, "2"))
    return batch * (i * j * (1 + k / _PRODUCTS) + k * (i + j) / 3) * _effort(row) / 2


def _of_other_sign(draw: Draw, *shape: int, values: Callable[..., Array]) -> Array:
    return values(draw._replace(dtype=np.dtype("i1" if draw.dtype.kind == "u" else "u1")), *shape)


def matmul(draw: Draw, family: str) -> Drafts:
    lengths = (*_factors.LENGTHS, (32, 64, 96, 128, 192, 384), (1, 2, 4, 8))
    sizes: Factors = {"n": _factors.BATCHES[2:], "i": lengths, "j": lengths, "k": lengths}
    exact = (Draw.whole, Draw.whole) if draw.floats else (Draw.random, Draw.extreme)
    plain = ("ik kj", "ik kj", "ik kj", "nik nkj")
    others: Factors = {
        "axes": (
            *plain,
            ("nik kj", "nik kj", "ik nkj", "1ik nkj", "nik 1kj"),
            ("n2ik n2kj", "n1ik 2kj", "2ik n1kj", "n2ik n1kj", "2n1ik n2kj", "1n2ik 212kj"),
            ("k kj", "ik k", "nik k", "k nkj"),
        ),
        "is_cube": _factors.EITHER,
        "a_layout": _factors.MATRIX_LAYOUTS,
        "b_layout": _factors.MATRIX_LAYOUTS,
        "values": (*_factors.values(draw, Draw.summable), *exact),
        "mixes_signs": (False, False, draw.dtype.itemsize == 1),
    }
    usual: Factors = {
        "axes": (*plain, "nik nkj", ("nik kj", "n2ik n2kj"), ("k kj", "ik k")),
        "a_layout": (np.asarray, np.asarray, _memory.transposed),
        "b_layout": (np.asarray, _memory.transposed),
        "values": (Draw.summable, *exact),
    }
    for label, row in mixed(draw, family, 5, _matmul_cost, sizes, others, usual):
        a, b = (tuple(int(_lengths(row).get(c, c)) for c in axes) for axes in row.axes.split())
        values = _partner(draw, row.values)
        if row.mixes_signs:
            values = partial(_of_other_sign, values=values)
        yield draft(label, Operand(a, row.values, row.a_layout), Operand(b, values, row.b_layout))
