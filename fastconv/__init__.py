"""Fast convolution, pooling, grid sampling and matmul for NumPy arrays."""

from fastconv import axes
from fastconv._affine import affine_grid, affine_sample
from fastconv._config import show_config
from fastconv._isa import get_isa
from fastconv._sample import grid_sample
from fastconv._threads import get_num_threads, set_num_threads
from fastconv._version import __version__
from fastconv.axes import MatMulAxes

__all__ = [
    "MatMulAxes",
    "__version__",
    "affine_grid",
    "affine_sample",
    "axes",
    "get_isa",
    "get_num_threads",
    "grid_sample",
    "set_num_threads",
    "show_config",
]
