// Moving lanes within and between vectors.
#pragma once

#include "vec.h"

namespace simd {

// Lane i of the result is lane Pattern::source(i) of `a` followed by `b`.
template <class Pattern, class T, int... I>
SIMD_INLINE Vec<T> shuffle(Vec<T> a, Vec<T> b, std::integer_sequence<int, I...>) {
#if defined(__clang__)
    return {__builtin_shufflevector(a.raw, b.raw, Pattern::source(I)...)};
#else
    return {__builtin_shuffle(a.raw, b.raw, Raw<Bits<T>>{Bits<T>(Pattern::source(I))...})};
#endif
}

template <class Pattern, class T> SIMD_INLINE Vec<T> shuffle(Vec<T> a, Vec<T> b) {
    return shuffle<Pattern>(a, b, std::make_integer_sequence<int, LANES<T>>());
}

// Alternate the lanes of two vectors of N lanes, within each run of SPAN.
template <int N, int SPAN, int HIGH> struct Zip {
    static constexpr int source(int i) {
        return i / SPAN * SPAN + HIGH * SPAN / 2 + i % SPAN / 2 + i % 2 * N;
    }
};

// Take every other run of SPAN lanes.
template <int SPAN, int ODD> struct Unzip {
    static constexpr int source(int i) { return (i / SPAN * 2 + ODD) * SPAN + i % SPAN; }
};

template <class T> SIMD_INLINE Vec<T> zip_low(Vec<T> a, Vec<T> b) {
    return shuffle<Zip<LANES<T>, LANES<T>, 0>>(a, b);
}
template <class T> SIMD_INLINE Vec<T> zip_high(Vec<T> a, Vec<T> b) {
    return shuffle<Zip<LANES<T>, LANES<T>, 1>>(a, b);
}
template <class T> SIMD_INLINE Vec<T> even_lanes(Vec<T> a, Vec<T> b) {
    return shuffle<Unzip<1, 0>>(a, b);
}
template <class T> SIMD_INLINE Vec<T> odd_lanes(Vec<T> a, Vec<T> b) {
    return shuffle<Unzip<1, 1>>(a, b);
}

template <int SPAN> struct Reverse {
    static constexpr int source(int i) { return i ^ (SPAN - 1); }
};

// Reverse the bytes of each element of `size` bytes: 2, 4 or 8.
SIMD_INLINE Vec<uint8_t> swap_bytes(Vec<uint8_t> v, int size) {
    if (size == 2) return shuffle<Reverse<2>>(v, v);
    return size == 4 ? shuffle<Reverse<4>>(v, v) : shuffle<Reverse<8>>(v, v);
}

// Three vectors of N lanes hold N triples. N is no multiple of 3, so the members of one way all
// lie in different lanes: blends gather them into one vector, and one permutation sorts that.
template <int N, int WAY, bool SORT> struct ThirdOrder {
    static constexpr int source(int i) {
        for (int lane = 0;; lane++)
            if (SORT ? (3 * i + WAY) % N == lane : (3 * lane + WAY) % N == i) return lane;
    }
};

// Blend in the lanes of `b` that hold way WAY in vector PART of the triples.
template <int N, int PART, int WAY> struct ThirdLanes {
    static constexpr int source(int i) { return (PART * N + i) % 3 == WAY ? N + i : i; }
};

template <int PART, class T> SIMD_INLINE Vec<T> blend_ways(const Vec<T>* ways) {
    Vec<T> two = shuffle<ThirdLanes<LANES<T>, PART, 1>>(ways[0], ways[1]);
    return shuffle<ThirdLanes<LANES<T>, PART, 2>>(two, ways[2]);
}

template <int WAY, class T> SIMD_INLINE Vec<T> sorted_way(const Vec<T>* parts) {
    Vec<T> two = shuffle<ThirdLanes<LANES<T>, 1, WAY>>(parts[0], parts[1]);
    Vec<T> all = shuffle<ThirdLanes<LANES<T>, 2, WAY>>(two, parts[2]);
    return shuffle<ThirdOrder<LANES<T>, WAY, true>>(all, all);
}

template <int WAY, class T> SIMD_INLINE Vec<T> spread_way(const Vec<T>* ways) {
    return shuffle<ThirdOrder<LANES<T>, WAY, false>>(ways[WAY], ways[WAY]);
}

// Turn three vectors into triples of one lane from each, and back.
template <class T> SIMD_INLINE void zip_three(void* three, const T*) {
    Vec<T>* v = (Vec<T>*)three;
    Vec<T> ways[] = {spread_way<0>(v), spread_way<1>(v), spread_way<2>(v)};
    v[0] = blend_ways<0>(ways), v[1] = blend_ways<1>(ways), v[2] = blend_ways<2>(ways);
}

template <class T> SIMD_INLINE void unzip_three(void* three, const T*) {
    Vec<T>* v = (Vec<T>*)three;
    Vec<T> parts[] = {v[0], v[1], v[2]};
    v[0] = sorted_way<0>(parts), v[1] = sorted_way<1>(parts), v[2] = sorted_way<2>(parts);
}

// Lane i of the result is lane `index[i]` of `v`. Indices are signed, as wide as T and in range.
template <class T, class I> SIMD_INLINE Vec<T> permute(Vec<T> v, Vec<I> index) {
    static_assert(sizeof(T) == sizeof(I));
#if defined(__clang__)
    Raw<T> result = {};
#pragma unroll
    for (int i = 0; i < LANES<T>; i++) result[i] = v.raw[index.raw[i]];
    return {result};
#else
    return {__builtin_shuffle(v.raw, index.raw)};
#endif
}

// Byte i of the result is byte `index[i]` of `v`. The indices must move whole, aligned units of
// UNIT bytes, which is quicker the larger those are.
template <int UNIT> SIMD_INLINE Vec<uint8_t> permute_units(Vec<uint8_t> v, Vec<uint8_t> index) {
    using Bytes = Raw<uint8_t>;
    if constexpr (UNIT >= 4) {
        Vec<int32_t> words = {((Raw<int32_t>)index.raw & 0xff) >> 2};
        return {(Bytes)permute(Vec<int32_t>{(Raw<int32_t>)v.raw}, words).raw};
    } else {
#if SIMD_BYTES == 64
        // Fetch the 16-bit word around each even byte and each odd byte, then pick from those.
        Raw<uint16_t> pairs = (Raw<uint16_t>)index.raw;
        Register even = _mm512_permutexvar_epi16((Register)(pairs >> 1), (Register)v.raw);
        if constexpr (UNIT == 2) return {(Bytes)even};
        Register odd = _mm512_permutexvar_epi16((Register)(pairs >> 9), (Register)v.raw);
        Register pick = (Register)((iota(uint8_t(0)).raw & 14) | (index.raw & 1));
        even = _mm512_shuffle_epi8(even, pick);
        return {(Bytes)_mm512_mask_shuffle_epi8(even, 0xaaaaaaaaaaaaaaaa, odd, pick)};
#else
        Vec<int8_t> bytes = {(Raw<int8_t>)v.raw}, places = {(Raw<int8_t>)index.raw};
        return {(Bytes)permute(bytes, places).raw};
#endif
    }
}

SIMD_INLINE Vec<uint8_t> permute_bytes(Vec<uint8_t> v, Vec<uint8_t> index, bool whole_words) {
    return whole_words ? permute_units<4>(v, index) : permute_units<1>(v, index);
}

// Transpose a square of as many vectors as each has lanes. Shuffles within 16 bytes are the
// cheapest, so those come first; then whole 16-byte runs move.
template <class T> SIMD_INLINE void transpose(void* square, const T* like) {
    Vec<T>* rows = (Vec<T>*)square;
    constexpr int N = LANES<T>, SPAN = 16 / sizeof(T), RUNS = N / SPAN;
    Vec<T> next[N];
#pragma GCC unroll 4
    for (int round = 1; round < SPAN; round *= 2) {
#pragma GCC unroll 32
        for (int i = 0; i < N; i += 2) {
            int first = i / SPAN * SPAN + i % SPAN / 2;
            next[i] = shuffle<Zip<N, SPAN, 0>>(rows[first], rows[first + SPAN / 2]);
            next[i + 1] = shuffle<Zip<N, SPAN, 1>>(rows[first], rows[first + SPAN / 2]);
        }
#pragma GCC unroll 64
        for (int i = 0; i < N; i++) rows[i] = next[i];
    }
#pragma GCC unroll 4
    for (int round = 1; round < RUNS; round *= 2) {
#pragma GCC unroll 32
        for (int i = 0; i < N / 2; i++) {
            int first = i / SPAN * 2 * SPAN + i % SPAN;
            next[i] = shuffle<Unzip<SPAN, 0>>(rows[first], rows[first + SPAN]);
            next[i + N / 2] = shuffle<Unzip<SPAN, 1>>(rows[first], rows[first + SPAN]);
        }
#pragma GCC unroll 64
        for (int i = 0; i < N; i++) rows[i] = next[i];
    }
}

}  // namespace simd
