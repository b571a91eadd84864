from libc.stdint cimport uint8_t, uint32_t

from .vec cimport Vec


cdef extern from "fastconv/_simd/gather.h" namespace "simd" nogil:
    cdef cppclass Real[S]:  # float or double
        pass

    # Shapes of runs: pixels by fields.
    cdef cppclass Run1x1 "simd::Run<1, 1>"
    cdef cppclass Run1x2 "simd::Run<1, 2>"
    cdef cppclass Run1x3 "simd::Run<1, 3>"
    cdef cppclass Run1x4 "simd::Run<1, 4>"
    cdef cppclass Run2x1 "simd::Run<2, 1>"
    cdef cppclass Run2x2 "simd::Run<2, 2>"
    cdef cppclass Run2x3 "simd::Run<2, 3>"
    cdef cppclass Run2x4 "simd::Run<2, 4>"
    cdef cppclass Run4x1 "simd::Run<4, 1>"
    cdef cppclass Run4x2 "simd::Run<4, 2>"
    cdef cppclass Run4x3 "simd::Run<4, 3>"
    cdef cppclass Run4x4 "simd::Run<4, 4>"
    cdef cppclass Run2x1Step2 "simd::Run<2, 1, 2>"
    cdef cppclass Run2x1Step3 "simd::Run<2, 1, 3>"
    cdef cppclass Run2x1Step4 "simd::Run<2, 1, 4>"
    cdef cppclass Run2x3Step4 "simd::Run<2, 3, 4>"

    bint is_useful_run(int pixels, Py_ssize_t fields, Py_ssize_t step, int element_bytes)
    int overread(int run_bytes, int element_bytes, int lane_bytes)
    void gather_runs[S, R](
        const char* top,
        const char* bottom,
        const uint32_t* offsets,
        bint swapped,
        void* upper,  # arrays of Vec, from which Cython cannot deduce a type
        void* lower,
        const S* element,
        const R* shape,
    )
    int pixels_in[R](const R* shape)
    int fields_in[R](const R* shape)
    int step_in[R](const R* shape)
    void store_pixels[S, R](S* target, const void* fields, const R* shape)
    Vec[uint8_t] gather(const char* source, const uint32_t* offsets)
    Vec[T] load_ordered[S, T](const S* source, Py_ssize_t count, bint swapped, const T* like)
    S read_ordered[S](const char* source, bint swapped, const S* like)
    void copy_pixel(void* target, const void* source, Py_ssize_t size)
