cimport cython

cdef enum:
    MAX_PIECES = 24

cdef Py_ssize_t budget(Py_ssize_t size) noexcept nogil


@cython.final
cdef class Scratch:
    cdef char* memory
    cdef char* start  # on a cache line
    cdef Py_ssize_t share_bytes
    cdef int shares, pieces
    cdef bint fenced
    cdef Py_ssize_t ends[MAX_PIECES]

    cdef Py_ssize_t reserve(self, Py_ssize_t size) except -1
    cdef int allocate(self, int shares) except -1
    cdef int check_fences(self) except -1

    cdef inline char* piece(self, int share, Py_ssize_t offset) noexcept nogil:
        return self.start + share * self.share_bytes + offset
