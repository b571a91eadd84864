"""Running a plan: each task takes a block of outputs from its cells through the passes.

A block whose windows are huge takes its cells in sections, and joins their results. If there are
few such blocks, each is split among several tasks, whose totals are joined at the end.
"""

from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range, ceil_div, take_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, Tensor, narrow

from .axis cimport CHANNELS, COLUMNS, DEPTH, cells_read
from .blocking cimport count_blocks
from .loops cimport SLACK
from .plan cimport PoolBlock, needs_finish
from .route cimport AxisPass, PoolRoute
from .words cimport find_results, load_words, write_results
from .worker cimport (
    PoolWorker, clear_words, copy_words, fold_tensors, make_workers, next_buffer, output_words,
    padded_rows, worker_of
)

cdef enum:
    BYTES_PER_NANOSECOND = 20

# What the tasks of a call share. Both are a `Scratch`.
ctypedef struct PoolTasks:
    void* workers
    void* split_totals  # a share for each task


cdef int run_blocks(const PoolPlan* plan) except -1:
    cdef Py_ssize_t blocks = count_blocks(plan)
    cdef Team team = Team(1, 0)
    if blocks * plan.splits > 1:
        team = team_for(count_words(plan) * plan.word_bytes / BYTES_PER_NANOSECOND)
    cdef Scratch workers = Scratch.__new__(Scratch), split_totals
    cdef PoolTasks tasks = PoolTasks(<void*>workers, NULL)
    make_workers(workers, plan, team.size)
    if plan.splits == 1:
        run_tasks(team, pool_slab if plan.slab_part else pool_block, &tasks, blocks)
        return workers.check_fences()

    split_totals = Scratch.__new__(Scratch)
    split_totals.reserve(plan.sizes.total + SLACK)
    split_totals.allocate(blocks * plan.splits)
    tasks.split_totals = <void*>split_totals
    run_tasks(team, pool_split, &tasks, blocks * plan.splits)
    run_tasks(Team(1, 0), join_splits, &tasks, blocks)
    split_totals.check_fences()
    return workers.check_fences()


cdef double count_words(const PoolPlan* plan) noexcept:
    cdef double cells = plan.items, outputs = plan.items
    cdef int along
    for along in range(AXES):
        cells *= plan.axes[along].size
        outputs *= plan.axes[along].out_size
    return cells + outputs


# The tasks.

