// Records of one to four interleaved fields, such as pixels or points, as one vector per field.
#pragma once

#include "convert.h"
#include "shuffle.h"

namespace simd {

// Counts of fields, as types.
using Two = std::integral_constant<int, 2>;
using Three = std::integral_constant<int, 3>;

// Shuffle bytes within each 16, where Pattern names SIMD_BYTES or more for a zero.
template <class Pattern, int... I>
SIMD_INLINE Register shuffle_bytes(Register v, std::integer_sequence<int, I...>) {
#if SIMD_BYTES > 16
    Raw<int8_t> control = {(Pattern::source(I) < SIMD_BYTES ? Pattern::source(I) % 16 : -1)...};
    return X86(shuffle_epi8)(v, (Register)control);
#else
    return (Register)shuffle<Pattern>(Vec<int8_t>{(Raw<int8_t>)v}, Vec<int8_t>{}).raw;
#endif
}

template <class Pattern> SIMD_INLINE Register shuffle_bytes(Register v) {
    return shuffle_bytes<Pattern>(v, std::make_integer_sequence<int, SIMD_BYTES>());
}

// A shuffle of three vectors of N lanes is two shuffles of two.
template <int N, class Pattern> struct FromFirstTwo {
    static constexpr int source(int i) { return Pattern::source(i) % (2 * N); }
};
template <int N, class Pattern> struct FromThird {
    static constexpr int source(int i) {
        return Pattern::source(i) < 2 * N ? i : Pattern::source(i) - N;
    }
};

template <class Pattern, class T> SIMD_INLINE Vec<T> shuffle_three(const Vec<T>* v) {
    Vec<T> partial = shuffle<FromFirstTwo<LANES<T>, Pattern>>(v[0], v[1]);
    return shuffle<FromThird<LANES<T>, Pattern>>(partial, v[2]);
}

template <int FIELD> struct EveryThird {
    static constexpr int source(int i) { return 3 * i + FIELD; }
};
template <int N, int PART> struct ZipThree {
    static constexpr int source(int i) { return (PART * N + i) % 3 * N + (PART * N + i) / 3; }
};

// Within each run of SPAN lanes: every other lane of one vector, then of a second.
template <int N, int SPAN, int ODD> struct UnzipRuns {
    static constexpr int source(int i) {
        return i / SPAN * SPAN + (2 * i + ODD) % SPAN + i % SPAN / (SPAN / 2) * N;
    }
};

template <class T> SIMD_INLINE void unzip_runs(Vec<T>& a, Vec<T>& b) {
    using F = std::conditional_t<sizeof(T) == 4, float, double>;  // x86 has this for floats only
    Vec<F> first = {(Raw<F>)a.raw}, second = {(Raw<F>)b.raw};
    a.raw = (Raw<T>)shuffle<UnzipRuns<LANES<T>, 16 / sizeof(T), 0>>(first, second).raw;
    b.raw = (Raw<T>)shuffle<UnzipRuns<LANES<T>, 16 / sizeof(T), 1>>(first, second).raw;
}

// Sort the lanes of `a` followed by `b` into the even ones and the odd ones.
template <class T> SIMD_INLINE void unzip(Vec<T> a, Vec<T> b, Vec<T>* to) {
#if SIMD_BYTES == 32
    // Moving single lanes between halves is slow, so whole halves move first.
    constexpr int N = LANES<T>;
    to[0] = shuffle<Unzip<N / 2, 0>>(a, b);
    to[1] = shuffle<Unzip<N / 2, 1>>(a, b);
    unzip_runs(to[0], to[1]);
#else
    to[0] = even_lanes(a, b);
    to[1] = odd_lanes(a, b);
#endif
}

// Load `count` records, at most one for each lane, of two or three fields. Other lanes are zero.
template <class S, class T>
SIMD_INLINE void load_fields(const S* from, ptrdiff_t count, Vec<T>* to, int fields) {
    constexpr ptrdiff_t N = LANES<T>;
    constexpr const T* like = nullptr;
    Vec<T> flat[3] = {};
#pragma GCC unroll 3
    for (int i = 0; i < fields; i++) {
        ptrdiff_t left = count * fields - i * N;
        if (__builtin_expect(count >= N || left >= N, true)) flat[i] = load_as(from + i * N, like);
        else if (left > 0) flat[i] = load_part_as(from + i * N, left, like);
    }
    if (fields == 2) {
        unzip(flat[0], flat[1], to);
    } else {
        to[0] = shuffle_three<EveryThird<0>>(flat);
        to[1] = shuffle_three<EveryThird<1>>(flat);
        to[2] = shuffle_three<EveryThird<2>>(flat);
    }
}

#if SIMD_BYTES > 16
// Packing leaves four bytes of each field in each 16. These interleave them, then close the gaps.
template <int FIELDS> struct ZipBytes {
    static constexpr int source(int i) { return i % 16 % FIELDS * 4 + i % 16 / FIELDS % 4; }
};
template <int FIELDS> struct CloseGaps {
    static constexpr int source(int i) { return (i / FIELDS * 4 + i % FIELDS) % LANES<int32_t>; }
};

template <int FIELDS, class S> SIMD_INLINE void store_byte_fields(S* to, const Vec<float>* v) {
    Register whole[4];
    for (int i = 0; i < 4; i++) whole[i] = X86(cvtps_epi32)(v[i % FIELDS].raw);
    Register low = X86(packs_epi32)(whole[0], whole[1]);
    Register high = FIELDS > 2 ? X86(packs_epi32)(whole[2], whole[3]) : low;
    Register bytes = std::is_signed_v<S> ? X86(packs_epi16)(low, high)
                                         : X86(packus_epi16)(low, high);
    if constexpr (FIELDS > 1) bytes = shuffle_bytes<ZipBytes<FIELDS>>(bytes);
#if SIMD_BYTES == 32
    // Moving words between halves is slow, so each half is stored on its own.
    if constexpr (FIELDS < 4) {
        __m128i first = _mm256_castsi256_si128(bytes), second = _mm256_extracti128_si256(bytes, 1);
        if constexpr (FIELDS == 1) return _mm_storeu_si64(to, _mm_unpacklo_epi32(first, second));
        std::memcpy(to, &first, FIELDS == 3 ? 16 : 8);
        _mm_storeu_si64(to + 4 * FIELDS, second);
        if constexpr (FIELDS == 3) _mm_storeu_si32(to + 20, _mm_srli_si128(second, 8));
        return;
    }
#endif
    Vec<int32_t> words = {(Raw<int32_t>)bytes};
    words = shuffle<CloseGaps<FIELDS>>(words, words);
    std::memcpy(to, &words, FIELDS * LANES<float>);
}
#endif

// Store one record for each lane, rounding and saturating as `store_as` does. A float that
// becomes a byte must be below 2^31 in size.
template <class S, class Fields, class T>
SIMD_INLINE void store_fields(S* to, const Vec<T>* v, const Fields*) {
    constexpr int N = LANES<T>, FIELDS = Fields::value;
#if SIMD_BYTES > 16
    if constexpr (sizeof(S) == 1) return store_byte_fields<FIELDS>(to, v);
#endif
    if constexpr (FIELDS == 1) {
        store_as(to, v[0]);
    } else if constexpr (FIELDS == 2) {
        store_as(to, zip_low(v[0], v[1]));
        store_as(to + N, zip_high(v[0], v[1]));
    } else if constexpr (FIELDS == 3) {
        store_as(to, shuffle_three<ZipThree<N, 0>>(v));
        store_as(to + N, shuffle_three<ZipThree<N, 1>>(v));
        store_as(to + 2 * N, shuffle_three<ZipThree<N, 2>>(v));
    } else {
        Vec<T> low[2] = {zip_low(v[0], v[2]), zip_low(v[1], v[3])};
        Vec<T> high[2] = {zip_high(v[0], v[2]), zip_high(v[1], v[3])};
        store_fields(to, low, (const Two*)nullptr);
        store_fields(to + 2 * N, high, (const Two*)nullptr);
    }
}

// One element, converted, in every lane.
template <class S, class T> SIMD_INLINE Vec<T> splat_as(const S* from, const T*) {
    if constexpr (std::is_class_v<S>) return decode<T, S>(Raw<uint16_t, LANES<T>>{} + from->bits);
    else return splat(T(*from));
}

// Convert whole numbers. NaN and those out of range end up far from 0, as they do on x86 anyway.
SIMD_INLINE Vec<int32_t> to_cells(Vec<float> v) {
#if SIMD_BYTES > 16
    return {(Raw<int32_t>)X86(cvttps_epi32)(v.raw)};
#else
    return cast(minimum(maximum(v, splat(-0x1p30f)), splat(0x1p30f)), (const int32_t*)nullptr);
#endif
}

template <class T> SIMD_INLINE T first_lane(Vec<T> v) { return v.raw[0]; }

}  // namespace simd
