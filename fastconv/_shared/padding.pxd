# What lies beyond the ends of an axis. For the cells a b c:
#
#     ZEROS      0 0 | a b c | 0 0        CIRCULAR   b c | a b c | a b
#     REFLECT    c b | a b c | b a        SYMMETRIC  b a | a b c | c b
#     REPLICATE  a a | a b c | c c
#
# Padding that is wider than the data repeats.

from cpython.pyport cimport PY_SSIZE_T_MAX

from .sizes cimport floor_div

# In the order of `PADDING_MODES` in `_core/windows.py`.
cdef enum PaddingMode:
    ZEROS, REFLECT, REPLICATE, CIRCULAR, SYMMETRIC

# Neighbouring cells of a padded axis whose sources are evenly spaced.
ctypedef struct Run:
    Py_ssize_t source  # of the first
    Py_ssize_t direction  # from one source to the next: 1, 0 or -1
    Py_ssize_t count


cdef inline Run run_from(Py_ssize_t cell, Py_ssize_t size, PaddingMode mode) noexcept nogil:
    """The longest run that starts at `cell`. A source of -1 stands for zeros."""
    if 0 <= cell < size:
        return Run(cell, 1, size - cell)
    cdef Py_ssize_t outside = -cell if cell < 0 else PY_SSIZE_T_MAX
    if mode == ZEROS:
        return Run(-1, 0, outside)
    if mode == REPLICATE or size == 1:
        return Run(0 if cell < 0 else size - 1, 0, outside)
    cdef Py_ssize_t period = size if mode == CIRCULAR else 2 * (size - (mode == REFLECT))
    cell -= floor_div(cell, period) * period
    if cell < size:
        return Run(cell, 1, size - cell)
    return Run(period - cell - (mode == SYMMETRIC), -1, period - cell)
