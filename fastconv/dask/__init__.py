"""fastconv's spatial operations on Dask arrays, a chunk at a time.

Each takes the arguments of its namesake except ``out``, checks them at once and computes nothing.
Needs the ``dask`` extra.
"""

from fastconv.dask._affine import affine_sample
from fastconv.dask._conv import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from fastconv.dask._pool import (
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    min_pool1d,
    min_pool2d,
    min_pool3d,
)
from fastconv.dask._resize import (
    gaussian_blur1d,
    gaussian_blur2d,
    gaussian_blur3d,
    interpolate,
    separable_filter1d,
    separable_filter2d,
    separable_filter3d,
)
from fastconv.dask._sample import grid_sample

__all__ = [
    "affine_sample",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "gaussian_blur1d",
    "gaussian_blur2d",
    "gaussian_blur3d",
    "grid_sample",
    "interpolate",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "min_pool1d",
    "min_pool2d",
    "min_pool3d",
    "separable_filter1d",
    "separable_filter2d",
    "separable_filter3d",
]