cdef void pool_block(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef PoolWorker* worker = start_task(context, thread)
    cdef PoolBlock block = block_at(worker.plan, task)
    find_results(worker, &block)
    cdef Tensor words = reduce_split(worker, &block, 0)
    write_results(worker, &block, &words)


cdef void pool_split(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef PoolWorker* worker = start_task(context, thread)
    cdef PoolBlock block = block_at(worker.plan, task // worker.plan.splits)
    cdef Tensor words = reduce_split(worker, &block, task % worker.plan.splits)
    cdef Tensor total = output_words(worker.plan, &block, split_total(context, task))
    copy_words(worker, &words, &total)


cdef void join_splits(void* context, Py_ssize_t number, int thread) noexcept nogil:
    cdef PoolWorker* worker = start_task(context, thread)
    cdef const PoolPlan* plan = worker.plan
    cdef PoolBlock block = block_at(plan, number)
    cdef Tensor first = output_words(plan, &block, split_total(context, number * plan.splits))
    cdef Tensor total = output_words(plan, &block, worker.totals[0])
    cdef Py_ssize_t stride = split_total(context, 1) - split_total(context, 0)
    fold_tensors(worker, &first, &total, plan.splits, stride)
    find_results(worker, &block)
    write_results(worker, &block, &total)


cdef void pool_slab(void* context, Py_ssize_t task, int thread) noexcept nogil:
    """Pool a block whose first pass loads its own words, and leaves more than fits a buffer."""
    cdef PoolWorker* worker = start_task(context, thread)
    cdef const PoolPlan* plan = worker.plan
    cdef PoolBlock block = block_at(plan, task), part = block
    cdef int first = plan.first
    cdef AxisPass step
    cdef Tensor slab, words
    cdef bint has_cells = count_sections(plan, &block) > 0
    if has_cells:
        slab = (<PoolRoute>plan.routes[first]).run(worker, &block, &step)
    cdef Range outputs = block.outputs[first], rows
    cdef Py_ssize_t number, digits
    for number in range(ceil_div(outputs.count, plan.slab_part)):
        digits = number
        rows = take_block(&digits, Range(0, outputs.count), plan.slab_part)
        part.outputs[first] = Range(outputs.first + rows.first, rows.count)
        find_results(worker, &part)
        if has_cells:
            words = slab
            narrow(&words, first, rows)
            words = run_passes(worker, &part, first + 1, words, plan.last_pass_writes)
        else:
            words = output_words(plan, &part, next_buffer(worker))
            clear_words(worker, &words)
        write_results(worker, &part, &words)


cdef inline PoolWorker* start_task(void* context, int thread) noexcept nogil:
    cdef PoolWorker* worker = worker_of(<Scratch>(<PoolTasks*>context).workers, thread)
    worker.turn = 0  # the same buffers for each task, while they are in the cache
    return worker


cdef inline char* split_total(void* context, Py_ssize_t task) noexcept nogil:
    return (<Scratch>(<PoolTasks*>context).split_totals).piece(task, 0)


cdef PoolBlock block_at(const PoolPlan* plan, Py_ssize_t number) noexcept nogil:
    """Blocks are numbered in memory order, except that those which share a ring come together."""
    cdef PoolBlock block
    cdef int along, fastest = plan.first if plan.slab_part else CHANNELS
    block.outputs[fastest] = take_block(
        &number, Range(0, plan.axes[fastest].out_size), plan.block[fastest]
    )
    for along in range(AXES - 1, -1, -1):
        if along != fastest:
            block.outputs[along] = take_block(
                &number, Range(0, plan.axes[along].out_size), plan.block[along]
            )
        block.cells[along] = block.outputs[along]
        if plan.first <= along <= plan.last:
            block.cells[along] = cells_read(
                &plan.axes[along], block.outputs[along], Range(0, plan.axes[along].size)
            )
    block.item = number
    return block


# Sections.

cdef Py_ssize_t count_sections(const PoolPlan* plan, const PoolBlock* block) noexcept nogil:
    """One, unless the block's windows are huge or lie wholly in the padding."""
    cdef Py_ssize_t sections = 1
    cdef int along
    for along in range(DEPTH, CHANNELS):
        if not 0 < block.cells[along].count <= plan.section[along]:
            sections *= ceil_div(block.cells[along].count, plan.section[along])
    return sections


cdef bint take_section(const PoolPlan* plan, PoolBlock* block, Py_ssize_t number) noexcept nogil:
    """Narrow a block's cells to one section, and tell whether any window reads it."""
    cdef Range cells
    cdef int along
    for along in range(COLUMNS, DEPTH - 1, -1):
        if block.cells[along].count > plan.section[along]:
            cells = take_block(&number, block.cells[along], plan.section[along])
            block.cells[along] = cells_read(&plan.axes[along], block.outputs[along], cells)
            if block.cells[along].count == 0:
                return False
    return True


cdef Tensor reduce_split(
    PoolWorker* worker, const PoolBlock* block, Py_ssize_t split
) noexcept nogil:
    """Reduce one of `plan.splits` equal stretches of a block's sections."""
    cdef const PoolPlan* plan = worker.plan
    cdef Py_ssize_t sections = count_sections(plan, block), number
    cdef Tensor total, more
    cdef PoolBlock section
    if sections == plan.splits == 1:
        return run_passes(worker, block, DEPTH, load_words(worker, block), plan.last_pass_writes)
    total = output_words(plan, block, worker.totals[0] if sections > 1 else next_buffer(worker))
    clear_words(worker, &total)
    for number in range(sections * split // plan.splits, sections * (split + 1) // plan.splits):
        section = block[0]
        if take_section(plan, &section, number):
            more = run_passes(worker, &section, DEPTH, load_words(worker, &section), False)
            total = join_totals(worker, &total, &more) if sections > 1 else more
    return total


cdef Tensor join_totals(PoolWorker* worker, const Tensor* total, const Tensor* more) noexcept nogil:
    """Combine `total`, which is in one of the first two totals, with `more`, into the other."""
    cdef Tensor copy = total[0], joined = total[0]
    copy.data, joined.data = worker.totals[2], worker.totals[total.data == worker.totals[0]]
    copy_words(worker, more, &copy)
    fold_tensors(worker, total, &joined, 2, copy.data - total.data)
    return joined


cdef Tensor run_passes(
    PoolWorker* worker, const PoolBlock* block, int first, Tensor words, bint may_write
) noexcept nogil:
    """Reduce the axes from `first` on. If it `may_write`, the last pass is offered the result."""
    cdef const PoolPlan* plan = worker.plan
    cdef Tensor target = words
    cdef AxisPass step
    cdef int along
    first = max(first, plan.first)
    for along in range(first, plan.last + 1):
        target.shape[along] = block.outputs[along].count
        if not plan.routes[along]:
            continue
        step = AxisPass(first, along, words, NULL, False)
        if along < plan.last:
            target = padded_rows(plan, block, next_buffer(worker), target.shape)
            step.target = &target
        elif may_write:
            step.target, step.finishes = &worker.out, needs_finish(plan)
        words = (<PoolRoute>plan.routes[along]).run(worker, block, &step)
        first = along + 1
    return words
