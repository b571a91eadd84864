"""The gradient of each float operation, as a plain function of the same name.

Each takes `dy`, the gradient to the operation's result y, and then that operation's own arguments.
It returns the gradient of ``sum(dy * y)`` to the argument that `wrt` names, or a tuple of them for
a tuple of names.
"""

from fastconv.grad._matmul import matmul

__all__ = [
    "matmul",
]
