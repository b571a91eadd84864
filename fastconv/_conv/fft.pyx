"""The route for long kernels: overlap-save, with the FFT. It serves `precision="high"` only.

A task transforms a block of each input channel, multiplies by the spectra of the weights, sums over
the channels, and transforms back. The sums whose taps did not wrap around the block are outputs. A
kernel that is too long for a block is cut into pieces, which count as further input channels.

A transform spreads a NaN over its whole block. Such a block is not written but marked, and is
computed directly once the tasks are done.
"""

cimport cython
from libc.string cimport memset

from fastconv._core cimport dtypes
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range, take_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, C, D, N
from fastconv._shared.word cimport skip

from .choice cimport redo_directly
from .convolution cimport Convolution
from .fft_blocks cimport locate_block, read_inputs, read_piece
from .fft_plan cimport FftPlan, block_pitch, fft_tasks, plan_fft
from .fft_spectra cimport Products, finish_block, multiply_spectra, pack_spectrum
from .fft_stages cimport Transform, plan_transform
from .fft_transform cimport from_spectrum, to_spectrum
from .route cimport Route
from .sums cimport finish_outputs

cdef enum:
    WIDEST_STEP = 1 << 12  # a grid that is mostly zeros never pays, and its size could overflow
    KEPT_SHAPES = 4  # of block, for which an operator keeps its weights' spectra

ctypedef struct Task:
    Range groups, outputs, blocks


cdef class Fft(Route):
    cdef bint applies(self, const Convolution* conv) noexcept nogil:
        cdef int axis
        for axis in range(D, AXES):
            if WIDEST_STEP < max(
                conv.axes[axis].in_stride, conv.axes[axis].out_stride, conv.axes[axis].dilation,
                conv.axes[axis].phase_gap,
            ):
                return False
        return conv.word.code <= dtypes.DOUBLE and conv.x.data != NULL

    cdef double cost(self, const Convolution* conv) noexcept nogil:
        cdef FftPlan plan
        return plan_fft(conv, &plan)

    cdef int run(self, const Convolution* conv, double nanoseconds, dict kept) except -1:
        cdef FftCall call = FftCall.__new__(FftCall)
        call.conv = conv
        plan_fft(conv, &call.plan)
        call.run(team_for(nanoseconds), kept)
        return True  # a non-finite weight marks the blocks that it reaches


