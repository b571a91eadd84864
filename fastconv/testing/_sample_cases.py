"""Cases of grid sampling and of affine grids."""

import itertools
from typing import Any

import numpy as np

from fastconv._core.dtypes import FLOAT32, Array
from fastconv.testing._draw import TAILS, Draft, Drafts, Draw, draft
from fastconv.testing._memory import channels_last, planar

MODES = ("bilinear", "nearest", "bicubic")
PADDINGS = ("zeros", "border", "reflection")


def _grid(draw: Draw, values: Any) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(draw.dtype if draw.floats else FLOAT32)


def _scatter(
    draw: Draw,
    name: str,
    shape: tuple[int, ...],
    size: tuple[int, ...],
    beyond: int,
    **options: Any,
) -> Draft:
    """Sample a random image at random points, up to `beyond` pixels outside it."""
    grid = points(draw, shape[0], *size, len(size), image=shape, beyond=beyond, **options)
    return draft(name, draw.random(*shape), grid, **options)


def points(
    draw: Draw, *shape: int, image: tuple[int, ...], beyond: int, jitter: float = 1, **options: Any
) -> Array:
    lengths = np.array(image[:1:-1])
    # Nearest keeps clear of ties, which have a case of their own.
    spread = jitter * (0.3 if options.get("mode") == "nearest" else 0.5)
    whole = draw.rng.integers(-beyond, lengths + beyond, shape)
    pixels = whole + draw.rng.uniform(-spread, spread, shape)
    radius = np.maximum(lengths - options.get("align_corners", False), 1) / 2
    return _grid(draw, (pixels - (lengths - 1) / 2) / radius)


def _along_row(draw: Draw, name: str, row: Any, xs: Any, **options: Any) -> Draft:
    grid = _grid(draw, [[[(x, 0) for x in xs]]])
    return draft(name, draw._replace(rank=2).row(*row), grid, **options)


def grid_sample(draw: Draw, family: str) -> Drafts:
    if not draw.floats and draw.dtype.itemsize > 2:
        return
    yield _scatter(draw, "tiny", (1, 1, 2, 3), (1, 2), 0)
    yield _scatter(draw, "plain", (2, 3, 12, 17), (9, 11), 0)
    for rank, mode, padding, aligned in itertools.product((2, 3), MODES, PADDINGS, (False, True)):
        name = f"{rank}d_{mode}_{padding}{'_aligned' * aligned}"
        options = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
        shape, size = (2, 2, *(4, 5, 7)[-rank:]), (2, 7, 9)[-rank:]
        yield _scatter(draw, name, shape, size, 12 if padding == "reflection" else 3, **options)
    for n in TAILS:
        yield _scatter(draw, f"width_{n}", (1, 2, 5, 7), (2, n), 0)
        yield _scatter(draw, f"channels_{n}", (1, n, 3, 4), (2, 3), 0)
    for rank, mode in itertools.product((2, 3), MODES):
        shape, size = (1, 17, *(3, 4, 5)[-rank:]), (2, 2, 19)[-rank:]
        yield _scatter(draw, f"tails_{rank}d_{mode}", shape, size, 1, mode=mode)
    yield _scatter(draw, "many_tiles", (1, 1, 259, 263), (35, 131), 1)  # offsets beyond 16 bits
    yield _scatter(draw, "wide_image", (1, 1, 2, 1000), (1, 16), 0)
    x, grid = _scatter(draw, "", (2, 5, 4, 6), (3, 5), 1)[1]
    yield draft("channels_last_memory", channels_last(x), grid)
    yield draft("planar_grid", x, planar(grid))
    yield draft("empty_batch", x[:0], grid[:0])

    row = (10, 20, 30, 40)
    yield _along_row(draw, "ties", row, (-0.5, 0, 0.5), mode="nearest")
    for mode, padding in itertools.product(MODES, PADDINGS):
        name, options = f"{mode}_{padding}", {"mode": mode, "padding_mode": padding}
        yield _along_row(draw, f"edges_{name}", row, (-1, 1), **options, align_corners=True)
        yield _along_row(draw, f"one_pixel_{name}", [7], (0, 1, 5), **options, align_corners=True)
        yield _along_row(draw, f"nonfinite_{name}", row, (np.nan, np.inf, -np.inf), **options)
        if padding != "reflection":  # where the rounding of such a coordinate decides the result
            far = 6e4 if draw.dtype == np.float16 else 1e10
            yield _along_row(draw, f"far_{name}", row, (far, -far), **options)
    if draw.floats:
        yield draft("large_values", draw.large(*x.shape), grid)
        image = np.array([[[[1, np.nan, 3, 4]] * 2]]).astype(draw.dtype)
        yield draft("nan_pixel", image, _grid(draw, [[[(-0.5, 0), (0.5, 0)]]]))
        yield draft("nan_pixel_of_weight_zero", image, _grid(draw, [[[(-0.75, 0)]]]))


def affine_grid(draw: Draw, family: str) -> Drafts:
    if not draw.floats:
        return
    sizes = {
        "tiny": (1, 1, 2, 3),
        "2d": (2, 3, 5, 7),
        "3d": (2, 1, 3, 4, 6),
        "wide": (1, 1, 2, 1000),
        "many_tiles": (1, 1, 35, 131),
        "one_row": (1, 1, 1, 3),
        **{f"width_{n}": (1, 1, 2, n) for n in TAILS},
    }
    for name, size in sizes.items():
        theta = draw.random(size[0], len(size) - 2, len(size) - 1)
        yield draft(name, theta, size=size)
        yield draft(f"{name}_aligned", theta, size=size, align_corners=True)
