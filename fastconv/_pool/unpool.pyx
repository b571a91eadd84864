"""The inverse of max pooling: zeros, with each value back at its index.

A task owns a part of the result. It clears that, and then goes through the values of its planes in
the order of their own indices, so that of two with one index the last stays.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from fastconv._core cimport dtypes
from fastconv._shared.box cimport (
    Box, Cursor, add_axis, advance, clear, simplify, sort_key, start_cursor
)
from fastconv._shared.convert cimport read_box
from fastconv._shared.handover cimport tensor_of
from fastconv._shared.move cimport move_box
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport Range, ceil_div, even_block, magnitude, take_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Tensor, narrow, swap_axes

cdef extern from * nogil:
    ctypedef unsigned long long uint128_t "unsigned __int128"
    uint64_t reverse_bytes "__builtin_bswap64"(uint64_t bits)

cdef enum:
    TASK_BYTES = 64 << 10  # of the result, unless one plane is larger
    STAGED_INDICES = 2048
    BYTES_PER_NANOSECOND = 20  # cleared, in about the time that one value is scattered

ctypedef struct Unpooling:
    Tensor x, indices, out
    Py_ssize_t block[AXES]  # of the result
    int cut_axis  # the outermost spatial axis of the result, along which tasks may share a plane
    bint interleaved  # the result's channels lie together
    bint converts  # values change their byte order, or are bools
    # An index is turned into its row and its depth by these reciprocals, in units of 2^-64, and
    # each of the three adds to the offset.
    uint64_t per_row, per_depth
    Py_ssize_t depth_cells, index_stride, row_stride, depth_stride

# Some pixels of values, with their indices, and the plane that they go to.
ctypedef struct Scatter:
    const char* values
    const char* indices
    char* plane
    Py_ssize_t pixels, channels
    Py_ssize_t index_strides[2]  # from pixel to pixel, and from channel to channel
    Range owned  # the indices that this task may write


def unpool(
    const uint8_t[:, :, :, :, :] x, int x_type,
    const uint8_t[:, :, :, :, :] indices, int indices_type,
    const uint8_t[:, :, :, :, :] out, int out_type,
):
    """Scatter `x` into `out`. Neither is empty, and an index outside the plane is skipped."""
    cdef Unpooling job
    job.x, job.indices = tensor_of(x, x_type), tensor_of(indices, indices_type)
    job.out = tensor_of(out, out_type)
    take_batch_as_channels(&job)
    join_rows(&job.x, &job.indices)
    plan_offsets(&job)
    cdef double out_bytes = elements_in(&job.out) * job.out.format.size
    cdef Team team = team_for(elements_in(&job.x) + out_bytes / BYTES_PER_NANOSECOND)
    run_tasks(team, unpool_block, &job, cut_blocks(&job, team.size))


cdef inline double elements_in(const Tensor* array) noexcept:
    cdef const Py_ssize_t* shape = &array.shape[0]
    return <double>shape[N] * shape[C] * shape[D] * shape[H] * shape[W]


cdef void take_batch_as_channels(Unpooling* job) noexcept:
    """If the batch is denser than the channels, as in Fortran order, swap the two or join them."""
    cdef Tensor* arrays[3]
    cdef bint joins = True
    cdef int i
    arrays[0], arrays[1], arrays[2] = &job.x, &job.indices, &job.out
    if sort_key(job.out.strides[N]) >= sort_key(job.out.strides[C]):
        return
    for i in range(3):
        swap_axes(arrays[i], N, C)
        joins &= arrays[i].strides[N] == arrays[i].shape[C] * arrays[i].strides[C]
    for i in range(3 if joins else 0):
        arrays[i].shape[N], arrays[i].shape[C] = 1, arrays[i].shape[N] * arrays[i].shape[C]


cdef void join_rows(Tensor* x, Tensor* indices) noexcept:
    """Make the rows of both as long as their strides allow."""
    cdef int along
    for along in range(H, C, -1):
        if x.shape[W] == 1:
            x.strides[W], indices.strides[W] = x.strides[along], indices.strides[along]
        if x.shape[along] > 1 and (
            x.strides[along] != x.shape[W] * x.strides[W]
            or indices.strides[along] != x.shape[W] * indices.strides[W]
        ):
            return
        x.shape[W] *= x.shape[along]
        x.shape[along] = 1


cdef void plan_offsets(Unpooling* job) noexcept:
    cdef Tensor* out = &job.out
    cdef int along
    job.cut_axis, job.interleaved = W, out.shape[C] > 1
    for along in range(W, C, -1):
        if out.shape[along] > 1:
            job.cut_axis = along
            job.interleaved &= magnitude(out.strides[C]) < magnitude(out.strides[along])
        elif along != W:
            out.strides[along] = out.shape[along + 1] * out.strides[along + 1]
    job.depth_cells = out.shape[H] * out.shape[W]
    job.per_row, job.per_depth = ~<uint64_t>0 // out.shape[W], ~<uint64_t>0 // job.depth_cells
    job.index_stride = out.strides[W]
    job.row_stride = out.strides[H] - out.shape[W] * out.strides[W]
    job.depth_stride = out.strides[D] - out.shape[H] * out.strides[H]
    job.converts = job.x.format.swapped != out.format.swapped or out.format.code == dtypes.BOOL


cdef Py_ssize_t cut_blocks(Unpooling* job, int threads) noexcept:
    """Choose the block of the result that a task owns, and return the number of tasks."""
    cdef const Py_ssize_t* shape = job.out.shape
    cdef Py_ssize_t plane_bytes = shape[D] * shape[H] * shape[W] * job.out.format.size
    cdef Py_ssize_t room = budget(TASK_BYTES) // plane_bytes
    job.block[D], job.block[H], job.block[W] = shape[D], shape[H], shape[W]
    job.block[C] = even_block(shape[C], STAGED_INDICES if job.interleaved else max(room, 1))
    job.block[N] = even_block(shape[N], max(room // shape[C], 1))
    cdef Py_ssize_t tasks = ceil_div(shape[N], job.block[N]) * ceil_div(shape[C], job.block[C])
    job.block[job.cut_axis] = ceil_div(shape[job.cut_axis], ceil_div(threads, tasks))
    return tasks * ceil_div(shape[job.cut_axis], job.block[job.cut_axis])


cdef void unpool_block(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Unpooling* job = <Unpooling*>context
    cdef const Tensor* x = &job.x
    cdef Tensor owned = job.out
    cdef Range block[AXES]
    cdef Py_ssize_t cells = 1, n, c, d, h
    cdef Scatter row
    cdef int along
    for along in range(AXES - 1, -1, -1):
        block[along] = take_block(&task, Range(0, owned.shape[along]), job.block[along])
        narrow(&owned, along, block[along])
        if along == job.cut_axis:
            row.owned = Range(block[along].first * cells, block[along].count * cells)
        cells *= owned.shape[along]
    fill_with_zeros(&owned)

    row.pixels, row.channels = x.shape[W], block[C].count if job.interleaved else 1
    row.index_strides[0], row.index_strides[1] = job.indices.strides[W], job.indices.strides[C]
    for n in range(block[N].first, block[N].first + block[N].count):
        for c from block[C].first <= c < block[C].first + block[C].count by row.channels:
            row.plane = row_at(&job.out, n, c, 0, 0)
            for d in range(x.shape[D]):
                for h in range(x.shape[H]):
                    row.values = row_at(x, n, c, d, h)
                    row.indices = row_at(&job.indices, n, c, d, h)
                    if job.indices.format.native and job.indices.format.size == sizeof(int64_t):
                        scatter(job, &row)
                    else:
                        scatter_in_stages(job, &row)


cdef inline char* row_at(
    const Tensor* array, Py_ssize_t n, Py_ssize_t c, Py_ssize_t d, Py_ssize_t h
) noexcept nogil:
    cdef const Py_ssize_t* strides = &array.strides[0]
    return array.data + n * strides[N] + c * strides[C] + d * strides[D] + h * strides[H]


cdef void fill_with_zeros(const Tensor* array) noexcept nogil:
    cdef uint64_t zero = 0
    cdef Py_ssize_t size = array.format.size, row, length
    cdef char* start
    cdef Cursor cursor
    cdef Box box
    cdef int along
    clear(&box)
    for along in range(AXES):
        add_axis(&box, array.shape[along], array.strides[along], 0)
    simplify(&box, size)
    if magnitude(box.axes[0].stride) != size:
        move_box(<char*>&zero, array.data, array.format, &box, False)
        return
    length = box.axes[0].extent * size
    start = array.data - (length - size if box.axes[0].stride < 0 else 0)
    start_cursor(&cursor)
    while True:
        for row in range(box.axes[1].extent):
            memset(start + cursor.in_array + row * box.axes[1].stride, 0, length)
        if not advance(&cursor, &box):
            return


cdef void scatter_in_stages(const Unpooling* job, const Scatter* row) noexcept nogil:
    """Scatter a row whose indices must first be converted."""
    cdef int64_t stage[STAGED_INDICES]
    cdef Py_ssize_t most = STAGED_INDICES // row.channels, first
    cdef Scatter part = row[0]
    cdef Box box
    part.indices = <char*>stage
    part.index_strides[0], part.index_strides[1] = row.channels * sizeof(int64_t), sizeof(int64_t)
    for first from 0 <= first < row.pixels by most:
        part.pixels = min(most, row.pixels - first)
        part.values = row.values + first * job.x.strides[W]
        clear(&box)
        add_axis(&box, part.pixels, row.index_strides[0], row.channels)
        add_axis(&box, row.channels, row.index_strides[1], 1)
        read_box(&stage[0], row.indices + first * row.index_strides[0], job.indices.format, &box)
        scatter(job, &part)


cdef void scatter(const Unpooling* job, const Scatter* row) noexcept nogil:
    cdef int size = job.out.format.size
    if size == 1:
        scatter_sized(job, row[0], 1)
    elif size == 2:
        scatter_sized(job, row[0], 2)
    elif size == 4:
        scatter_sized(job, row[0], 4)
    else:
        scatter_sized(job, row[0], 8)


cdef inline void scatter_sized(const Unpooling* job, Scatter row, int size) noexcept nogil:
    if job.converts or job.depth_stride:
        scatter_pixels(job[0], row, size, True, True)
    elif job.row_stride:
        scatter_pixels(job[0], row, size, True, False)
    elif row.channels == 1 and row.index_strides[0] == sizeof(int64_t) and (
        job.index_stride == job.x.strides[W] == size
    ):
        scatter_dense_row(row, size)
    else:
        scatter_pixels(job[0], row, size, False, False)


cdef inline void scatter_dense_row(Scatter row, int size) noexcept nogil:
    cdef const int64_t* indices = <const int64_t*>row.indices
    cdef Py_ssize_t pixel
    for pixel in range(row.pixels):
        if <size_t>(indices[pixel] - row.owned.first) < <size_t>row.owned.count:
            memcpy(row.plane + indices[pixel] * size, row.values + pixel * size, size)


cdef inline void scatter_pixels(
    Unpooling job, Scatter row, int size, bint by_rows, bint is_general
) noexcept nogil:
    """The arguments are copies, so that the compiler knows that no store changes them."""
    cdef Py_ssize_t pixel, channel
    if row.channels == 1:
        for pixel in range(row.pixels):
            scatter_one(&job, &row, pixel, 0, size, by_rows, is_general)
        return
    for pixel in range(row.pixels):
        for channel in range(row.channels):
            scatter_one(&job, &row, pixel, channel, size, by_rows, is_general)


cdef inline void scatter_one(
    const Unpooling* job, const Scatter* row, Py_ssize_t pixel, Py_ssize_t channel, int size,
    bint by_rows, bint is_general,
) noexcept nogil:
    cdef int64_t index = (<const int64_t*>(
        row.indices + pixel * row.index_strides[0] + channel * row.index_strides[1]
    ))[0]
    cdef Py_ssize_t offset = index * job.index_stride + channel * job.out.strides[C]
    cdef uint64_t bits = 0
    if <size_t>(index - row.owned.first) >= <size_t>row.owned.count:
        return
    memcpy(&bits, row.values + pixel * job.x.strides[W] + channel * job.x.strides[C], size)
    if by_rows:
        offset += quotient(index, job.out.shape[W], job.per_row) * job.row_stride
    if is_general:
        offset += quotient(index, job.depth_cells, job.per_depth) * job.depth_stride
        if job.x.format.swapped != job.out.format.swapped:
            bits = reverse_bytes(bits) >> (64 - 8 * size)
        if job.out.format.code == dtypes.BOOL:
            bits = bits != 0
    memcpy(row.plane + offset, &bits, size)


cdef inline Py_ssize_t quotient(uint64_t index, uint64_t cells, uint64_t reciprocal) noexcept nogil:
    """The reciprocal is rounded down, which the 1 makes up for in an index of 32 bits."""
    if index >> 32:
        return index // cells
    return <Py_ssize_t>(<uint128_t>(index + 1) * reciprocal >> 64)
