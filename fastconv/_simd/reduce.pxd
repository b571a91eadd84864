from libc.stdint cimport uint8_t

from .vec cimport Mask, Vec

ctypedef Vec[uint8_t] Bytes


cdef extern from "fastconv/_simd/reduce.h" nogil:
    ctypedef struct MaxUint8 "simd::Max<uint8_t>":
        pass
    ctypedef struct MinUint8 "simd::Min<uint8_t>":
        pass
    ctypedef struct MaxFloat32 "simd::Max<float>":
        pass
    ctypedef struct MinFloat32 "simd::Min<float>":
        pass
    ctypedef struct MaxInt128 "simd::Max<__int128>":
        pass
    ctypedef struct ExtremeInt8 "simd::Extreme<int8_t>":
        pass
    ctypedef struct ExtremeInt16 "simd::Extreme<int16_t>":
        pass
    ctypedef struct ExtremeInt32 "simd::Extreme<int32_t>":
        pass
    ctypedef struct ExtremeInt64 "simd::Extreme<int64_t>":
        pass
    ctypedef struct ExtremeFloat64 "simd::Extreme<double>":
        pass
    ctypedef struct SumInt16 "simd::Sum<int16_t>":
        pass
    ctypedef struct SumInt32 "simd::Sum<int32_t>":
        pass
    ctypedef struct SumInt128 "simd::Sum<__int128>":
        pass
    ctypedef struct SumFloat32 "simd::Sum<float>":
        pass
    ctypedef struct SumFloat64 "simd::Sum<double>":
        pass


cdef extern from "fastconv/_simd/reduce.h" namespace "simd" nogil:
    Bytes neutral(const void* how)
    Bytes combine(Bytes a, Bytes b, const void* how)
    Bytes combine(Bytes a, Bytes b, Bytes c, const void* how)
    Bytes divisors_of(double divisor, const void* how)
    Bytes finish(Bytes total, Bytes divisors, const void* how)
    Bytes finish_low(Bytes total, Bytes divisors, const void* how)
    Bytes even_elements(Bytes a, Bytes b, const void* how)
    Bytes halved(Bytes a, Bytes b, const void* how)
    Bytes halved(Bytes a, Bytes b, Bytes next_a, Bytes next_b, const void* how)
    Bytes move_elements(Bytes v, Bytes index, const void* how)

    ctypedef struct Shift:
        pass

    Shift plan_shift(Bytes index, Mask[uint8_t] kept, int group, const void* how)
    Bytes shifted(Bytes v, Shift shift, int group, const void* how)

    Bytes load_before(const uint8_t* source, const uint8_t* end)
    void store_first(uint8_t* target, Bytes v, Py_ssize_t size, const void* how)


# `how` points to one of these. Only an `Extreme` is read: it is a vector of the bits to flip.
ctypedef fused reduction:
    MaxUint8
    MinUint8
    MaxFloat32
    MinFloat32
    MaxInt128
    ExtremeInt8
    ExtremeInt16
    ExtremeInt32
    ExtremeInt64
    ExtremeFloat64
    SumInt16
    SumInt32
    SumInt128
    SumFloat32
    SumFloat64
