"""The route for short windows: combine the taps one by one.

Several axes share one pass if that takes fewer loads. Windows at an edge have fewer taps, so the
outputs are cut into regions, each with its own list of taps, and no padding is ever made.
"""

cimport cython
from libc.math cimport ceil

from fastconv._shared.sizes cimport gcd
from fastconv._shared.tensor cimport narrow

from .axis cimport (
    CHANNELS, COLUMNS, DEPTH, ROWS, SLIDING, PoolAxis, alike_windows, is_padded, is_regular,
    last_start, most_taps, next_equal_counts, span_of, window_in
)
from .loops cimport (
    COMPACT_LOOP, FOLD_LOOP, HALVE_LOOP, MOST_LISTED_TAPS, MOST_UNROLLED_TAPS, repeat_taps,
    start_args, vector_bytes
)
from .plan cimport OUT, divisor_at, pixel_bytes
from .route cimport PoolRoute, is_narrow_row, target_of
from .sweep cimport rows_in, take_pixels_as_elements
from .worker cimport apply_loop

# In vector loads.
cdef enum:
    PASS_COST = 2  # storing a vector, and finding it again
    EDGE_COST = 3  # starting on a lone window at the end of a row
    REGION_COST = 60


@cython.final
cdef class Fold(PoolRoute):
    def __cinit__(self):
        self.name, self.reads_in_place = "fold", True

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        return True

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        cdef const PoolAxis* axis = &plan.axes[along]
        cdef double taps = most_taps(axis), edges = axis.out_size, pixel = pixel_bytes(plan)
        if not is_narrow_row(plan, along):
            return taps * axis.out_size
        if is_regular(axis):
            edges = max(axis.begin, 0) + max(last_start(axis) + span_of(axis) - axis.size, 0)
            edges = min(ceil(edges / axis.stride), <double>axis.out_size)
        cdef double per_vector = 1, rows = rows_in(plan.arrays[OUT].shape)
        if axis.stride == 1 or taps <= MOST_LISTED_TAPS:
            per_vector = <int>((vector_bytes - pixel) / (axis.stride * pixel)) + 1
        cdef double vectors = ceil((axis.out_size - edges) / per_vector)
        if keeps_row_length(plan):
            vectors = axis.out_size / per_vector
        return vectors * (taps + 1) + edges * (taps + EDGE_COST + REGION_COST / min(rows, 64.0))

    cdef bint can_join(self, const PoolPlan* plan, int along, double earlier_taps) noexcept:
        """Narrow pixels gain only in an unrolled loop, and in rows that outweigh their edges."""
        if not is_narrow_row(plan, along):
            return gains_by_joining(plan, along, earlier_taps)
        cdef const PoolAxis* axis = &plan.axes[along]
        cdef double taps = most_taps(axis)
        cdef bint in_lanes = pixel_bytes(plan) == plan.lane_bytes and axis.dilation == 1
        cdef bint halves = in_lanes and axis.stride == 2 and taps <= 3
        cdef double vectors = <double>axis.out_size * pixel_bytes(plan) / vector_bytes
        if not is_regular(axis) or vectors < (6 if is_padded(axis) else 1 if halves else 2):
            return False
        if taps == earlier_taps == 3 and axis.stride == 1 and rows_overlap(plan):
            return True  # see `fold_three_rows`
        if halves:
            return earlier_taps <= MOST_UNROLLED_TAPS
        if in_lanes and taps > 2 and gcd(axis.kernel, axis.stride) % 2 == 0:
            return False  # a slide halves such windows, for less
        return earlier_taps * taps <= MOST_UNROLLED_TAPS or (earlier_taps == 1 and taps <= 8)

    cdef bint can_finish(self, const PoolPlan* plan) noexcept:
        """Each change of divisor costs a region, so the other axes must have few."""
        cdef int along
        for along in range(DEPTH, plan.last):
            if plan.averages and not is_regular(&plan.axes[along]):
                return False
        return True

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        return visit_regions(worker, block, step, fold_region)


FOLD = Fold()


cdef inline bint rows_overlap(const PoolPlan* plan) noexcept:
    """Whether the windows down the rows are three taps that move by one tap."""
    cdef const PoolAxis* axis = &plan.axes[ROWS]
    return axis.kernel == 3 and axis.stride == axis.dilation


cdef bint gains_by_joining(const PoolPlan* plan, int along, double earlier_taps) noexcept:
    """Whether one pass over whole vectors beats one for the earlier axes and one for this."""
    cdef const PoolAxis* axis = &plan.axes[along]
    cdef double taps = most_taps(axis)
    cdef double apart = (earlier_taps + PASS_COST) * axis.stride + taps + PASS_COST
    return is_regular(axis) and earlier_taps * taps <= min(apart, <double>MOST_LISTED_TAPS)


cdef Tensor visit_regions(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step, RegionFunction function
) noexcept nogil:
    """Cut a pass into regions, and call `function` on each. Return the target."""
    cdef FoldRegion whole
    cdef int along
    whole.source, whole.target = step.source, target_of(worker, block, step)
    whole.finishes = step.finishes
    for along in range(AXES):
        whole.outputs[along] = block.outputs[along]
        whole.taps[along], whole.tap_strides[along] = 1, 0
    cut_by_counts(worker, block, step, function, DEPTH, &whole)
    return whole.target


