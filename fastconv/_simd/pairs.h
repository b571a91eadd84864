// What paired products need: magnitudes, their powers of two, and a broadcast that costs no adder.
#pragma once

#include "shuffle.h"

namespace simd {

// Like `splat`. Zen 4 spends a floating-point slot on the broadcast of a float, but not of an int.
template <class T> SIMD_INLINE Vec<T> splat_bits(const T* from) {
    Raw<Bits<T>> bits = splat(load_raw<Bits<T>>(from)).raw;
#if SIMD_BYTES == 64
    asm("" : "+v"(bits));
#endif
    return {(Raw<T>)bits};
}

// The larger of a magnitude and that of `v`. Compared as integers, NaN is the largest of all.
template <class T> SIMD_INLINE Vec<T> larger_magnitude(Vec<T> largest, Vec<T> v) {
    const Bits<T>* like = nullptr;
    return {(Raw<T>)maximum(bit_cast(largest, like), bit_cast(absolute(v), like)).raw};
}

template <int DISTANCE> struct Exchange {
    static constexpr int source(int i) { return i ^ DISTANCE; }
};

template <class T, int DISTANCE = LANES<T> / 2> SIMD_INLINE T largest_magnitude(Vec<T> v) {
    if constexpr (DISTANCE == 0) return v.raw[0];
    else return largest_magnitude<T, DISTANCE / 2>(
        larger_magnitude(v, shuffle<Exchange<DISTANCE>>(v, v)));
}

// The largest power of two that is not above a positive normal number. Zero stays zero.
template <class T> SIMD_INLINE T power_of_two_below(T value) {
    T infinity = std::numeric_limits<T>::infinity();
    Bits<T> exponent = load_raw<Bits<T>>(&value) & load_raw<Bits<T>>(&infinity);
    return load_raw<T>(&exponent);
}

}  // namespace simd
