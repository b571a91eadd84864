"""The route for close windows along rows of pixels that are narrower than a vector.

The rows are padded and laid end to end, so that even short ones make one long signal. A long window
is built from four or five shorter ones, and an even window with an even stride is first halved.
"""

cimport cython
from libc.math cimport ceil

from .axis cimport CHANNELS, COLUMNS, SLIDING, PoolAxis, is_padded, last_start, span_of
from .blocking cimport outputs_for_halo
from .fold cimport fold_pixels
from .loops cimport FOLD_LOOP, PAD_LOOP, repeat_taps, start_args, vector_bytes
from .plan cimport PLAIN, divisor_at, has_one_divisor, pixel_bytes
from .route cimport cache_penalty, is_narrow_row
from .sweep cimport dense_tensor, has_pitch, is_dense, pitched_tensor, rows_in
from .worker cimport apply_loop, copy_words, lies_in_x, next_buffer, padded_rows, row_layout

cdef enum:
    MOST_DIRECT_TAPS = 8  # a longer window is built from shorter ones
    MOST_LEVELS = 64


cdef class PaddedRoute(PoolRoute):
    """What the routes that slide over padded rows have in common."""

    def __cinit__(self):
        self.pads_rows = True

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        return is_narrow_row(plan, along) and plan.axes[along].spacing == SLIDING

    cdef bint can_finish(self, const PoolPlan* plan) noexcept:
        return has_one_divisor(plan)

    cdef double row_pixels(self, const PoolPlan* plan, double outputs, double cells) noexcept:
        """A bound on the pitch in `row_layout`."""
        cdef const PoolAxis* axis = &plan.axes[COLUMNS]
        cdef double travel = (outputs - 1) * axis.stride
        cdef double span = travel + min(<double>span_of(axis), cells + travel)
        return span + min(<double>axis.stride, span)

    cdef double row_vectors(self, const PoolPlan* plan) noexcept:
        """The length of a whole padded row."""
        cdef const PoolAxis* axis = &plan.axes[COLUMNS]
        cdef double travel = (axis.out_size - 1) * axis.stride
        cdef double span = travel + min(<double>span_of(axis), axis.size + travel)
        return span * pixel_bytes(plan) / vector_bytes

    cdef double set_up_cost(self, const PoolPlan* plan) noexcept:
        """The cost of padding a row, of copying it from x for that, and of dividing it later."""
        cdef const PoolAxis* axis = &plan.axes[COLUMNS]
        cdef double cost = 0
        if is_padded(axis):
            cost += 2
            if plan.first == COLUMNS and plan.encoding == PLAIN:
                cost += 2 * self.row_vectors(plan)
        if plan.encoding == PLAIN and not has_one_divisor(plan):
            cost += 4 * ceil(<double>axis.out_size * pixel_bytes(plan) / vector_bytes) + 4
        return cost

    cdef double halo_penalty(self, const PoolPlan* plan) noexcept:
        """Only the first pass has an alternative with small blocks, in `chunked.pyx`."""
        cdef double outputs = outputs_for_halo(plan, COLUMNS) * (plan.first == COLUMNS)
        return cache_penalty(outputs * plan.axes[COLUMNS].stride * pixel_bytes(plan))


@cython.final
cdef class Slide(PaddedRoute):
    def __cinit__(self):
        self.name = "slide"

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        cdef const PoolAxis* axis = &plan.axes[along]
        cdef Py_ssize_t taps = min(axis.kernel, axis.size + last_start(axis) + axis.begin)
        cdef RowLayout layout = RowLayout(taps, axis.stride, axis.dilation, 0, 0, 0)
        cdef double vectors = self.row_vectors(plan), cost = self.set_up_cost(plan)
        while can_halve(plan, layout):
            cost, vectors = cost + 1.5 * vectors, vectors / 2
            layout.taps, layout.stride = layout.taps // 2, layout.stride // 2
        cdef double last = min(vectors, <double>axis.out_size)  # a distant window takes one vector
        while layout.taps > MOST_DIRECT_TAPS:
            cost += last * (best_radix(layout.taps) + layout.taps % best_radix(layout.taps) + 1)
            layout.taps, last = layout.taps // best_radix(layout.taps), vectors
        return (cost + last * (layout.taps + 1)) * self.halo_penalty(plan)

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        cdef RowLayout layout = row_layout(worker.plan, block)
        cdef char* signal = step.source.data
        if not can_slide_in_place(worker, &step.source, layout):
            signal = padded_signal(worker, block, step.source, layout)
        return slide_rows(worker, block, step, layout, signal)


SLIDE = Slide()


cdef bint can_slide_in_place(
    const PoolWorker* worker, const Tensor* rows, RowLayout layout
) noexcept nogil:
    """Whether rows already lie as one signal, with no padding to fill in."""
    # A long window's last fold starts in scratch, so it would not watch for the end of x.
    if layout.taps > MOST_DIRECT_TAPS and worker.is_near_end:
        return False
    return layout.span == rows.shape[COLUMNS] and has_pitch(rows, layout.pitch)


cdef char* padded_signal(
    PoolWorker* worker, const PoolBlock* block, Tensor rows, RowLayout layout
) noexcept nogil:
    """Bring rows into scratch, fill the gaps around them, and return the start of the padding."""
    cdef Py_ssize_t pixel = pixel_bytes(worker.plan), gap = layout.pitch - rows.shape[COLUMNS]
    cdef Tensor copy, gaps
    cdef LoopArgs args
    if lies_in_x(worker, &rows):
        copy = padded_rows(worker.plan, block, next_buffer(worker), rows.shape)
        copy_words(worker, &rows, &copy)
        rows = copy
    if layout.span > rows.shape[COLUMNS]:
        gaps = pitched_tensor(
            rows.data - gap * pixel, [1, 1, rows_in(rows.shape) + 1, gap, 1], pixel, layout.pitch
        )
        start_args(&args, PAD_LOOP, pixel)
        args.taps.count = 0
        apply_loop(worker, &args, &gaps, &gaps)
    return rows.data - layout.margin * pixel


