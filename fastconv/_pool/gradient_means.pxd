# The gradient of an average: a chunk of dy is spread along one axis after another.
#
# Tiles have their planes innermost, so that even the pass along W works on whole vectors.

from libc.string cimport memset

from fastconv._core.dtypes cimport real
from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport C, D, H, N, W
from fastconv._simd.vec cimport Vec, lanes, load, splat, store

from .axis cimport SLIDING, PoolAxis, count_at, is_kept, window_in

# Where one element of dy goes along one axis of a block, and its share for each of those cells.
ctypedef struct Spread:
    Range taps
    double share

ctypedef struct Spreading:
    const PoolAxis* axes
    const Range* chunk
    const Range* cells  # of the block
    double divisor  # or 0 for the count
    bint is_alone  # the block has no other chunk, and has not been cleared
    Spread* spreads
    char* stages[2]  # dy may lie in the first


cdef inline void spread_chunk(const Spreading* job, const real* dy, real* dx) noexcept nogil:
    """Each pass turns one axis from the chunk's outputs into the block's cells."""
    cdef const Range* chunk = job.chunk
    cdef const Range* cells = job.cells
    cdef Py_ssize_t inner = cells[N].count * cells[C].count, i
    cdef Py_ssize_t outer = chunk[D].count * chunk[H].count * chunk[W].count
    cdef const PoolAxis* along
    cdef real* target
    cdef bint is_first, overwrites
    cdef int last = D, turn = 1, axis
    while last < W and is_kept(&job.axes[last]) and chunk[last].count == cells[last].count:
        last += 1
    for axis in range(W, last - 1, -1):
        along = &job.axes[axis]
        outer //= chunk[axis].count
        for i in range(chunk[axis].count):
            job.spreads[i].taps = window_in(along, chunk[axis].first + i, cells[axis])
            if job.divisor:
                job.spreads[i].share = 1 / job.divisor if axis == W else 1
            else:
                job.spreads[i].share = 1 / max(count_at(along, chunk[axis].first + i), 1)
        target = dx if axis == last else <real*>job.stages[turn]
        is_first = axis != last or job.is_alone
        overwrites = is_first and covers_once(along, chunk[axis], cells[axis])
        if is_first and not overwrites:
            memset(target, 0, outer * cells[axis].count * inner * sizeof(real))
        spread(
            target, dy, job.spreads, outer, chunk[axis].count, cells[axis].count, inner,
            along.dilation, overwrites,
        )
        dy, turn = <const real*>target, 1 - turn
        inner *= cells[axis].count


cdef inline bint covers_once(const PoolAxis* axis, Range outputs, Range cells) noexcept nogil:
    """Whether each cell lies in exactly one of these windows."""
    if axis.spacing != SLIDING or axis.dilation > 1 or axis.kernel != axis.stride:
        return False
    cdef Py_ssize_t start = outputs.first * axis.stride - axis.begin
    return start <= cells.first and cells.first + cells.count <= start + outputs.count * axis.stride


cdef inline void spread(
    real* target, const real* source, const Spread* spreads, Py_ssize_t outer, Py_ssize_t outputs,
    Py_ssize_t cells, Py_ssize_t inner, Py_ssize_t dilation, bint overwrites,
) noexcept nogil:
    """Add an array of shape (outer, outputs, inner) to one of shape (outer, cells, inner)."""
    cdef Py_ssize_t width = lanes(source), whole = inner - inner % width, step = dilation * inner
    cdef Py_ssize_t _row, output, taps, tap, i
    cdef Vec[real] shares
    cdef real share, value
    cdef real* first
    cdef real* cell
    for _row in range(outer):
        for output in range(outputs):
            first, taps = target + spreads[output].taps.first * inner, spreads[output].taps.count
            share = <real>spreads[output].share
            for i from 0 <= i < whole by width:
                shares = load(source + i) * splat(share)
                for tap in range(taps):
                    cell = first + tap * step + i
                    store(cell, shares if overwrites else load(cell) + shares)
            for i in range(whole, inner):
                value = source[i] * share
                for tap in range(taps):
                    cell = first + tap * step + i
                    cell[0] = value if overwrites else cell[0] + value
            source += inner
        target += cells * inner
