// Stores that turn a vector of words into any storage type, with one rounding.
#pragma once

#include "convert.h"

namespace simd {

// Doubles as floats whose last bit is set if any bit was lost. Rounding those again, to a type that
// is at least two bits shorter, is the same as rounding the doubles. They fill half of the result.
SIMD_INLINE Vec<float> round_to_odd(Vec<double> v) {
    constexpr int N = LANES<double>;
    Raw<float, N> nearest = cast_raw<float, double, N>(v.raw);
    Raw<double> size = absolute(v).raw;
    Raw<double> rounded_size = absolute(Vec<double>{cast_raw<double, float, N>(nearest)}).raw;
    auto grew = __builtin_convertvector(rounded_size > size, Raw<int32_t, N>);
    auto shrank = __builtin_convertvector(rounded_size < size, Raw<int32_t, N>);
    Raw<int32_t, N> bits = ((Raw<int32_t, N>)nearest + grew) | ((grew | shrank) & 1);
    Vec<float> floats = {};
    std::memcpy(&floats.raw, &bits, sizeof bits);
    return floats;
}

// Floats round to nearest, ties to even. One that becomes an integer saturates, and NaN gives 0.
// An integer that becomes a narrower one wraps.
template <class S, class T> SIMD_INLINE Raw<Carrier<S>, LANES<T>> rounded(Vec<T> v) {
    using R = Raw<Carrier<S>, LANES<T>>;
    if constexpr (std::is_class_v<S> && std::is_same_v<T, double>) {
        auto halves = encode<S>(round_to_odd(v));
        return load_raw<R>(&halves);
    } else if constexpr (IS_FLOAT<T> && std::is_integral_v<S>) {
        using Limits = std::numeric_limits<S>;
        if constexpr (Limits::is_signed) v = select(is_nan(v), Vec<T>{}, v);
        if constexpr (sizeof(S) < sizeof(T)) {
            return encode<S>(v);
        } else {
            // T cannot hold the integer's maximum, but it holds the power of two after it.
            Raw<T> whole = round_even(maximum(v, splat(T(Limits::min())))).raw;
            auto beyond = whole >= 2 * T(Limits::max() / 2 + 1);
            R inside = __builtin_convertvector(beyond ? Raw<T>{} : whole, R);
            return inside | (__builtin_convertvector(beyond, R) & Limits::max());
        }
    } else {
        return encode<S>(v);
    }
}

template <class S, class T> SIMD_INLINE void store_rounded(S* to, Vec<T> v) {
    auto stored = rounded<S>(v);
    std::memcpy(to, &stored, sizeof stored);
}

template <class S, class T> SIMD_INLINE void store_part_rounded(S* to, Vec<T> v, ptrdiff_t count) {
    auto stored = rounded<S>(v);
    if constexpr (sizeof stored <= SIMD_BYTES) store_raw_part(to, stored, count * sizeof(S));
    else copy_short<SIMD_BYTES>((char*)to, (const char*)&stored, count * sizeof(S));
}

}  // namespace simd
