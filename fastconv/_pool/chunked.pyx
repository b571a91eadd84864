"""The route for overlapping windows so long that no block of a useful size holds them.

It reduces the first axis that has windows, and loads its own words. All the windows of a block
share a core, which is replaced by its total, so the scan that remains is always short:

    cells      | head |   chunk   |   chunk   |   chunk   |  tail  |
    windows     <------------------------------------------->
                    <------------------------------------------->
    scanned    | head |*|  tail  |

A chunk is as long as the step from one block to the next, so each block's core has one new chunk.
Each thread keeps the totals of its last block's chunks in a ring. They depend only on the data, so
the bits do not depend on which thread ran which block.

The results go to the slab, a slice of the inner axes at a time. The remaining passes then take the
slab `slab_part` outputs at a time. Only the slab and the ring are larger than the cache.
`slabs.pyx` chooses the sizes.
"""

cimport cython

from fastconv._shared.sizes cimport Range, ceil_div, clamp, floor_div, overlap, take_block
from fastconv._shared.tensor cimport AXES, Tensor, narrow

from .axis cimport CHANNELS, COLUMNS, SLIDING, PoolAxis, most_taps
from .plan cimport PoolBlock, PoolPlan
from .prefix cimport running_cost, scan_rows
from .route cimport AxisPass, is_narrow_row
from .scan cimport scan_axis
from .slabs cimport core_chunks, is_slab_padded, slabs_can_fit
from .slide cimport PaddedRoute
from .spread cimport total_of_row
from .sweep cimport dense_tensor
from .words cimport load_words, load_words_into
from .worker cimport PoolWorker, clear_words, fold_tensors, next_buffer, padded_rows


@cython.final
cdef class Chunked(PaddedRoute):
    def __cinit__(self):
        self.name = "chunked"

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        cdef const PoolAxis* axis = &plan.axes[along]
        return (
            along == plan.first and axis.spacing == SLIDING and axis.dilation == 1
            and most_taps(axis) > 2 * axis.stride and slabs_can_fit(plan)
        )

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        """Half as much again as a scan whose blocks fit the cache."""
        cdef const PoolAxis* axis = &plan.axes[along]
        cdef double travel = <double>axis.out_size * axis.stride
        if is_narrow_row(plan, along):
            return 1.5 * running_cost(plan, 2 * travel + most_taps(axis) / 8.0)
        return 1.5 * max(5 * travel, 4.0 * most_taps(axis))

    cdef bint can_finish(self, const PoolPlan* plan) noexcept:
        return False

    cdef double row_pixels(self, const PoolPlan* plan, double outputs, double cells) noexcept:
        if not is_narrow_row(plan, COLUMNS):
            return outputs
        return PaddedRoute.row_pixels(self, plan, outputs, cells)

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        cdef const PoolPlan* plan = worker.plan
        cdef PoolPlan shortened = plan[0]
        cdef Range chunks = chunks_of(plan, block)
        cdef Tensor results
        shortened.pads_rows = False
        shortened.axes[plan.first].kernel -= max(cells_of(plan, chunks).count - 1, 0)
        if not continues_ring(worker, block):
            worker.ring_chunks = Range(0, 0)
        worker.plan = &shortened
        if is_narrow_row(plan, plan.first):
            results = reduce_row(worker, plan, &shortened, block, chunks)
        else:
            results = reduce_to_slab(worker, plan, block, chunks)
        worker.plan, worker.ring_block, worker.ring_chunks = plan, block[0], chunks
        return results


CHUNKED = Chunked()


# Where the chunks lie. Chunk 0 begins where the last window of the first block does.

cdef inline Py_ssize_t chunk_cells(const PoolPlan* plan) noexcept nogil:
    return plan.block[plan.first] * plan.axes[plan.first].stride


cdef inline Py_ssize_t chunk_origin(const PoolPlan* plan) noexcept nogil:
    return chunk_cells(plan) - plan.axes[plan.first].stride - plan.axes[plan.first].begin


cdef inline Py_ssize_t first_chunk(const PoolPlan* plan) noexcept nogil:
    """The first chunk that holds data. It has the first slot of the ring."""
    return floor_div(-chunk_origin(plan), chunk_cells(plan))


cdef Range cells_of(const PoolPlan* plan, Range chunks) noexcept nogil:
    cdef Py_ssize_t length = chunk_cells(plan)
    cdef Range cells = Range(chunk_origin(plan) + chunks.first * length, chunks.count * length)
    return overlap(cells, Range(0, plan.axes[plan.first].size))


cdef Range chunks_of(const PoolPlan* plan, const PoolBlock* block) noexcept nogil:
    """The chunks of a block's core, less those in the padding that the ring has no room for."""
    cdef Py_ssize_t number = block.outputs[plan.first].first // plan.block[plan.first]
    cdef Py_ssize_t first = max(number, first_chunk(plan))
    cdef Py_ssize_t stop = number + core_chunks(&plan.axes[plan.first], plan.block[plan.first])
    return Range(first, clamp(stop - first, 0, plan.ring_slots))


cdef bint continues_ring(const PoolWorker* worker, const PoolBlock* block) noexcept nogil:
    """Whether a block differs from this thread's last one only along the first axis."""
    cdef int along
    for along in range(AXES):
        if along != worker.plan.first:
            if block.outputs[along].first != worker.ring_block.outputs[along].first:
                return False
    return block.item == worker.ring_block.item


# The pass.

