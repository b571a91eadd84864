// Loads and stores that convert between an array's storage type and a kernel's compute type.
#pragma once

#include "vec.h"

namespace simd {

struct Half {
    uint16_t bits;
};
struct BFloat16 {
    uint16_t bits;
};

// The scalar that carries a storage type's bits in a vector.
template <class S> using Carrier = std::conditional_t<std::is_class_v<S>, uint16_t, S>;

template <class S> SIMD_INLINE constexpr bool is_float(const S*) { return !std::is_integral_v<S>; }

// The integer of `BYTES` bytes that is signed if `Like` is.
template <int BYTES, class Like>
using Resized = std::conditional_t<std::is_signed_v<Like>, Bits<char[BYTES]>,
                                   std::make_unsigned_t<Bits<char[BYTES]>>>;

// A C cast of each lane. Compilers vectorise only one doubling or halving at a time.
template <class T, class S, int N> SIMD_INLINE Raw<T, N> cast_raw(Raw<S, N> v) {
    using R = Raw<T, N>;
    constexpr bool INTEGERS = !IS_FLOAT<S> && !IS_FLOAT<T>;
#if SIMD_BYTES > 16
    constexpr bool SIGNED = std::is_signed_v<S>;
    using Halved = Raw<long long, SIMD_BYTES / 16>;
    if constexpr (sizeof(R) == SIMD_BYTES && INTEGERS && sizeof(S) == 1 && sizeof(T) == 4) {
        __m128i low = {};
        if constexpr (sizeof v == 16) low = (__m128i)v;
        else low = _mm_cvtsi64_si128(load_raw<int64_t>(&v));
        return (R)(SIGNED ? X86(cvtepi8_epi32)(low) : X86(cvtepu8_epi32)(low));
    } else if constexpr (sizeof(R) == SIMD_BYTES && INTEGERS && sizeof(T) == 2 * sizeof(S)) {
        Halved h = (Halved)v;
        if (sizeof(S) == 1) return (R)(SIGNED ? X86(cvtepi8_epi16)(h) : X86(cvtepu8_epi16)(h));
        if (sizeof(S) == 2) return (R)(SIGNED ? X86(cvtepi16_epi32)(h) : X86(cvtepu16_epi32)(h));
        return (R)(SIGNED ? X86(cvtepi32_epi64)(h) : X86(cvtepu32_epi64)(h));
    } else if constexpr (sizeof(R) == SIMD_BYTES && std::is_same_v<T, double> && sizeof(S) == 4) {
        if constexpr (IS_FLOAT<S>) return X86(cvtps_pd)(v);
        else if constexpr (SIGNED) return X86(cvtepi32_pd)((Halved)v);
    }
#endif
#if SIMD_BYTES == 64
    if constexpr (sizeof v == 64 && INTEGERS && sizeof(S) == 4 && sizeof(T) == 1)
        return (R)_mm512_cvtepi32_epi8((Register)v);
#endif
    if constexpr (!IS_FLOAT<S> && IS_FLOAT<T> && sizeof(S) < 4)
        return cast_raw<T, int32_t, N>(cast_raw<int32_t, S, N>(v));
    else if constexpr (IS_FLOAT<S> && !IS_FLOAT<T> && sizeof(T) < 4)
        return cast_raw<T, int32_t, N>(cast_raw<int32_t, S, N>(v));
    else if constexpr (INTEGERS && sizeof(T) > 2 * sizeof(S))
        return cast_raw<T, Resized<2 * sizeof(S), S>, N>(
            cast_raw<Resized<2 * sizeof(S), S>, S, N>(v));
    else if constexpr (INTEGERS && sizeof(S) > 2 * sizeof(T))
        return cast_raw<T, Resized<sizeof(S) / 2, S>, N>(
            cast_raw<Resized<sizeof(S) / 2, S>, S, N>(v));
    else return __builtin_convertvector(v, R);
}

template <int N> SIMD_INLINE Raw<float, N> half_to_float(Raw<uint16_t, N> half) {
#if SIMD_BYTES > 16
    if constexpr (N == LANES<float>) return X86(cvtph_ps)((Raw<long long, N / 4>)half);
#elif defined(__aarch64__)
    if constexpr (N == 4) return vcvt_f32_f16((float16x4_t)half);
#endif
    using Words = Raw<int32_t, N>;
    using Floats = Raw<float, N>;
    Words bits = cast_raw<int32_t, uint16_t, N>(half), size = bits & 0x7fff;
    Words normal = (size << 13) + (112 << 23) + ((size >= 0x7c00) & (112 << 23));
    Words subnormal = (Words)(__builtin_convertvector(size, Floats) * 0x1p-24f);
    return (Floats)((size < 0x400 ? subnormal : normal) | (Words)((Raw<uint32_t, N>)(bits ^ size) << 16));
}

SIMD_INLINE Raw<uint16_t, LANES<float>> float_to_half(Vec<float> v) {
    using Halves [[maybe_unused]] = Raw<uint16_t, LANES<float>>;
#if SIMD_BYTES > 16
    return (Halves)X86(cvtps_ph)(v.raw, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__aarch64__)
    return (Halves)vcvt_f16_f32(v.raw);
#else
    using Words = Raw<int32_t>;
    Words size = (Words)absolute(v).raw;
    // Adding one half aligns a subnormal's bits, and rounds them.
    Words subnormal = (Words)(absolute(v).raw + 0.5f) - 0x3f000000;
    Words normal = (size - (112 << 23) + 0xfff + ((size >> 13) & 1)) >> 13;
    Words overflow = 0x7c00 | ((size > 0x7f800000) & 0x200);
    Words half = size >= (143 << 23) ? overflow : size < (113 << 23) ? subnormal : normal;
    return cast_raw<uint16_t, int32_t, 4>(half | (((Words)v.raw >> 16) & 0x8000));
#endif
}

SIMD_INLINE Raw<uint16_t, LANES<float>> float_to_bfloat16(Vec<float> v) {
    Raw<uint32_t> bits = (Raw<uint32_t>)v.raw;
    Vec<uint32_t> rounded = {bits + 0x7fff + ((bits >> 16) & 1)}, quiet = {bits | 0x400000};
    return cast_raw<uint16_t, uint32_t, LANES<float>>(select(is_nan(v), quiet, rounded).raw >> 16);
}

template <class T, class S> SIMD_INLINE Vec<T> decode(Raw<Carrier<S>, LANES<T>> stored) {
    constexpr int N = LANES<T>;
    if constexpr (std::is_same_v<S, Half>)
        return {cast_raw<T, float, N>(half_to_float<N>(stored))};
    else if constexpr (std::is_same_v<S, BFloat16>)
        return {cast_raw<T, float, N>((Raw<float, N>)(cast_raw<uint32_t, uint16_t, N>(stored) << 16))};
    else return {cast_raw<T, S, N>(stored)};
}

// Floats round to nearest, ties to even. A float that becomes an integer, which must be narrower,
// saturates, and NaN gives the integer's minimum. An integer that becomes a narrower one wraps.
template <class S, class T> SIMD_INLINE Raw<Carrier<S>, LANES<T>> encode(Vec<T> v) {
    if constexpr (std::is_same_v<S, Half>) {
        return float_to_half(v);
    } else if constexpr (std::is_same_v<S, BFloat16>) {
        return float_to_bfloat16(v);
    } else {
        if constexpr (IS_FLOAT<T> && !IS_FLOAT<S>) {
            static_assert(sizeof(S) < sizeof(T));
            using Limits = std::numeric_limits<S>;
            v = round_even(minimum(maximum(v, splat(T(Limits::min()))), splat(T(Limits::max()))));
        }
        return cast_raw<S, T, LANES<T>>(v.raw);
    }
}

// Each moves as many elements as a Vec<T> has lanes. `like` only names T.

template <class S, class T> SIMD_INLINE Vec<T> load_as(const S* from, const T* like) {
    return decode<T, S>(load_raw<Raw<Carrier<S>, LANES<T>>>(from));
}

template <class S, class T>
SIMD_INLINE Vec<T> load_part_as(const S* from, ptrdiff_t count, const T* like) {
    return decode<T, S>(load_raw_part<Carrier<S>, LANES<T>>(from, count));
}

template <class S, class T> SIMD_INLINE void store_as(S* to, Vec<T> v) {
    if constexpr (std::is_same_v<S, T>) {
        store(to, v);
    } else {
        auto stored = encode<S>(v);
        std::memcpy(to, &stored, sizeof stored);
    }
}

template <class S, class T> SIMD_INLINE void store_part_as(S* to, Vec<T> v, ptrdiff_t count) {
    store_raw_part(to, encode<S>(v), count * sizeof(S));
}

// The same for a whole vector, or for the `left` elements that end a row.

template <class S, class T>
SIMD_INLINE Vec<T> load_up_to(const S* from, ptrdiff_t left, const T* like) {
    return left >= LANES<T> ? load_as(from, like) : load_part_as(from, left, like);
}

template <class S, class T> SIMD_INLINE void store_up_to(S* to, Vec<T> v, ptrdiff_t left) {
    left >= LANES<T> ? store_as(to, v) : store_part_as(to, v, left);
}

// A C cast between types of one width: floats are truncated, and must be in range.
template <class T, class From> SIMD_INLINE Vec<T> cast(Vec<From> v, const T* like) {
    return {__builtin_convertvector(v.raw, Raw<T>)};
}

}  // namespace simd
