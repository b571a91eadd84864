from fastconv._shared.epilogue cimport Epilogue
from fastconv._shared.word cimport Word

from .direct cimport Pass
from .schedule cimport Schedule

cdef enum:
    MAX_CHAIN = 5

# Taps that lie one row apart.
ctypedef struct Chain:
    Py_ssize_t taps
    Py_ssize_t offset  # of the first, in the strip
    Py_ssize_t weight  # and in the weights

# A plane of sums. Every distance counts words.
ctypedef struct SlidingPlane:
    Word word
    const Chain* chains
    const Chain* end
    Py_ssize_t link  # from one weight of a chain to the next
    Py_ssize_t rows, columns, strip_pitch, sums_pitch
    Py_ssize_t period  # after so many columns the weights and the bias repeat
    const char* strip
    const char* weights
    Epilogue epilogue
    char* sums
    bint accumulate

cdef SlidingPlane start_slide(const Schedule* plan, const Pass* work, Word word) noexcept nogil
cdef void slide(const SlidingPlane* plane) noexcept nogil
