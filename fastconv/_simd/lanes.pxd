from libc.stdint cimport int16_t, int32_t, uint8_t

from .vec cimport Vec


cdef extern from "fastconv/_simd/lanes.h" nogil:
    enum:
        SIMD_PICKS_BYTES


cdef extern from "fastconv/_simd/lanes.h" namespace "simd" nogil:
    Vec[T] zip_runs_low[T](Vec[T] a, Vec[T] b)
    Vec[T] zip_runs_high[T](Vec[T] a, Vec[T] b)
    void alternate_runs[T](Vec[T]& a, Vec[T]& b)
    Vec[uint8_t] load_runs(const char* line, const Py_ssize_t* offsets, int step)
    Vec[uint8_t] pick_bytes(Vec[uint8_t] v, Vec[uint8_t] index)
    Vec[T] permute[T, I](Vec[T] v, Vec[I] index)
    void load_columns[T](void* columns, const char** lines, Py_ssize_t offset, const T* like)
    Vec[int32_t] add_pair_products[T](Vec[T] a, Vec[int32_t] b, Vec[int32_t] total)
    Vec[int16_t] pack_runs(Vec[int32_t] a, Vec[int32_t] b)
    void store_saturated(uint8_t* target, Vec[int16_t] v, Py_ssize_t count)