cdef inline bint can_halve(const PoolPlan* plan, RowLayout layout) noexcept nogil:
    """Where a pixel is one lane, combining neighbours halves both a window and its stride."""
    cdef bint in_lanes = pixel_bytes(plan) == plan.lane_bytes and layout.dilation == 1
    return in_lanes and layout.taps > 2 and layout.taps % 2 == layout.stride % 2 == 0


cdef Tensor slide_rows(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step, RowLayout layout, char* signal
) noexcept nogil:
    """Reduce a signal of padded rows."""
    cdef Py_ssize_t length = (rows_in(step.source.shape) - 1) * layout.pitch + layout.span
    cdef char* source
    cdef LoopArgs args
    while can_halve(worker.plan, layout):
        source, signal = signal, next_buffer(worker)
        length //= 2
        start_args(&args, FOLD_LOOP, worker.plan.word_bytes)
        fold_signal(worker, &args, RowLayout(2, 2, 1, 0, 0, 0), source, signal, length)
        layout.taps, layout.stride = layout.taps // 2, layout.stride // 2
        layout.pitch //= 2
    start_args(&args, FOLD_LOOP, worker.plan.word_bytes)
    if layout.taps > MOST_DIRECT_TAPS:
        signal = build_long_windows(worker, &args, layout, signal, length)
        layout.taps = 1
    return fold_rows(worker, block, step, &args, layout, signal)


cdef Tensor fold_rows(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step, LoopArgs* args,
    RowLayout layout, char* signal,
) noexcept nogil:
    """The last fold of a signal: to the pass's target, unless scratch is quicker for short rows."""
    cdef const Tensor* target = step.target
    cdef Py_ssize_t word = worker.plan.word_bytes, pixel = pixel_bytes(worker.plan)
    cdef Py_ssize_t rows = rows_in(step.source.shape), columns = block.outputs[COLUMNS].count
    cdef Py_ssize_t pitch = layout.pitch // layout.stride
    cdef Tensor windows = step.source
    windows.shape[COLUMNS] = columns
    cdef bint gapless = target != NULL and pitch == columns and is_dense(target)
    if target == NULL or not (gapless or columns * pixel >= vector_bytes):
        windows = pitched_tensor(next_buffer(worker), windows.shape, word, pitch)
        fold_signal(worker, args, layout, signal, windows.data, (rows - 1) * pitch + columns)
        return windows
    if step.finishes:
        args.finishes, args.divisor = True, divisor_at(worker.plan, block.outputs)
    if gapless:
        fold_signal(worker, args, layout, signal, target.data, rows * columns)
    else:
        windows = pitched_tensor(signal, windows.shape, word, layout.pitch)
        windows.strides[COLUMNS] *= layout.stride
        fold_pixels(worker, args, layout.taps, layout.dilation * pixel, windows, target[0])
    return target[0]


cdef void fold_signal(
    PoolWorker* worker, LoopArgs* args, RowLayout layout, char* signal, char* target,
    Py_ssize_t count,
) noexcept nogil:
    """Fold the taps in `args`, each repeated as `layout` says, for a signal's first windows."""
    cdef Py_ssize_t channels = worker.plan.axes[CHANNELS].size
    cdef Tensor results = dense_tensor(target, [1, 1, 1, count, channels], worker.plan.word_bytes)
    cdef Tensor windows = results
    windows.data = signal
    windows.strides[COLUMNS] *= layout.stride
    fold_pixels(
        worker, args, layout.taps, layout.dilation * results.strides[COLUMNS], windows, results
    )


cdef inline Py_ssize_t best_radix(Py_ssize_t taps) noexcept nogil:
    """How many equal parts should make up a long window, to leave few taps over."""
    return 5 if taps % 5 + 1 < taps % 4 else 4


cdef char* build_long_windows(
    PoolWorker* worker, LoopArgs* args, RowLayout layout, char* signal, Py_ssize_t length
) noexcept nogil:
    """Put a few taps in `args` that stand for many, and return their source.

    A window is a few shorter ones side by side, and the taps left over. Nothing is subtracted, so a
    NaN or a huge value stays within its own windows.
    """
    cdef Py_ssize_t tap_stride = layout.dilation * pixel_bytes(worker.plan), radix, tap
    cdef Py_ssize_t taps[MOST_LEVELS]
    cdef char* spare[2]
    cdef char* source = signal
    cdef int level = 0
    taps[0] = layout.taps
    while taps[level] > MOST_DIRECT_TAPS:
        taps[level + 1] = taps[level] // best_radix(taps[level])
        level += 1
    spare[0] = next_buffer(worker)
    spare[1] = next_buffer(worker)
    repeat_taps(&args.taps, taps[level], tap_stride)
    while level > 0:
        fold_signal(
            worker, args, RowLayout(1, 1, 1, 0, 0, 0), source, spare[level % 2],
            length - (taps[level] - 1) * layout.dilation,
        )
        source, radix = spare[level % 2], best_radix(taps[level - 1])
        args.taps.count = 1
        repeat_taps(&args.taps, radix, taps[level] * tap_stride)
        for tap in range(radix * taps[level], taps[level - 1]):
            args.taps.offsets[args.taps.count] = signal - source + tap * tap_stride
            args.taps.count += 1
        level -= 1
    next_buffer(worker)  # skips the signal, so that the next buffer is `spare[0]`, which is free
    return source
