from libc.stdint cimport int32_t, uint8_t

from .vec cimport Vec


cdef extern from "fastconv/_simd/gather.h" namespace "simd" nogil:
    cdef cppclass Real[S]:  # float or double
        pass

    bint is_useful_run(int pixels, Py_ssize_t pixel_bytes)
    int overread(int run_bytes, int element_bytes, int lane_bytes)
    void gather_runs[S, M, N](
        const char* top,
        const char* bottom,
        const int32_t* offsets,
        bint swapped,
        void* upper,  # arrays of Vec, from which Cython cannot deduce a type
        void* lower,
        const S* element,
        const M* pixels,
        const N* fields,
    )
    Vec[uint8_t] gather(const char* source, const int32_t* offsets)
    Vec[T] load_ordered[S, T](const S* source, Py_ssize_t count, bint swapped, const T* like)
    S read_ordered[S](const char* source, bint swapped, const S* like)
    void copy_pixel(void* target, const void* source, Py_ssize_t size)
