# Weighted sums of rows, which is what every pass comes down to.

from fastconv._core.dtypes cimport TypeCode

from .table cimport Arithmetic, Taps

# Row i of the target is the sum of the source's rows that `taps[i]` names.
ctypedef struct Rows:
    Arithmetic arithmetic
    const Taps* taps
    Py_ssize_t outputs
    Py_ssize_t length  # of each row, in elements: at least one vector of them on either side
    const char* source
    const Py_ssize_t* offsets  # of each cell's row, in bytes
    TypeCode source_code
    char* target
    Py_ssize_t target_stride
    TypeCode target_code
