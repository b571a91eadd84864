from .plan cimport Plan
from .worker cimport Lines, Worker

cdef bint can_pick(const Plan* plan) noexcept nogil
cdef Py_ssize_t picks_bytes(const Plan* plan) noexcept nogil
cdef void pick_rows(Worker* worker, const Lines* target) noexcept nogil
