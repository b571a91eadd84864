// Reductions over vectors of plain bytes, so that one loop serves every element type.
#pragma once

#include "convert.h"
#include "shuffle.h"

namespace simd {

// Tags that say how to read the bytes, and what to do with them. T may be __int128.
template <class T> struct Max {};
template <class T> struct Sum {};

using Bytes = Vec<uint8_t>;

template <class T> SIMD_INLINE Vec<T> from_bytes(Bytes v) { return {(Raw<T>)v.raw}; }
template <class T> SIMD_INLINE Bytes to_bytes(Vec<T> v) { return {(Raw<uint8_t>)v.raw}; }

// A 128-bit integer is two 64-bit lanes, the low one first. This copies one of them over both.
template <int HIGH> struct RepeatHalf {
    static constexpr int source(int i) { return i / 2 * 2 + HIGH; }
};

template <int HIGH> SIMD_INLINE Raw<int64_t> repeat_half(Raw<int64_t> raw) {
    return shuffle<RepeatHalf<HIGH>>(Vec<int64_t>{raw}, Vec<int64_t>{raw}).raw;
}

SIMD_INLINE Raw<int64_t> high_halves() { return -(iota(int64_t(0)).raw & 1); }

// The value that changes no result.

template <class T> SIMD_INLINE Bytes neutral(const Sum<T>*) { return splat(uint8_t(0)); }

template <class T> SIMD_INLINE Bytes neutral(const Max<T>*) {
    if constexpr (sizeof(T) == 16) return {(Raw<uint8_t>)(high_halves() & INT64_MIN)};
    else if constexpr (IS_FLOAT<T>) return to_bytes(splat(-std::numeric_limits<T>::infinity()));
    else return to_bytes(splat(std::numeric_limits<T>::min()));
}

// Lane by lane, the sum or the larger. NaN propagates.

template <class T> SIMD_INLINE Bytes combine(Bytes a, Bytes b, const Sum<T>*) {
    if constexpr (sizeof(T) == 16) {
        Raw<uint64_t> x = (Raw<uint64_t>)a.raw, sum = x + (Raw<uint64_t>)b.raw;
        Raw<int64_t> carry = repeat_half<0>((Raw<int64_t>)(sum < x)) & high_halves();
        return {(Raw<uint8_t>)((Raw<int64_t>)sum - carry)};
    } else {
        return to_bytes(from_bytes<T>(a) + from_bytes<T>(b));
    }
}

template <class T> SIMD_INLINE Bytes combine(Bytes a, Bytes b, const Max<T>*) {
    if constexpr (sizeof(T) == 16) {
        using Words = Raw<int64_t>;
        Words as_signed = ~high_halves() & INT64_MIN;
        Words x = (Words)a.raw ^ as_signed, y = (Words)b.raw ^ as_signed, above = (Words)(x > y);
        Words wins = repeat_half<1>(above | ((Words)(x == y) & repeat_half<0>(above)));
        return {(Raw<uint8_t>)((wins & (Words)a.raw) | (~wins & (Words)b.raw))};
    } else {
        Vec<T> x = from_bytes<T>(a), y = from_bytes<T>(b);
        if constexpr (!IS_FLOAT<T>) {
            return to_bytes(maximum(x, y));
        } else {
#if SIMD_BYTES == 64
            if constexpr (sizeof(T) == 4)
                x.raw = _mm512_mask_max_ps(x.raw, _mm512_cmpord_ps_mask(x.raw, x.raw), x.raw, y.raw);
            else
                x.raw = _mm512_mask_max_pd(x.raw, _mm512_cmpord_pd_mask(x.raw, x.raw), x.raw, y.raw);
            return to_bytes(x);
#else
            // A true mask has every bit set, which is a NaN.
            return {to_bytes(maximum(x, y)).raw | (Raw<uint8_t>)is_nan(x).raw};
#endif
        }
    }
}

// Every other element of `a` followed by `b`.

template <int ODD, class T> SIMD_INLINE Bytes every_other(Bytes a, Bytes b) {
    using Lane = std::conditional_t<sizeof(T) == 16, int64_t, T>;
    using Pattern = Unzip<sizeof(T) / sizeof(Lane), ODD>;
#if SIMD_BYTES == 64
    if constexpr (sizeof(T) == 1) {  // there is no byte shuffle across a whole register
        auto low = [](Bytes v) { return (Register)(((Raw<uint16_t>)v.raw >> 8 * ODD) & 0xff); };
        Vec<long long> packed = {_mm512_packus_epi16(low(a), low(b))};
        return to_bytes(permute(packed, Vec<long long>{{0, 2, 4, 6, 1, 3, 5, 7}}));
    }
#elif SIMD_BYTES == 32
    if constexpr (sizeof(T) == 4) {  // compilers spend three shuffles on it
        __m256 mixed = _mm256_shuffle_ps((__m256)a.raw, (__m256)b.raw, ODD ? 0xdd : 0x88);
        return {(Raw<uint8_t>)_mm256_permute4x64_pd((__m256d)mixed, 0xd8)};
    }
#endif
    return to_bytes(shuffle<Pattern>(from_bytes<Lane>(a), from_bytes<Lane>(b)));
}

template <template <class> class R, class T>
SIMD_INLINE Bytes even_elements(Bytes a, Bytes b, const R<T>*) {
    return every_other<0, T>(a, b);
}

template <template <class> class R, class T>
SIMD_INLINE Bytes odd_elements(Bytes a, Bytes b, const R<T>*) {
    return every_other<1, T>(a, b);
}

// Byte i of the result is byte `index[i]` of `v`. The indices must move whole elements.
template <template <class> class R, class T>
SIMD_INLINE Bytes move_elements(Bytes v, Bytes index, const R<T>*) {
    if constexpr (sizeof(T) >= 4) {
        Vec<int32_t> words = (from_bytes<int32_t>(index) & splat(0xff)) >> 2;
        return to_bytes(permute(from_bytes<int32_t>(v), words));
    } else {
#if SIMD_BYTES == 64
        // Fetch the 16-bit word around each even byte and each odd byte, then pick from those.
        Raw<uint16_t> pairs = (Raw<uint16_t>)index.raw;
        Register even = _mm512_permutexvar_epi16((Register)(pairs >> 1), (Register)v.raw);
        if constexpr (sizeof(T) == 2) return {(Raw<uint8_t>)even};
        Register odd = _mm512_permutexvar_epi16((Register)(pairs >> 9), (Register)v.raw);
        Register pick = (Register)((iota(uint8_t(0)).raw & 14) | (index.raw & 1));
        even = _mm512_shuffle_epi8(even, pick);
        return {(Raw<uint8_t>)_mm512_mask_shuffle_epi8(even, 0xaaaaaaaaaaaaaaaa, odd, pick)};
#else
        return to_bytes(permute(from_bytes<int8_t>(v), from_bytes<int8_t>(index)));
#endif
    }
}

// A converting load or store of a whole vector, or of the `left` elements that end a run.

template <class S, class T>
SIMD_INLINE Vec<T> load_up_to(const S* from, ptrdiff_t left, const T* like) {
    return left >= LANES<T> ? load_as(from, like) : load_part_as(from, left, like);
}

template <class S, class T> SIMD_INLINE void store_up_to(S* to, Vec<T> v, ptrdiff_t left) {
    left >= LANES<T> ? store_as(to, v) : store_part_as(to, v, left);
}

}  // namespace simd
