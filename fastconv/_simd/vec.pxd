# Let template arguments be deduced: `load(p)` compiles, `load[real](p)` does not. Where no value
# carries the type, a `like` pointer names it and is never read.

cdef extern from "fastconv/_simd/vec.h" nogil:
    enum:
        SIMD_BYTES
        SIMD_REGISTERS
        SIMD_HAS_FMA


cdef extern from "fastconv/_simd/vec.h" namespace "simd" nogil:
    cdef cppclass Vec[T]:
        Vec[T] operator+(Vec[T])
        Vec[T] operator-(Vec[T])
        Vec[T] operator*(Vec[T])
        Vec[T] operator/(Vec[T])
        Vec[T] operator&(Vec[T])
        Vec[T] operator|(Vec[T])
        Vec[T] operator^(Vec[T])
        Vec[T] operator<<(int)
        Vec[T] operator>>(int)

    cdef cppclass Mask[T]:
        Mask[T] operator&(Mask[T])
        Mask[T] operator|(Mask[T])

    Py_ssize_t lanes[T](const T* like)

    Vec[T] splat[T](T value)
    Vec[T] zeros[T](const T* like)
    Vec[T] iota[T](T first)
    Vec[T] bit_cast[T, F](Vec[F] v, const T* like)

    Vec[T] load[T](const T* source)
    Vec[T] load_part[T](const T* source, Py_ssize_t count)
    void store[T](T* target, Vec[T] v)
    void store_part[T](T* target, Vec[T] v, Py_ssize_t count)
    void prefetch(const void* address)
    void prefetch_far(const void* address)
    const T* opaque[T](const T* pointer)

    Vec[T] fma[T](Vec[T] a, Vec[T] b, Vec[T] c)
    Vec[T] maximum[T](Vec[T] a, Vec[T] b)
    Vec[T] minimum[T](Vec[T] a, Vec[T] b)
    Vec[T] absolute[T](Vec[T] v)
    Vec[T] round_even[T](Vec[T] v)
    Vec[T] round_down[T](Vec[T] v)
    T sum_lanes[T](Vec[T] v)

    Mask[T] equal[T](Vec[T] a, Vec[T] b)
    Mask[T] less[T](Vec[T] a, Vec[T] b)
    Mask[T] less_equal[T](Vec[T] a, Vec[T] b)
    Mask[T] is_nan[T](Vec[T] v)
    Mask[T] invert[T](Mask[T] mask)
    Vec[T] select[M, T](Mask[M] mask, Vec[T] yes, Vec[T] no)
    bint any_true[T](Mask[T] mask)
    bint all_true[T](Mask[T] mask)
