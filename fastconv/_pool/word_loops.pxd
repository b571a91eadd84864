# The vector loops in which each result stays in the lane of its taps.

from libc.stdint cimport uint8_t

from fastconv._shared.sizes cimport Range
from fastconv._simd.convert cimport load_as, load_up_to, store_up_to
from fastconv._simd.reduce cimport Bytes, combine, load_before, neutral
from fastconv._simd.vec cimport SIMD_BYTES, Vec, lanes, load, prefetch_far, splat, store, zeros

from .bundle cimport (
    BUNDLE, TWO_BUNDLES_AHEAD, Bundle, add_tap, bundle_across, bundle_along, clear_totals, finished,
    finished_part, lone_vector, prefetch_bundle, prefetch_taps, reduce_many_taps, reduce_taps,
    store_totals
)
from .loops cimport FOLD_LOOP, MOST_LISTED_TAPS, SCAN_LOOP, LoopArgs, LoopKind
from .reduction cimport reduction
from .sweep cimport SOURCE, TARGET, Runs, run_at

cdef enum:
    STREAMS = 4  # places in memory that the CPU's prefetcher follows well at a time
    STACKED_RUNS = 3  # that `fold_three_rows` goes down at a time
    WIDE_SUMS = 2048  # float64 totals that `sum_in_doubles` keeps at a time


