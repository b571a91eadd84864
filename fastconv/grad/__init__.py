"""The gradient of each float operation, as a plain function of the same name.

Each takes `dy`, the gradient to the operation's result y, and then that operation's own arguments.
It returns the gradient of ``sum(dy * y)`` to the argument that `wrt` names, or a tuple of them for
a tuple of names.
"""

from fastconv.grad._matmul import matmul
from fastconv.grad._resize import (
    gaussian_blur1d,
    gaussian_blur2d,
    gaussian_blur3d,
    interpolate,
    separable_filter1d,
    separable_filter2d,
    separable_filter3d,
)

__all__ = [
    "gaussian_blur1d",
    "gaussian_blur2d",
    "gaussian_blur3d",
    "interpolate",
    "matmul",
    "separable_filter1d",
    "separable_filter2d",
    "separable_filter3d",
]
