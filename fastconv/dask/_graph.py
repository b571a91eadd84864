"""Building a task graph in which each output chunk reads one box of its inputs."""

import math
import mmap
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple, TypeAlias
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks, slices_from_chunks
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

from fastconv._core.arrays import as_array
from fastconv._core.dtypes import Array, DType
from fastconv._core.layout import Layout

# The cells that a box holds along one axis: one range, or several that are joined end to end.
Cells: TypeAlias = range | tuple[range, ...]
Sizes: TypeAlias = tuple[int, ...]

_MOST_CHUNKS = 10**8  # their tasks alone would take about 100 GB


def as_lazy(value: Any, name: str) -> da.Array:
    """Return `value` as a Dask array of a supported dtype, without reading a store or a file."""
    if type(value) in (np.ndarray, np.memmap) and _is_mapped(value):
        array = _in_views(np.asarray(value))
    elif hasattr(value, "chunks"):
        chunks = value.chunks if type(value.chunks) is tuple else "auto"
        array = da.asarray(value, chunks=chunks, asarray=False)  # which would drop a mask
    else:
        array = da.asarray(_in_c_order(as_array(value, name)))
    as_array(array._meta, name)
    if any(math.isnan(size) for size in array.shape):
        raise ValueError(f"{name} has chunks of unknown size: call {name}.compute_chunk_sizes()")
    return array


def _is_mapped(owner: Any) -> bool:
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap)


def _in_views(array: Array) -> da.Array:
    """Like ``da.from_array``, which would copy and hash all of it."""
    name, sizes = f"mapped-{uuid4().hex}", normalize_chunks("auto", array.shape, dtype=array.dtype)
    places = zip(np.ndindex(*map(len, sizes)), slices_from_chunks(sizes))
    views = {(name, *index): array[(*place, ...)] for index, place in places}
    return _from_tasks(name, views, [], sizes, array.dtype)


class _NamedGraph(HighLevelGraph):  # type: ignore[misc]
    """With query planning, Dask would otherwise name a graph by hashing all the data in it."""

    name: str

    def __dask_tokenize__(self) -> str:
        return self.name


def _from_tasks(
    name: str, tasks: dict[Any, Any], sources: list[da.Array], sizes: Any, dtype: DType
) -> da.Array:
    """Make the array whose chunks are the tasks ``(name, *index)``."""
    meta = np.empty((0,) * len(sizes), dtype)
    if not (hasattr(da, "array_expr_enabled") and da.array_expr_enabled()):
        return da.Array(
            HighLevelGraph.from_collections(name, tasks, sources), name, sizes, meta=meta
        )
    # With query planning, Dask has no public way to make an array from tasks.
    from dask.array._array_expr._collection import from_graph

    graph = _NamedGraph.from_collections(name, tasks, sources)
    graph.name = name
    keys = [(name, *index) for index in np.ndindex(*map(len, sizes))]
    return from_graph(graph, meta, sizes, keys, name.rpartition("-")[0])


def _in_c_order(argument: Any) -> Any:
    """Dask hashes an array's bytes in memory order, so a transposed one could pass for another."""
    if isinstance(argument, dict):
        return {key: _in_c_order(value) for key, value in argument.items()}
    return np.asarray(argument, order="C") if isinstance(argument, np.ndarray) else argument


def stand_in(array: da.Array) -> Array:
    """Zeros of the same shape and dtype that take no memory, for the in-memory checks."""
    return np.broadcast_to(np.zeros((), array.dtype.newbyteorder("=")), array.shape)


class Axes(NamedTuple):
    """Something about each axis of an array, by the axis's role."""

    batch: Any
    channels: Any
    spatial: tuple[Any, ...]

    @classmethod
    def of(cls, layout: Layout, entries: Sequence[Any], missing: Any) -> "Axes":
        """Sort entries that are in the array's order. An axis that it lacks gets `missing`."""
        absent = [missing] * (len(layout.spatial) + 2 - len(entries))
        if layout.channels_last and len(absent) < 2:
            batch, *spatial, channels = *absent, *entries
        else:
            batch, channels, *spatial = *absent, *entries
        return cls(batch, channels, tuple(spatial))

    def ordered(self, layout: Layout) -> tuple[Any, ...]:
        """Put the entries in the array's order, without the axes that it lacks."""
        if len(layout.shape) == len(self.spatial):
            return self.spatial
        if layout.channels_last:
            return (self.batch, *self.spatial, self.channels)[-len(layout.shape) :]
        return (self.batch, self.channels, *self.spatial)[-len(layout.shape) :]


def chunks_of(x: da.Array, layout: Layout) -> Axes:
    return Axes.of(layout, x.chunks, missing=(1,))


