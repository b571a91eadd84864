"""Cases of the sums of products: convolution, transposed convolution and matmul."""

from typing import Any

import numpy as np

from fastconv.testing._draw import TAILS, Draft, Drafts, Draw, draft
from fastconv.testing._memory import channels_last


def convolution(draw: Draw, family: str) -> Drafts:
    if not draw.floats:
        return
    transposed, axes = family == "conv_transpose", draw.axes

    def layer(
        name: str,
        channels: tuple[int, int] = (2, 3),
        size: tuple[int, ...] = axes(5, 6, 9),
        kernel: tuple[int, ...] = axes(2, 2, 3),
        batch: int = 1,
        bias: bool = False,
        values: Any = draw.random,
        **options: Any,
    ) -> Draft:
        first, second = channels if transposed else channels[::-1]
        x = values(batch, channels[0], *size)
        weight = values(first, second // options.get("groups", 1), *kernel)
        return draft(name, x, weight, *[values(channels[1])] * bias, **options)

    yield layer("tiny", (1, 1), axes(2, 3, 4), axes(2))
    yield layer("plain", batch=2)
    yield layer("plain_again", batch=2)  # for weights that were cached by their shape
    yield layer("bias", bias=True)
    yield layer("pointwise", (5, 7), kernel=axes(1))
    yield layer("stride", stride=axes(2, 3, 2))
    yield layer("stride_over_kernel", bias=True, stride=axes(3, 3, 4))
    yield layer("padding", padding=axes(0, 1, 2))
    yield layer("padding_over_kernel", kernel=axes(2), padding=axes(0, 2, 3))
    yield layer("dilation", dilation=axes(2, 3, 2))
    yield layer("groups", (4, 6), groups=2)
    yield layer("depthwise", (19, 19), kernel=axes(3), groups=19, padding=axes(1))
    yield layer("depth_multiplier", (3, 6), groups=3)
    yield layer("3_wide", (16, 24), axes(4, 12, 14), axes(3), 2, True, padding=axes(1))
    yield layer("7_wide", (3, 8), axes(7, 9, 20), axes(7), stride=axes(2), padding=axes(3))
    window: dict[str, Any] = {
        "stride": axes(1, 2, 3),
        "padding": axes(1, 0, 2),
        "dilation": axes(2, 1, 2),
    }
    yield layer("all_options", (4, 6), batch=2, bias=True, groups=2, **window)
    # These two often have kernels of their own.
    yield layer("depthwise_all_options", (5, 5), batch=2, bias=True, groups=5, **window)
    yield layer("pointwise_all_options", (6, 4), kernel=axes(1), bias=True, groups=2, **window)
    yield layer("many_tiles", (3, 2), draw.plane_of_tiles(), axes(3), bias=True, padding=axes(1))
    for n in TAILS:
        yield layer(f"width_{n}", size=axes(2, 3, n if transposed else n + 2))
        yield layer(f"channels_{n}", (n, n), axes(2, 2, 4))
    yield layer("long_sum", (521, 2), axes(1, 1, 4), axes(1, 1, 2))
    yield layer("long_positive_sum", (1367, 2), axes(1, 1, 4), axes(1, 1, 3), values=draw.positive)
    x, weight = layer("", (5, 4), batch=2)[1]
    yield draft("channels_last_memory", channels_last(x), weight)
    yield draft("channels_last_weight", x, channels_last(weight))
    yield draft("large_values", draw.large(*x.shape), weight)
    yield draft("no_batch_axis", x[0], weight)
    yield layer("empty_batch", batch=0)
    yield layer("no_input_channels", (0, 2), bias=True)
    yield draft("nan_input", draw.row(1, 2, 3, np.nan, 4, 5, 6), draw.row(1, 2))

    if transposed:
        yield layer("upsample", (16, 8), kernel=axes(4), stride=axes(2), padding=axes(1))
        long_stride: dict[str, Any] = {"stride": axes(1, 1, 8), "padding": axes(0, 0, 4)}
        yield layer("long_stride", (4, 3), axes(1, 2, 9), axes(1, 1, 16), **long_stride)
        yield layer("output_padding", bias=True, stride=axes(2, 2, 3), output_padding=axes(0, 1, 2))
        ones: dict[str, Any] = {"padding": axes(1), "output_padding": axes(1)}
        yield layer("output_padding_uncovers", kernel=axes(3), stride=axes(2), **ones)
        yield layer("output_padding_of_a_stride", dilation=axes(2), **ones)
        yield draft(
            "long_overlap",
            draw.positive(1, 1, *axes(1, 1, 67)),
            draw.positive(1, 1, *axes(1, 1, 64)),
        )
        yield draft(
            "inf_weight", draw.row(1, 2), draw.row(np.inf, 1, 1), **draw.along_row(stride=2)
        )
        yield draft("empty_result", draw.row(1, 2), draw.row(1), **draw.along_row(padding=1))
    else:
        yield layer("kernel_fills_input", size=axes(2, 2, 3))
        yield layer("valid", padding="valid")
        yield layer("same", kernel=axes(3), padding="same")
        yield layer("same_even_kernel", kernel=axes(2, 2, 4), padding="same")
        yield layer("same_stride", stride=axes(2), padding="same")
        yield draft("inf_weight", draw.row(1, 2), draw.row(np.inf, 1), **draw.along_row(padding=1))


def matmul(draw: Draw, family: str) -> Drafts:
    random = draw.random
    shapes = {
        "tiny": ((2, 3), (3, 2)),
        "plain": ((37, 70), (70, 41)),
        "plain_again": ((37, 70), (70, 41)),  # for an operand that was cached by its shape
        "square": ((16, 16), (16, 16)),
        "many_tiles": ((131, 67), (67, 261)),
        "one_row": ((1, 33), (33, 19)),
        "one_column": ((19, 33), (33, 1)),
        "outer": ((5, 1), (1, 7)),
        "vector_matrix": ((5,), (5, 3)),
        "matrix_vector": ((3, 5), (5,)),
        "vector_vector": ((5,), (5,)),
        "batch": ((3, 4, 5), (3, 5, 2)),
        "batch_by_matrix": ((3, 4, 5), (5, 2)),
        "broadcast": ((2, 1, 4, 5), (3, 5, 2)),
        "long_sum": ((3, 1031), (1031, 2)),
        "empty_sum": ((2, 0), (0, 3)),
        "no_rows": ((0, 2), (2, 3)),
    }
    for n in (*TAILS, 129):
        shapes |= {
            f"m_{n}": ((n, 4), (4, 4)),
            f"k_{n}": ((4, n), (n, 4)),
            f"n_{n}": ((4, 4), (4, n)),
        }
    # Sums of integers stay in range, except in the case that is about wrapping.
    bits = 26 if draw.dtype.itemsize == 8 else 10
    for name, (a, b) in shapes.items():
        yield draft(name, random(*a, bits=bits), random(*b, bits=bits))
    yield draft("transposed_memory", random(7, 5, bits=bits).T, random(9, 7, bits=bits).T)
    yield draft(
        "long_positive_sum" if draw.floats else "large_sum",
        draw.positive(2, 4099),
        draw.positive(4099, 2),
    )
    if draw.floats:
        yield draft("large_values", draw.large(3, 5), random(5, 4))
        odd = np.array([[1, np.nan], [np.inf, 1], [1, 2]]).astype(draw.dtype)
        yield draft("nan_and_inf", odd, np.array([[0, 1, -1], [1, 0, 1]]).astype(draw.dtype))
        return
    limits = np.iinfo(draw.dtype)
    extremes = np.array([[limits.min] * 4, [limits.max] * 4], draw.dtype)
    yield draft("extremes", extremes, extremes.T.copy())
    if draw.dtype.itemsize == 1:  # x86 multiplies these pairs with an instruction that saturates
        other = np.dtype(np.int8 if draw.dtype.kind == "u" else np.uint8)
        yield draft("mixed_signs", extremes, np.full((4, 2), np.iinfo(other).max, other))
        yield draft("mixed_signs_plain", random(9, 67), draw._replace(dtype=other).random(67, 17))
