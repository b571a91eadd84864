"""The graph of a lazy pooling."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

import fastconv
from fastconv._core.arguments import as_flag, freeze
from fastconv._core.dtypes import Array
from fastconv._core.layout import layout_of
from fastconv._core.windows import forward_windows
from fastconv.dask._graph import Axes, Graph, as_lazy, chunks_of
from fastconv.dask._halos import forward_halo, output_chunks

_Window = tuple[Any, ...]  # kernel_size, stride, padding, dilation and ceil_mode


def extreme_pool(
    kind: str,
    rank: int,
    x: Any,
    window: _Window,
    return_indices: Any,
    ignore_nan: Any,
    channels_last: Any,
) -> Any:
    return_indices = as_flag(return_indices, "return_indices")
    options = {"return_indices": return_indices, "ignore_nan": ignore_nan}
    pooled = _pool(f"{kind}_pool{rank}d", rank, x, window, channels_last, options)
    if not return_indices:
        return pooled
    return tuple(
        pooled.map_blocks(_field, name, meta=pooled._meta[name]) for name in pooled.dtype.names
    )


def avg_pool(
    rank: int, x: Any, window: _Window, count_pad: Any, divisor: Any, ignore_nan: Any, last: Any
) -> da.Array:
    options = {
        "count_include_pad": count_pad,
        "divisor_override": divisor,
        "ignore_nan": ignore_nan,
    }
    return _pool(f"avg_pool{rank}d", rank, x, window, last, options)


def _pool(
    name: str, rank: int, x: Any, window: _Window, channels_last: Any, options: Any
) -> da.Array:
    """With indices, the result is a record array, so that one task gives both of its fields."""
    function, x = getattr(fastconv, name), as_lazy(x, "x")
    function(np.zeros((1,) * rank, x.dtype), 1, **options)  # checks the dtype and the options
    layout = layout_of(x.shape, rank, channels_last)
    names = ("kernel_size", "stride", "padding", "dilation")
    kernel_size, stride, padding, dilation = map(freeze, window, names)
    stride = kernel_size if stride in (None, ()) else stride
    windows = forward_windows(layout, kernel_size, stride, padding, dilation, window[-1])
    options = options | {
        "kernel_size": [axis.kernel for axis in windows],
        "stride": [axis.stride for axis in windows],
        "dilation": [axis.dilation for axis in windows],
        "ceil_mode": "full",
        "channels_last": layout.channels_last,
    }
    graph = Graph(function, x, [tuple(axis) for axis in windows], options)
    dtype, with_indices = x.dtype.newbyteorder("="), options.get("return_indices")

    def task(outputs: Axes) -> tuple[Any, ...]:
        halos = list(map(forward_halo, outputs.spatial, windows))
        box = outputs._replace(spatial=tuple(halo.cells for halo in halos))
        pool = partial(function, padding=[(halo.begin, halo.end) for halo in halos], **options)
        if with_indices:
            pool = partial(_with_global_indices, pool, box.spatial, layout.spatial)
        return pool, graph.read(x, box.ordered(layout))

    chunks = chunks_of(x, layout)
    chunks = chunks._replace(spatial=tuple(map(output_chunks, chunks.spatial, windows)))
    return graph.result(layout, chunks, _record(dtype) if with_indices else dtype, task)


def _record(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype([("values", dtype), ("indices", np.int64)])


def _field(pairs: Array, name: str) -> Array:
    return pairs[name].copy()


def _with_global_indices(
    pool: Callable[[Array], Any], box: tuple[range, ...], plane: tuple[int, ...], x: Array
) -> Array:
    values, indices = pool(x)
    found = indices >= 0  # a window with no data keeps its -1
    cells = np.unravel_index(indices[found], tuple(map(len, box)))
    for local, span in zip(cells, box):
        local += span.start
    indices[found] = np.ravel_multi_index(cells, plane)
    pairs = np.empty(values.shape, _record(values.dtype))
    pairs["values"], pairs["indices"] = values, indices
    return pairs
