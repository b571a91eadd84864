# The reductions that pooling's loops are compiled for: one for each `Reduction` of a plan.

from fastconv._simd.reduce cimport (
    ExtremeFloat64, ExtremeInt8, ExtremeInt16, ExtremeInt32, ExtremeInt64, MaxFloat32, MaxInt128,
    MaxUint8, MinFloat32, MinUint8, SumFloat32, SumFloat64, SumInt16, SumInt32, SumInt128
)

cdef extern from "fastconv/_simd/reduce.h" nogil:
    ctypedef struct SumInt64 "simd::Sum<int64_t>":
        pass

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
    SumInt64
    SumInt128
    SumFloat32
    SumFloat64
