# The element types that kernels are specialised on. `_dtypes.py` maps NumPy's dtypes to them.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from .simd.convert cimport BFloat16, Half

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
