"""Running a direct convolution as tasks.

    for each chunk of the channels and taps:    there is only one, unless the kernel is huge
        fill the strip
        for each set of phases with the same taps:
            for each KC steps of k:
                the route multiplies
    write the sums
"""

cimport cython
from libc.string cimport memset

from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range, ceil_div, even_block, overlap, take_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, C, D, H, N, W
from fastconv._shared.word cimport skip

from .convolution cimport kernel_size, last_epilogue
from .direct cimport KC, Pass
from .phases cimport (
    Phases,
    like_phases,
    positions_reading,
    positions_writing,
    taps_of,
    taps_reading,
)
from .in_place cimport (
    input_address,
    first_output,
    settle_in_place,
    weights_lie_as_columns,
    weights_lie_as_rows,
)
from .schedule cimport SLIDING_ROWS, Region, all_positions, pixel_blocks, position_pitch, task_count
from .strip cimport fill_strip, list_offsets
from .sums cimport read_residual, write_sums
from .weights cimport (
    PackedWeights,
    WeightLayout,
    group_pitch,
    pack_panels,
    packed_weights,
    panel_pitch,
    place_phases,
)

cdef enum:
    FEW_PIXELS = 12  # packing a matrix of weights for so few costs more than it saves
    # Weights that few tasks read are packed by each of those, and so never leave its cache.
    FEW_READERS = 2
    FEWEST_OWN_BYTES = 256 << 10  # in all
    MOST_OWN_BYTES = 5 << 20  # for one task

# What a thread's scratch holds from its last task.
ctypedef struct Contents:
    Region strip
    Py_ssize_t group, channel  # the first of its own packed weights


cdef int run_blocks(
    DirectRoute route, const Convolution* conv, Schedule* plan, double nanoseconds, dict kept
) except -1:
    """Return whether all weights were finite, or else whether that does not matter."""
    cdef Team team = team_for(nanoseconds)
    cdef BlockedConvolution call = BlockedConvolution.__new__(BlockedConvolution)
    settle_in_place(conv, plan)
    call.route, call.conv, call.plan = route, conv, plan
    call.find_weights(team, kept)
    if call.finite or conv.non_finite:
        call.reserve_scratch(team.size)
        run_tasks(team, run_block, <void*>call, task_count(conv, plan))
        call.scratch.check_fences()
    return call.finite


