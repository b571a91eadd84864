from .worker cimport Lines, Worker

cdef void sum_pixels(Worker* worker, const Lines* source, const Lines* target) noexcept nogil
