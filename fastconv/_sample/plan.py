"""From sampling's options and shapes to the plan that its kernel follows."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import DType, is_float, specialise, type_code
from fastconv._core.isa import get_isa, kernels
from fastconv._layout import Layout
from fastconv._sample.options import PADDINGS, TAPS, Options
from fastconv._sizes import even_block

_kernel = kernels("sample")

_QUICK_LENGTH = 2**19  # REACH in sample_inside.pxd
_PIXELS_PER_POINT = 64  # with more, giving an image margins costs more than vectors save

# Long rows stream well from memory. At most MAX_BAND_WIDTH in sample_job.pxd.
_BAND_WIDTH = 512 if get_isa() == "avx512" else 2048
_BANDS = 32  # to share out; rows are cut shorter for that
_BAND_HEIGHT = 4  # with fewer rows, the prefetches for a rotation come too late
_BAND_POINTS = 512  # at least, to repay a band's set-up
_MOST_BAND_POINTS = 4096  # so that their weights stay in cache
_BAND_CHANNELS = 32  # more are cut into more bands, so that a small image feeds every thread


class Plan(NamedTuple):
    result: Layout
    carrier: DType  # what the kernel takes the image for
    planes: int
    margin: int  # elements that the kernel may read before and after the image
    kernel: Any
    sampler: Any
    nanoseconds: float


@lru_cache(maxsize=256)
def plan_sampling(
    layout: Layout,
    dtype: DType,
    size: tuple[int, ...],
    grid_dtype: DType | None,
    planar_grid: bool,
    options: Options,
) -> Plan:
    """Plan sampling at `size` points. Without a grid, they come from a matrix."""
    taps, rank = TAPS[options.mode], len(size)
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
        return Plan(result, carrier, planes, 0, kernel, None, 0)
    if 0 in layout.spatial:
        raise ValueError(f"x has shape {layout.shape}, so there are no pixels to sample")
    if math.prod(result.shape) * dtype.itemsize >= 2**63:
        raise MemoryError(f"a result of shape {result.shape} cannot fit in memory")

    width, height, depth = layout.volume[::-1]
    needs_cells = grid_dtype is None or options.units == "flow"
    vectorised, margin = _access(dtype, taps, fields, layout.volume, math.prod(size))
    in_double = taps > 1 and dtype.itemsize >= 4 and dtype != np.float32
    cells, band_width, band_height = _banding(layout.batch, size, fields, in_double, needs_cells)
    wide_offsets = math.prod(layout.spatial) * fields >= 2**31
    if wide_offsets:  # a band's points count from one origin, so they must stay close
        band_width, band_height = min(band_width, 64), min(band_height, _BAND_HEIGHT)
    lengths = layout.spatial + (size if needs_cells else ())
    coordinates = 1 if planar_grid else rank  # that lie side by side
    sampler = _kernel.Sampler({
        "rank": rank,
        "taps": taps,
        "padding": PADDINGS.index(options.padding_mode),
        "grid_type": 0 if grid_dtype is None else type_code(grid_dtype),
        "align_corners": options.align_corners,
        "ties_away": options.ties == "away",
        "nonfinite_to_centre": options.nonfinite == "center" and options.padding_mode == "border",
        "is_float": is_float(dtype),
        "in_double": in_double,
        "vectorised": vectorised,
        "splits": vectorised and max(lengths) <= _QUICK_LENGTH and not wide_offsets,
        "wide_offsets": wide_offsets,
        "element_bytes": dtype.itemsize,
        "point_bytes": 0 if grid_dtype is None else grid_dtype.itemsize * coordinates,
        "grid_plane": math.prod(size) * planar_grid,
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
        "band_planes": even_block(planes, _BAND_CHANNELS),
    })  # fmt: skip
    per_point = 0.5 + layout.channels * taps**rank * (0.1 if vectorised else 3)
    points = layout.batch * math.prod(size)
    return Plan(result, carrier, planes, margin, kernel, sampler, points * per_point)


def _access(
    dtype: DType, taps: int, fields: int, volume: tuple[int, ...], points: int
) -> tuple[bool, int]:
    """Tell whether vectors can read the taps, and what margin the image needs for that."""
    if taps == 1:
        return True, 0
    if dtype.itemsize == 8 and not is_float(dtype):
        return False, 0
    # A row of taps is one load. If it is not whole words, the load needs another row to spill into.
    _, height, width = volume
    if width >= taps and (height > 1 or fields > 4 or taps * fields * dtype.itemsize % 4 == 0):
        return True, 0
    margin = taps * fields + 2  # the load takes up to two more
    return (True, margin) if math.prod(volume) <= _PIXELS_PER_POINT * points else (False, 0)


def _banding(
    batch: int, size: tuple[int, ...], fields: int, in_double: bool, needs_cells: bool
) -> tuple[tuple[int, ...], int, int]:
    """Return the output's width, height and depth as the kernel sees them, and a band's shape."""
    shrink = (fields // _BAND_CHANNELS).bit_length()
    points = max(_BAND_POINTS >> shrink, 16)
    if size[-1] * _BAND_HEIGHT <= points and not needs_cells:
        # Short rows would leave lanes idle, and a grid's points are just as well one long row.
        size = (1, math.prod(size))
    cells = (*size[::-1], 1)[:3]
    widest = min(max(batch * math.prod(size) // _BANDS, _BAND_POINTS), _BAND_WIDTH)
    width = even_block(cells[0], max(widest >> shrink >> in_double, 16), multiple=16)
    height = min(max(points // width, _BAND_HEIGHT), (_MOST_BAND_POINTS >> in_double) // width)
    return cells, width, min(height, cells[1])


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
