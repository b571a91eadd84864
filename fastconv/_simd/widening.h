// Loading a float or a double from a different place for each lane of a vector of doubles.
#pragma once

#include "vec.h"

namespace simd {

template <class R> SIMD_INLINE Vec<double> as_doubles(R elements) {
#if SIMD_BYTES > 16
    if constexpr (sizeof(R) < SIMD_BYTES) return {X86(cvtps_pd)(elements)};
#endif
    return {__builtin_convertvector(elements, Raw<double>)};
}

template <class S, int... I>
SIMD_INLINE Vec<double> gather_doubles(const S* from, const int64_t* offsets,
                                       std::integer_sequence<int, I...>) {
    return as_doubles(Raw<S, LANES<double>>{load_raw<S>((const char*)from + offsets[I])...});
}

// Offsets are in bytes. Plain loads beat the hardware's gathers on many CPUs.
template <class S> SIMD_INLINE Vec<double> gather_doubles(const S* from, const int64_t* offsets) {
    return gather_doubles(from, offsets, std::make_integer_sequence<int, LANES<double>>());
}

// The float in the low half of each lane.
SIMD_INLINE Vec<double> low_halves(Raw<uint64_t> bits) {
#if SIMD_BYTES == 32
    bits = (Raw<uint64_t>)_mm256_permutevar8x32_epi32((Register)bits, (Register)(iota(0).raw * 2));
    return as_doubles(_mm256_castps256_ps128((__m256)bits));
#else
    using Halves = Raw<uint32_t, LANES<double>>;
    return as_doubles((Raw<float, LANES<double>>)__builtin_convertvector(bits, Halves));
#endif
}

// Two neighbouring elements at each offset, which for floats take one load.
template <class S>
SIMD_INLINE void gather_pairs(const S* from, const int64_t* offsets, Vec<double>* to) {
    if constexpr (std::is_same_v<S, float>) {
        auto pairs = (Raw<uint64_t>)gather_doubles((const double*)from, offsets).raw;
        to[0] = low_halves(pairs);
        to[1] = low_halves(pairs >> 32);
    } else {
        to[0] = gather_doubles(from, offsets);
        to[1] = gather_doubles(from + 1, offsets);
    }
}

}  // namespace simd
