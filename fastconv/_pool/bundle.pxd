# The step that pooling's vector loops share: combining the taps of a few vectors at once.
#
# The loops see only bytes. `how` is a pointer whose type says what combining means.

from libc.stdint cimport uint8_t

from fastconv._shared.sizes cimport CACHE_LINE
from fastconv._simd.reduce cimport (
    Bytes, combine, finish, finish_low, load_before, neutral, store_first
)
from fastconv._simd.vec cimport SIMD_BYTES, load, prefetch, store

from .loops cimport LoopArgs
from .reduction cimport reduction
from .sweep cimport SOURCE, TARGET, Runs, run_at

cdef enum:
    BUNDLE = 4
    TWO_BUNDLES_AHEAD = 2 * BUNDLE * SIMD_BYTES
    WHOLE = 0  # as a bundle's `part`: whole vectors

# Up to BUNDLE vectors that advance together, to share a loop and hide each other's latency. They
# may overlap, or be the same one.
ctypedef struct Bundle:
    const uint8_t* sources[BUNDLE]
    uint8_t* targets[BUNDLE]
    int width
    bint guarded  # a load might pass the end of the source
    Py_ssize_t part  # the bytes to store of each vector


cdef inline Bundle spaced_bundle(
    const uint8_t* source, Py_ssize_t source_stride, uint8_t* target, Py_ssize_t target_stride,
    int width,
) noexcept nogil:
    cdef Bundle bundle
    cdef int i
    bundle.width, bundle.guarded, bundle.part = width, False, WHOLE
    for i in range(width):
        bundle.sources[i] = source + i * source_stride
        bundle.targets[i] = target + i * target_stride
    return bundle


cdef inline Bundle bundle_along(const uint8_t* source, uint8_t* target, int width) noexcept nogil:
    """Take neighbouring vectors of one run."""
    return spaced_bundle(source, SIMD_BYTES, target, SIMD_BYTES, width)


cdef inline Bundle bundle_across(const Runs* runs, Py_ssize_t first, Py_ssize_t x) noexcept nogil:
    """Take one vector from each of a few runs."""
    cdef Bundle bundle
    cdef Py_ssize_t run
    cdef int i
    bundle.width, bundle.guarded, bundle.part = BUNDLE, False, WHOLE
    for i in range(BUNDLE):
        run = min(first + i, runs.count - 1)
        bundle.sources[i] = run_at(runs, SOURCE, run) + x
        bundle.targets[i] = run_at(runs, TARGET, run) + x
    return bundle


cdef inline Bundle lone_vector(
    const uint8_t* source, uint8_t* target, Py_ssize_t part, bint guarded
) noexcept nogil:
    cdef Bundle bundle = bundle_along(source, target, 1)
    bundle.guarded, bundle.part = guarded, part
    return bundle


cdef inline Bytes load_tap(
    const Bundle* bundle, int i, Py_ssize_t offset, const LoopArgs* args
) noexcept nogil:
    cdef const uint8_t* source = bundle.sources[i] + offset
    return load_before(source, args.end) if bundle.guarded else load(source)


cdef inline Bytes finished(Bytes total, const LoopArgs* args, const reduction* how) noexcept nogil:
    return finish(total, load(&args.divisors[0]), how) if args.finishes else total


cdef inline Bytes finished_part(
    Bytes total, Py_ssize_t part, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """The same for the first bytes of a vector, or all if `part` is WHOLE. Few divide quicker."""
    if args.finishes and 0 < part <= 16:
        return finish_low(total, load(&args.divisors[0]), how)
    return finished(total, args, how)


cdef inline void store_totals(
    const Bundle* bundle, const Bytes* totals, Py_ssize_t offset, const reduction* how
) noexcept nogil:
    cdef int i
    for i in range(bundle.width):
        if bundle.part == WHOLE:
            store(bundle.targets[i] + offset, totals[i])
        else:
            store_first(bundle.targets[i] + offset, totals[i], bundle.part, how)


cdef inline void clear_totals(
    Bytes* totals, const Bundle* bundle, const reduction* how
) noexcept nogil:
    cdef int i
    for i in range(bundle.width):
        totals[i] = neutral(how)


cdef inline void add_tap(
    Bytes* totals, const Bundle* bundle, Py_ssize_t offset, const LoopArgs* args,
    const reduction* how,
) noexcept nogil:
    cdef int i
    for i in range(bundle.width):
        totals[i] = combine(totals[i], load_tap(bundle, i, offset, args), how)


cdef inline void prefetch_bundle(const Bundle* bundle, Py_ssize_t offset) noexcept nogil:
    cdef int i
    for i in range(bundle.width):
        if i * SIMD_BYTES % CACHE_LINE == 0:
            prefetch(bundle.sources[i] + offset)


cdef inline void prefetch_taps(
    const Bundle* bundle, Py_ssize_t count, const LoopArgs* args
) noexcept nogil:
    """Prefetch for each tap. The first of three is skipped: the previous window mostly read it."""
    cdef Py_ssize_t tap
    for tap in range(count == 3, count):
        prefetch_bundle(bundle, args.taps.offsets[tap] + args.ahead)


cdef inline void reduce_taps(
    Bytes* totals, const Bundle* bundle, Py_ssize_t count, const LoopArgs* args,
    const reduction* how,
) noexcept nogil:
    """Combine the `count` listed taps. Where that is a constant, the loop unrolls."""
    cdef const Py_ssize_t* offsets = &args.taps.offsets[0]
    cdef Py_ssize_t tap
    cdef int i
    if count == 0:
        clear_totals(totals, bundle, how)
        return
    for i in range(bundle.width):
        totals[i] = load_tap(bundle, i, 0, args)
    for tap in range(2, count, 2):
        for i in range(bundle.width):
            totals[i] = combine(
                totals[i], load_tap(bundle, i, offsets[tap - 1], args),
                load_tap(bundle, i, offsets[tap], args), how,
            )
    if count % 2 == 0:
        add_tap(totals, bundle, offsets[count - 1], args, how)


cdef inline void reduce_many_taps(
    Bytes* totals, const Bundle* bundle, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """Combine taps that are not listed. The CPU does not prefetch for so many rows by itself."""
    cdef Py_ssize_t tap
    clear_totals(totals, bundle, how)
    for tap in range(args.taps.count):
        prefetch_bundle(bundle, tap * args.taps.stride + TWO_BUNDLES_AHEAD)
        add_tap(totals, bundle, tap * args.taps.stride, args, how)
