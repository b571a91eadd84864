"""From sampling's options and shapes to the plan that its kernel follows."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastconv._arguments import as_choice, as_flag
from fastconv._dtypes import Array, DType, as_storage, is_float, specialise, type_code
from fastconv._isa import kernels
from fastconv._layout import Layout, channels_hint

_kernel = kernels("sample")

_TAPS = {"bilinear": 2, "nearest": 1, "bicubic": 4}
_PADDINGS = ("zeros", "border", "reflection", "circular")  # as in sample_job.pxd

_QUICK_LENGTH = 2**20  # FIXED_ONE in sample_inside.pxd

_BAND_WIDTH = 512  # long rows stream well from memory
_BAND_HEIGHT = 4  # but with fewer rows, the prefetches for a rotation come too late
_BAND_POINTS = 512  # at least, to repay a band's set-up
_BAND_CHANNELS = 32  # more are cut into more bands, so that a small image feeds every thread


class Options(NamedTuple):
    """The options that `grid_sample` and `affine_sample` share, checked."""

    mode: str
    padding_mode: str
    align_corners: bool
    units: str
    ties: str
    nonfinite: str


def check_options(
    mode: Any, padding_mode: Any, align_corners: Any, units: Any, ties: Any, nonfinite: Any
) -> Options:
    return Options(
        as_choice(mode, "mode", _TAPS),
        as_choice(padding_mode, "padding_mode", _PADDINGS),
        as_flag(align_corners, "align_corners"),
        as_choice(units, "units", ("normalized", "pixels", "flow")),
        as_choice(ties, "ties", ("even", "away")),
        as_choice(nonfinite, "nonfinite", ("propagate", "center")),
    )


class Plan(NamedTuple):
    result: Layout
    carrier: DType  # what the kernel takes the image for
    planes: int
    kernel: Any
    sampler: Any
    nanoseconds: float


@lru_cache(maxsize=256)
def plan_sampling(
    layout: Layout, dtype: DType, size: tuple[int, ...], grid_dtype: DType | None, options: Options
) -> Plan:
    """Plan sampling at `size` points. Without a grid, they come from a matrix."""
    taps, rank = _TAPS[options.mode], len(size)
    if dtype.kind == "b" and taps > 1:
        raise TypeError(
            f"x has dtype bool, which mode={options.mode!r} cannot blend: pass mode='nearest', "
            "or cast it, as in x.astype(np.float32)"
        )
    result = layout.resized(size)
    fields = layout.channels if layout.interleaved else 1
    planes = 1 if layout.interleaved else layout.channels
    carrier = np.dtype(f"u{dtype.itemsize}") if taps == 1 else dtype
    kernel = specialise(_kernel.sample, carrier)
    if 0 in result.shape:
        return Plan(result, carrier, planes, kernel, None, 0)
    if 0 in layout.spatial:
        raise ValueError(f"x has shape {layout.shape}, so there are no pixels to sample")
    if math.prod(result.shape) * dtype.itemsize >= 2**63:
        raise MemoryError(f"a result of shape {result.shape} cannot fit in memory")

    width, height, depth = layout.volume[::-1]
    needs_cells = grid_dtype is None or options.units == "flow"
    vectorised = _is_vectorised(dtype, taps, fields, width, height)
    in_double = taps > 1 and dtype.itemsize >= 4 and dtype != np.float32
    cells, band_width, band_height = _banding(size, fields, in_double, needs_cells)
    wide_offsets = math.prod(layout.spatial) * fields >= 2**31
    lengths = layout.spatial + (size if needs_cells else ())
    suits_quick_way = min(layout.spatial) >= taps and max(lengths) <= _QUICK_LENGTH
    sampler = _kernel.Sampler({
        "rank": rank,
        "taps": taps,
        "padding": _PADDINGS.index(options.padding_mode),
        "grid_type": 0 if grid_dtype is None else type_code(grid_dtype),
        "align_corners": options.align_corners,
        "ties_away": options.ties == "away",
        "nonfinite_to_centre": options.nonfinite == "center" and options.padding_mode == "border",
        "is_float": is_float(dtype),
        "in_double": in_double,
        "vectorised": vectorised,
        "quick": suits_quick_way and vectorised and not in_double and not wide_offsets,
        "wide_offsets": wide_offsets,
        "element_bytes": dtype.itemsize,
        "point_bytes": 0 if grid_dtype is None else rank * grid_dtype.itemsize,
        "source_plane": math.prod(layout.spatial) * fields,
        "target_plane": math.prod(size) * fields,
        "channels": layout.channels,
        "fields": fields,
        "length": (width, height, depth),
        "stride": (fields, fields * width, fields * width * height),
        "size": cells,
        "frame": frames(layout.spatial, size, options.align_corners, options.units),
        "band_width": band_width,
        "band_height": band_height,
        "band_planes": _even_share(planes, _BAND_CHANNELS),
    })  # fmt: skip
    per_point = 0.5 + layout.channels * taps**rank * (0.1 if vectorised else 3)
    points = layout.batch * math.prod(size)
    return Plan(result, carrier, planes, kernel, sampler, points * per_point)


def _is_vectorised(dtype: DType, taps: int, fields: int, width: int, height: int) -> bool:
    if taps == 1:
        return True
    if dtype.itemsize == 8 and not is_float(dtype):
        return False
    # A row of taps is one load. If it is not whole words, the load needs another row to spill into.
    return width >= taps and (height > 1 or fields > 4 or taps * fields * dtype.itemsize % 4 == 0)


def _banding(
    size: tuple[int, ...], fields: int, in_double: bool, needs_cells: bool
) -> tuple[tuple[int, ...], int, int]:
    """Return the output's width, height and depth as the kernel sees them, and a band's shape."""
    shrink = (fields // _BAND_CHANNELS).bit_length()
    points = max(_BAND_POINTS >> shrink, 16)
    if size[-1] * _BAND_HEIGHT <= points and not needs_cells:
        # Short rows would leave lanes idle, and a grid's points are just as well one long row.
        size = (1, math.prod(size))
    cells = (*size[::-1], 1)[:3]
    width = _even_share(cells[0], max(_BAND_WIDTH >> shrink >> in_double, 16), multiple=16)
    return cells, width, min(max(points // width, _BAND_HEIGHT), cells[1])


def _even_share(total: int, most: int, multiple: int = 1) -> int:
    """Return the size of the fewest, equal parts of at most `most` that cover `total`."""
    parts = -(-total // most)
    return -(-total // (parts * multiple)) * multiple


def frames(
    lengths: tuple[int, ...], size: tuple[int, ...], align_corners: bool, units: str
) -> list[dict[str, float]]:
    """Describe the coordinates of an image and of the output, for x, y and z."""
    plain = {"scale": 1.0, "centre": 0.0, "output_scale": 1.0, "output_centre": 0.0}
    normalised = [
        {
            "scale": (length - align_corners) / 2,
            "centre": (length - 1) / 2,
            "output_scale": max(cells - align_corners, 1) / 2,
            "output_centre": (cells - 1) / 2,
        }
        for length, cells in zip(lengths[::-1], size[::-1])
    ]
    return [*normalised, plain][:3] if units == "normalized" else [plain] * 3


def fill_table(fill: Any, layout: Layout, dtype: DType, carrier: DType) -> Array:
    """Return each channel's fill and, below it, its value at an undefined point."""
    if type(fill) is int and layout.channels <= 4096:
        return _cached_fill_table(fill, layout.channels, dtype, carrier)
    values = _fill_values(fill, dtype)
    if values.shape not in ((), (1,), (layout.channels,)):
        hint = channels_hint(layout, len(values))
        raise ValueError(
            f"fill has shape {values.shape}, but must be a number or one for each of the "
            f"{layout.channels} channels of x{hint}"
        )
    return _tabulate(values, layout.channels, carrier)


