from .vec cimport Vec


cdef extern from "fastconv/_simd/dot.h" nogil:
    enum:
        SIMD_HAS_INT16_PAIRS
        SIMD_MAY_HAVE_BYTE_QUADS
        SIMD_MAY_HAVE_BFLOAT16_PAIRS

    Vec[T] dot_add "simd::dot_add"[T](Vec[T] a, Vec[T] b, Vec[T] total, int depth)
