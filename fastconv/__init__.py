"""Fast convolution, resizing, pooling, sampling, matmul and their gradients for NumPy arrays."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from fastconv import axes, shapes
from fastconv._conv.api import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from fastconv._conv.prepared import Conv, ConvTranspose
from fastconv._core import former_modules as _former_modules
from fastconv._core.config import show_config
from fastconv._core.isa import get_isa
from fastconv._core.threads import get_num_threads, set_num_threads
from fastconv._core.version import __version__
from fastconv._matmul.api import MatMul, matmul, qmatmul
from fastconv._pool.api import (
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
from fastconv._resize.api import (
    gaussian_blur1d,
    gaussian_blur2d,
    gaussian_blur3d,
    interpolate,
    separable_filter1d,
    separable_filter2d,
    separable_filter3d,
)
from fastconv._sample.api import affine_grid, affine_sample, grid_sample
from fastconv.axes import MatMulAxes

__all__ = [
    "Conv",
    "ConvTranspose",
    "MatMul",
    "MatMulAxes",
    "__version__",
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
    "axes",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "gaussian_blur1d",
    "gaussian_blur2d",
    "gaussian_blur3d",
    "get_isa",
    "get_num_threads",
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
    "set_num_threads",
    "shapes",
    "show_config",
]

if _TYPE_CHECKING:
    from fastconv import grad as grad
else:

    def __getattr__(name: str) -> object:
        """Load `fastconv.grad` when it is first used."""
        if name == "grad":
            return _import_module("fastconv.grad")
        raise AttributeError(f"module 'fastconv' has no attribute {name!r}")


_former_modules.serve_old_pickles({name: globals()[name] for name in __all__})
