from fastconv._shared.sizes cimport Range

from .axis cimport Map

cdef int read_map(Map* map, axis, Py_ssize_t held, Py_ssize_t made) except -1
cdef void weigh(const Map* map, Py_ssize_t output, Range cells, double* weights) noexcept nogil


cdef inline double cubic_near(double x, double a) noexcept nogil:
    """Keys' cubic, at a distance of at most 1."""
    return ((a + 2) * x - (a + 3)) * x * x + 1
