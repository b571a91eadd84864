# Cutting the output into blocks, and the views of one block.

from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport (
    Range,
    ceil_div,
    clamp,
    even_block,
    magnitude,
    round_up,
    take_block,
)
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Format, Tensor, narrow

from .sampling cimport SampleBlocking, SampleBlock, Warp

cdef enum:
    WANTED_BLOCKS = 32  # for threads to share: rows are cut shorter for that,
    SHORTEST_CUT = 512  # but no shorter than this
    FEWEST_ROWS = 4  # with fewer, the prefetches for a rotation come too late
    FEWEST_POINTS = 1024  # to repay a block's set-up
    MOST_POINTS = 4096  # so that their weights stay in the cache
    MOST_JOINED_POINTS = 1024  # so that their positions do too
    SHORT_ROW = 128  # shorter rows of a dense grid are joined, as that costs nothing
    CROSSING_ROWS = 16  # of an input that is transposed: a cache line of floats

ctypedef struct BlockLimits:
    Py_ssize_t channels
    Py_ssize_t longest_row
    int halvings  # of every limit on points, if they are bulky
    Py_ssize_t lanes


cdef inline void reverse_axis(Tensor* tensor, int axis) noexcept nogil:
    if tensor.strides[axis]:
        tensor.data += (tensor.shape[axis] - 1) * tensor.strides[axis]
        tensor.strides[axis] = -tensor.strides[axis]


cdef inline bint is_denser(const Tensor* tensor, int axis, int other) noexcept nogil:
    """Whether `axis` has the shorter stride. Axes that are broadcast, or of size 1, come last."""
    cdef size_t stride = magnitude(tensor.strides[axis])
    return stride - 1 < <size_t>magnitude(tensor.strides[other]) - 1


cdef inline int densest_spatial_axis(const Tensor* tensor) noexcept nogil:
    cdef int axis = H if is_denser(tensor, H, W) else W
    return D if is_denser(tensor, D, axis) else axis


cdef inline bint rows_adjoin(const Tensor* tensor, const Py_ssize_t* block) noexcept nogil:
    """Whether, within a block of this shape, each row goes on where the one before ends."""
    cdef Py_ssize_t row = block[W] * tensor.strides[W]
    if block[H] > 1 and tensor.strides[H] != row:
        return False
    return block[D] == 1 or tensor.strides[D] == block[H] * row


cdef inline void cut_output(
    SampleBlocking* blocking, const Tensor* out, const Warp* warp, int crossing, BlockLimits limits
) noexcept nogil:
    """Choose low, wide blocks; or squarer ones, if an input is dense along another axis than W."""
    cdef int halvings = limits.halvings, axis
    cdef Py_ssize_t lanes = limits.lanes
    cdef Py_ssize_t* block = blocking.block
    cdef const Py_ssize_t* shape = &out.shape[0]
    cdef Py_ssize_t share = shape[N] * shape[D] * shape[H] * shape[W] // WANTED_BLOCKS
    cdef Py_ssize_t most = budget(MOST_POINTS >> halvings), points, width
    cdef bint dense_grid = not warp.theta.data and rows_adjoin(&warp.grid, shape)
    block[N], block[C], block[D], block[H] = 1, limits.channels, 1, 1
    blocking.joins_rows = shape[W] <= (SHORT_ROW >> halvings if dense_grid else 3 * lanes)
    if blocking.joins_rows:
        points = budget(clamp(share, SHORTEST_CUT, MOST_JOINED_POINTS) >> halvings)
        block[W] = shape[W]
    else:
        width = budget(clamp(share, SHORTEST_CUT, limits.longest_row) >> halvings)
        if crossing != W and shape[crossing] > 1:
            width = min(width, most // (2 * CROSSING_ROWS))
        block[W] = min(round_up(even_block(shape[W], max(width, lanes)), lanes), shape[W])
        points = min(max(FEWEST_POINTS >> halvings, FEWEST_ROWS * block[W]), most)
    if crossing != W:
        block[crossing] = min(shape[crossing], budget(CROSSING_ROWS))
    block[H] = max(block[H], even_block(shape[H], max(points // (block[W] * block[D]), 1)))
    if block[H] == shape[H]:
        block[D] = max(block[D], even_block(shape[D], max(points // (block[W] * block[H]), 1)))

    blocking.batch_first = is_denser(out, N, W)
    blocking.count = 1
    for axis in range(AXES):
        blocking.shape[axis] = shape[axis]
        blocking.count *= ceil_div(shape[axis], block[axis])


cdef inline SampleBlock largest_block(const SampleBlocking* blocking) noexcept nogil:
    return find_block(blocking, 0)


cdef inline SampleBlock find_block(const SampleBlocking* blocking, Py_ssize_t task) noexcept nogil:
    """Tasks run down each column of blocks first, so that they share the matrix's terms in W."""
    cdef SampleBlock block
    cdef Range* parts = block.parts
    cdef const Py_ssize_t* shape = &blocking.shape[0]
    if blocking.batch_first:
        parts[N] = take_block(&task, Range(0, shape[N]), 1)
    parts[H] = take_block(&task, Range(0, shape[H]), blocking.block[H])
    parts[D] = take_block(&task, Range(0, shape[D]), blocking.block[D])
    parts[W] = take_block(&task, Range(0, shape[W]), blocking.block[W])
    parts[C] = take_block(&task, Range(0, shape[C]), blocking.block[C])
    if not blocking.batch_first:
        parts[N] = Range(task, 1)
    block.depth, block.height, block.width = parts[D].count, parts[H].count, parts[W].count
    if blocking.joins_rows:
        block.depth, block.height, block.width = 1, 1, points_in(&block)
    return block


cdef inline Py_ssize_t points_in(const SampleBlock* block) noexcept nogil:
    return block.depth * block.height * block.width


cdef inline Tensor part_of(const Tensor* tensor, const SampleBlock* block) noexcept nogil:
    cdef Tensor part = tensor[0]
    cdef int axis
    for axis in range(AXES):
        narrow(&part, axis, block.parts[axis])
    return part


cdef inline Tensor stage_for(
    const Tensor* part, char* stage, Py_ssize_t point_pitch, Py_ssize_t channel_pitch
) noexcept nogil:
    """A view of scratch with the shape of `part`, whose rows adjoin. Pitches are in bytes."""
    cdef Tensor view = part[0]
    view.data, view.format = stage, Format(part.format.code, part.format.size, False, True)
    view.strides[N], view.strides[C], view.strides[W] = 0, channel_pitch, point_pitch
    view.strides[H] = view.shape[W] * point_pitch
    view.strides[D] = view.shape[H] * view.strides[H]
    return view
