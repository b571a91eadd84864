"""The route of Winograd's algorithm, which makes each tile of outputs from few products.

A task makes one block of outputs for a few channels, as a convolution of its own. It copies the
inputs into a strip, with the channels of a pixel together, and `winograd_tiles.pyx` does the rest.
The next task mostly has the same block, and finds the inputs there.

A block with a NaN, an inf or a huge value among its inputs is left to a direct route.
"""

cimport cython
from libc.string cimport memset

from fastconv._core cimport dtypes
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range, ceil_div, round_up, take_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, C, D, H, N, W
from fastconv._shared.word cimport skip

from .choice cimport redo_directly
from .convolution cimport Convolution, kernel_size, narrowed, phase_count, unpaired
from .in_place cimport first_output, settle_in_place
from .magnitude cimport are_moderate
from .phases cimport Phases, positions_writing
from .route cimport Route
from .schedule cimport Region, Schedule, lay_out_strip, lay_out_sums
from .strip cimport fill_strip
from .sums cimport read_residual, write_sums
from .winograd_plan cimport WinogradPlan, cheapest_plan, padded_taps
from .winograd_tiles cimport Task, run_phases
from .winograd_transforms cimport SPARE_BYTES
from .winograd_weights cimport TransformedWeights, transformed_weights

cdef enum:
    FEWEST_CHANNELS = 3
    SPACING_WORDS = 32  # the most that `spaced` adds to a tile


cdef class Winograd(Route):
    cdef bint applies(self, const Convolution* conv) noexcept nogil:
        cdef const Phases* along
        cdef int axis
        for axis in range(D, AXES):
            along = &conv.axes[axis]
            if along.out_stride > 1 and (along.phase_gap > 1 or along.kernel < along.out_stride):
                return False
        return (
            conv.word.code <= dtypes.DOUBLE and kernel_size(conv) > phase_count(conv)
            and min(conv.weight.shape[C], conv.outputs) >= FEWEST_CHANNELS
        )

    cdef double cost(self, const Convolution* given) noexcept nogil:
        cdef Convolution conv = unpaired(given)
        return cheapest_plan(&conv).cost

    cdef int run(self, const Convolution* given, double nanoseconds, dict kept) except -1:
        cdef Convolution conv = unpaired(given)
        cdef Team team = team_for(nanoseconds)
        cdef WinogradCall call = WinogradCall.__new__(WinogradCall)
        call.conv, call.plan = &conv, cheapest_plan(&conv)
        call.weights = transformed_weights(&conv, &call.plan, team, kept)
        if call.weights.moderate:
            call.run(given, team, {} if kept is None else kept)
        return call.weights.moderate


cdef void run_task(void* call, Py_ssize_t task, int thread) noexcept nogil:
    (<WinogradCall>call).run_task(task, thread)