cdef void cut_by_counts(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step, RegionFunction function,
    int along, const FoldRegion* whole,
) noexcept nogil:
    """Cut the axes that are already reduced, wherever the divisor changes."""
    cdef Range outputs = block.outputs[along], part = Range(0, 0)
    cdef FoldRegion region
    if along == step.first or not (whole.finishes and worker.plan.averages):
        cut_by_taps(worker, block, step, function, step.first, whole)
        return
    while part.first + part.count < outputs.count:
        part = next_equal_counts(&worker.plan.axes[along], outputs, part)
        region = whole[0]
        narrow(&region.source, along, part)
        narrow(&region.target, along, part)
        region.outputs[along] = Range(outputs.first + part.first, part.count)
        cut_by_counts(worker, block, step, function, along + 1, &region)


cdef void cut_by_taps(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step, RegionFunction function,
    int along, const FoldRegion* whole,
) noexcept nogil:
    """Cut the axes of the pass into their inside and each of their edges."""
    cdef const PoolAxis* axis = &worker.plan.axes[along]
    cdef Range outputs = block.outputs[along], cells = block.cells[along], window
    cdef Py_ssize_t done = 0, count, output
    cdef Range flat = Range(-1, 0)
    cdef FoldRegion region
    if along == COLUMNS and function == fold_region:
        flat = fold_rows_as_one(worker, block, whole)
    while done < outputs.count:
        if done == flat.first:
            done += flat.count
            continue
        output = outputs.first + done
        count = min(alike_windows(axis, output, cells), outputs.count - done)
        if whole.finishes and worker.plan.averages:
            count = min(alike_windows(axis, output, axis.counted), count)
        window = window_in(axis, output, cells)
        region = whole[0]
        narrow(&region.source, along, Range(window.first, count))
        narrow(&region.target, along, Range(done, count))
        region.outputs[along], region.taps[along] = Range(output, count), window.count
        region.tap_strides[along] = region.source.strides[along] * axis.dilation
        region.source.strides[along] *= axis.stride
        if along < step.along:
            cut_by_taps(worker, block, step, function, along + 1, &region)
        else:
            function(worker, &region)
        done += count


cdef Range fold_rows_as_one(
    PoolWorker* worker, const PoolBlock* block, const FoldRegion* whole
) noexcept nogil:
    """Fold the whole windows of short rows in one run, if the rows touch on both sides.

    The run gives wrong results at the edges, which must be folded afterwards. Return the outputs
    that are done.
    """
    cdef const PoolAxis* axis = &worker.plan.axes[COLUMNS]
    cdef Py_ssize_t pixel = pixel_bytes(worker.plan), rows = whole.target.shape[ROWS]
    cdef Py_ssize_t row_bytes = axis.out_size * pixel
    cdef Range inside = Range(axis.begin, axis.size - span_of(axis) + 1)
    if not (
        keeps_row_length(worker.plan) and rows > 1 and whole.target.shape[COLUMNS] == axis.out_size
        and block.cells[COLUMNS].count == axis.size and whole.taps[ROWS] == 1
        and whole.source.strides[ROWS] == whole.target.strides[ROWS] == row_bytes
    ):
        return Range(-1, 0)
    cdef FoldRegion region = whole[0]
    narrow(&region.target, COLUMNS, Range(inside.first, (rows - 1) * axis.size + inside.count))
    region.target.shape[ROWS], region.outputs[COLUMNS] = 1, inside
    region.taps[COLUMNS], region.tap_strides[COLUMNS] = axis.kernel, axis.dilation * pixel
    fold_region(worker, &region)
    return inside


cdef inline bint keeps_row_length(const PoolPlan* plan) noexcept nogil:
    """Whether narrow rows are padded to give one output for each cell, and hold whole windows."""
    cdef const PoolAxis* axis = &plan.axes[COLUMNS]
    return (
        is_narrow_row(plan, COLUMNS) and axis.spacing == SLIDING and axis.stride == 1
        and axis.size == axis.out_size and 0 <= axis.begin < span_of(axis) <= axis.size
    )


cdef void fold_region(PoolWorker* worker, const FoldRegion* region) noexcept nogil:
    cdef LoopArgs args
    start_args(&args, FOLD_LOOP, worker.plan.word_bytes)
    repeat_taps(&args.taps, region.taps[DEPTH], region.tap_strides[DEPTH])
    repeat_taps(&args.taps, region.taps[ROWS], region.tap_strides[ROWS])
    if region.finishes:
        args.finishes, args.divisor = True, divisor_at(worker.plan, region.outputs)
    fold_pixels(
        worker, &args, region.taps[COLUMNS], region.tap_strides[COLUMNS], region.source,
        region.target,
    )


cdef void fold_pixels(
    PoolWorker* worker, LoopArgs* args, Py_ssize_t taps, Py_ssize_t tap_stride, Tensor source,
    Tensor target,
) noexcept nogil:
    """Fold the taps in `args`, each repeated along the row, in the loop that suits the stride."""
    cdef Py_ssize_t pixel = target.shape[CHANNELS] * worker.plan.word_bytes
    cdef Py_ssize_t stride = source.strides[COLUMNS]
    cdef bint shrinks = target.shape[COLUMNS] > 1 and target.strides[COLUMNS] == pixel < stride
    cdef bint in_lanes = tap_stride == pixel == worker.plan.lane_bytes < vector_bytes
    if shrinks and in_lanes and stride == 2 * pixel and 2 <= taps <= 3:
        args.kind, args.triples = HALVE_LOOP, taps == 3
    else:
        repeat_taps(&args.taps, taps, tap_stride)
        shrinks &= pixel < vector_bytes and args.taps.count <= MOST_LISTED_TAPS
        args.kind = COMPACT_LOOP if shrinks else FOLD_LOOP
    if args.kind != FOLD_LOOP:
        args.element_bytes, args.source_stride = pixel, stride
        take_pixels_as_elements(&source)
        take_pixels_as_elements(&target)
    apply_loop(worker, args, &source, &target)
