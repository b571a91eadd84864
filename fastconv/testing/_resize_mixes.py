"""Resizing from covering designs, and the factors of a change of size."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastconv.testing import _factors
from fastconv.testing._design import Factors, Row
from fastconv.testing._draw import Drafts, Draw, Operand, draft
from fastconv.testing._factors import ANY_AXIS, Sizes, mixed, plane
from fastconv.testing._resize_cases import filters_of, pixels

_RATIOS = (  # of the result's length to the input's
    *(1, 2, 2, (3, 4, 8), (1.0625, 1.25, 1.5, 2.375, 5.25, 1.7)),
    *(1 / 2, (1 / 3, 1 / 4, 1 / 8), (0.9375, 0.75, 0.625, 0.40625), (0.3, 3 / 7, 0.61, 7 / 9)),
    (9 / 64, 3 / 64, 1 / 64),
)
SCALING: Factors = {
    "ratio": _RATIOS,
    "other_ratio": (1, *_RATIOS),
    "axis": (-1, ANY_AXIS),  # that has the other ratio, if any
    "spare": (0, 0, 1),  # a cell that spoils the ratio
}
_USUAL_SCALING: Factors = {
    "ratio": (2, 2, 2, 1 / 2, 1 / 2, 4, 1 / 4, (3, 8, 1 / 3, 1 / 8), (1.5, 0.75)),
    "other_ratio": (1,),
    "axis": (-1, -1, -1, (0, 0, 1, 2)),
    "spare": (0,),
}


def _ratios(row: Row, rank: int) -> list[Any]:
    odd_axis = np.where(row.axis < 0, -1, row.axis % rank)
    return [np.where(odd_axis == axis, row.other_ratio, row.ratio) for axis in range(rank)]


def scaled(row: Row, rank: int) -> tuple[Sizes, Sizes]:
    """Give the lengths before and after. The row's plane has the shorter of each pair."""
    axes = list(zip(plane(row, rank), _ratios(row, rank)))
    before = tuple(math.ceil(n / min(ratio, 1)) + row.spare for n, ratio in axes)
    return before, tuple(int(n * max(ratio, 1)) for n, ratio in axes)


def scaling_cost(row: Row, rank: int) -> Any:
    before = after = row.batch * row.channels
    for length, ratio in zip(plane(row, rank), _ratios(row, rank)):
        before = before * (length / np.minimum(ratio, 1) + row.spare)
        after = after * (length + row.spare) * np.maximum(ratio, 1)
    return before / 2 + after


def _is_undisputed(length: int, factor: float) -> bool:
    """Libraries round a factor to float32, and ignore one that about keeps or doubles a length."""
    is_near = int(length * factor) in (length, 2 * length)
    return factor * 64 % 1 == 0 and (factor in (1, 2) or not is_near)


def interpolate(draw: Draw, family: str) -> Drafts:
    for rank, weight in ((1, 0.6), (2, 4), (3, 1)):
        filters = filters_of(draw, rank)
        others = SCALING | {
            "filter": [*filters, *(name for name in filters if name in ("nearest", "bilinear"))],
            "align_corners": (False, False, False, True),  # with antialiasing
            "given": ("size", "size", ("scale_factor", "scale_factor", "recompute_scale_factor")),
            "layout": _factors.IMAGE_LAYOUTS,
            "values": _factors.values(draw, Draw.random, Draw.with_nan),
        }
        design = partial(scaling_cost, rank=rank), _factors.image_sizes(rank), others
        for label, row in mixed(draw._replace(rank=rank), family, weight, *design, _USUAL_SCALING):
            (before, after), options = scaled(row, rank), dict(filters[row.filter])
            ratios = tuple(map(float, _ratios(row, rank)))
            if row.given != "size" and all(map(_is_undisputed, before, ratios)):
                options |= {row.given: True, "scale_factor": ratios}
            else:
                options["size"] = after
            if row.align_corners and row.filter in ("bilinear_antialias", "bicubic_antialias"):
                options["align_corners"] = True
            overshoots = options.get("mode") in ("bicubic", "lanczos") and not draw.floats
            has_two_passes = row.spare or 1 not in ratios
            values = pixels if overshoots and has_two_passes else row.values
            x = Operand((row.batch, row.channels, *before), values, row.layout)
            yield draft(label, x, **options)
