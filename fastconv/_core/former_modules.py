"""The modules that once defined the public functions.

A pickled function, alone or in a `functools.partial`, holds the name of its module. So a module
that moves is listed here.
"""

import sys
from types import ModuleType

_FORMER_MODULES = (
    "_config",
    "_conv.functions",
    "_isa",
    "_matmul.products",
    "_matmul.quantised",
    "_pool.functions",
    "_pool.unpool",
    "_sample.affine",
    "_sample.grid",
    "_threads",
)


def serve_old_pickles(public: dict[str, object]) -> None:
    """Let each former module offer the public names. Some of their names are in use again."""
    for path in _FORMER_MODULES:
        name = f"fastconv.{path}"
        vars(sys.modules.setdefault(name, ModuleType(name))).update(public)
