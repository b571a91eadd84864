"""A plain NumPy twin of every operation, with the same signature.

The twins compute in float64 (integers exactly) and round once. They are slow, short enough to check
by eye, and share no code with the fast path, which is tested against them.

>>> from fastconv import reference
>>> reference.conv_transpose1d([1.0, 2.0], [1.0, 10.0], stride=2)
array([ 1., 10.,  2., 20.])
"""

from . import _conv, _pool
from ._conv_api import conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d
from ._matmul import matmul, qmatmul
from ._pool_api import (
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
from ._resize_api import (
    gaussian_blur1d,
    gaussian_blur2d,
    gaussian_blur3d,
    interpolate,
    separable_filter1d,
    separable_filter2d,
    separable_filter3d,
)
from ._sample import affine_grid, affine_sample, grid_sample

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
    "qmatmul",
    "separable_filter1d",
    "separable_filter2d",
    "separable_filter3d",
]

# Old pickles of these functions name the modules that held them then.
for _module in (_conv, _pool):
    vars(_module).update({name: globals()[name] for name in __all__})
