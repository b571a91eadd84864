// Loading a float or a double from a different place for each lane of a vector of doubles.
#pragma once

#include "shuffle.h"

namespace simd {

struct EvenThenOdd {
    static constexpr int source(int i) { return i % LANES<double> * 2 + i / LANES<double>; }
};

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

// The same for two neighbouring elements at each offset, which for floats take one load.
template <class S>
SIMD_INLINE void gather_pairs(const S* from, const int64_t* offsets, Vec<double>* to) {
    if constexpr (std::is_same_v<S, float>) {
        Vec<float> pairs = bit_cast(gather_doubles((const double*)from, offsets), from);
        Vec<float> sorted = shuffle<EvenThenOdd>(pairs, pairs);
        using Half = Raw<float, LANES<double>>;
        to[0] = as_doubles(load_raw<Half>(&sorted));
        to[1] = as_doubles(load_raw<Half>((const char*)&sorted + sizeof(Half)));
    } else {
        to[0] = gather_doubles(from, offsets);
        to[1] = gather_doubles(from + 1, offsets);
    }
}

}  // namespace simd
