"""Along one axis: where a window operation's output is cut, and what each part reads."""

from itertools import accumulate
from typing import NamedTuple

from fastconv._core.windows import Window
from fastconv.dask._graph import Sizes, sizes_between


class Halo(NamedTuple):
    """The input cells, and the padding around them, that give exactly one run of outputs."""

    cells: range
    begin: int
    end: int


def output_chunks(sizes: Sizes, window: Window, transposed: bool = False) -> Sizes:
    """Carry the input's cuts over, scaled by the stride, so that regular chunks stay regular."""

    def scaled(cells: int) -> int:
        return cells * window.stride if transposed else -(-cells // window.stride)

    if max(sizes) == window.size:  # an axis in one piece stays so
        return (window.out_size,)
    cuts = [scaled(edge) for edge in accumulate(sizes[:-1])]
    return sizes_between(cuts, scaled(max(sizes)), window.out_size)


def forward_halo(outputs: range, window: Window) -> Halo:
    """What overhangs the padding stays an overhang, for ``ceil_mode="full"`` to cover."""
    first = outputs.start * window.stride - window.begin
    reach = (len(outputs) - 1) * window.stride + span(window)
    length = clamp(window.size + window.end - first, 0, reach)
    start, stop = clamp(first, 0, window.size), clamp(first + length, 0, window.size)
    begin = clamp(-first, 0, length)
    return Halo(range(start, stop), begin, length - begin - (stop - start))


def transposed_halo(outputs: range, window: Window) -> Halo:
    """`end` is negative where the outputs run on beyond the last cell's kernel."""
    first, stride, reach = outputs.start + window.begin, window.stride, span(window)
    # Even where no kernel reaches the first output, start before it: cropping cannot be negative.
    start = clamp((first - max(reach - stride, 0)) // stride, 0, max(window.size - 1, 0))
    stop = min((first + len(outputs) - 1) // stride + 1, window.size)
    begin = first - start * stride
    return Halo(
        range(start, stop), begin, (stop - start - 1) * stride + reach - begin - len(outputs)
    )


def clamp(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))


def span(window: Window) -> int:
    return (window.kernel - 1) * window.dilation + 1
