from libc.stdint cimport uint8_t, uint64_t

from fastconv._shared.sizes cimport CACHE_LINE, Range

from .plan cimport Reduction
from .sweep cimport Sweep

cdef enum:
    MOST_LISTED_TAPS = 32
    MOST_UNROLLED_TAPS = 4
    SLACK = 5 * CACHE_LINE  # a loop over scratch may read and write this far past its last word

cdef enum LoopKind:
    FOLD_LOOP  # combines taps, word by word
    HALVE_LOOP  # the same, and then two or three neighbouring lanes at stride 2
    COMPACT_LOOP  # the same at any stride, for pixels narrower than a vector
    SCAN_LOOP  # running totals from run to run
    SPREAD_LOOP  # partial totals of windows along a run
    PREFIX_LOOP  # running totals along a run
    SUFFIX_LOOP  # the same, backwards
    PAD_LOOP  # sets runs to the value that changes no result

# The taps of a window, in bytes from the first.
ctypedef struct TapList:
    Py_ssize_t count
    Py_ssize_t offsets[MOST_LISTED_TAPS]
    Py_ssize_t stride  # between taps that are too many to list

ctypedef struct LoopArgs:
    LoopKind kind
    Py_ssize_t element_bytes  # in the target: a word or a pixel
    const uint8_t* end  # where loads must stop
    bint is_near_end
    Py_ssize_t ahead  # from what is read to what is worth prefetching
    uint64_t flip  # as in the plan

    # Fold, halve and compact.
    TapList taps
    Py_ssize_t longest_sum  # more float32 taps than this are summed in float64
    bint finishes  # divide sums by the divisor, and make bools 0 or 1
    double divisor
    uint8_t divisors[CACHE_LINE]  # the same in each lane of a vector
    bint triples  # halve: windows are three lanes wide, not two

    Py_ssize_t source_stride  # compact: between windows; scan, spread: between cells
    Py_ssize_t target_stride  # scan, spread: between results
    const Range* windows  # scan, spread
    Py_ssize_t window_count
    Py_ssize_t segment  # prefix, suffix: the bytes after which a total starts anew

# The width of this build's vectors. As a variable, it lets one build of a planner serve them all.
cdef Py_ssize_t vector_bytes

cdef void run_loop(Reduction how, const LoopArgs* args, Sweep* sweep) noexcept nogil


cdef inline void start_args(LoopArgs* args, LoopKind kind, Py_ssize_t element_bytes) noexcept nogil:
    """Begin with one tap and no divisor."""
    args.kind, args.element_bytes, args.finishes, args.divisor = kind, element_bytes, False, 1
    args.taps.count, args.taps.offsets[0] = 1, 0


cdef inline void repeat_taps(TapList* taps, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    """Replace each tap by `count` evenly spaced ones. Only a lone tap may outgrow the list."""
    cdef Py_ssize_t old, new
    if count == 1:
        return
    if count <= MOST_LISTED_TAPS:
        for old in range(taps.count - 1, -1, -1):
            for new in range(count - 1, -1, -1):
                taps.offsets[old * count + new] = taps.offsets[old] + new * stride
    taps.count, taps.stride = taps.count * count, stride
