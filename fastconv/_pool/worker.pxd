# One thread's scratch, and the way from tensors to a vector loop.

from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport CACHE_LINE, Range, round_up
from fastconv._shared.tensor cimport AXES, Tensor

from .axis cimport CHANNELS, COLUMNS, PoolAxis, useful_taps
from .loops cimport LoopArgs
from .plan cimport X, PoolBlock, PoolPlan
from .sweep cimport dense_tensor, pitched_tensor

cdef enum:
    BUFFERS = 3  # a pass's source, and two for its steps to alternate between
    TOTALS = 3  # for joining sections: the total so far, one more, and the two combined
    PREFETCH_BYTES = 3072

ctypedef struct PoolWorker:
    const PoolPlan* plan
    const char* x_end

    char* buffers[BUFFERS]
    int turn  # the buffer that was handed out last
    char* totals[TOTALS]
    char* x_stage  # elements of an awkward view, on their way to becoming words
    char* out_stage
    char* indices_stage
    Range* windows

    Tensor out, indices  # where the present block's results go: the arrays, or their stages
    bint is_near_end  # a whole vector from the present section might pass the end of x
    const char* upcoming  # input that the next block will read, and that is not yet prefetched
    Py_ssize_t upcoming_bytes

    # The counts of a row of averages, and whose they are: the next block's may be the same.
    char* counts
    Py_ssize_t counted_column, counted_channels

    # See `chunked.pyx`.
    char* slab
    char* ring
    PoolBlock ring_block  # the last block that used the ring
    Range ring_chunks

# Padded rows in scratch, in pixels. They lie a whole number of strides apart, so together they are
# one long signal, with a few unwanted windows between the rows.
ctypedef struct RowLayout:
    Py_ssize_t taps, stride, dilation
    Py_ssize_t margin  # the padding before the data
    Py_ssize_t span  # of all the windows of a row
    Py_ssize_t pitch

cdef int make_workers(Scratch scratch, const PoolPlan* plan, int threads) except -1
cdef void look_ahead(PoolWorker* worker, const Tensor* section) noexcept nogil
cdef void list_windows(
    PoolWorker* worker, LoopArgs* args, const PoolBlock* block, int along
) noexcept nogil
cdef void apply_loop(
    PoolWorker* worker, LoopArgs* args, const Tensor* source, const Tensor* target
) noexcept nogil
cdef void fold_tensors(
    PoolWorker* worker, const Tensor* first, const Tensor* target, Py_ssize_t count,
    Py_ssize_t stride,
) noexcept nogil


cdef inline PoolWorker* worker_of(Scratch scratch, int thread) noexcept nogil:
    return <PoolWorker*>scratch.piece(thread, 0)


cdef inline char* next_buffer(PoolWorker* worker) noexcept nogil:
    worker.turn = (worker.turn + 1) % BUFFERS
    return worker.buffers[worker.turn]


cdef inline bint lies_in_x(const PoolWorker* worker, const Tensor* tensor) noexcept nogil:
    return not worker.plan.stages_x and worker.plan.arrays[X].data <= tensor.data <= worker.x_end


cdef inline void copy_words(
    PoolWorker* worker, const Tensor* source, const Tensor* target
) noexcept nogil:
    fold_tensors(worker, source, target, 1, 0)


cdef inline void clear_words(PoolWorker* worker, const Tensor* target) noexcept nogil:
    """Fill a tensor with the word that changes no result."""
    fold_tensors(worker, target, target, 0, 0)


cdef inline Tensor output_words(
    const PoolPlan* plan, const PoolBlock* block, char* memory
) noexcept nogil:
    """Lay out a word for each of a block's outputs."""
    cdef Py_ssize_t shape[AXES]
    cdef int along
    for along in range(AXES):
        shape[along] = block.outputs[along].count
    return dense_tensor(memory, shape, plan.word_bytes)


cdef inline RowLayout row_layout(const PoolPlan* plan, const PoolBlock* block) noexcept nogil:
    """How a block's rows must lie in scratch for the pass along them."""
    cdef const PoolAxis* axis = &plan.axes[COLUMNS]
    cdef Range outputs = block.outputs[COLUMNS], cells = block.cells[COLUMNS]
    if not plan.pads_rows:
        return RowLayout(1, 1, 1, 0, cells.count, cells.count)
    cdef Range taps = useful_taps(axis, outputs, cells)
    cdef Py_ssize_t window = (taps.count - 1) * axis.dilation + 1
    cdef Py_ssize_t stride = axis.stride if outputs.count > 1 else min(axis.stride, window)
    cdef Py_ssize_t span = (outputs.count - 1) * stride + window
    return RowLayout(taps.count, stride, axis.dilation, -taps.first, span, round_up(span, stride))


cdef inline Tensor padded_rows(
    const PoolPlan* plan, const PoolBlock* block, char* memory, const Py_ssize_t* shape
) noexcept nogil:
    """Lay out rows of words as `row_layout` says, with room for padding before the first."""
    cdef Py_ssize_t pitch = row_layout(plan, block).pitch if plan.pads_rows else shape[COLUMNS]
    cdef Py_ssize_t gap = (pitch - shape[COLUMNS]) * shape[CHANNELS] * plan.word_bytes
    memory += CACHE_LINE + round_up(gap, CACHE_LINE)  # a backward loop reads before its run
    return pitched_tensor(memory, shape, plan.word_bytes, pitch)
