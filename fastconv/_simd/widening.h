// Loading a float or a double from a different place for each lane of a vector of doubles.
#pragma once

#include "vec.h"

namespace simd {

template <class S, int... I>
SIMD_INLINE Vec<double> gather_doubles(const S* from, const int64_t* offsets,
                                       std::integer_sequence<int, I...>) {
    Raw<S, LANES<double>> elements = {*(const S*)((const char*)from + offsets[I])...};
#if SIMD_BYTES > 16
    if constexpr (std::is_same_v<S, float>) return {X86(cvtps_pd)(elements)};
#endif
    return {__builtin_convertvector(elements, Raw<double>)};
}

// Offsets are in bytes. Plain loads beat the hardware's gathers on many CPUs.
template <class S> SIMD_INLINE Vec<double> gather_doubles(const S* from, const int64_t* offsets) {
    return gather_doubles(from, offsets, std::make_integer_sequence<int, LANES<double>>());
}

}  // namespace simd
