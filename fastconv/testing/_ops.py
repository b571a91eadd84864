"""The operations that are checked, and the calls that torch's signatures allow."""

import difflib
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

import fastconv
from fastconv._core.dtypes import Array


class Op(NamedTuple):
    name: str
    family: str
    rank: int  # of the spatial axes; 0 where the name does not give it
    arrays: list[str]
    options: list[str]


_WINDOW = "kernel_size stride padding"
_RANKED = {
    "conv": ("x weight bias", "stride padding dilation groups"),
    "conv_transpose": ("x weight bias", "stride padding output_padding groups dilation"),
    "max_pool": ("x", f"{_WINDOW} dilation ceil_mode return_indices"),
    "avg_pool": ("x", f"{_WINDOW} ceil_mode count_include_pad divisor_override"),
    "adaptive_max_pool": ("x", "output_size return_indices"),
    "adaptive_avg_pool": ("x", "output_size"),
    "max_unpool": ("x indices", f"{_WINDOW} output_size"),
}
_UNRANKED = {
    "grid_sample": ("x grid", "mode padding_mode align_corners"),
    "affine_grid": ("theta", "size align_corners"),
    "matmul": ("a b", ""),
}
OPS = {
    name: Op(name, family, rank, arrays.split(), options.split())
    for table, ranks in ((_RANKED, (1, 2, 3)), (_UNRANKED, (0,)))
    for family, (arrays, options) in table.items()
    for rank in ranks
    for name in [f"{family}{rank}d" if rank else family]
}
_SAMPLING_WORDS = ("bilinear", "nearest", "bicubic", "zeros", "border", "reflection")


def unknown(kind: str, name: object, known: Collection[str]) -> ValueError:
    """Make the error for a misspelt name."""
    close = difflib.get_close_matches(str(name), known)
    hint = f"did you mean {' or '.join(close)}?" if close else f"expected one of {', '.join(known)}"
    return ValueError(f"unknown {kind} {name!r}; {hint}")


class Call(NamedTuple):
    op: Op
    arrays: tuple[Array, ...]
    options: dict[str, Any]

    def evaluate(self, *arrays: Array) -> Any:
        """Run fastconv with this call's options."""
        return getattr(fastconv, self.op.name)(*arrays, **self.options)

    def per_axis(self, option: str, default: Any) -> Array:
        value = self.options.get(option)
        return np.broadcast_to(default if value is None else value, self.op.rank)


def require_torch_signature(call: Call) -> None:
    """Refuse what fastconv adds to torch's arguments, which no backend is expected to know."""
    op, arrays, options = call
    if not 1 <= len(arrays) <= len(op.arrays):
        raise TypeError(f"{op.name} takes {op.arrays} by position, and all else by keyword")
    words = ("same", "valid") if op.family == "conv" else _SAMPLING_WORDS
    for name, value in options.items():
        if name in op.arrays:
            raise TypeError(f"{op.name} takes {name} by position, as it does all of {op.arrays}")
        if name not in op.options:
            raise TypeError(f"a case of {op.name} takes the options {op.options}, not {name!r}")
        pairs = name == "padding" and np.shape(value) not in ((), (op.rank,))
        if pairs or (isinstance(value, str) and value not in words):
            raise ValueError(f"torch's {op.name} does not take {name}={value!r}")
    if not _has_torch_axes(call):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ValueError(f"torch's {op.name} needs more axes, or equal batches; got {shapes}")


def _has_torch_axes(call: Call) -> bool:
    first, last = call.arrays[0], call.arrays[-1]
    if call.op.family == "grid_sample":
        return (
            first.ndim == last.ndim >= 4
            and len(first) == len(last)
            and last.shape[-1] == last.ndim - 2
        )
    if call.op.family == "affine_grid":
        size = call.options.get("size", ())
        return first.ndim == 3 and len(size) == first.shape[1] + 2 and size[0] == len(first)
    return first.ndim > call.op.rank
