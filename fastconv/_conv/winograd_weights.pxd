cimport cython

from fastconv._shared.scratch cimport Scratch
from fastconv._shared.tasks cimport Team

from .convolution cimport Convolution
from .winograd_plan cimport WinogradPlan


# They lie as [group][panel][phase][point][piece][input][column].
@cython.final
cdef class TransformedWeights:
    cdef const Convolution* conv  # these four only while they are being transformed
    cdef const WinogradPlan* plan
    cdef Scratch scratch
    cdef Py_ssize_t packed, spare
    cdef Scratch memory
    cdef bint moderate

    cdef void transform_panel(self, Py_ssize_t number, int thread) noexcept nogil


cdef TransformedWeights transformed_weights(
    const Convolution* conv, const WinogradPlan* plan, Team team, dict kept
)
