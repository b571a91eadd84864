"""Conv, ConvInteger and ConvTranspose."""

from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv.onnx._operator import Operator, Outputs, Sizes, check_rank, window_options
from fastconv.shapes import conv_transpose_output_shape


class Conv(Operator):
    def _run(
        self,
        x: Array,
        weight: Array,
        bias: Array | None = None,
        *,
        group: int,
        kernel_shape: Sizes,
        **window: Any,
    ) -> Outputs:
        convolve = self._of_rank("conv", x)
        _check_kernel_shape(kernel_shape, weight)
        return (convolve(x, weight, bias, groups=group, **window_options(x, **window)),)


class ConvInteger(Operator):
    def _run(
        self,
        x: Array,
        weight: Array,
        x_zero_point: Array | None = None,
        w_zero_point: Array | None = None,
        *,
        group: int,
        kernel_shape: Sizes,
        **window: Any,
    ) -> Outputs:
        convolve = self._of_rank("conv", x)
        _check_kernel_shape(kernel_shape, weight)
        x = _centred(x, x_zero_point, "x_zero_point", 1)
        weight = _centred(weight, w_zero_point, "w_zero_point", len(weight))
        return (convolve(x, weight, groups=group, **window_options(x, **window)),)


class ConvTranspose(Operator):
    def _run(
        self,
        x: Array,
        weight: Array,
        bias: Array | None = None,
        *,
        group: int,
        kernel_shape: Sizes,
        output_padding: Sizes,
        output_shape: Sizes,
        **window: Any,
    ) -> Outputs:
        convolve, ones = self._of_rank("conv_transpose", x), [1] * (x.ndim - 2)
        _check_kernel_shape(kernel_shape, weight)
        check_rank(x, output_padding=output_padding)
        options = window_options(x, **window)
        options |= {"groups": group, "output_padding": output_padding or 0}
        if output_shape or options["padding"] in ("same", "same_lower"):
            uncropped: dict[str, Any] = options | {"padding": 0}
            whole = conv_transpose_output_shape(x.shape, weight.shape, **uncropped)
            same = [size * step for size, step in zip(x.shape[2:], window["strides"] or ones)]
            wanted = _spatial_part(output_shape, whole) if output_shape else same
            extras = output_padding or [0] * len(ones)
            options |= _cropping(whole[2:], wanted, extras, options["padding"] == "same")
        return (convolve(x, weight, bias, **options),)


def _centred(operand: Array, zero_point: Array | None, name: str, channels: int) -> Array:
    """Subtract the zero point first, so that padding counts as that value."""
    if zero_point is None:
        return operand
    if zero_point.ndim > 1 or zero_point.size not in (1, channels):
        each = f", or one for each of the {channels} filters" if channels > 1 else ""
        raise ValueError(f"{name} has shape {zero_point.shape}, but must be one value{each}")
    per_channel = zero_point.reshape(-1, *[1] * (operand.ndim - 1))
    centred: Array = np.subtract(operand, per_channel, dtype=np.int16)
    return centred


def _check_kernel_shape(kernel_shape: Sizes, weight: Array) -> None:
    if kernel_shape and tuple(kernel_shape) != weight.shape[2:]:
        raise ValueError(f"kernel_shape is {kernel_shape}, but the weight has shape {weight.shape}")


def _spatial_part(output_shape: list[int], whole: tuple[int, ...]) -> list[int]:
    """Some exporters put the batch and the channels in front."""
    rank = len(whole) - 2
    if len(output_shape) not in (rank, rank + 2) or min(output_shape[-rank:]) < 0:
        raise ValueError(f"output_shape is {output_shape}, but must be {rank} spatial sizes")
    return output_shape[-rank:]


def _cropping(
    sizes: tuple[int, ...], wanted: list[int], extras: list[int], odd_cell_last: bool
) -> dict[str, Any]:
    """Crop a result, whose `sizes` include `extras` of output padding, or extend it at its end."""
    padding, output_padding = [], []
    for size, target, extra in zip(sizes, wanted, extras):
        surplus = max(size - target, 0)
        end = surplus - surplus // 2 if odd_cell_last else surplus // 2
        padding.append((surplus - end, end))
        output_padding.append(extra + max(target - size, 0))
    return {"padding": padding, "output_padding": output_padding}
