# Working memory for a team of threads. Python allocates it, so a shortage is a MemoryError and
# tracemalloc sees it.

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize

cdef enum:
    CACHE_LINE = 64

ctypedef struct Scratch:
    char* start
    Py_ssize_t thread_bytes


cdef inline Py_ssize_t ceil_div(Py_ssize_t size, Py_ssize_t step) noexcept nogil:
    return cython.cdiv(size + step - 1, step)


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t step) noexcept nogil:
    return ceil_div(size, step) * step


cdef inline bytes allocate(Scratch* scratch, Py_ssize_t thread_bytes, int threads):
    """Give each thread uninitialised, aligned memory that lives as long as the returned object."""
    scratch.thread_bytes = round_up(thread_bytes, CACHE_LINE)
    cdef bytes owner = PyBytes_FromStringAndSize(NULL, scratch.thread_bytes * threads + CACHE_LINE)
    scratch.start = PyBytes_AS_STRING(owner)
    scratch.start += -<size_t>scratch.start & (CACHE_LINE - 1)
    return owner


cdef inline char* share_of(const Scratch* scratch, int thread) noexcept nogil:
    return scratch.start + thread * scratch.thread_bytes
