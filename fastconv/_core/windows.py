"""Window arithmetic: from a call's arguments to explicit pads and sizes, in Python integers."""

from functools import lru_cache
from typing import Any, NamedTuple

from fastconv._core.arguments import as_choice, as_flag, as_int, freeze, per_axis, spread
from fastconv._core.layout import Layout, channels_hint

_NAMED_PADDINGS = ("valid", "same", "same_lower")
# In the order of `PaddingMode` in `_shared/padding.pxd`.
PADDING_MODES = ("zeros", "reflect", "replicate", "circular", "symmetric")


class Window(NamedTuple):
    """How a window moves along one axis. Any field may be far beyond 64 bits.

    Forward, output ``o`` reads input ``o * stride + tap * dilation - begin``. Transposed, input
    ``i`` adds to output ``i * stride + tap * dilation - begin``.
    """

    size: int
    out_size: int
    kernel: int
    stride: int
    dilation: int
    begin: int
    end: int


UNIT_WINDOW = Window(size=1, out_size=1, kernel=1, stride=1, dilation=1, begin=0, end=0)


def as_volume(windows: tuple[Window, ...]) -> tuple[Window, ...]:
    """Add leading unit axes until there are three."""
    return (UNIT_WINDOW, UNIT_WINDOW, *windows)[-3:]


def as_ceil_mode(value: Any) -> bool | str:
    """Check ``ceil_mode``: False, True or "full"."""
    if isinstance(value, str):
        if value != "full":
            raise ValueError(f"ceil_mode must be False, True or 'full', got {value!r}")
        return value
    return as_flag(value, "ceil_mode")


def as_padding(padding: Any, rank: int) -> tuple[str | tuple[int, int], ...]:
    """Give each axis a ``(begin, end)`` pair, "same" or "same_lower"."""
    padding = freeze(padding, "padding")
    if isinstance(padding, str):
        name = as_choice(padding, "padding", _NAMED_PADDINGS)
        return ((0, 0) if name == "valid" else name,) * rank
    if rank == 1 and isinstance(padding, tuple) and len(padding) == 2:
        padding = (padding,)
    if isinstance(padding, tuple) and len(padding) == 2 * rank:
        raise ValueError(f"padding takes one size or (begin, end) pair per axis, got {padding!r}")
    pairs = []
    for entry in spread(padding, "padding", rank):
        pair = entry if isinstance(entry, tuple) else (entry, entry)
        if len(pair) != 2:
            raise ValueError(f"padding takes (begin, end) pairs, got {entry!r}")
        pairs.append((as_int(pair[0], "padding", 0), as_int(pair[1], "padding", 0)))
    return tuple(pairs)


def as_output_padding(value: Any, padding: tuple[str | tuple[int, int], ...]) -> tuple[int, ...]:
    extras = per_axis(value, "output_padding", len(padding), 0)
    if isinstance(padding[0], str) and any(extras):
        raise ValueError(
            f"padding={padding[0]!r} fixes the output's size, so output_padding must be 0, "
            f"got {value!r}"
        )
    return extras


def _split(total: int, rule: str) -> tuple[int, int]:
    smaller = total // 2
    return (smaller, total - smaller) if rule == "same" else (total - smaller, smaller)


def _refuse_empty_axis(layout: Layout) -> None:
    if 0 in layout.spatial:
        raise ValueError(f"x has shape {layout.shape}, whose empty spatial axis gives no output")


@lru_cache(maxsize=256)
def _axis_options(
    rank: int, kernel_size: Any, stride: Any, dilation: Any, padding: Any
) -> tuple[tuple[int, int, int, str | tuple[int, int]], ...]:
    """Check the options that do not depend on the input, so that a new shape is quick."""
    return tuple(
        zip(
            per_axis(kernel_size, "kernel_size", rank, 1),
            per_axis(stride, "stride", rank, 1),
            per_axis(dilation, "dilation", rank, 1),
            as_padding(padding, rank),
        )
    )


def forward_windows(
    layout: Layout,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: Any = False,
) -> tuple[Window, ...]:
    """Resolve the windows of a pooling or a forward convolution, from frozen arguments."""
    ceil_mode = as_ceil_mode(ceil_mode)
    options = _axis_options(len(layout.spatial), kernel_size, stride, dilation, padding)
    windows = []
    for size, (kernel, step, gap, pads) in zip(layout.spatial, options):
        span = (kernel - 1) * gap + 1
        if isinstance(pads, str):
            out_size = -(-size // step)
            begin, end = _split(max((out_size - 1) * step + span - size, 0), pads)
        else:
            begin, end = pads
            out_size = (size + begin + end - span + (step - 1 if ceil_mode else 0)) // step + 1
            if ceil_mode is True and (out_size - 1) * step >= size + begin:
                out_size -= 1
        if out_size < 1:
            _refuse_empty_axis(layout)
            raise ValueError(
                f"a window of kernel_size {kernel} and dilation {gap} spans {span}, and gives no "
                f"output on an axis of size {size} with padding {pads!r} (x has shape "
                f"{layout.shape}): use a smaller kernel or more padding{channels_hint(layout)}"
            )
        windows.append(Window(size, out_size, kernel, step, gap, begin, end))
    return tuple(windows)


def transposed_windows(
    layout: Layout, kernel_size: Any, stride: Any, padding: Any, output_padding: Any, dilation: Any
) -> tuple[Window, ...]:
    """The same for a transposed convolution. `end` is negative where it extends the output."""
    options = _axis_options(len(layout.spatial), kernel_size, stride, dilation, padding)
    extras: tuple[int, ...] = (0, 0, 0)
    if output_padding != 0:
        extras = as_output_padding(output_padding, as_padding(padding, len(options)))
    windows = []
    for size, (kernel, step, gap, pads), extra in zip(layout.spatial, options, extras):
        span = (kernel - 1) * gap + 1
        if isinstance(pads, str):
            begin, end = _split(span - step, pads) if span >= step else (0, span - step)
        else:
            begin, end = pads[0], pads[1] - extra
        out_size = (size - 1) * step + span - begin - end
        if out_size < 0:
            _refuse_empty_axis(layout)
            raise ValueError(
                f"padding {pads!r} crops more than the {out_size + begin + end + extra} outputs "
                f"of an axis of size {size} (x has shape {layout.shape}): use less padding"
            )
        windows.append(Window(size, out_size, kernel, step, gap, begin, end))
    return tuple(windows)
