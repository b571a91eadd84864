from fastconv._core.dtypes cimport TypeCode

from .rows cimport Rows
from .table cimport Arithmetic

cdef Py_ssize_t vector_bytes() noexcept nogil
cdef bint sums_read(TypeCode code, Arithmetic arithmetic) noexcept nogil
cdef void sum_rows(const Rows* rows) noexcept nogil
