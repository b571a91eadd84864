"""The gradient of an unpooling: each element of dx is the one of dy that its index names."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from fastconv._core cimport dtypes
from fastconv._shared.box cimport Box, add_axis, clear, sort_key
from fastconv._shared.convert cimport read_words
from fastconv._shared.gemm cimport word_of
from fastconv._shared.handover cimport format_of, tensor_of
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport Range, even_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Format, Tensor
from fastconv._shared.word cimport Word

from .gradient_tiles cimport (
    INTERLEAVED,
    PLANAR,
    PoolTile,
    TileOrder,
    axis_at,
    count_boxes,
    elements_of,
    find_box,
    find_tile,
    read_tile,
    write_tile,
)

cdef enum:
    BLOCK_ELEMENTS = 2048

ctypedef struct Gathering:
    Tensor dy, indices, dx
    Format gathered  # that of dy, but aligned
    Word word
    TileOrder order
    Range whole[AXES]
    Py_ssize_t block[AXES]
    Py_ssize_t index_stride  # in dy, or 0 if a plane's cells are not evenly spaced


def unpool_gradient(
    const uint8_t[:, :, :, :, :] dy, const uint8_t[:, :, :, :, :] indices,
    uint8_t[:, :, :, :, :] dx, (int, int, int, int) types,
):
    """Fill `dx`. No array is empty. `types` holds the codes of all three, and of the words."""
    cdef Gathering job
    job.dy, job.indices = tensor_of(dy, types[0]), tensor_of(indices, types[1])
    job.dx, job.word = tensor_of(dx, types[2]), word_of(types[3], 1)
    job.gathered = format_of(types[0])
    job.order = INTERLEAVED if sort_key(dx.strides[C]) < sort_key(dx.strides[W]) else PLANAR
    cdef Py_ssize_t room = budget(BLOCK_ELEMENTS), cells = 1
    cdef int place, axis
    for place in range(W, -1, -1):
        axis = axis_at(job.order, place)
        job.whole[axis] = Range(0, dx.shape[axis])
        job.block[axis] = even_block(dx.shape[axis], room)
        room //= job.block[axis]
    job.index_stride = dy.strides[W]
    for axis in range(W, C, -1):
        if dy.shape[axis] > 1 and dy.strides[axis] != cells * job.index_stride:
            job.index_stride = 0
        cells *= dy.shape[axis]
    cdef Team team = team_for(elements_of(job.dx.shape))
    run_tasks(team, fill_block, &job, count_boxes(job.whole, job.block))


cdef void fill_block(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Gathering* job = <Gathering*>context
    cdef int64_t stage[BLOCK_ELEMENTS]  # for the indices, and then for the words
    cdef int64_t gathered[BLOCK_ELEMENTS]
    cdef Range parts[AXES]
    cdef PoolTile tile
    cdef Box box
    find_box(parts, job.whole, job.block, task)
    cdef const int64_t* indices = <const int64_t*>read_tile(
        &job.indices, parts, job.order, word_of(dtypes.INT64, 1), <char*>stage
    )
    if job.gathered.size == 4:
        gather(job, parts, indices, <char*>gathered, 4)
    elif job.gathered.size == 8:
        gather(job, parts, indices, <char*>gathered, 8)
    elif job.gathered.size == 2:
        gather(job, parts, indices, <char*>gathered, 2)
    else:
        gather(job, parts, indices, <char*>gathered, 1)
    find_tile(&tile, &job.dx, parts, job.order, job.word, <char*>stage)
    clear(&box)
    add_axis(&box, tile.size, job.gathered.size, 1)
    read_words(tile.words, job.word, <char*>gathered, job.gathered, &box)
    write_tile(&tile, &job.dx, job.word)


cdef inline void gather(
    const Gathering* job, const Range* parts, const int64_t* indices, char* target, int size
) noexcept nogil:
    """Copy elements as they are. An index outside the plane gives 0."""
    cdef Tensor dy = job.dy
    cdef Py_ssize_t fields = parts[C].count if job.order == INTERLEAVED else 1
    cdef Py_ssize_t pixels = parts[D].count * parts[H].count * parts[W].count
    cdef Py_ssize_t step = job.index_stride, n, c, i, field, offset
    cdef size_t cells = dy.shape[D] * dy.shape[H] * dy.shape[W]
    cdef const char* plane
    for n in range(parts[N].first, parts[N].first + parts[N].count):
        for c from parts[C].first <= c < parts[C].first + parts[C].count by fields:
            plane, field = dy.data + n * dy.strides[N] + c * dy.strides[C], 0
            for i in range(pixels * fields):
                if <size_t>indices[i] < cells:
                    offset = indices[i] * step if step else offset_of(&dy, indices[i])
                    memcpy(target + i * size, plane + field * dy.strides[C] + offset, size)
                else:
                    memset(target + i * size, 0, size)
                field = 0 if field + 1 == fields else field + 1
            indices += pixels * fields
            target += pixels * fields * size


cdef inline Py_ssize_t offset_of(const Tensor* plane, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t row = index // plane.shape[W], layer = row // plane.shape[H]
    cdef Py_ssize_t offset = index % plane.shape[W] * plane.strides[W]
    return offset + row % plane.shape[H] * plane.strides[H] + layer * plane.strides[D]
