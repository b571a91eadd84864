"""The gradient of each float operation, as a plain function of the same name.

Each takes `dy`, the gradient to the operation's result y, and then that operation's own arguments.
It returns the gradient of ``sum(dy * y)`` to the argument that `wrt` names, or a tuple of them for
a tuple of names.
"""

from fastconv.grad._conv import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from fastconv.grad._matmul import matmul
from fastconv.grad._pool import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_unpool1d,
    max_unpool2d,
    max_unpool3d,
    min_pool1d,
    min_pool2d,
    min_pool3d,
)
from fastconv.grad._resize import (
    gaussian_blur1d,
    gaussian_blur2d,
    gaussian_blur3d,
    interpolate,
    separable_filter1d,
    separable_filter2d,
    separable_filter3d,
)
from fastconv.grad._sample import affine_grid, affine_sample, grid_sample

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "affine_grid",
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
    "matmul",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "min_pool1d",
    "min_pool2d",
    "min_pool3d",
    "separable_filter1d",
    "separable_filter2d",
    "separable_filter3d",
]
