# The vector loops for pixels narrower than a vector, whose results have to move to other lanes.

from libc.stdint cimport int8_t, uint8_t

from fastconv._simd.convert cimport load_as, store_as, store_up_to
from fastconv._simd.reduce cimport (
    Bytes, SumFloat32, combine, halved, load_before, move_elements, neutral, store_first
)
from fastconv._simd.vec cimport (
    SIMD_BYTES, Mask, Vec, iota, lanes, less, load, prefetch, select, splat, store, zeros
)

from .bundle cimport (
    BUNDLE, WHOLE, Bundle, bundle_along, finished, lone_vector, prefetch_bundle, prefetch_taps,
    reduce_taps, spaced_bundle, store_totals
)
from .loops cimport LoopArgs
from .reduction cimport reduction
from .sweep cimport SOURCE, TARGET, Runs, run_at

cdef enum:
    STRETCH = 64  # vectors of a long float32 window that are summed in float32


cdef inline Mask[int8_t] first_bytes(Py_ssize_t count) noexcept nogil:
    return less(iota(<int8_t>0), splat(<int8_t>count))


cdef inline void pad_runs(Runs runs, const LoopArgs* args, const reduction* how) noexcept nogil:
    """Fill runs of scratch. A blend is quicker than a partial store on some CPUs."""
    cdef Py_ssize_t size = runs.length * args.element_bytes, run, x
    cdef Py_ssize_t last = (size - 1) // SIMD_BYTES * SIMD_BYTES
    cdef Mask[int8_t] in_run = first_bytes(size - last)
    cdef uint8_t* target
    for run in range(runs.count):
        target = run_at(&runs, TARGET, run)
        for x from 0 <= x < last by SIMD_BYTES:
            store(target + x, neutral(how))
        store(target + last, select(in_run, neutral(how), load(target + last)))


# Stride 2, where a pixel is one lane: combine the taps, and then two or three neighbouring lanes.

cdef inline Bytes halved_at(
    const uint8_t* source, Py_ssize_t taps, bint triples, bint guarded, const LoopArgs* args,
    const reduction* how,
) noexcept nogil:
    cdef Bytes totals[BUNDLE]
    cdef Bundle bundle = bundle_along(source, NULL, 2)
    prefetch_taps(&bundle, taps, args)
    bundle.width, bundle.guarded = 4 if triples else 2, guarded
    bundle.sources[2] = bundle.sources[0] + args.element_bytes
    bundle.sources[3] = bundle.sources[1] + args.element_bytes
    reduce_taps(totals, &bundle, taps, args, how)
    if triples:
        return finished(halved(totals[0], totals[1], totals[2], totals[3], how), args, how)
    return finished(halved(totals[0], totals[1], how), args, how)


cdef inline void halve_long_runs(
    Runs runs, Py_ssize_t taps, bint triples, const LoopArgs* args, const reduction* how
) noexcept nogil:
    cdef Py_ssize_t last = runs.length * args.element_bytes - SIMD_BYTES, run, x
    cdef uint8_t* source
    cdef uint8_t* target
    for run in range(runs.count):
        source, target = run_at(&runs, SOURCE, run), run_at(&runs, TARGET, run)
        for x from 0 <= x < last by SIMD_BYTES:
            store(target + x, halved_at(source + 2 * x, taps, triples, False, args, how))
        store(target + last, halved_at(source + 2 * last, taps, triples, False, args, how))


cdef inline void halve_short_runs(
    Runs runs, bint triples, const LoopArgs* args, const reduction* how
) noexcept nogil:
    cdef Py_ssize_t run
    cdef Bytes results
    for run in range(runs.count):
        results = halved_at(run_at(&runs, SOURCE, run), args.taps.count, triples, True, args, how)
        store_first(run_at(&runs, TARGET, run), results, runs.length * args.element_bytes, how)


# Any stride: combine the taps as if the stride were 1, and move the wanted results together.

cdef inline Bytes wanted_bytes(int pixel_bytes, Py_ssize_t window_stride) noexcept nogil:
    """List the bytes of a vector that belong to the first pixel of each window."""
    cdef uint8_t index[SIMD_BYTES]
    cdef int reciprocal = 4096 // pixel_bytes + 1, i  # exact for the bytes of a vector
    cdef uint8_t gap = <uint8_t>(window_stride - pixel_bytes)
    for i in range(SIMD_BYTES):
        index[i] = (i + (i * reciprocal >> 12) * gap) & (SIMD_BYTES - 1)
    return load(&index[0])


