from .worker cimport Lines, Worker

cdef void resample_columns(Worker* worker, const Lines* source, const Lines* target) noexcept nogil
