from fastconv._shared.epilogue cimport Epilogue
from fastconv._shared.tensor cimport AXES

from .convolution cimport Convolution
from .route cimport Route
from .schedule cimport Region, Schedule

cdef enum:
    KC = 512  # the most steps of k in one product, for the caches and for accuracy

# One product of a task: some phases with the same taps, and at most KC steps of k.
# Pointers are to its first group, position, channel and phase, and every distance counts words.
ctypedef struct Pass:
    Region region
    Py_ssize_t k
    const char* strip
    const Py_ssize_t* offsets  # of each step, from `strip`
    const char* weights
    Py_ssize_t width, panel_pitch, group_pitch  # of the weights
    Py_ssize_t phase_pitches[AXES]
    char* sums
    bint accumulate
    Epilogue epilogue  # but for the pitches of the bias
    char* lists  # scratch for the route's own use


cdef class DirectRoute(Route):
    cdef void arrange(self, const Convolution* conv, Schedule* plan) noexcept nogil
    cdef double arithmetic(self, const Convolution* conv, Schedule* plan) noexcept nogil
    cdef Py_ssize_t list_bytes(self, const Convolution* conv, const Schedule* plan) noexcept nogil
    cdef void run_pass(
        self, const Convolution* conv, const Schedule* plan, const Pass* work
    ) noexcept nogil
    cdef Convolution view(self, const Convolution* conv) noexcept nogil


cdef inline bint has_contiguous_steps(const Pass* work) noexcept nogil:
    cdef Py_ssize_t misfits = 0, i
    for i in range(work.k):
        misfits |= work.offsets[i] - work.offsets[0] - i
    return work.k > 0 and misfits == 0
