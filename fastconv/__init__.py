"""Fast convolution, pooling, grid sampling and matmul for NumPy arrays."""

from fastconv import axes
from fastconv._config import show_config
from fastconv._isa import get_isa
from fastconv._threads import get_num_threads, set_num_threads
from fastconv._version import __version__
from fastconv.axes import MatMulAxes

__all__ = [
    "MatMulAxes",
    "__version__",
    "axes",
    "get_isa",
    "get_num_threads",
    "set_num_threads",
    "show_config",
]
