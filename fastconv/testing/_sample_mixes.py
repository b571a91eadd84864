"""Sampling and affine grids from covering designs."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv.testing import _factors, _memory
from fastconv.testing._design import Factors, Row
from fastconv.testing._draw import Drafts, Draw, Operand, draft
from fastconv.testing._factors import AXES, EITHER, Sizes, either, mixed, plane, unless_default
from fastconv.testing._sample_cases import MODES, PADDINGS, points


def _points(draw: Draw, *shape: int, image: Sizes, spread: str, **options: Any) -> Array:
    """Kernels have paths for points that all lie inside, side by side, or on pixels."""
    beyond = {"inside": -(min(image[2:]) > 2), "far": 4 * max(image[2:])}.get(spread, 2)
    grid = points(draw, *shape, image=image, beyond=beyond, jitter=spread != "on_pixels", **options)
    if spread == "in_order":  # a smooth warp
        wide = grid.astype(np.float64)
        for coordinate in range(shape[-1]):
            wide[..., coordinate].sort(-1 - coordinate)
        return wide.astype(grid.dtype)
    return grid


def _grid_size(row: Row, rank: int) -> Any:
    pairs = zip(plane(row, rank), plane(row, rank, "grid_"))
    return tuple(either(row.keeps_size, *pair) for pair in pairs)


def _sampling_cost(row: Row, rank: int) -> Any:
    cells, count = math.prod(plane(row, rank)), math.prod(_grid_size(row, rank))
    return row.batch * (row.channels * (cells / 2 + count) + 2 * rank * count)


def grid_sample(draw: Draw, family: str) -> Drafts:
    if not draw.floats and draw.dtype.itemsize > 2:
        return
    usual: Factors = {"grid_layout": (np.asarray,), "values": (Draw.random,)}
    for rank, weight in ((2, 3), (3, 1)):
        sizes = _factors.image_sizes(rank)
        sizes |= {f"grid_{axis}": _factors.LENGTHS for axis in AXES[-rank:]}
        others: Factors = {
            "keeps_size": (False, False, False, True),
            "mode": ("bilinear", *(MODES if rank == 2 else MODES[:2])),  # as torch has them
            "padding_mode": PADDINGS,
            "align_corners": EITHER,
            "spread": ("around", "around", "inside", "far", "in_order", "on_pixels"),
            "layout": _factors.IMAGE_LAYOUTS,
            "grid_layout": (*[np.asarray] * 3, _memory.planar, _memory.expanded, _factors.SLICES),
            "values": _factors.values(draw, Draw.random, Draw.with_nan),
        }
        cost = partial(_sampling_cost, rank=rank)
        for label, row in mixed(
            draw._replace(rank=rank), family, weight, cost, sizes, others, usual
        ):
            options = unless_default(
                mode=(row.mode, "bilinear"),
                padding_mode=(row.padding_mode, "zeros"),
                align_corners=(row.align_corners, False),
            )
            x = Operand((row.batch, row.channels, *plane(row, rank)), row.values, row.layout)
            values = partial(_points, image=x.shape, spread=row.spread, **options)
            grid = Operand((row.batch, *_grid_size(row, rank), rank), values, row.grid_layout)
            yield draft(label, x, grid, **options)


def _affine_cost(row: Row, rank: int) -> Any:
    return row.batch * math.prod(plane(row, rank))


def affine_grid(draw: Draw, family: str) -> Drafts:
    if not draw.floats:
        return
    others: Factors = {
        "channels": (1, 3),
        "align_corners": EITHER,
        "layout": _factors.MATRIX_LAYOUTS,
        "values": (Draw.random, Draw.random, Draw.sparse, Draw.offset),
    }
    usual: Factors = {"layout": (np.asarray,)}
    for rank in (2, 3):
        sizes: Factors = {"batch": _factors.BATCHES} | dict.fromkeys(AXES[-rank:], _factors.LENGTHS)
        cost = partial(_affine_cost, rank=rank)
        for label, row in mixed(draw._replace(rank=rank), family, 0.8, cost, sizes, others, usual):
            theta = Operand((row.batch, rank, rank + 1), row.values, row.layout)
            size = (row.batch, row.channels, *plane(row, rank))
            is_aligned = row.align_corners and 1 not in size[2:]  # or all would be disputed
            yield draft(
                label, theta, size=size, **unless_default(align_corners=(is_aligned, False))
            )