@cython.final
cdef class FftCall:
    """What the tasks of one call share."""

    cdef const Convolution* conv
    cdef FftPlan plan
    cdef Transform transform
    cdef Scratch twiddles, scratch, spectra, marks
    # The pieces of a thread's scratch. Blocks lie as [block][group][channel].
    cdef Py_ssize_t inputs, sums, own_spectra
    cdef Py_ssize_t own_group  # holds the first group of `own_spectra`

    cdef int run(self, Team team, dict kept) except -1:
        cdef const Convolution* conv = self.conv
        cdef const FftPlan* plan = &self.plan
        cdef Py_ssize_t lengths[AXES]
        cdef Py_ssize_t tasks = fft_tasks(conv, plan), marks = tasks * plan.task_blocks
        cdef int axis
        for axis in range(D, AXES):
            lengths[axis] = plan.cuts[axis].length
        self.twiddles = plan_transform(&self.transform, lengths, plan.word)
        self.allocate_scratch(team.size)
        self.marks = Scratch.__new__(Scratch)
        self.marks.reserve(marks)
        self.marks.allocate(1)
        memset(self.marks.start, False, marks)
        if not plan.own_weights:
            self.find_spectra(team, kept)
        run_tasks(team, run_task, <void*>self, tasks)
        self.scratch.check_fences()
        self.scratch = None
        return self.redo_marked(marks)

    cdef int allocate_scratch(self, int threads) except -1:
        cdef const FftPlan* plan = &self.plan
        cdef Py_ssize_t row_bytes = plan.task_groups * plan.pitch * plan.word.size
        cdef Py_ssize_t own_bytes = min(plan.task_groups, plan.kernels) * self.group_bytes()
        cdef int thread
        self.scratch = Scratch.__new__(Scratch)
        # The inputs' piece also stages weights, and the residual.
        self.inputs = self.scratch.reserve(
            max(plan.task_blocks * plan.chunk, plan.task_outputs) * row_bytes
        )
        self.sums = self.scratch.reserve(plan.task_blocks * plan.task_outputs * row_bytes)
        self.own_spectra = self.scratch.reserve(own_bytes * plan.own_weights)
        self.own_group = self.scratch.reserve(sizeof(Py_ssize_t))
        self.scratch.allocate(threads)
        for thread in range(threads):
            (<Py_ssize_t*>self.scratch.piece(thread, self.own_group))[0] = -1
        return 0

    cdef inline Py_ssize_t group_bytes(self) noexcept nogil:
        return self.conv.outputs * self.plan.terms * self.plan.words * self.plan.word.size

    cdef int find_spectra(self, Team team, dict kept) except -1:
        """Transform all weights, unless `kept` has their spectra for this shape of block."""
        cdef const FftPlan* plan = &self.plan
        cdef int axis
        key, shapes = (<int>plan.word.code, plan.kernels), ()
        if kept is not None:
            for axis in range(D, AXES):
                key += (
                    plan.cuts[axis].length, plan.cuts[axis].taps, plan.grid[axis].tap_step,
                    self.conv.axes[axis].kernel, self.conv.weight.strides[axis],
                )
            shapes = kept.get("spectra", ())
        self.spectra = dict(shapes).get(key)
        if self.spectra is None:
            self.spectra = Scratch.__new__(Scratch)
            self.spectra.reserve(plan.kernels * self.group_bytes())
            self.spectra.allocate(1)
            run_tasks(team, weight_task, <void*>self, plan.kernels * self.conv.outputs * plan.terms)
            self.spectra.check_fences()
            if kept is not None:
                kept["spectra"] = ((key, self.spectra), *shapes[:KEPT_SHAPES - 1])
        return 0

    cdef void transform_weights(
        self, char* spectra, Py_ssize_t first_group, Py_ssize_t number, int thread
    ) noexcept nogil:
        """Pack one of the spectra of the groups from `first_group` on."""
        cdef const Convolution* conv = self.conv
        cdef char* stage = self.scratch.piece(thread, self.inputs)
        cdef Py_ssize_t inputs = conv.weight.shape[C]
        cdef Py_ssize_t term = take_block(&number, Range(0, self.plan.terms), 1).first
        cdef Py_ssize_t output = take_block(&number, Range(0, conv.outputs), 1).first
        cdef const char* kernel = conv.weight.data + (first_group + number) * conv.group_stride
        kernel += output * conv.weight.strides[N] + term % inputs * conv.weight.strides[C]
        read_piece(stage, conv, &self.plan, kernel, term // inputs)
        to_spectrum(&self.transform, stage)
        spectra += number * self.group_bytes()
        pack_spectrum(spectra, stage, &self.plan, output, conv.outputs, term)

    cdef const char* spectra_of(self, Range groups, int thread) noexcept nogil:
        """Return the spectra of a task's weights. Its thread may have them from the task before."""
        if self.plan.kernels == 1:
            groups = Range(0, 1)
        if not self.plan.own_weights:
            return self.spectra.start + groups.first * self.group_bytes()
        cdef char* spectra = self.scratch.piece(thread, self.own_spectra)
        cdef Py_ssize_t* held = <Py_ssize_t*>self.scratch.piece(thread, self.own_group)
        cdef Py_ssize_t number
        if held[0] != groups.first:
            held[0] = groups.first
            for number in range(groups.count * self.conv.outputs * self.plan.terms):
                self.transform_weights(spectra, groups.first, number, thread)
        return spectra

    cdef Task task_of(self, Py_ssize_t number) noexcept nogil:
        cdef Task task
        task.blocks = take_block(&number, Range(0, self.plan.blocks), self.plan.task_blocks)
        task.outputs = take_block(&number, Range(0, self.conv.outputs), self.plan.task_outputs)
        task.groups = take_block(&number, Range(0, self.conv.groups), self.plan.task_groups)
        return task

    cdef void locate(self, Range* outputs, const Task* task, Py_ssize_t block) noexcept nogil:
        """A task with several groups has all their channels."""
        locate_block(outputs, self.conv, &self.plan, task.blocks.first + block)
        outputs[C].first = task.groups.first * self.conv.outputs + task.outputs.first
        outputs[C].count = task.groups.count * task.outputs.count

    cdef void add_terms(
        self, const Task* task, const char* spectra, Range terms, int thread
    ) noexcept nogil:
        """Transform the inputs of some terms of one piece, and add their products to the sums."""
        cdef const FftPlan* plan = &self.plan
        cdef Py_ssize_t inputs = self.conv.weight.shape[C], block, channel, group
        cdef Range outputs[AXES]
        cdef Range channels = Range(
            task.groups.first * inputs + terms.first % inputs, task.groups.count * terms.count
        )
        cdef bint in_place = plan.terms == task.outputs.count == 1
        cdef char* first = self.scratch.piece(thread, self.sums if in_place else self.inputs)
        cdef char* row
        for block in range(task.blocks.count):
            self.locate(outputs, task, block)
            row = skip(first, block * channels.count * plan.pitch, plan.word)
            read_inputs(row, self.conv, plan, channels, outputs, terms.first // inputs)
            for channel in range(channels.count):
                to_spectrum(&self.transform, skip(row, channel * plan.pitch, plan.word))
        cdef Products products = Products(
            self.scratch.piece(thread, self.sums), first, spectra, outputs[C].count * plan.pitch,
            channels.count * plan.pitch, task.blocks.count, self.conv.outputs, task.outputs, terms,
        )
        for group in range(task.groups.count):
            products.weights = spectra + group % plan.kernels * self.group_bytes()
            multiply_spectra(&products, plan)
            products.sums = skip(products.sums, task.outputs.count * plan.pitch, plan.word)
            products.inputs = skip(products.inputs, terms.count * plan.pitch, plan.word)

    cdef bint write_block(self, const Task* task, Py_ssize_t block, int thread) noexcept nogil:
        """Transform a block's sums back and write them, or return False if some are spoiled."""
        cdef const FftPlan* plan = &self.plan
        cdef Range outputs[AXES]
        cdef Py_ssize_t pitches[AXES]
        cdef Py_ssize_t channel
        cdef const char* bias = NULL
        cdef int axis
        self.locate(outputs, task, block)
        cdef char* sums = skip(
            self.scratch.piece(thread, self.sums), block * outputs[C].count * plan.pitch, plan.word
        )
        for channel in range(outputs[C].count):
            if self.conv.bias:
                bias = skip(self.conv.bias, outputs[C].first + channel, plan.word)
            from_spectrum(&self.transform, skip(sums, channel * plan.pitch, plan.word))
            if not finish_block(skip(sums, channel * plan.pitch, plan.word), bias, plan, outputs):
                return False
        pitches[N], pitches[C] = 0, plan.pitch
        for axis in range(D, AXES):
            pitches[axis] = plan.grid[axis].output_step * block_pitch(plan, axis)
        finish_outputs(sums, self.scratch.piece(thread, self.inputs), pitches, self.conv, outputs)
        return True

    cdef int redo_marked(self, Py_ssize_t marks) except -1:
        cdef Range outputs[AXES]
        cdef Py_ssize_t mark
        cdef Task task
        cdef dict packed = {}
        for mark in range(marks):
            if self.marks.start[mark]:
                task = self.task_of(mark // self.plan.task_blocks)
                self.locate(outputs, &task, mark % self.plan.task_blocks)
                redo_directly(self.conv, outputs, packed)
        return 0


cdef void weight_task(void* call, Py_ssize_t number, int thread) noexcept nogil:
    (<FftCall>call).transform_weights((<FftCall>call).spectra.start, 0, number, thread)


cdef void run_task(void* call, Py_ssize_t number, int thread) noexcept nogil:
    cdef const FftPlan* plan = &(<FftCall>call).plan
    cdef Task task = (<FftCall>call).task_of(number)
    cdef const char* spectra = (<FftCall>call).spectra_of(task.groups, thread)
    cdef Py_ssize_t inputs = (<FftCall>call).conv.weight.shape[C], block
    cdef Range terms = Range(0, 0)
    while terms.first < plan.terms:
        terms.count = min(plan.chunk, inputs - terms.first % inputs)
        (<FftCall>call).add_terms(&task, spectra, terms, thread)
        terms.first += terms.count
    for block in range(task.blocks.count):
        if not (<FftCall>call).write_block(&task, block, thread):
            (<FftCall>call).marks.start[number * plan.task_blocks + block] = True
