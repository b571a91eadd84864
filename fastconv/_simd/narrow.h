// Reordering elements of one or two bytes. Only shuffles within 16 bytes are cheap for those, so
// these work on pieces of that size, whatever the width of a register.
#pragma once

#include "shuffle.h"

namespace simd {

template <class T> using Piece = Raw<T, 16 / sizeof(T)>;

// Lane i of the result is lane Pattern::source(i) of `a` followed by `b`.
template <class Pattern, class P, int... I>
SIMD_INLINE P shuffle_pieces(P a, P b, std::integer_sequence<int, I...>) {
#if defined(__clang__)
    return __builtin_shufflevector(a, b, Pattern::source(I)...);
#else
    return __builtin_shuffle(a, b, P{Pattern::source(I)...});
#endif
}

template <class Pattern, class P> SIMD_INLINE P shuffle_pieces(P a, P b) {
    return shuffle_pieces<Pattern>(a, b, std::make_integer_sequence<int, 16 / sizeof a[0]>());
}

// Transpose a square whose rows are pieces, at the given offsets from `to` and `from`.
template <class T>
SIMD_INLINE void transpose_pieces(char* to, const ptrdiff_t* to_rows, const char* from,
                                  const ptrdiff_t* from_rows, const T*) {
    constexpr int N = 16 / sizeof(T);
    Piece<T> rows[N], next[N];
#pragma GCC unroll 16
    for (int i = 0; i < N; i++) rows[i] = load_raw<Piece<T>>(from + from_rows[i]);
#pragma GCC unroll 4
    for (int round = 1; round < N; round *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < N / 2; i++) {
            next[2 * i] = shuffle_pieces<Zip<N, N, 0>>(rows[i], rows[i + N / 2]);
            next[2 * i + 1] = shuffle_pieces<Zip<N, N, 1>>(rows[i], rows[i + N / 2]);
        }
#pragma GCC unroll 16
        for (int i = 0; i < N; i++) rows[i] = next[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < N; i++) std::memcpy(to + to_rows[i], rows + i, 16);
}

// Piece PART of the result of dealing WAYS pieces of N lanes together or apart. It is built up by
// one shuffle for each piece STEP of the source.
template <int N, int WAYS, bool TOGETHER, int PART, int STEP> struct Deal {
    static constexpr int source(int i) {
        int place = PART * N + i;
        int origin = TOGETHER ? place % WAYS * N + place / WAYS : i * WAYS + PART;
        return origin / N == STEP ? N + origin % N : STEP == 1 ? origin % N : i;
    }
};

template <class T, int WAYS, bool TOGETHER, int PART = 0>
SIMD_INLINE void deal_parts(char* to, ptrdiff_t to_pitch, const Piece<T>* given) {
    constexpr int N = 16 / sizeof(T);
    Piece<T> part = shuffle_pieces<Deal<N, WAYS, TOGETHER, PART, 1>>(given[0], given[1]);
    if constexpr (WAYS > 2) part = shuffle_pieces<Deal<N, WAYS, TOGETHER, PART, 2>>(part, given[2]);
    if constexpr (WAYS > 3) part = shuffle_pieces<Deal<N, WAYS, TOGETHER, PART, 3>>(part, given[3]);
    std::memcpy(to + PART * to_pitch, &part, 16);
    if constexpr (PART + 1 < WAYS) deal_parts<T, WAYS, TOGETHER, PART + 1>(to, to_pitch, given);
}

// Interleave a piece from each of 2, 3 or 4 rows that lie `pitch` apart, or do the reverse.
template <class T, int WAYS = 2>
SIMD_INLINE void deal_pieces(char* to, const char* from, ptrdiff_t pitch, int ways, bool together,
                             const T* like) {
    if constexpr (WAYS < 4)
        if (ways > WAYS) return deal_pieces<T, WAYS + 1>(to, from, pitch, ways, together, like);
    Piece<T> given[WAYS];
    for (int i = 0; i < WAYS; i++)
        given[i] = load_raw<Piece<T>>(from + i * (together ? pitch : 16));
    if (together) deal_parts<T, WAYS, true>(to, 16, given);
    else deal_parts<T, WAYS, false>(to, pitch, given);
}

// Store the bytes whose bits are set in `mask`. Only AVX-512 does that quickly.
constexpr bool HAS_BYTE_MASKS = SIMD_BYTES == 64;

SIMD_INLINE void store_masked(uint8_t* to, Vec<uint8_t> v, uint64_t mask) {
#if SIMD_BYTES == 64
    _mm512_mask_storeu_epi8(to, mask, (Register)v.raw);
#else
    for (int i = 0; i < SIMD_BYTES; i++)
        if (mask >> i & 1) to[i] = v.raw[i];
#endif
}

}  // namespace simd
