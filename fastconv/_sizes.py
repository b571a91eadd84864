"""Integer arithmetic on sizes and strides, for the planners."""

from collections.abc import Sequence

_LINE_WORDS = 16


def ceil_div(size: int, step: int) -> int:
    return -(-size // step)


def round_up(size: int, step: int) -> int:
    return ceil_div(size, step) * step


def even_block(size: int, most: int, multiple: int = 1) -> int:
    """The block that cuts `size` into the fewest, most nearly equal parts of about `most`."""
    return round_up(ceil_div(size, ceil_div(size, most)), multiple)


def spaced(words: int) -> int:
    """Round a row up to an odd number of cache lines, so that rows fall in different cache sets."""
    return (ceil_div(words, _LINE_WORDS) | 1) * _LINE_WORDS


def contiguous_steps(shape: Sequence[int], last: int = 1) -> tuple[int, ...]:
    """The strides of a C-ordered array whose last stride is `last`."""
    steps = [last]
    for size in reversed(shape[1:]):
        steps.append(steps[-1] * size)
    return tuple(reversed(steps))
