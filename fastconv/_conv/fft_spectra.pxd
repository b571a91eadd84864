from fastconv._shared.sizes cimport Range

from .fft_plan cimport FftPlan

# For some blocks of one group: sums[block][output] += inputs[block][term] * weights[output][term].
ctypedef struct Products:
    char* sums
    const char* inputs
    const char* weights  # of the whole group
    Py_ssize_t sums_pitch, inputs_pitch  # from one block to the next
    Py_ssize_t blocks, group_outputs
    Range outputs, terms

cdef void pack_spectrum(
    char* weights, const char* spectrum, const FftPlan* plan, Py_ssize_t output,
    Py_ssize_t group_outputs, Py_ssize_t term,
) noexcept nogil
cdef void multiply_spectra(const Products* products, const FftPlan* plan) noexcept nogil
cdef bint finish_block(
    char* block, const char* bias, const FftPlan* plan, const Range* outputs
) noexcept nogil