cdef inline void fold_bundle(
    const Bundle* bundle, Py_ssize_t taps, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """Combine the taps. With none this fills the target, and with one it copies."""
    cdef Bytes totals[BUNDLE]
    cdef int i
    if taps > MOST_LISTED_TAPS:
        reduce_many_taps(totals, bundle, args, how)
    else:
        reduce_taps(totals, bundle, taps, args, how)
    for i in range(bundle.width):
        totals[i] = finished_part(totals[i], bundle.part, args, how)
    store_totals(bundle, totals, 0, how)


cdef inline void scan_bundle(
    const Bundle* bundle, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """Reduce windows that all touch a pivot, the end of the first: scan back, then forward."""
    cdef Bytes running[BUNDLE]
    cdef Bytes totals[BUNDLE]
    cdef const Range* windows = args.windows
    cdef Py_ssize_t source_stride = args.source_stride, target_stride = args.target_stride
    cdef Py_ssize_t pivot = windows[0].first + windows[0].count, cell = pivot, j
    cdef const uint8_t* half
    cdef int i
    clear_totals(running, bundle, how)
    for j in range(args.window_count - 1, -1, -1):
        while cell > windows[j].first:
            cell -= 1
            add_tap(running, bundle, cell * source_stride, args, how)
        store_totals(bundle, running, j * target_stride, how)
    clear_totals(running, bundle, how)
    cell = pivot
    for j in range(1, args.window_count):
        while cell < windows[j].first + windows[j].count:
            prefetch_bundle(bundle, cell * source_stride + TWO_BUNDLES_AHEAD)
            add_tap(running, bundle, cell * source_stride, args, how)
            cell += 1
        for i in range(bundle.width):
            half = bundle.targets[i] + j * target_stride
            totals[i] = load_before(half, half + bundle.part) if bundle.guarded else load(half)
            totals[i] = combine(totals[i], running[i], how)
        store_totals(bundle, totals, j * target_stride, how)


cdef inline void fold_in_groups(
    const uint8_t* source, uint8_t* target, Py_ssize_t size, const LoopArgs* args,
    const reduction* how,
) noexcept nogil:
    """Fold many unlisted taps a few at a time, so that each is read in memory order."""
    cdef Bytes totals[BUNDLE]
    cdef Py_ssize_t first, stop, tap, x
    cdef Bundle bundle
    cdef int i
    for first from 0 <= first < args.taps.count by STREAMS:
        stop = min(first + STREAMS, args.taps.count)
        for x from 0 <= x < size by BUNDLE * SIMD_BYTES:
            bundle = bundle_along(source + x, target + x, BUNDLE)
            for i in range(BUNDLE):
                totals[i] = load(bundle.targets[i]) if first else neutral(how)
            for tap in range(first, stop):
                add_tap(totals, &bundle, tap * args.taps.stride, args, how)
            if stop == args.taps.count:
                for i in range(BUNDLE):
                    totals[i] = finished(totals[i], args, how)
            store_totals(&bundle, totals, 0, how)


cdef inline void add_to_doubles(
    double* sums, const uint8_t* source, Py_ssize_t count, int taps, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t whole = count - count % lanes(sums), x
    cdef Vec[double] total
    cdef int tap
    for x from 0 <= x < whole by lanes(sums):
        total = load_as(<const float*>source + x, sums)
        for tap in range(1, taps):
            total = total + load_as(<const float*>(source + tap * stride) + x, sums)
        store(sums + x, load(sums + x) + total)
    for tap in range(taps if whole < count else 0):
        total = load_up_to(<const float*>(source + tap * stride) + whole, count - whole, sums)
        store(sums + whole, load(sums + whole) + total)


cdef inline void sum_in_doubles(Runs runs, const LoopArgs* args) noexcept nogil:
    """Fold many unlisted float32 taps with no loss of accuracy."""
    cdef double sums[WIDE_SUMS]
    cdef const double* like = NULL
    cdef Py_ssize_t length = runs.length * args.element_bytes // sizeof(float)
    cdef Py_ssize_t stride = args.taps.stride, grouped = args.taps.count // STREAMS * STREAMS
    cdef Py_ssize_t run, first, count, tap, x
    cdef const uint8_t* source
    cdef float* target
    for run in range(runs.count):
        for first from 0 <= first < length by WIDE_SUMS:
            source = run_at(&runs, SOURCE, run) + first * sizeof(float)
            target = <float*>run_at(&runs, TARGET, run) + first
            count = min(length - first, <Py_ssize_t>WIDE_SUMS)
            for x from 0 <= x < count by lanes(like):
                store(&sums[x], zeros(like))
            for tap from 0 <= tap < grouped by STREAMS:
                add_to_doubles(sums, source + tap * stride, count, STREAMS, stride)
            for tap in range(grouped, args.taps.count):
                add_to_doubles(sums, source + tap * stride, count, 1, stride)
            for x from 0 <= x < count by lanes(like):
                store_up_to(target + x, load(&sums[x]) / splat(args.divisor), count - x)


cdef inline void reduce_bundle(
    LoopKind kind, Bundle bundle, const LoopArgs* args, const reduction* how
) noexcept nogil:
    if kind == SCAN_LOOP:
        scan_bundle(&bundle, args, how)
    else:
        fold_bundle(&bundle, args.taps.count, args, how)


cdef inline void reduce_long_runs(
    LoopKind kind, Runs runs, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """Fold or scan runs of a vector or more, in bundles along each run and then across them."""
    cdef Py_ssize_t size = runs.length * args.element_bytes
    cdef Py_ssize_t bundled = size - size % (BUNDLE * SIMD_BYTES), first, run, x
    cdef uint8_t* source
    cdef uint8_t* target
    for first from 0 <= first < runs.count by BUNDLE:
        for run in range(first, min(first + BUNDLE, runs.count)):
            source, target = run_at(&runs, SOURCE, run), run_at(&runs, TARGET, run)
            if kind == FOLD_LOOP and args.taps.count > MOST_LISTED_TAPS:
                fold_in_groups(source, target, bundled, args, how)
                continue
            for x from 0 <= x < bundled by BUNDLE * SIMD_BYTES:
                reduce_bundle(kind, bundle_along(source + x, target + x, BUNDLE), args, how)
        for x from bundled <= x < size by SIMD_BYTES:
            reduce_bundle(kind, bundle_across(&runs, first, min(x, size - SIMD_BYTES)), args, how)


cdef inline void reduce_short_runs(
    LoopKind kind, Runs runs, bint guarded, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """Fold or scan runs that are shorter than a vector."""
    cdef Py_ssize_t size = runs.length * args.element_bytes, run
    cdef Bundle bundle
    for run in range(runs.count):
        bundle = lone_vector(run_at(&runs, SOURCE, run), run_at(&runs, TARGET, run), size, guarded)
        reduce_bundle(kind, bundle, args, how)


cdef inline void fold_few_taps(
    Runs runs, Py_ssize_t taps, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """Fold a constant number of taps, in runs of a vector or more."""
    cdef Py_ssize_t last = runs.length * args.element_bytes - SIMD_BYTES, run, x
    cdef uint8_t* source
    cdef uint8_t* target
    cdef Bundle bundle
    for run in range(runs.count):
        source, target = run_at(&runs, SOURCE, run), run_at(&runs, TARGET, run)
        for x from 0 <= x < last - SIMD_BYTES by 2 * SIMD_BYTES:
            bundle = bundle_along(source + x, target + x, 2)
            prefetch_taps(&bundle, taps, args)
            fold_bundle(&bundle, taps, args, how)
        if x < last:
            bundle = bundle_along(source + x, target + x, 1)
            fold_bundle(&bundle, taps, args, how)
        bundle = bundle_along(source + last, target + last, 1)
        prefetch_taps(&bundle, taps, args)
        fold_bundle(&bundle, taps, args, how)


cdef inline bint is_three_rows(const Runs* runs, const LoopArgs* args) noexcept nogil:
    """Whether the taps are three in one run, and the same three in each of the next two."""
    cdef int tap
    if args.taps.count != 9 or runs.count < STACKED_RUNS:
        return False
    for tap in range(3, 9):
        if args.taps.offsets[tap] != args.taps.offsets[tap - 3] + runs.stride[SOURCE]:
            return False
    return True


cdef inline void fold_three_rows(
    Runs runs, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """Fold 3 x 3 windows a few runs at a time, so that three results share each run's total.

    Runs may lie a multiple of 4 KB apart. So only as many are taken as one set of the cache holds,
    and all loads come before the stores, which the CPU would take for writes to the same place.
    """
    cdef Py_ssize_t size = runs.length * args.element_bytes, first, x, run
    cdef Bytes totals[STACKED_RUNS + 2]
    cdef Bundle bundle
    for first from 0 <= first < runs.count by STACKED_RUNS:
        first = min(first, runs.count - STACKED_RUNS)
        for x from 0 <= x < size by SIMD_BYTES:
            x = min(x, size - SIMD_BYTES)
            for run in range(STACKED_RUNS + 2):
                bundle = bundle_along(run_at(&runs, SOURCE, first + run) + x, NULL, 1)
                reduce_taps(totals + run, &bundle, 3, args, how)
                if run >= 2:
                    prefetch_far(bundle.sources[0] + STACKED_RUNS * runs.stride[SOURCE])
            for run in range(STACKED_RUNS):
                totals[run] = combine(totals[run], totals[run + 1], totals[run + 2], how)
                store(run_at(&runs, TARGET, first + run) + x, finished(totals[run], args, how))
