"""What the adapters share: their base class, and the attributes of a sliding window."""

from typing import Any, TypeAlias

from onnx.reference.op_run import OpRun

import fastconv
from fastconv._core.arguments import as_choice
from fastconv._core.dtypes import Array

Sizes: TypeAlias = list[int] | None  # an attribute that may be left out
Outputs: TypeAlias = tuple[Array, ...]

_AUTO_PADS = {"NOTSET": None, "VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}


class Operator(OpRun):  # type: ignore[misc]
    """A subclass stands in for the operator of its name, in every opset.

    `_run` gets the node's inputs, then all attributes of the newest opset, with their defaults.
    """

    op_domain = ""

    def _of_rank(self, family: str, x: Array) -> Any:
        """Return the function of a family, such as "conv", that suits an (N, C, *spatial) array."""
        if not 3 <= x.ndim <= 5:
            raise ValueError(
                f"{self.op_type} got an input of shape {x.shape}, but fastconv takes (N, C) and 1 "
                f"to 3 spatial axes: leave {self.op_type} out of new_ops"
            )
        return getattr(fastconv, f"{family}{x.ndim - 2}d")


def check_rank(x: Array, **attributes: Sizes) -> None:
    """fastconv would let one entry serve every axis, and ONNX does not."""
    for name, sizes in attributes.items():
        if sizes and len(sizes) != x.ndim - 2:
            raise ValueError(
                f"{name} is {sizes}, but an input of shape {x.shape} needs one value for each "
                "spatial axis"
            )


def window_options(
    x: Array, auto_pad: str, pads: Sizes, strides: Sizes, dilations: Sizes = None
) -> dict[str, Any]:
    """Turn a window's attributes into fastconv's `padding`, `stride` and `dilation`."""
    rank = x.ndim - 2
    named = _AUTO_PADS[as_choice(auto_pad or "NOTSET", "auto_pad", tuple(_AUTO_PADS))]
    check_rank(x, strides=strides, dilations=dilations)
    pads = pads or [0] * 2 * rank
    if len(pads) != 2 * rank:
        raise ValueError(
            f"pads is {pads}, but an input of shape {x.shape} needs {2 * rank} values: every "
            "axis's begin, then every axis's end"
        )
    return {
        "padding": named or list(zip(pads[:rank], pads[rank:])),
        "stride": strides or 1,
        "dilation": dilations or 1,
    }