cdef inline void compact_bundle(
    Bytes* totals, const Bundle* bundle, Py_ssize_t taps, Bytes wanted, const LoopArgs* args,
    const reduction* how,
) noexcept nogil:
    cdef int i
    reduce_taps(totals, bundle, taps, args, how)
    for i in range(bundle.width):
        totals[i] = finished(move_elements(totals[i], wanted, how), args, how)


cdef inline void compact_runs(
    Runs runs, Py_ssize_t taps, int width, const LoopArgs* args, const reduction* how
) noexcept nogil:
    cdef Py_ssize_t pixel = args.element_bytes, run
    cdef Py_ssize_t windows = (SIMD_BYTES - pixel) // args.source_stride + 1  # in one vector
    cdef Py_ssize_t source_stride = windows * args.source_stride, target_stride = windows * pixel
    cdef Bytes wanted = wanted_bytes(pixel, args.source_stride)
    cdef Bytes totals[BUNDLE]
    cdef Bundle bundle
    cdef uint8_t* source
    cdef uint8_t* target
    cdef const uint8_t* stop
    for run in range(runs.count):
        source, target = run_at(&runs, SOURCE, run), run_at(&runs, TARGET, run)
        stop = target + runs.length * pixel
        while stop - target >= (width - 1) * target_stride + SIMD_BYTES:
            bundle = spaced_bundle(source, source_stride, target, target_stride, width)
            prefetch_bundle(&bundle, args.ahead)
            if taps == 4:  # mostly two rows of two
                prefetch_bundle(&bundle, args.taps.offsets[2] + args.ahead)
            compact_bundle(totals, &bundle, taps, wanted, args, how)
            store_totals(&bundle, totals, 0, how)
            source, target = source + width * source_stride, target + width * target_stride
        while target < stop:
            bundle = lone_vector(source, target, WHOLE, True)
            compact_bundle(totals, &bundle, args.taps.count, wanted, args, how)
            store_up_to(target, totals[0], stop - target)
            source, target = source + source_stride, target + target_stride


# Distant windows: run a vector along each, which leaves `target_stride` bytes of partial totals.

cdef inline Bytes spread_window(
    const uint8_t* source, Py_ssize_t size, bint guarded, const LoopArgs* args,
    const reduction* how,
) noexcept nogil:
    cdef Py_ssize_t step = args.target_stride
    cdef Bytes total = neutral(how), part
    while size >= 3 * step + SIMD_BYTES:
        prefetch(source + args.ahead)
        prefetch(source + args.ahead + 2 * step)
        part = combine(load(source), load(source + step), load(source + 2 * step), how)
        total = combine(part, load(source + 3 * step), total, how)
        source, size = source + 4 * step, size - 4 * step
    while True:
        prefetch(source + args.ahead)
        part = load_before(source, args.end) if guarded else load(source)
        if size <= step:
            return combine(total, select(first_bytes(size), part, neutral(how)), how)
        total = combine(total, part, how)
        source, size = source + step, size - step


cdef inline bint is_long_window(Py_ssize_t size, const LoopArgs* args) noexcept nogil:
    return size > 2 * STRETCH * args.target_stride


cdef inline void spread_in_doubles(
    float* target, const uint8_t* source, Py_ssize_t size, const LoopArgs* args
) noexcept nogil:
    """Sum a long float32 window a stretch at a time, and the stretches in float64."""
    cdef const double* like = NULL
    cdef Vec[double] low = zeros(like), high = zeros(like)
    cdef Py_ssize_t stretch = STRETCH * args.target_stride, x
    for x from 0 <= x < size by stretch:
        store(
            <uint8_t*>target,
            spread_window(source + x, min(stretch, size - x), True, args, <SumFloat32*>NULL),
        )
        low, high = low + load_as(target, like), high + load_as(target + lanes(like), like)
    store_as(target, low)
    store_as(target + lanes(like), high)


cdef inline void spread_runs(
    Runs runs, bint guarded, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """This stores whole vectors, so the target must be scratch. Long windows are `guarded`."""
    cdef const uint8_t* source
    cdef uint8_t* target
    cdef Py_ssize_t run, j, size
    for run in range(runs.count):
        for j in range(args.window_count):
            source = run_at(&runs, SOURCE, run) + args.windows[j].first * args.source_stride
            target = run_at(&runs, TARGET, run) + j * args.target_stride
            size = args.windows[j].count * args.source_stride
            if reduction is SumFloat32 and guarded and is_long_window(size, args):
                spread_in_doubles(<float*>target, source, size, args)
            else:
                store(target, spread_window(source, size, guarded, args, how))
