from libc.stdint cimport uint32_t

from .vec cimport Vec


cdef extern from "fastconv/_simd/gather.h" namespace "simd" nogil:
    cdef cppclass Real[S]:  # float or double
        pass

    void gather_rows[S, M, N](
        const S* top,
        const S* bottom,
        const uint32_t* offsets,
        void* upper,  # arrays of Vec, from which Cython cannot deduce a type
        void* lower,
        const M* taps,
        const N* fields,
    )
    Vec[T] gather[T](const T* source, const uint32_t* offsets)
    void copy_pixel(void* target, const void* source, Py_ssize_t size)
