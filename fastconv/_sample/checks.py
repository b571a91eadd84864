"""Checks of a sampling call's shapes, dtypes and options.

They would take most of the time of a tiny call, so their results are cached.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from fastconv._core.arguments import as_flag, per_axis
from fastconv._core.arrays import as_array
from fastconv._core.dtypes import FLOAT64, Array, DType, native, type_code
from fastconv._core.layout import Axes, Layout, layout_of
from fastconv._sample.fill import Fill, check_fill
from fastconv._sample.options import Options, check_options

Shape = tuple[int, ...]

# The canonical axes of a grid, by its rank and its number of axes.
GRID_AXES = {
    (2, 3): (None, 2, None, 0, 1),
    (2, 4): (0, 3, None, 1, 2),
    (3, 4): (None, 3, 0, 1, 2),
    (3, 5): (0, 4, 1, 2, 3),
}
_VOLUME_HINT = "; the 3 by 3 matrix of a volume needs its offsets as a fourth column"


class CheckedCall(NamedTuple):
    layout: Layout  # of x
    result_layout: Layout
    dtype: DType  # of the result
    is_flow: bool
    blends_fill: bool
    zero_fill: Fill  # the default
    # The type codes of x, the grid and theta, the rank, and `Options.codes`.
    codes: tuple[int, ...]


@lru_cache(maxsize=256, typed=True)
def check_grid_call(
    shape: Shape, dtype: DType, grid: Shape, grid_dtype: DType, channels_last: Any, *given: Any
) -> tuple[CheckedCall, Axes]:
    """Check a call of `grid_sample`, and find the grid's axes. `given` are the `Options`."""
    options, codes = _check_options(*given)
    rank = grid[-1] if grid else 0
    if (rank, len(grid)) not in GRID_AXES:
        raise ValueError(
            f"grid has shape {grid}, but must be ([N,] H, W, 2) or ([N,] D, H, W, 3), with "
            f"(x, y[, z]) on the last axis{_grid_hint(grid)}"
        )
    layout = layout_of(shape, rank, channels_last)
    check_batch(grid, rank + 1, "grid", layout.batch)
    codes = (type_code(dtype), type_code(grid_dtype), type_code(FLOAT64), rank, *codes)
    call = _check_image(layout, dtype, grid[-1 - rank : -1], options, codes)
    return call, GRID_AXES[rank, len(grid)]


@lru_cache(maxsize=256, typed=True)
def check_affine_call(
    shape: Shape,
    dtype: DType,
    theta: Shape,
    theta_dtype: DType,
    size: Any,
    channels_last: Any,
    *given: Any,
) -> CheckedCall:
    """Check a call of `affine_sample`, whose `size` has been frozen."""
    options, codes = _check_options(*given)
    if options.units == "flow":
        raise ValueError(
            "units must be 'normalized' or 'pixels' for an affine map, got 'flow': add the "
            "identity to theta, and pass units='pixels'"
        )
    rank = theta[-1] - 1
    layout = layout_of(shape, rank, channels_last)
    cells = layout.spatial if size is None else spatial_size(size, rank)
    check_batch(theta, 2, "theta", layout.batch)
    codes = (type_code(dtype), 0, type_code(theta_dtype), rank, *codes)
    return _check_image(layout, dtype, cells, options, codes)


@lru_cache(typed=True)
def _check_options(*given: Any) -> tuple[Options, tuple[int, ...]]:
    options = check_options(*given)
    return options, options.codes()


def _check_image(
    layout: Layout, dtype: DType, size: Shape, options: Options, codes: tuple[int, ...]
) -> CheckedCall:
    blends, result_layout = options.mode != "nearest", layout.resized(size)
    if blends and dtype.kind == "b":
        raise TypeError(
            f"x has dtype bool, which mode={options.mode!r} cannot blend: pass mode='nearest', "
            "or cast it, as in x.astype(np.float32)"
        )
    if 0 in layout.spatial and 0 not in result_layout.shape:
        raise ValueError(f"x has shape {layout.shape}, so there are no pixels to sample")
    is_flow, blends_fill = options.units == "flow", blends and options.padding_mode == "zeros"
    dtype = native(dtype)
    zero_fill = check_fill(0, layout, dtype)
    return CheckedCall(layout, result_layout, dtype, is_flow, blends_fill, zero_fill, codes)


def as_theta(value: Any) -> Array:
    theta = as_array(value, "theta")
    if theta.ndim not in (2, 3) or theta.shape[-2:] not in ((2, 3), (3, 3), (3, 4), (4, 4)):
        raise ValueError(
            f"theta has shape {theta.shape}, but must be ([N,] 2, 3) for an image or "
            "([N,] 3, 4) for a volume, with one more row for a homography"
        )
    return theta


def check_batch(shape: Shape, ndim: int, name: str, batch: int) -> None:
    """An array with more than `ndim` axes has one entry for each image, or one for all."""
    if len(shape) > ndim and shape[0] not in (1, batch):
        raise ValueError(
            f"{name} has a batch of {shape[0]}, but the images are a batch of {batch}: pass one "
            "for each image, or one for all"
        )


@lru_cache
def spatial_size(size: Any, rank: int) -> Shape:
    """Check a size that has been frozen."""
    if isinstance(size, tuple) and len(size) not in (1, rank):
        raise ValueError(
            f"size must be the output's ({', '.join('DHW'[-rank:])}), since theta has {rank + 1} "
            f"columns, got {size}{_VOLUME_HINT * (len(size) == rank + 1 == 3)}"
        )
    return per_axis(size, "size", rank, 0)


def explain_options(channels_last: Any, *given: Any) -> None:
    """Name the option, if there is one, that a cache refused because it has no hash."""
    check_options(*given)
    as_flag(channels_last, "channels_last")


def _grid_hint(shape: Shape) -> str:
    if shape[-1:] == (2,) and len(shape) == 2:
        return "; pass a list of points as points[None]"
    if shape[-1:] == (3,) and len(shape) == 2:
        return "; pass a list of points in a volume as points[None, None]"
    for axis in (1, 0):
        rank = len(shape) - 1 - axis
        if rank in (2, 3) and shape[axis] == rank:
            return (
                f"; if they are on axis {axis}, pass np.moveaxis(grid, {axis}, -1), and add "
                "[..., ::-1] if x comes last, as from np.indices"
            )
    if shape[-1:] == (3,) and len(shape) == 3:
        return "; pass a list of points for each volume as points[:, None, None]"
    return ""
