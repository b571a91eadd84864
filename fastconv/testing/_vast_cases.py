"""Inputs of over 2^24 cells to a plane, where an offset held in a float or in 24 bits goes wrong.

Each costs as much as a hundred other cases, so an operation has one, in float32, with few results.
"""

import math
from functools import partial

import numpy as np

from fastconv._core.dtypes import FLOAT32, Array
from fastconv.testing._draw import VAST, Drafts, Draw, Operand, draft
from fastconv.testing._sample_cases import points

_PLANES = {1: (17_047_741,), 2: (4099, 4159), 3: (263, 255, 257)}
_STRIDES = {1: 1009, 2: 31, 3: 7}  # odd, so that windows start at odd offsets too


def _rising(draw: Draw, *shape: int) -> Array:
    """Consecutive floats from 1 on: there are too few whole ones to keep maxima from tying."""
    bits = np.arange(math.prod(shape), dtype=np.uint32) + np.float32(1).view(np.uint32)
    return bits.view(np.float32).reshape(shape)


def vast(draw: Draw, family: str) -> Drafts:
    if draw.dtype != FLOAT32:
        return
    rank = draw.rank or 2
    plane, stride = _PLANES[rank], (_STRIDES[rank],) * rank
    x, indices = Operand((1, 1, *plane), Draw.whole), {}
    if "max" in family:
        x, indices = x._replace(values=_rising), {"return_indices": True}
    fewer = tuple(length // step for length, step in zip(plane, stride))
    if family == "matmul":
        yield draft(VAST, Operand(plane, Draw.whole), Operand((plane[1], 2), Draw.whole))
    elif family == "conv":
        yield draft(VAST, x, Operand((2, 1, *draw.axes(3)), Draw.whole), stride=stride)
    elif family == "grid_sample":
        yield draft(VAST, x, Operand((1, 64, 64, 2), partial(points, image=x.shape, beyond=1)))
    elif family == "interpolate":
        yield draft(VAST, x, size=fewer, mode="bilinear")
    elif family.startswith("adaptive"):
        yield draft(VAST, x, output_size=fewer, **indices)
    else:
        yield draft(VAST, x, kernel_size=draw.axes(2), stride=stride, **indices)