@lru_cache(maxsize=64)
def _cached_fill_table(fill: int, channels: int, dtype: DType, carrier: DType) -> Array:
    return _tabulate(_fill_values(fill, dtype), channels, carrier)


def _tabulate(values: Array, channels: int, carrier: DType) -> Array:
    table = np.empty((2, channels), values.dtype)
    table[0] = values
    table[1] = np.nan if is_float(values.dtype) else values
    return as_storage(table.view(carrier))


def _fill_values(fill: Any, dtype: DType) -> Array:
    """Convert `fill` to `dtype`. Floats may round; nothing may overflow or be truncated."""
    given = np.asarray(fill, object)  # keeps 64-bit integers exact, also beside floats
    numbers = [item.item() if isinstance(item, np.generic) else item for item in given.flat]
    if not all(isinstance(number, int | float) for number in numbers):
        raise TypeError(f"fill must be a real number, or one for each channel, got {fill!r}")
    try:
        with np.errstate(over="ignore"):
            values = np.array(numbers, np.float64 if is_float(dtype) else dtype).astype(dtype)
        if is_float(dtype):
            fits = np.isfinite(values).tolist() == [math.isfinite(number) for number in numbers]
        else:
            fits = values.tolist() == numbers
    except (OverflowError, ValueError):
        fits = False
    if not fits:
        raise ValueError(
            f"x has dtype {dtype}, which cannot hold fill={fill!r}: choose another fill, or cast x"
        )
    return values.reshape(given.shape)