@cython.final
@cython.no_gc
cdef class WinogradCall:
    cdef const Convolution* conv
    cdef WinogradPlan plan
    cdef TransformedWeights weights
    cdef Py_ssize_t block_tasks
    cdef Scratch scratch, skipped
    cdef Py_ssize_t held, strip, inputs, products, sums, spare  # where each piece lies

    cdef int run(self, const Convolution* given, Team team, dict kept) except -1:
        cdef const Py_ssize_t* counts = self.plan.blocks
        cdef Py_ssize_t blocks = self.conv.groups * counts[N] * counts[D] * counts[H] * counts[W]
        cdef Py_ssize_t block
        cdef Range outputs[AXES]
        self.block_tasks = ceil_div(self.conv.outputs, self.plan.channels)
        self.reserve_scratch(team.size)
        self.skipped = Scratch.__new__(Scratch)
        self.skipped.reserve(blocks)
        self.skipped.allocate(1)
        memset(self.skipped.start, 0, blocks)
        run_tasks(team, run_task, <void*>self, blocks * self.block_tasks)
        for block in range(blocks):
            if self.skipped.start[block]:
                self.locate(block, outputs)
                redo_directly(given, outputs, kept)
        return self.scratch.check_fences()

    cdef int reserve_scratch(self, int threads) except -1:
        cdef const WinogradPlan* plan = &self.plan
        cdef Py_ssize_t size = self.conv.word.size, lanes = self.conv.word.lanes
        cdef Py_ssize_t sets[AXES]
        cdef Scratch scratch = Scratch.__new__(Scratch)
        cdef Schedule layout
        cdef int axis, thread
        for axis in range(AXES):
            sets[axis] = ceil_div(plan.sets[axis], plan.blocks[axis])
        self.lay_out(&layout, sets, min(plan.channels, self.conv.outputs))
        # A phase with one tap along an axis has more tiles there, but no more points in all.
        cdef Py_ssize_t points = plan.tiles * plan.points
        cdef Py_ssize_t gaps = SPACING_WORDS * (points if self.conv.transposed else plan.tiles)
        self.held = scratch.reserve(sizeof(Py_ssize_t))
        self.spare = scratch.reserve(SPARE_BYTES)
        self.strip = scratch.reserve((layout.strip_words + lanes) * size)
        self.inputs = scratch.reserve((points * round_up(plan.k + lanes - 1, lanes) + gaps) * size)
        self.products = scratch.reserve((points * plan.channels + gaps) * size)
        self.sums = scratch.reserve(layout.sums_words * size)
        scratch.allocate(threads)
        for thread in range(threads):
            (<Py_ssize_t*>scratch.piece(thread, self.held))[0] = -1
        self.scratch = scratch
        return 0

    cdef void lay_out(
        self, Schedule* layout, const Py_ssize_t* sets, Py_ssize_t channels
    ) noexcept nogil:
        """Lay out the strip and the sums for whole tiles. Phases may start one position apart."""
        cdef const Phases* along
        cdef int axis
        memset(layout, 0, sizeof(Schedule))
        layout.groups, layout.block[N] = 1, sets[N]
        layout.block[C], layout.chunk[C] = channels, self.conv.inputs
        for axis in range(D, AXES):
            along = &self.conv.axes[axis]
            layout.block[axis] = sets[axis] * self.plan.spans[axis] // along.out_stride
            layout.block[axis] += along.first_output % along.out_stride != 0
            layout.band[axis], layout.joined[axis] = along.count, 1
            layout.chunk[axis] = padded_taps(along, self.plan.pieces[axis])
        lay_out_strip(self.conv, layout)
        lay_out_sums(self.conv, layout)

    cdef void locate(self, Py_ssize_t block, Range* outputs) noexcept nogil:
        """Find a block's outputs, in all channels of its group."""
        cdef const WinogradPlan* plan = &self.plan
        cdef Py_ssize_t index, first, end
        cdef int axis
        for axis in range(W, -1, -1):
            index, block = block % plan.blocks[axis], block // plan.blocks[axis]
            first = index * plan.sets[axis] // plan.blocks[axis] * plan.spans[axis]
            end = (index + 1) * plan.sets[axis] // plan.blocks[axis] * plan.spans[axis]
            outputs[axis] = Range(first, min(end, self.conv.out.shape[axis]) - first)
        outputs[C] = Range(block * self.conv.outputs, self.conv.outputs)

    cdef void start_task(self, Task* task, Py_ssize_t number, int thread) noexcept nogil:
        cdef const Convolution* conv = self.conv
        cdef const WinogradPlan* plan = &self.plan
        cdef Range channels = take_block(&number, Range(0, conv.outputs), plan.channels)
        cdef Range outputs[AXES]
        cdef Py_ssize_t sets[AXES]
        cdef int axis
        self.locate(number, outputs)
        cdef Py_ssize_t panel = outputs[C].first // conv.outputs * ceil_div(conv.outputs, plan.nr)
        panel += channels.first // plan.nr
        outputs[C] = Range(outputs[C].first + channels.first, channels.count)
        task.conv, task.plan = narrowed(conv, outputs), plan
        for axis in range(AXES):
            sets[axis] = ceil_div(outputs[axis].count, plan.spans[axis])
        self.lay_out(&task.layout, sets, channels.count)
        task.layout.sums_in_place = conv.interleaved
        settle_in_place(&task.conv, &task.layout)
        task.region = whole_region(&task.conv, &task.layout)

        task.weights = skip(self.weights.memory.start, panel * plan.panel_words, conv.word)
        task.strip = self.scratch.piece(thread, self.strip)
        task.inputs = self.scratch.piece(thread, self.inputs)
        task.products = self.scratch.piece(thread, self.products)
        task.spare = self.scratch.piece(thread, self.spare)
        task.sums = self.scratch.piece(thread, self.sums)
        if task.layout.sums_in_place:
            task.sums = first_output(&task.conv, &task.region)

    cdef void run_task(self, Py_ssize_t number, int thread) noexcept nogil:
        cdef Py_ssize_t* held = <Py_ssize_t*>self.scratch.piece(thread, self.held)
        cdef Py_ssize_t block = number // self.block_tasks
        cdef bint has_inputs = held[0] == block
        cdef Task task
        self.start_task(&task, number, thread)
        if not (has_inputs or read_inputs(&task)):
            self.skipped.start[block], held[0] = True, -1
            return
        held[0] = block
        if self.conv.residual.data and not task.layout.sums_in_place:
            read_residual(task.sums, &task.conv, &task.layout, &task.region)
        run_phases(&task, has_inputs)
        if not task.layout.sums_in_place:
            write_sums(task.sums, &task.conv, &task.layout, &task.region)


cdef Region whole_region(const Convolution* conv, const Schedule* layout) noexcept nogil:
    cdef Region region
    cdef int axis
    region.groups = Range(0, 1)
    for axis in range(AXES):
        region.phases[axis] = Range(0, conv.axes[axis].count)
        region.taps[axis] = Range(0, layout.chunk[axis])
        region.positions[axis] = Range(0, layout.block[axis])
        if axis >= D:
            region.positions[axis] = positions_writing(&conv.axes[axis], region.phases[axis])
    return region


cdef bint read_inputs(const Task* task) noexcept nogil:
    """Fill the strip for whole tiles, and return whether it is safe to transform."""
    cdef Region whole = task.region, held
    cdef int axis
    memset(&held, 0, sizeof(Region))
    for axis in range(D, AXES):
        whole.positions[axis].count = task.layout.block[axis]
    if task.layout.strip[W].pitch == task.conv.inputs:  # it has no gaps to be zeroed
        held.groups = Range(-1, 1)
    fill_strip(task.strip, &task.conv, &task.layout, &whole, &held)
    return are_moderate(task.strip, task.conv.word, task.layout.strip_words)
