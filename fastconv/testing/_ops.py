"""The operations that are checked, and the calls that torch's signatures allow."""

import difflib
from collections.abc import Collection
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

import fastconv
from fastconv._core.dtypes import Array

GRAD = "grad."


class Op(NamedTuple):
    name: str
    family: str  # a gradient has that of its forward operation
    rank: int  # of the spatial axes; 0 where the name does not give it
    arrays: list[str]
    options: list[str]

    @property
    def is_gradient(self) -> bool:
        return self.name.startswith(GRAD)

    @property
    def multiplies(self) -> bool:
        """Whether it sums products of two arrays, and so has a precision."""
        return self.family in ("conv", "conv_transpose", "matmul")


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
    "interpolate": ("x", "size scale_factor mode align_corners recompute_scale_factor antialias"),
}
OPS = {
    name: Op(name, family, rank, arrays.split(), options.split())
    for table, ranks in ((_RANKED, (1, 2, 3)), (_UNRANKED, (0,)))
    for family, (arrays, options) in table.items()
    for rank in ranks
    for name in [f"{family}{rank}d" if rank else family]
}
OPS |= {
    GRAD + name: Op(GRAD + name, family, rank, ["dy", *arrays], [*options, "wrt"])
    for name, family, rank, arrays, options in OPS.values()
}
_WORDS = {
    "conv": ("same", "valid"),
    "grid_sample": ("bilinear", "nearest", "bicubic", "zeros", "border", "reflection"),
}


def unknown(kind: str, name: object, known: Collection[str]) -> ValueError:
    """Make the error for a misspelt name."""
    close = difflib.get_close_matches(str(name), known)
    hint = f"did you mean {' or '.join(close)}?" if close else f"expected one of {', '.join(known)}"
    return ValueError(f"unknown {kind} {name!r}; {hint}")


class Call(NamedTuple):
    op: Op
    arrays: tuple[Array, ...]
    options: dict[str, Any]

    def evaluate(self, *arrays: Array, **changes: Any) -> Any:
        """Run fastconv with this call's options."""
        return attrgetter(self.op.name)(fastconv)(*arrays, **self.options | changes)

    def per_axis(self, option: str, default: Any) -> Array:
        value = self.options.get(option)
        return np.broadcast_to(default if value is None else value, self.op.rank)

    @property
    def forward(self) -> "Call":
        """The call whose gradient this is, or else the call itself."""
        if not self.op.is_gradient:
            return self
        options = {name: value for name, value in self.options.items() if name != "wrt"}
        return Call(OPS[self.op.name.removeprefix(GRAD)], self.arrays[1:], options)

    @property
    def has_bias(self) -> bool:
        return len(self.forward.arrays) == 3


def require_torch_signature(call: Call) -> None:
    """Refuse what fastconv adds to torch's arguments, which no backend is expected to know."""
    op, arrays, options = call
    if not 1 + op.is_gradient <= len(arrays) <= len(op.arrays):
        raise TypeError(f"{op.name} takes {op.arrays} by position, and all else by keyword")
    for name, value in options.items():
        if name in op.arrays:
            raise TypeError(f"{op.name} takes {name} by position, as it does all of {op.arrays}")
        if name not in op.options:
            raise TypeError(f"a case of {op.name} takes the options {op.options}, not {name!r}")
        if name == "wrt" and not isinstance(value, str):
            raise TypeError(f"a case has one gradient, so wrt must be a name, got {value!r}")
        pairs = name == "padding" and np.shape(value) not in ((), (op.rank,))
        is_word = isinstance(value, str) and name != "wrt" and op.family != "interpolate"
        if pairs or (is_word and value not in _WORDS.get(op.family, ())):
            raise ValueError(f"torch's {op.name} does not take {name}={value!r}")
    if not _has_torch_axes(call.forward):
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
        is_affine = first.ndim == 3 and first.shape[1] + 1 == first.shape[2]
        return is_affine and len(size) == first.shape[1] + 2 and size[0] == len(first)
    if call.op.family == "interpolate":
        sizes: Any = call.options.get("size") or call.options.get("scale_factor")
        return first.ndim > 2 and np.shape(sizes) in ((), (first.ndim - 2,))
    if call.op.family in ("conv", "conv_transpose") and len(call.arrays) > 1:
        return first.ndim > call.op.rank and call.arrays[1].ndim == call.op.rank + 2
    return first.ndim > call.op.rank
