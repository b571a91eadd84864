"""The one place where pooling's vector loops are compiled, once for each reduction."""

from libc.stdint cimport uint64_t

from fastconv._simd cimport reduce as by
from fastconv._simd.reduce cimport MaxInt128, SumFloat32, SumInt32, SumInt128, divisors_of
from fastconv._simd.vec cimport SIMD_BYTES, Vec, splat, store

from . cimport plan
from .bundle cimport BUNDLE
from .pixel_loops cimport (
    compact_runs, halve_long_runs, halve_short_runs, is_long_window, pad_runs, spread_runs
)
from .prefix_loop cimport accumulate_runs
from .reduction cimport SumInt64, reduction
from .sweep cimport Runs, next_runs
from .word_loops cimport (
    fold_few_taps, fold_three_rows, is_three_rows, reduce_long_runs, reduce_short_runs,
    sum_in_doubles
)

vector_bytes = SIMD_BYTES


cdef void run_loop(Reduction how, const LoopArgs* args, Sweep* sweep) noexcept nogil:
    """Run the loop that `args` names over all of a sweep."""
    if how == plan.MAX_UINT8:
        run_sweep(args, sweep, <by.MaxUint8*>NULL)
    elif how == plan.MIN_UINT8:
        run_sweep(args, sweep, <by.MinUint8*>NULL)
    elif how == plan.MAX_FLOAT32:
        run_sweep(args, sweep, <by.MaxFloat32*>NULL)
    elif how == plan.MIN_FLOAT32:
        run_sweep(args, sweep, <by.MinFloat32*>NULL)
    elif how == plan.MAX_INT128:
        run_sweep(args, sweep, <by.MaxInt128*>NULL)
    elif how == plan.EXTREME_INT8:
        run_sweep(args, sweep, <by.ExtremeInt8*>NULL)
    elif how == plan.EXTREME_INT16:
        run_sweep(args, sweep, <by.ExtremeInt16*>NULL)
    elif how == plan.EXTREME_INT32:
        run_sweep(args, sweep, <by.ExtremeInt32*>NULL)
    elif how == plan.EXTREME_INT64:
        run_sweep(args, sweep, <by.ExtremeInt64*>NULL)
    elif how == plan.EXTREME_FLOAT64:
        run_sweep(args, sweep, <by.ExtremeFloat64*>NULL)
    elif how == plan.SUM_INT16:
        run_sweep(args, sweep, <by.SumInt16*>NULL)
    elif how == plan.SUM_INT32:
        run_sweep(args, sweep, <by.SumInt32*>NULL)
    elif how == plan.SUM_INT64:
        run_sweep(args, sweep, <SumInt64*>NULL)
    elif how == plan.SUM_INT128:
        run_sweep(args, sweep, <by.SumInt128*>NULL)
    elif how == plan.SUM_FLOAT32:
        run_sweep(args, sweep, <by.SumFloat32*>NULL)
    else:
        run_sweep(args, sweep, <by.SumFloat64*>NULL)


cdef inline void run_sweep(const LoopArgs* args, Sweep* sweep, const reduction* how) noexcept nogil:
    """A call through a pointer keeps the two functions apart, each with the registers to itself."""
    cdef void (*function)(const LoopArgs*, Sweep*, const reduction*) noexcept nogil
    function = run_folds[reduction] if args.kind <= COMPACT_LOOP else run_others[reduction]
    function(args, sweep, how)


