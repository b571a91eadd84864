from .plan cimport Plan
from .worker cimport Lines, Worker

cdef bint can_permute() noexcept nogil
cdef Py_ssize_t permutes_bytes(const Plan* plan) noexcept nogil
cdef void permute_rows(Worker* worker, const Lines* source, const Lines* target) noexcept nogil
cdef void sum_singly(Worker* worker, const Lines* source, const Lines* target) noexcept nogil
