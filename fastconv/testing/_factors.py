"""What selects a kernel's fast paths and puts seams in them, as factors for a covering design.

A fault may need several at once: a 3 x 3 window, channels that fill a vector, and a row of over one
tile. An exported case keeps its id, so other factors need other labels.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastconv.testing import _memory
from fastconv.testing._design import Factors, Row, covering
from fastconv.testing._draw import LAUNCH_LIMIT, MIX, Draw

Sizes = tuple[int, ...]

EITHER = (False, True)
AXES = ("depth", "height", "width")
ANY_AXIS = (0, 1, 2, 3, 4, 5)  # modulo the rank

_VECTORS = (8, 16, 24), (16, 32, 48), (64, 128, 256)
_TAILS = (15, 17, 31, 33), (63, 65, 127, 129, 255, 257), range(34, 128), range(130, 600)
_USUAL_LENGTHS = (range(2, 8), range(9, 32), *_VECTORS, *_TAILS)
_LONG = (512, 1024, 2048, 4096), range(1025, 9000), range(LAUNCH_LIMIT + 2, LAUNCH_LIMIT + 99)
LENGTHS = (1, *_USUAL_LENGTHS, *_LONG)
CHANNELS = (
    *(1, 3, (2, 4), range(5, 32)),
    *((8, 16), 32, (32, 64), (64, 128), (256, 512), (12, 20, 24, 40, 48, 72, 96, 160)),
    *((17, 33, 65, 129, 257), range(34, 300), range(513, 1100)),
)
USUAL_BATCHES = (1, 1, 1, 2, 2, (3, 4), range(4, 10), (16, 17, 32, 33, 64, 65))
BATCHES = (*USUAL_BATCHES, (130, 257, 300, LAUNCH_LIMIT + 2))

SLICES = (_memory.sliced, _memory.stepped, _memory.shifted, _memory.pitched, _memory.narrowed)
USUAL_LAYOUTS = (np.asarray, _memory.channels_last)
IMAGE_LAYOUTS = (
    *USUAL_LAYOUTS * 4,
    *SLICES,
    (_memory.expanded, _memory.flipped),
    (_memory.sliced_channels_last, _memory.pitched_channels_last, _memory.transposed),
)
MATRIX_LAYOUTS = (
    *(np.asarray, _memory.transposed) * 3,
    *SLICES,
    (_memory.expanded, _memory.flipped),
    (_memory.sliced_transposed, _memory.pitched_transposed),
)

_ROWS = 100  # of a design whose weight is 1


def mixed(
    draw: Draw,
    name: str,
    weight: float,
    cost: Callable[[Row], Any],
    sizes: Factors,
    others: Factors,
    usual: Factors,
    special: Factors | None = None,
) -> Iterator[tuple[str, Row]]:
    """Cross all the levels, and then only the `usual` ones, for which most fast paths are written.

    A third and smaller design takes the `special` levels, for which kernels change their algorithm.
    Each dtype has designs of its own, so together they reach further.
    """
    usual = {"batch": USUAL_BATCHES, "layout": USUAL_LAYOUTS} | usual
    if draw.rank > 1:
        usual |= {size: _USUAL_LENGTHS for size in sizes if size.endswith(AXES)}
    others = {"is_square": (False, False, False, False, True)} | others
    designs = [("any", {}, weight), ("usual", usual, weight)]
    if special:
        designs.append(("special", usual | special, weight / 5))
    for kind, fewer, share in designs:
        parts = [{key: fewer.get(key, part[key]) for key in part} for part in (sizes, others)]
        seed = f"{name} {draw.rank} {draw.dtype.name} {kind}"
        for number, row in enumerate(covering(seed, round(share * _ROWS), cost, *parts)):
            yield f"{MIX}{draw.rank or 2}d_{kind}_{number}_{row.values.__name__}", row


def image_sizes(rank: int) -> Factors:
    return {"batch": BATCHES, "channels": CHANNELS} | dict.fromkeys(AXES[-rank:], LENGTHS)


def plane(row: Row, rank: int, prefix: str = "") -> Any:
    lengths = [getattr(row, prefix + axis) for axis in AXES[-rank:]]
    return tuple(either(row.is_square, lengths[-1], length) for length in lengths)


def either(condition: Any, first: Any, second: Any) -> Any:
    """`np.where`, but Python's integers stay so. A row's fields may be either."""
    return second + condition * (first - second)


def values(draw: Draw, usual: Any, nonfinite: Any = Draw.nonfinite) -> tuple[Any, ...]:
    rare = nonfinite, Draw.subnormal if draw.keeps_subnormals else Draw.offset
    ends = rare if draw.floats else (Draw.extreme, Draw.extreme)
    return (usual, usual, usual, usual, Draw.whole, Draw.sparse, Draw.negative, *ends)


def unless_default(**options: tuple[Any, Any]) -> dict[str, Any]:
    """Each option comes with its default. Left out, it need not be known to the backend."""
    return {name: value for name, (value, default) in options.items() if value != default}