def sizes_between(cuts: Sequence[int], step: int, length: int) -> Sizes:
    """Cut an axis at whichever of `cuts` lie inside it, and at every `step` after the last."""
    last = max(cuts, default=0)
    _check_count((length - last) // step)
    inside = {cut for cut in (*cuts, *range(last, length, step)) if 0 < cut < length}
    return tuple(stop - start for start, stop in pairwise([0, *sorted(inside), length]))


def check_size(shape: Sizes, dtype: DType) -> None:
    """Refuse a result that NumPy could not even describe."""
    if math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise MemoryError(f"a result of shape {shape} cannot fit in memory")


def _check_count(chunks: int) -> None:
    if chunks > _MOST_CHUNKS:
        raise MemoryError(f"the tasks for {chunks:,} chunks of a result cannot fit in memory")


class Graph:
    """The tasks of one operation. `arguments` must tell it from every other."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._function = function.__name__
        self._token = tokenize(self._function, *map(_in_c_order, arguments))
        self._tasks: dict[Any, Any] = {}
        self._sources: dict[str, tuple[da.Array, str, list[list[int]]]] = {}

    def read(self, array: da.Array, box: Sequence[Cells] | None = None) -> tuple[Any, ...]:
        """Return an argument for a task: a box of `array`, by default all of it, in memory."""
        if array.name not in self._sources:
            edges = [[0, *accumulate(sizes)] for sizes in array.chunks]
            # With query planning, a chunk's key may not hold the array's own name.
            self._sources[array.name] = array, next(flatten(array.__dask_keys__()))[0], edges
        _, name, edges = self._sources[array.name]
        box = [range(size) for size in array.shape] if box is None else box
        axes = [list(_overlaps(*axis)) for axis in zip(edges, box)]
        lengths = [[stop - start for _, start, stop in overlaps] for overlaps in axes]
        pieces = [self._piece(array, name, overlaps) for overlaps in product(*axes)]
        return partial(_join, lengths, array.dtype), pieces

    def _piece(self, array: da.Array, name: str, overlaps: Sequence[tuple[int, int, int]]) -> Any:
        """Cut a chunk in a task of its own, so that only a halo travels between workers."""
        chunk = (name, *(index for index, _, _ in overlaps))
        if all(b - a == sizes[index] for sizes, (index, a, b) in zip(array.chunks, overlaps)):
            return chunk
        source = list(self._sources).index(array.name)
        key = (
            f"piece-{self._function}-{self._token}",
            source,
            *(number for axis in overlaps for number in axis),
        )
        self._tasks[key] = partial(_cut, [slice(a, b) for _, a, b in overlaps]), chunk
        return key

    def result(
        self, layout: Layout, chunks: Axes, dtype: DType, task: Callable[[Axes], tuple[Any, ...]]
    ) -> da.Array:
        """Make the array whose chunks `task` describes, given the range that each axis covers."""
        sizes = chunks.ordered(layout)
        check_size(tuple(map(sum, sizes)), dtype)
        _check_count(math.prod(map(len, sizes)))
        name = f"{self._function}-{tokenize(self._token, sizes)}"
        spans = [[range(*pair) for pair in pairwise(accumulate(s, initial=0))] for s in sizes]
        for index, box in zip(np.ndindex(*map(len, sizes)), product(*spans)):
            if all(box):
                self._tasks[(name, *index)] = task(Axes.of(layout, box, missing=range(1)))
            else:
                self._tasks[(name, *index)] = (partial(np.empty, [*map(len, box)], dtype),)
        sources = [array for array, _, _ in self._sources.values()]
        return _from_tasks(name, self._tasks, sources, sizes, dtype)


def _overlaps(edges: list[int], cells: Cells) -> Iterator[tuple[int, int, int]]:
    """Find the chunks that hold `cells`: each one's index, and the start and stop within it."""
    for span in (cells,) if isinstance(cells, range) else cells:
        start = span.start
        while start < span.stop:
            index = bisect_right(edges, start) - 1
            stop = min(span.stop, edges[index + 1])
            yield index, start - edges[index], stop - edges[index]
            start = stop


def _cut(slices: list[slice], chunk: Array) -> Array:
    return chunk[tuple(slices)].copy()  # a view would keep the whole chunk alive


def _join(lengths: list[list[int]], dtype: DType, pieces: list[Array]) -> Array:
    pieces = [as_array(piece, "a chunk") for piece in pieces]  # which may turn out to be masked
    if len(pieces) == 1:
        return pieces[0]
    joined = np.empty([sum(axis) for axis in lengths], dtype)
    places = [[slice(*pair) for pair in pairwise(accumulate(axis, initial=0))] for axis in lengths]
    for place, piece in zip(product(*places), pieces):
        joined[place] = piece
    return joined