cdef void run_block(void* call, Py_ssize_t task, int thread) noexcept nogil:
    (<BlockedConvolution>call).run_block(task, thread)


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class BlockedConvolution:
    cdef DirectRoute route
    cdef const Convolution* conv
    cdef const Schedule* plan
    cdef int k_order[4]  # the axes of k, the fastest first

    cdef WeightLayout layout
    cdef PackedWeights packed
    cdef const char* weights  # or NULL, if each task packs its own
    cdef Py_ssize_t panel_pitch, group_pitch
    cdef bint finite

    cdef Scratch scratch
    cdef Py_ssize_t contents, strip, sums, own_weights, offsets, lists  # where each piece lies

    cdef int find_weights(self, Team team, dict kept) except -1:
        cdef const Convolution* conv = self.conv
        cdef const Schedule* plan = self.plan
        self.layout, self.finite = self.route.weight_layout(conv), True
        if self.layout.taps_first:
            self.k_order[:] = [C, W, H, D]
        else:
            self.k_order[:] = [W, H, D, C]
        self.panel_pitch = panel_pitch(conv, self.layout)
        self.group_pitch = group_pitch(conv, self.layout)
        cdef bint trims_taps = plan.trims_taps[D] or plan.trims_taps[H] or plan.trims_taps[W]
        cdef bint has_few_pixels = kept is None and all_positions(plan) <= FEW_PIXELS
        if self.layout.width == 1 and weights_lie_as_rows(conv) and not trims_taps:
            self.weights = conv.weight.data
            self.panel_pitch = conv.weight.strides[N] // conv.word.size
            self.group_pitch = conv.group_stride // conv.word.size
        elif self.layout.taps_first and has_few_pixels and weights_lie_as_columns(conv):
            self.weights, self.panel_pitch = conv.weight.data, self.layout.channels
            self.layout.width = conv.weight.strides[C] // conv.word.size
            self.group_pitch = conv.group_stride // conv.word.size
        elif not (
            kept is None and pixel_blocks(plan) <= FEW_READERS
            and conv.residual.data != conv.out.data  # a non-finite weight would have it added twice
            and conv.groups * self.group_pitch * conv.word.size >= FEWEST_OWN_BYTES
            and self.own_weight_bytes() <= MOST_OWN_BYTES
        ):
            self.packed = packed_weights(conv, self.layout, team, kept)
            self.weights, self.finite = self.packed.memory.start, self.packed.finite
        return 0

    cdef Py_ssize_t own_weight_bytes(self) noexcept:
        cdef Py_ssize_t panels = ceil_div(self.plan.block[C], self.layout.channels)
        return self.plan.groups * panels * self.panel_pitch * self.conv.word.size

    cdef int reserve_scratch(self, int threads) except -1:
        cdef const Schedule* plan = self.plan
        cdef Py_ssize_t size = self.conv.word.size
        cdef Py_ssize_t steps = self.conv.inputs * kernel_size(self.conv)
        cdef Scratch scratch = Scratch.__new__(Scratch)
        cdef int thread
        # A last vector, and the last rows of a sliding tile, may read past the strip.
        cdef Py_ssize_t slack = self.conv.word.lanes
        if plan.sliding_axis:
            slack += SLIDING_ROWS * position_pitch(plan, plan.sliding_axis)
        self.contents = scratch.reserve(sizeof(Contents))
        self.offsets = scratch.reserve(min(steps, <Py_ssize_t>KC) * sizeof(Py_ssize_t))
        self.lists = scratch.reserve(self.route.list_bytes(self.conv, plan))
        if not plan.reads_in_place:
            (<Schedule*>plan).strip_words += slack
            self.strip = scratch.reserve(plan.strip_words * size)
        if not plan.sums_in_place:
            self.sums = scratch.reserve(plan.sums_words * size)
        if self.weights == NULL:
            self.own_weights = scratch.reserve(self.own_weight_bytes())
        scratch.allocate(threads)
        for thread in range(threads):
            memset(scratch.piece(thread, self.contents), 0, sizeof(Contents))
            (<Contents*>scratch.piece(thread, self.contents)).group = -1
        self.scratch = scratch
        return 0

    cdef Region locate(self, Py_ssize_t task) noexcept nogil:
        """Tasks that share a strip are neighbours, and follow the input's order in memory."""
        cdef const Convolution* conv = self.conv
        cdef const Schedule* plan = self.plan
        cdef const Phases* along
        cdef Region block
        cdef Range whole
        cdef int axis
        for axis in range(W, C, -1):
            block.phases[axis] = take_block(&task, Range(0, conv.axes[axis].count), plan.band[axis])
        block.positions[C] = take_block(&task, Range(0, conv.outputs), plan.block[C])
        if conv.interleaved:
            block.groups = take_block(&task, Range(0, conv.groups), plan.groups)
        for axis in range(W, C, -1):
            along = &conv.axes[axis]
            whole = positions_writing(
                along, Range(0, along.count) if along.phase_gap == 1 else block.phases[axis]
            )
            block.positions[axis] = overlap(
                take_block(&task, Range(whole.first, plan.positions[axis]), plan.block[axis]), whole
            )
            block.taps[axis] = Range(0, along.taps)
            if plan.trims_taps[axis]:
                block.taps[axis] = overlap(
                    block.taps[axis], taps_reading(along, block.positions[axis])
                )
        if not conv.interleaved:
            block.groups = take_block(&task, Range(0, conv.groups), plan.groups)
        block.positions[N] = take_block(&task, Range(0, plan.positions[N]), plan.block[N])
        block.taps[C] = Range(0, conv.inputs)
        return block

    cdef void run_block(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef const Convolution* conv = self.conv
        cdef const Schedule* plan = self.plan
        cdef Contents* contents = <Contents*>self.scratch.piece(thread, self.contents)
        cdef Region block = self.locate(task), chunk = block
        cdef Py_ssize_t chunks = 1, number, digits
        cdef Pass work
        cdef int axis
        if not (block.positions[D].count and block.positions[H].count and block.positions[W].count):
            return
        self.point_at_block(&work, &block, contents, thread)
        if conv.residual.data and not plan.sums_in_place:
            read_residual(work.sums, conv, plan, &block)
        for axis in range(C, AXES):
            chunks *= ceil_div(block.taps[axis].count, plan.chunk[axis])
        for number in range(max(chunks, 1)):  # with no taps, the bias is still due
            digits = number
            for axis in range(W, N, -1):
                chunk.taps[axis] = take_block(&digits, block.taps[axis], plan.chunk[axis])
            if plan.reads_in_place:
                work.strip = input_address(conv, &chunk)
            elif chunks:
                fill_strip(<char*>work.strip, conv, plan, &chunk, &contents.strip)
            work.region, work.accumulate = chunk, number > 0
            work.epilogue.bounds = conv.bounds if number >= chunks - 1 else <char*>NULL
            self.run_phases(&work, &chunk, D)
        if not plan.sums_in_place:
            write_sums(work.sums, conv, plan, &block)

    cdef void point_at_block(
        self, Pass* work, const Region* block, Contents* contents, int thread
    ) noexcept nogil:
        cdef const Convolution* conv = self.conv
        cdef Range groups = block.groups, channels = block.positions[C]
        cdef Py_ssize_t first = groups.first * self.group_pitch
        work.width = self.layout.width
        work.panel_pitch, work.group_pitch = self.panel_pitch, self.group_pitch
        if self.weights:
            first += channels.first // self.layout.channels * self.panel_pitch
            work.weights = skip(self.weights, first, conv.word)
        else:
            work.weights = self.scratch.piece(thread, self.own_weights)
            if contents.group != groups.first or contents.channel != channels.first:
                contents.group, contents.channel = groups.first, channels.first
                if not pack_panels(<char*>work.weights, conv, self.layout, groups, channels):
                    self.finite = False
        first = groups.first * conv.outputs + channels.first
        work.epilogue = last_epilogue(conv)
        if conv.bias:
            work.epilogue.bias = skip(conv.bias, first, conv.word)
        work.strip = self.scratch.piece(thread, self.strip)
        work.sums = self.scratch.piece(thread, self.sums)
        if self.plan.sums_in_place:
            work.sums = first_output(conv, block)
            if conv.residual.data:
                work.epilogue.residual = conv.residual.data - conv.out.data
        work.offsets = <Py_ssize_t*>self.scratch.piece(thread, self.offsets)
        work.lists = self.scratch.piece(thread, self.lists)

    cdef void run_phases(self, Pass* work, const Region* chunk, int axis) noexcept nogil:
        """Narrow the pass to each set of phases that share a product, from `axis` on."""
        if axis > W:
            self.run_k_blocks(work[0], chunk)
            return
        cdef const Phases* along = &self.conv.axes[axis]
        cdef Py_ssize_t first = chunk.phases[axis].first, end = first + chunk.phases[axis].count
        cdef Region* region = &work.region
        while first < end:
            region.phases[axis] = like_phases(
                along, first, min(first + self.plan.joined[axis], end)
            )
            region.taps[axis] = overlap(chunk.taps[axis], taps_of(along, first))
            region.positions[axis] = overlap(
                chunk.positions[axis], positions_writing(along, region.phases[axis])
            )
            first += region.phases[axis].count
            if region.positions[axis].count:
                self.run_phases(work, chunk, axis + 1)

    cdef void run_k_blocks(self, Pass whole, const Region* chunk) noexcept nogil:
        """Cut k into blocks that are contiguous in the packed weights, and multiply each."""
        cdef const Convolution* conv = self.conv
        cdef int skips = self.plan.skipping_axis
        cdef Range stored[AXES]
        cdef Py_ssize_t kc[AXES]
        cdef Py_ssize_t pitches[AXES]
        cdef Py_ssize_t room = KC, pitch = self.layout.width, blocks = 1, number, digits, first
        cdef Py_ssize_t start = place_phases(
            conv, self.layout, whole.region.phases, whole.phase_pitches
        )
        cdef Range taps
        cdef Pass work = whole
        cdef int place, axis
        for place in range(4):
            axis = self.k_order[place]
            taps, stored[axis] = whole.region.taps[axis], Range(0, conv.inputs)
            if axis != C:
                stored[axis] = taps_of(&conv.axes[axis], whole.region.phases[axis].first)
            kc[axis] = max(even_block(taps.count, room), 1)
            room = room // kc[axis] if kc[axis] == stored[axis].count else 1
            if skips and (skips == W or axis == W):  # the further taps go one by one
                room = 1
            blocks *= ceil_div(taps.count, kc[axis])
            pitches[axis], pitch = pitch, pitch * stored[axis].count

        # Where no product reaches all the sums, empty ones start them and clip them.
        cdef bint has_gaps = skips or not blocks
        if has_gaps and not work.accumulate:
            work.k = 0
            self.multiply(&work, &whole, chunk, False)
        for number in range(blocks):
            digits, first = number, start
            for place in range(4):
                axis = self.k_order[place]
                taps = work.region.taps[axis] = take_block(
                    &digits, whole.region.taps[axis], kc[axis]
                )
                first += (taps.first - stored[axis].first) * pitches[axis]
                if C < axis <= skips:
                    work.region.positions[axis] = overlap(
                        whole.region.positions[axis], positions_reading(&conv.axes[axis], taps)
                    )
            work.weights = skip(whole.weights, first, conv.word)
            work.k = list_offsets(
                <Py_ssize_t*>work.offsets, self.plan, &work.region, chunk, self.k_order
            )
            self.multiply(&work, &whole, chunk, number == blocks - 1 and not has_gaps)
        if has_gaps and whole.epilogue.bounds:
            work.k, work.region = 0, whole.region
            self.multiply(&work, &whole, chunk, True)

    cdef void multiply(
        self, Pass* work, const Pass* whole, const Region* chunk, bint is_last
    ) noexcept nogil:
        """Point a pass at its first position and phase, and let the route multiply.

        The first pass adds the residual and the bias, and the last one clips.
        """
        cdef const Schedule* plan = self.plan
        cdef Py_ssize_t in_strip = 0, in_sums = 0, skipped
        cdef int axis
        for axis in range(D, AXES):
            if work.region.positions[axis].count == 0:
                return
            skipped = work.region.positions[axis].first - chunk.positions[axis].first
            in_strip += skipped * position_pitch(plan, axis)
            in_sums += skipped * plan.sums_pitches[axis]
            skipped = work.region.phases[axis].first - chunk.phases[axis].first
            in_sums += skipped * plan.phase_pitches[axis]
        work.strip = skip(whole.strip, in_strip, self.conv.word)
        work.sums = skip(whole.sums, in_sums, self.conv.word)
        work.epilogue.bounds = whole.epilogue.bounds if is_last else <char*>NULL
        if work.accumulate:
            work.epilogue.bias, work.epilogue.residual = <char*>NULL, 0
        work.accumulate |= self.conv.residual.data != NULL
        self.route.run_pass(self.conv, plan, work)
        work.accumulate = True
