"""One call of a public operation, which a test can change, run, and run in the reference."""

import inspect
from typing import NamedTuple

import numpy as np

import fastconv
from fastconv import reference

PREPARED = ["Conv", "ConvTranspose", "MatMul"]


class Call(NamedTuple):
    name: str
    arguments: dict

    @property
    def arrays(self):
        return {key: a for key, a in self.arguments.items() if isinstance(a, np.ndarray)}

    def changed(self, **changes):
        return Call(self.name, self.arguments | changes)

    def converted(self, convert, *keys):
        """Convert the named arrays, or all of them."""
        return self.changed(**{key: convert(self.arguments[key]) for key in keys or self.arrays})

    def run(self, out=None):
        """Return fastconv's results, as a tuple. So is `out`, where it is a tuple of one."""
        arguments, operation = dict(self.arguments), getattr(fastconv, self.name)
        out = out[0] if type(out) is tuple and len(out) == 1 else out
        if self.name in PREPARED:
            operand = arguments.pop("x" if "x" in arguments else "other")
            given = {"residual": arguments.pop("residual")} if "residual" in arguments else {}
            return _as_tuple(operation(**arguments)(operand, **given, out=out))
        return _as_tuple(operation(**arguments, out=out))

    def run_reference(self):
        name, arguments = self.name, dict(self.arguments)
        if name == "MatMul":
            name, other = "matmul", arguments.pop("other")
            arguments["a" if arguments.get("a") is None else "b"] = other
        elif name in PREPARED:
            axes = np.ndim(arguments["weight"])
            name = f"conv{'_transpose' * (name != 'Conv')}{axes - 2 if axes > 2 else axes}d"
        return _as_tuple(getattr(reference, name)(**arguments))

    def parameters(self):
        """Every argument that the operation takes, but for `out`."""
        names = inspect.signature(getattr(fastconv, self.name)).parameters
        return sorted({*names, *self.arguments} - {"out"})

    def __str__(self):
        shown = {
            key: f"<{a.dtype} {a.shape} {a.strides}>" if isinstance(a, np.ndarray) else repr(a)
            for key, a in self.arguments.items()
        }
        return f"{self.name}({', '.join(f'{key}={value}' for key, value in shown.items())})"


def _as_tuple(results):
    return results if isinstance(results, tuple) else (results,)
