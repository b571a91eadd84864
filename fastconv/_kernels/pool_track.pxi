# The maxima of small windows of floats, with their indices. Each lane remembers which tap it took
# its value from, so the array is read once and no keys are made. No window may be empty.

ctypedef struct Tracking:
    const Taps* taps
    int32_t places[MOST_LISTED]  # of the taps, in pixels
    Py_ssize_t index_step  # from one lane's window to the next
    const uint8_t* end  # where loads must stop
    bint is_near_end


cdef inline Vec[real] take_tap(
    const uint8_t* source, bint skips, bint guarded, const uint8_t* end, const real* like
) noexcept nogil:
    cdef Bytes cells = load_before(source, end) if guarded else load(source), more
    if skips:
        prefetch(source + PREFETCH_BYTES)
        more = load_before(source + SIMD_BYTES, end) if guarded else load(source + SIMD_BYTES)
        if real is float:
            cells = even_elements(cells, more, <by.MaxFloat32*>NULL)
        else:
            cells = even_elements(cells, more, <by.MaxFloat64*>NULL)
    return bit_cast(cells, like)


cdef inline void store_indices(
    int64_t* indices, Py_ssize_t left, Vec[int32_t] places, Vec[int64_t] first, Py_ssize_t step,
    const real* like,
) noexcept nogil:
    cdef Vec[int32_t] zero = splat(<int32_t>0)
    if real is double:
        store_up_to(indices, first + (bit_cast(places, indices) & splat(<int64_t>INT32_MAX)), left)
    else:
        store_up_to(indices, first + bit_cast(zip_low(places, zero), indices), left)
        if left > lanes(indices):
            first = first + splat(<int64_t>(step * lanes(indices)))
            first = first + bit_cast(zip_high(places, zero), indices)
            store_up_to(indices + lanes(indices), first, left - lanes(indices))


cdef inline void track_run(
    const uint8_t* source, real* values, int64_t* indices, Py_ssize_t run, Vec[int64_t] first,
    bint skips, bint guarded, const Tracking* tracking,
) noexcept nogil:
    """Take `run` maxima. Their windows lie side by side or, if it `skips`, at stride 2."""
    cdef const uint8_t* end = tracking.end
    cdef const Taps* taps = tracking.taps
    cdef Vec[real] best, place, cells
    cdef Mask[real] wins
    cdef Py_ssize_t x, tap
    for x from 0 <= x < run by lanes(values):
        best = take_tap(source, skips, guarded, end, values)
        place = zeros(values)
        for tap in range(1, taps.count):
            cells = take_tap(source + taps.offsets[tap], skips, guarded, end, values)
            wins = less(best, cells) | is_nan(cells)
            best = select(wins, cells, best)
            place = select(wins, bit_cast(splat(tracking.places[tap]), values), place)
        store_up_to(values + x, best, run - x)
        store_indices(
            indices + x, run - x, bit_cast(place, &tracking.places[0]), first, tracking.index_step,
            values,
        )
        source += 2 * SIMD_BYTES if skips else SIMD_BYTES
        first = first + splat(<int64_t>(tracking.index_step * lanes(values)))


cdef void track_as(
    const Arrays* arrays, Sweep* sweep, const Tracking* tracking, const real* like
) noexcept nogil:
    cdef Vec[int64_t] steps = iota(<int64_t>0) * splat(<int64_t>tracking.index_step), first
    cdef const uint8_t* source
    cdef real* values
    cdef int64_t* indices
    cdef Py_ssize_t run = sweep.block.run, row
    cdef bint skips = tracking.index_step == 2
    while True:
        for row in range(sweep.block.rows):
            source = row_of(&sweep.block, SOURCE, row)
            values = <real*>row_of(&sweep.block, TARGET, row)
            indices = <int64_t*>arrays.indices.start + (values - <real*>arrays.out.start)
            first = steps + splat(<int64_t>row_of(&sweep.block, EXTRA, row))
            if tracking.is_near_end:
                track_run(source, values, indices, run, first, skips, True, tracking)
            elif skips:
                track_run(source, values, indices, run, first, True, False, tracking)
            else:
                track_run(source, values, indices, run, first, False, False, tracking)
        if not advance(sweep):
            return


cdef Box indices_of(const Box* x, const Box* windows) noexcept nogil:
    """Make a box whose addresses are the indices of the windows' first taps."""
    cdef Py_ssize_t pixel = x.step[COLUMNS]
    cdef Box box = windows[0]
    cdef int along
    box.start = <uint8_t*>((windows.start - x.start) % x.step[PLANES] // pixel)
    box.step[PLANES] = box.step[CHANNELS] = 0
    for along in range(DEPTH, CHANNELS):
        box.step[along] //= pixel
    return box


cdef void track_maxima(
    const Worker* worker, const Taps* taps, Box source, Box target
) noexcept nogil:
    cdef const Box* x = &worker.arrays.x
    cdef Box indices = indices_of(x, &source)
    cdef Tracking tracking
    cdef Sweep sweep
    cdef int tap
    if x.size[CHANNELS] == 1 and 1 <= indices.step[COLUMNS] <= 2:  # lanes can run along the row
        take_pixels_as_elements(&source)
        take_pixels_as_elements(&target)
        take_pixels_as_elements(&indices)
    tracking.taps, tracking.index_step = taps, indices.step[CHANNELS]
    tracking.end, tracking.is_near_end = worker.arrays.x_end, worker.is_near_end
    for tap in range(taps.count):
        tracking.places[tap] = <int32_t>(taps.offsets[tap] // x.step[COLUMNS])
    start_sweep(&sweep, &source, &target, &indices)
    if worker.plan.lane_bytes == sizeof(float):
        track_as(worker.arrays, &sweep, &tracking, <float*>NULL)
    else:
        track_as(worker.arrays, &sweep, &tracking, <double*>NULL)
