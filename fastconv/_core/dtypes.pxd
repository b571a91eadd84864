# The element types of the kernels. `dtypes.py` maps NumPy's dtypes to them.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastconv._simd.convert cimport BFloat16, Half

# What an array holds. bool is stored as uint8_t.
ctypedef fused storage:
    Half
    BFloat16
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

# What floating-point arithmetic is done in.
ctypedef fused real:
    float
    double

# What products are summed in. Unsigned sums have the same bits as signed ones.
ctypedef fused number:
    float
    double
    int32_t
    int64_t

# An array's dtype, for code that learns it at run time.
cdef enum TypeCode:
    HALF, BFLOAT16, FLOAT, DOUBLE, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, BOOL

cdef enum:
    SWAPPED = 16  # what `type_code` adds for the other byte order
