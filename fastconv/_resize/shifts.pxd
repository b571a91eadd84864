from .worker cimport Lines, Worker

cdef void sum_shifts(Worker* worker, const Lines* source, const Lines* target) noexcept nogil