cdef Tensor reduce_row(
    PoolWorker* worker, const PoolPlan* plan, PoolPlan* shortened, const PoolBlock* block,
    Range chunks,
) noexcept nogil:
    cdef PoolBlock short_block = without_core(plan, block, chunks)
    cdef Tensor ring = lay_out(plan, block, worker.ring, plan.ring_slots)
    cdef AxisPass step
    update_ring(worker, plan, block, chunks, &ring)
    shortened.pads_rows = True
    step.source = lay_out(plan, block, NULL, short_block.cells[COLUMNS].count)
    step.source = padded_rows(shortened, &short_block, next_buffer(worker), step.source.shape)
    step.target, step.finishes = <Tensor*>NULL, False
    load_without_core(worker, plan, block, chunks, &ring, &step.source)
    return scan_rows(worker, &short_block, &step)


cdef Tensor reduce_to_slab(
    PoolWorker* worker, const PoolPlan* plan, const PoolBlock* block, Range chunks
) noexcept nogil:
    cdef int first = plan.first, along
    cdef Tensor ring = lay_out(plan, block, worker.ring, plan.ring_slots)
    cdef Tensor slab = lay_out(plan, block, worker.slab, block.outputs[first].count)
    if is_slab_padded(plan):
        slab = padded_rows(plan, block, worker.slab, slab.shape)
    cdef PoolBlock part, short_part
    cdef Tensor ring_part, slab_part, words
    cdef Range cells
    cdef Py_ssize_t slices = 1, number, digits
    for along in range(first + 1, AXES):
        slices *= ceil_div(block.cells[along].count, plan.section[along])
    for number in range(slices):
        part, ring_part, slab_part, digits = block[0], ring, slab, number
        for along in range(CHANNELS, first, -1):
            cells = take_block(&digits, Range(0, block.cells[along].count), plan.section[along])
            part.cells[along] = Range(block.cells[along].first + cells.first, cells.count)
            narrow(&ring_part, along, cells)
            narrow(&slab_part, along, cells)
        update_ring(worker, plan, &part, chunks, &ring_part)
        short_part = without_core(plan, &part, chunks)
        if cells_of(plan, chunks).count:
            words = lay_out(plan, &part, next_buffer(worker), short_part.cells[first].count)
            load_without_core(worker, plan, &part, chunks, &ring_part, &words)
        else:
            words = load_words(worker, &part)
        scan_axis(worker, &short_part, first, &words, &slab_part)
    return slab


cdef Tensor lay_out(
    const PoolPlan* plan, const PoolBlock* block, char* memory, Py_ssize_t length
) noexcept nogil:
    """Lay out words for a block's cells, but with the given length along the first axis."""
    cdef Py_ssize_t shape[AXES]
    cdef int along
    for along in range(AXES):
        shape[along] = length if along == plan.first else block.cells[along].count
    return dense_tensor(memory, shape, plan.word_bytes)


cdef PoolBlock without_core(
    const PoolPlan* plan, const PoolBlock* block, Range chunks
) noexcept nogil:
    """The block as the shortened windows see it, with one cell for its core."""
    cdef PoolBlock short_block = block[0]
    short_block.cells[plan.first].count -= max(cells_of(plan, chunks).count - 1, 0)
    return short_block


cdef void update_ring(
    PoolWorker* worker, const PoolPlan* plan, const PoolBlock* block, Range chunks,
    const Tensor* ring,
) noexcept nogil:
    """Total those of a block's chunks that the ring does not hold yet."""
    cdef PoolBlock part = block[0]
    cdef Tensor slot, words
    cdef Py_ssize_t chunk
    for chunk in range(chunks.first, chunks.first + chunks.count):
        if 0 <= chunk - worker.ring_chunks.first < worker.ring_chunks.count:
            continue
        slot = ring[0]
        narrow(&slot, plan.first, Range((chunk - first_chunk(plan)) % plan.ring_slots, 1))
        part.cells[plan.first] = cells_of(plan, Range(chunk, 1))
        if part.cells[plan.first].count:
            words = load_words(worker, &part)
            total_along(worker, &words, &slot)
        else:
            clear_words(worker, &slot)


cdef void load_without_core(
    PoolWorker* worker, const PoolPlan* plan, const PoolBlock* block, Range chunks,
    const Tensor* ring, const Tensor* words,
) noexcept nogil:
    """Fill `words` with the head, the total of the core and the tail: in order, as loads spill."""
    cdef int first = plan.first
    cdef Range cells = block.cells[first], core = cells_of(plan, chunks)
    if core.count == 0:
        load_words_into(worker, block, words)
        return
    cdef Py_ssize_t head = core.first - cells.first, tail = cells.count - head - core.count
    cdef PoolBlock part = block[0]
    cdef Tensor slots = ring[0], target
    if head:
        part.cells[first], target = Range(cells.first, head), words[0]
        narrow(&target, first, Range(0, head))
        load_words_into(worker, &part, &target)
    slots.shape[first], target = chunks.count, words[0]  # all the slots, or else the first few
    narrow(&target, first, Range(head, 1))
    total_along(worker, &slots, &target)
    if tail:
        part.cells[first], target = Range(core.first + core.count, tail), words[0]
        narrow(&target, first, Range(head + 1, tail))
        load_words_into(worker, &part, &target)


cdef void total_along(PoolWorker* worker, const Tensor* words, const Tensor* total) noexcept nogil:
    cdef int first = worker.plan.first
    if is_narrow_row(worker.plan, first):
        total_of_row(worker, words, total)
    else:
        fold_tensors(worker, words, total, words.shape[first], words.strides[first])
