# One thread's tools: its scratch, and the way from a job on boxes to a vector loop.

cdef enum:
    BUFFERS = 3  # a pass's source, and two for its steps to alternate between
    TOTALS = 3  # for joining pieces: the total, a piece, and the two combined
    PREFETCH_BYTES = 3072

# The arrays of a call.
ctypedef struct Arrays:
    Box x, out, indices
    const uint8_t* x_end

# Outputs and inputs along each axis.
ctypedef struct Tile:
    Range outputs[AXES]
    Range cells[AXES]

ctypedef struct Worker:
    const Plan* plan
    const Arrays* arrays
    uint8_t* buffers
    int turn
    uint8_t* totals
    Range* windows
    uint8_t* counts  # the divisors of a row
    Py_ssize_t counted_column, counted_channels  # whose they are: the next tile's may be the same
    const uint8_t* upcoming  # input that the next tile will read, and nothing has prefetched yet
    Py_ssize_t upcoming_bytes
    bint is_near_end  # a whole vector from the present piece might pass the end of the array


cdef Py_ssize_t worker_bytes(const Plan* plan) noexcept nogil:
    cdef Py_ssize_t cells = BUFFERS * plan.buffer_bytes + TOTALS * plan.total_bytes
    return cells + plan.counts_bytes + plan.windows_bytes


cdef Worker new_worker(const Plan* plan, const Arrays* arrays, char* scratch) noexcept nogil:
    cdef uint8_t* totals = <uint8_t*>scratch + BUFFERS * plan.buffer_bytes
    cdef uint8_t* counts = totals + TOTALS * plan.total_bytes
    cdef Range* windows = <Range*>(counts + plan.counts_bytes)
    return Worker(plan, arrays, <uint8_t*>scratch, 0, totals, windows, counts, 0, 0, NULL, 0, 0)


cdef inline uint8_t* next_buffer(Worker* worker) noexcept nogil:
    worker.turn = (worker.turn + 1) % BUFFERS
    return worker.buffers + worker.turn * worker.plan.buffer_bytes


cdef inline bint is_input(const Worker* worker, const Box* box) noexcept nogil:
    return worker.arrays.x.start <= box.start <= worker.arrays.x_end


cdef void list_windows(Worker* worker, Job* job, const Tile* tile, int along) noexcept nogil:
    cdef const Axis* axis = &worker.plan.axes[along]
    cdef Range outputs = tile.outputs[along]
    cdef Py_ssize_t j
    for j in range(outputs.count):
        worker.windows[j] = window_in(axis, outputs.first + j, tile.cells[along])
    job.windows, job.window_count = worker.windows, outputs.count


cdef Py_ssize_t prefetch_distance(Worker* worker, const Box* source) noexcept nogil:
    """Keep memory busy: a pass over scratch fetches the next tile's input as it goes."""
    if is_input(worker, source):
        return PREFETCH_BYTES
    if worker.upcoming_bytes <= 0:
        return 0
    cdef Py_ssize_t distance = worker.upcoming - source.start, covered = extent(source)
    worker.upcoming += covered
    worker.upcoming_bytes -= covered
    return distance


cdef void look_at(Worker* worker, const Box* piece) noexcept nogil:
    """Note what lies after the input that is about to be reduced."""
    cdef Py_ssize_t size = extent(piece)
    worker.upcoming, worker.upcoming_bytes = piece.start + size, size if is_dense(piece) else 0
    worker.is_near_end = worker.arrays.x_end - worker.upcoming < SLACK


cdef void apply_as(const Job* given, Sweep* sweep, const reduction* how) noexcept nogil:
    cdef Job job = given[0]  # no store can change a copy, so its fields stay in registers
    job.divisors = divisors_of(job.divisor, how)
    while True:
        run_loop(sweep.block, &job, how)
        if not advance(sweep):
            return


cdef void apply(Worker* worker, Job* job, const Box* source, const Box* target) noexcept nogil:
    """Run a job from one box to another, with the plan's reduction."""
    cdef int how = worker.plan.reduction
    cdef Sweep sweep
    start_sweep(&sweep, source, target, NULL)
    # Scratch has slack after it, so there a load never needs cutting short.
    job.is_near_end = worker.is_near_end and is_input(worker, source)
    job.end = worker.arrays.x_end if job.is_near_end else <uint8_t*>PY_SSIZE_T_MAX
    job.ahead = prefetch_distance(worker, source) if job.taps.count else 0
    if how == MAX_INT8:
        apply_as(job, &sweep, <by.MaxInt8*>NULL)
    elif how == MAX_INT16:
        apply_as(job, &sweep, <by.MaxInt16*>NULL)
    elif how == MAX_INT32:
        apply_as(job, &sweep, <by.MaxInt32*>NULL)
    elif how == MAX_INT64:
        apply_as(job, &sweep, <by.MaxInt64*>NULL)
    elif how == MAX_INT128:
        apply_as(job, &sweep, <by.MaxInt128*>NULL)
    elif how == MAX_UINT8:
        apply_as(job, &sweep, <by.MaxUint8*>NULL)
    elif how == MAX_UINT16:
        apply_as(job, &sweep, <by.MaxUint16*>NULL)
    elif how == MAX_UINT32:
        apply_as(job, &sweep, <by.MaxUint32*>NULL)
    elif how == MAX_UINT64:
        apply_as(job, &sweep, <by.MaxUint64*>NULL)
    elif how == MAX_FLOAT32:
        apply_as(job, &sweep, <by.MaxFloat32*>NULL)
    elif how == MAX_FLOAT64:
        apply_as(job, &sweep, <by.MaxFloat64*>NULL)
    elif how == SUM_INT16:
        apply_as(job, &sweep, <by.SumInt16*>NULL)
    elif how == SUM_INT128:
        apply_as(job, &sweep, <by.SumInt128*>NULL)
    elif how == SUM_FLOAT32:
        apply_as(job, &sweep, <by.SumFloat32*>NULL)
    elif how == SUM_FLOAT64:
        apply_as(job, &sweep, <by.SumFloat64*>NULL)


cdef void fold_box(
    Worker* worker, const Box* source, const Box* target, Py_ssize_t taps, Py_ssize_t step
) noexcept nogil:
    """Combine `taps` boxes like `source`, which lie `step` bytes apart."""
    cdef Job job
    start_job(&job, FOLD_LOOP, worker.plan.cell_bytes)
    repeat_taps(&job.taps, taps, step)
    apply(worker, &job, source, target)


cdef void fill_box(Worker* worker, const Box* target) noexcept nogil:
    fold_box(worker, target, target, 0, 0)


cdef Bytes neutral_cells(Worker* worker) noexcept nogil:
    """Give a vector of the cells that change no result."""
    cdef uint8_t cells[SIMD_BYTES]
    cdef Py_ssize_t size = worker.plan.cell_bytes
    cdef Box box = Box(&cells[0], [1, 1, 1, 1, SIMD_BYTES // size], [0, 0, 0, 0, size])
    fill_box(worker, &box)
    return load(&cells[0])


cdef void copy_box(Worker* worker, const Box* source, const Box* target) noexcept nogil:
    fold_box(worker, source, target, 1, 0)