cdef void run_others(const LoopArgs* given, Sweep* sweep, const reduction* how) noexcept nogil:
    cdef LoopArgs args = given[0]  # no store can change a copy, so its fields stay in registers
    cdef Vec[uint64_t] flip = splat(args.flip)
    how = <const reduction*>&flip
    while True:
        if args.kind == PAD_LOOP:
            pad_runs(sweep.runs, &args, how)
        elif args.kind == PREFIX_LOOP or args.kind == SUFFIX_LOOP:
            accumulate_runs(sweep.runs, args.kind == SUFFIX_LOOP, &args, how)
        elif args.kind == SPREAD_LOOP and (
            args.is_near_end or is_long_window(args.taps.count * args.source_stride, &args)
        ):
            spread_runs(sweep.runs, True, &args, how)
        elif args.kind == SPREAD_LOOP:
            spread_runs(sweep.runs, False, &args, how)
        elif sweep.runs.length * args.element_bytes < SIMD_BYTES:
            reduce_short_runs(SCAN_LOOP, sweep.runs, True, &args, how)
        else:
            reduce_long_runs(SCAN_LOOP, sweep.runs, &args, how)
        if not next_runs(sweep):
            return


cdef void run_folds(const LoopArgs* given, Sweep* sweep, const reduction* how) noexcept nogil:
    cdef LoopArgs args = given[0]
    cdef Vec[uint64_t] flip = splat(args.flip)
    how = <const reduction*>&flip
    store(&args.divisors[0], divisors_of(args.divisor, how))
    while True:
        choose_fold(sweep.runs, &args, how)
        if not next_runs(sweep):
            return


cdef inline void choose_fold(Runs runs, const LoopArgs* args, const reduction* how) noexcept nogil:
    """Each constant that is passed on makes a version of a loop with fewer branches."""
    cdef bint is_short = runs.length * args.element_bytes < SIMD_BYTES
    cdef LoopKind kind = args.kind
    if reduction is SumFloat32 and args.taps.count > args.longest_sum:
        sum_in_doubles(runs, args)
    elif kind == HALVE_LOOP and is_short and args.triples:
        halve_short_runs(runs, True, args, how)
    elif kind == HALVE_LOOP and is_short:
        halve_short_runs(runs, False, args, how)
    elif kind == FOLD_LOOP and is_short and args.is_near_end:
        reduce_short_runs(FOLD_LOOP, runs, True, args, how)
    elif kind == FOLD_LOOP and is_short:
        reduce_short_runs(FOLD_LOOP, runs, False, args, how)
    elif run_unrolled(runs, args, how):
        pass
    elif kind == FOLD_LOOP and is_three_rows(&runs, args):
        fold_three_rows(runs, args, how)
    elif kind == FOLD_LOOP:
        reduce_long_runs(FOLD_LOOP, runs, args, how)
    elif kind == HALVE_LOOP:
        halve_runs(runs, args.taps.count, args, how)
    else:
        compact_runs(runs, args.taps.count, BUNDLE, args, how)


cdef inline bint run_unrolled(Runs runs, const LoopArgs* args, const reduction* how) noexcept nogil:
    """Run a loop that is made for this number of taps, and tell whether there is one."""
    if reduction is MaxInt128 or reduction is SumInt128:
        return False  # their arithmetic costs far more than a loop's branches
    elif reduction is SumInt32 or reduction is SumInt64:
        return False  # too rare with few taps to repay the code
    else:
        if args.taps.count == 1:
            run_with_taps(runs, 1, args, how)
        elif args.taps.count == 2:
            run_with_taps(runs, 2, args, how)
        elif args.taps.count == 3:
            run_with_taps(runs, 3, args, how)
        elif args.taps.count == 4:
            run_with_taps(runs, 4, args, how)
        return 1 <= args.taps.count <= MOST_UNROLLED_TAPS


cdef inline void run_with_taps(
    Runs runs, Py_ssize_t taps, const LoopArgs* args, const reduction* how
) noexcept nogil:
    if args.kind == FOLD_LOOP:
        fold_few_taps(runs, taps, args, how)
    elif args.kind == HALVE_LOOP:
        halve_runs(runs, taps, args, how)
    else:
        compact_runs(runs, taps, 2, args, how)


cdef inline void halve_runs(
    Runs runs, Py_ssize_t taps, const LoopArgs* args, const reduction* how
) noexcept nogil:
    if args.triples:
        halve_long_runs(runs, taps, True, args, how)
    else:
        halve_long_runs(runs, taps, False, args, how)
