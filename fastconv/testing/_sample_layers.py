"""Sampling and affine grids at the sizes and in the layouts that real networks have."""

import itertools
from functools import partial
from typing import Any

import numpy as np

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
from fastconv.testing._memory import LAYOUTS, Layout
from fastconv.testing._sample_cases import MODES, PADDINGS, points


def _warp(name: str, x: Operand, size: tuple[int, ...], of_grid: Layout, **options: Any) -> Draft:
    """Each item has a grid of its own."""
    values = partial(points, image=x.shape, beyond=1, **options)
    return draft(name, x, Operand((x.shape[0], *size, len(size)), values, of_grid), **options)


def grid_sample(draw: Draw, family: str) -> Drafts:
    if not draw.floats and draw.dtype.itemsize > 2:
        return
    dense = np.asarray
    large = {
        "layer": (Operand((4, 64, 16, 32)), (16, 16)),
        "deep_layer": (Operand((3, 520, 7, 9), layout=_memory.channels_last), (5, 7)),
        "large_image": (Operand((3, 1, 515, 517)), (32, 64)),
        "large_grid": (Operand((1, 1, 64, 64)), (259, 263)),
        "large_volume": (Operand((3, 2, 37, 41, 47)), (9, 11, 35)),
    }
    for (name, (x, size)), mode in itertools.product(large.items(), MODES):
        if mode != "bicubic" or len(size) == 2:
            yield _warp(f"{name}_{mode}", x, size, dense, mode=mode)
    yield _warp("long_row", Operand((1, 1, 2, 70001)), (1, 256), dense)
    yield _warp("large_batch", Operand((261, 2, 4, 5)), (3, 3), dense)
    yield _warp("long_column", Operand((1, 1, 70001, 2)), (256, 1), dense)
    yield _warp("launch_batch", Operand((LAUNCH_LIMIT + 2, 1, 1, 2)), (1, 1), dense)
    # Thousands of points add to each pixel's gradient.
    yield _warp("crowded", Operand((1, 2, 2, 2)), (64, 65), dense, padding_mode="border")
    yield _warp(REPEATED, Operand((3, 16, 64, 64)), (48, 48), dense)
    for n in MULTIPLES:
        yield _warp(f"planes_{n}", Operand((1, n, 3, 4)), (2, 4), dense)
        yield _warp(f"row_{n}", Operand((1, 2, 5, n)), (2, n), dense)
    crossed = itertools.product(LAYOUTS.items(), (2, 3), MODES, PADDINGS)
    for number, ((memory, layout), rank, mode, padding) in enumerate(crossed):
        if mode != "bicubic" or rank == 2:
            x = Operand((3, 4, *(4, 5, 7)[-rank:]), layout=layout)
            of_grid = layout if memory in ("sliced", "stepped") else dense
            options = {"mode": mode, "padding_mode": padding, "align_corners": number % 2 == 1}
            name = f"{memory}_by_{rank}d_{mode}_{padding}"
            yield _warp(name, x, (2, 3, 9)[-rank:], of_grid, **options)
    for mode in MODES if draw.keeps_subnormals else ():
        x = Operand((1, 2, 5, 7), Draw.subnormal)
        yield _warp(f"subnormal_{mode}", x, (2, 19), dense, mode=mode)


def affine_grid(draw: Draw, family: str) -> Drafts:
    if not draw.floats:
        return
    sizes = {
        "large_plane": (1, 1, 259, 263),
        "large_volume": (1, 1, 37, 41, 47),
        "long_row": (1, 1, 2, 70001),
        "large_batch": (261, 1, 3, 4),
        REPEATED: (3, 1, 128, 128),
        **{f"row_{n}": (3, 1, 4, n) for n in MULTIPLES},
        "launch_batch": (LAUNCH_LIMIT + 2, 1, 1, 2),
    }
    for number, (name, size) in enumerate(sizes.items()):
        theta = Operand((size[0], len(size) - 2, len(size) - 1))
        yield draft(name, theta, size=size, align_corners=number % 2 == 1)
    layouts: list[Layout] = [_memory.transposed, _memory.sliced, _memory.stepped]
    for layout, rank, aligned in itertools.product(layouts, (2, 3), (False, True)):
        name = f"{layout.__name__}_by_{rank}d{'_aligned' * aligned}"
        theta = Operand((5, rank, rank + 1), layout=layout)
        yield draft(name, theta, size=(5, 1, *(3, 4, 9)[-rank:]), align_corners=aligned)
    if draw.keeps_subnormals:
        yield draft("subnormal", Operand((1, 2, 3), Draw.subnormal), size=(1, 1, 3, 19))
