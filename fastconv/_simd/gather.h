// Loading a short run of elements from a different place for each lane.
//
// Hardware gathers fetch one element at a time, and are slow on many CPUs. Here each run is one
// plain load, blended into a register; shuffles then sort the runs' elements into vectors.
#pragma once

#include "fields.h"

namespace simd {

// The float that holds every value of a storage type of at most 32 bits, or double itself.
template <class S>
using Real = std::conditional_t<sizeof(S) < 4 || std::is_same_v<S, float>, float, double>;

template <class T> using Word = std::make_unsigned_t<Bits<T>>;

#if SIMD_BYTES > 16
// `into`, with its piece number SLOT read from memory. A broadcast needs no shuffle unit.
template <int PIECE, int SLOT> SIMD_INLINE __m256i with_piece(__m256i into, const char* from) {
    __m256i piece;
    if constexpr (PIECE == 4) piece = _mm256_set1_epi32(load_raw<int32_t>(from));
    else if constexpr (PIECE == 8) piece = _mm256_set1_epi64x(load_raw<int64_t>(from));
    else piece = _mm256_broadcastsi128_si256(load_raw<__m128i>(from));
    constexpr int WORDS = PIECE / 4, MASK = ((1 << WORDS) - 1) << (SLOT * WORDS);
    return SLOT == 0 ? piece : _mm256_blend_epi32(into, piece, MASK);
}
using Chunk = __m256i;
#else
template <int PIECE, int SLOT> SIMD_INLINE Register with_piece(Register into, const char* from) {
    if constexpr (PIECE == 16) {
        return load_raw<Register>(from);
    } else {
        using Piece = Word<char[PIECE]>;
        Raw<Piece> pieces = SLOT == 0 ? Raw<Piece>{} : (Raw<Piece>)into;
        pieces[SLOT] = load_raw<Piece>(from);
        return (Register)pieces;
    }
}
using Chunk = Register;
#endif

// Fill a chunk of each of two rows with pieces. Each 16 bytes serve SPAN points of their own.
template <int PIECE, int SPAN, int SLOT = 0, class S>
SIMD_INLINE void fill_chunks(const char* top, const char* bottom, const uint32_t* offsets,
                             Chunk& upper, Chunk& lower, const S* like) {
    constexpr int PIECES = 16 / PIECE;
    size_t offset = offsets[SLOT / PIECES * SPAN + SLOT % PIECES] * sizeof(S);
    upper = with_piece<PIECE, SLOT>(upper, top + offset);
    lower = with_piece<PIECE, SLOT>(lower, bottom + offset);
    if constexpr ((SLOT + 1) * PIECE < sizeof(Chunk))
        fill_chunks<PIECE, SPAN, SLOT + 1>(top, bottom, offsets, upper, lower, like);
}

template <int PIECE, class T, class S>
SIMD_INLINE void fill_vectors(const char* top, const char* bottom, const uint32_t* offsets,
                              Vec<T>& upper, Vec<T>& lower, const S* like) {
    constexpr int SPAN = 16 / sizeof(T);
    Chunk first = {}, second = {};
    fill_chunks<PIECE, SPAN>(top, bottom, offsets, first, second, like);
#if SIMD_BYTES == 64
    Chunk third = {}, fourth = {};
    fill_chunks<PIECE, SPAN>(top, bottom, offsets + 2 * SPAN, third, fourth, like);
    upper.raw = (Raw<T>)_mm512_inserti64x4(_mm512_castsi256_si512(first), third, 1);
    lower.raw = (Raw<T>)_mm512_inserti64x4(_mm512_castsi256_si512(second), fourth, 1);
#else
    upper.raw = (Raw<T>)first;
    lower.raw = (Raw<T>)second;
#endif
}

// Turn COUNT vectors of pieces into one vector for each word of a piece.
template <int COUNT, class T> SIMD_INLINE void sort_words(Vec<T>* words) {
    if constexpr (COUNT >= 2) unzip_runs(words[0], words[1]);
    if constexpr (COUNT == 4) {
        unzip_runs(words[2], words[3]);
        unzip_runs(words[0], words[2]);
        unzip_runs(words[1], words[3]);
    }
}

// Read BYTES, a whole number of words as wide as T, at each lane's offset in two rows.
template <int BYTES, class T, class S>
SIMD_INLINE void gather_words(const char* top, const char* bottom, const uint32_t* offsets,
                              Vec<T>* upper, Vec<T>* lower, const S* like) {
    constexpr int PIECE = BYTES >= 16 ? 16 : BYTES >= 8 ? 8 : 4, COUNT = PIECE / sizeof(T);
    // Reading the offsets again is cheaper than the spills of a compiler that remembers them.
    asm volatile("" : "+r"(offsets));
#pragma GCC unroll 4
    for (int i = 0; i < COUNT; i++)
        fill_vectors<PIECE>(top, bottom, offsets + i * (16 / PIECE), upper[i], lower[i], like);
    sort_words<COUNT>(upper);
    sort_words<COUNT>(lower);
    if constexpr (BYTES > PIECE)
        gather_words<BYTES - PIECE>(top + PIECE, bottom + PIECE, offsets, upper + COUNT,
                                    lower + COUNT, like);
}

template <int BYTE> struct OnlyByte {
    static constexpr int source(int i) { return i % 4 ? SIMD_BYTES : i + BYTE; }
};

// Convert element number INDEX of each lane's run.
template <class S, int INDEX, class T> SIMD_INLINE Vec<T> element_of(const Vec<T>* words) {
    constexpr int WIDTH = 8 * sizeof(S), WHOLE = 8 * sizeof(T), SHIFT = INDEX * WIDTH % WHOLE;
    Vec<T> word = words[INDEX * WIDTH / WHOLE];
    if constexpr (WIDTH == WHOLE) {
        return word;
    } else {
        using Signed = Raw<Bits<T>>;
        Raw<Word<T>> bits = (Raw<Word<T>>)word.raw;
        Raw<Word<T>> field = bits >> SHIFT;
        if constexpr (SHIFT + WIDTH < WHOLE) field &= (Word<T>(1) << WIDTH) - 1;
        if constexpr (std::is_same_v<S, BFloat16>) {
            return {(Raw<T>)(SHIFT ? bits & 0xffff0000 : bits << 16)};
        } else if constexpr (std::is_same_v<S, Half>) {
            return decode<T, S>(cast_raw<uint16_t, Word<T>, LANES<T>>(bits >> SHIFT));
        } else if constexpr (WIDTH == 32) {
            // Below the exponent of 2^52, an unsigned integer is a double's fraction as it stands.
            constexpr uint64_t BIAS = std::is_signed_v<S> ? 1ull << 31 : 0;
            return {(Raw<T>)(field ^ (0x433ull << 52 | BIAS)) - (0x1p52 + BIAS)};
        } else if constexpr (std::is_signed_v<S>) {
            Signed high = (Signed)(bits << (WHOLE - WIDTH - SHIFT));
            return {__builtin_convertvector(high >> (WHOLE - WIDTH), Raw<T>)};
        } else {
            // With few registers, a shuffle's control in memory also beats rebuilding a mask.
            constexpr int LOWEST = SIMD_BYTES == 32 ? 0 : 8;
            if constexpr (SIMD_BYTES > 16 && WIDTH == 8 && SHIFT >= LOWEST && SHIFT < 24)
                field = (Raw<Word<T>>)shuffle_bytes<OnlyByte<SHIFT / 8>>((Register)bits);
            return {__builtin_convertvector((Signed)field, Raw<T>)};
        }
    }
}

template <class S, class T, int... I>
SIMD_INLINE void gather_runs(const S* top, const S* bottom, const uint32_t* offsets, Vec<T>* upper,
                             Vec<T>* lower, std::integer_sequence<int, I...>) {
    constexpr int BYTES = sizeof...(I) * sizeof(S), WORDS = (BYTES + sizeof(T) - 1) / sizeof(T);
    constexpr int EXCESS = (WORDS * sizeof(T) - BYTES) / sizeof(S);
    Vec<T> above[WORDS], below[WORDS];
    gather_words<WORDS * sizeof(T)>((const char*)top, (const char*)(bottom - EXCESS), offsets,
                                    above, below, top);
    ((upper[I] = element_of<S, I>(above), lower[I] = element_of<S, I + EXCESS>(below)), ...);
}

// Lane i of upper[k] becomes top[offsets[i] + k], and likewise below, for k < taps * fields.
// A run of 2 or 6 bytes is read with two more: those after it on top, and before it at the bottom.
// So nothing outside an array is read, if the bottom row lies after the top one.
template <class S, class Taps, class Fields, class T>
SIMD_INLINE void gather_rows(const S* top, const S* bottom, const uint32_t* offsets, Vec<T>* upper,
                             Vec<T>* lower, const Taps*, const Fields*) {
    gather_runs(top, bottom, offsets, upper, lower,
                std::make_integer_sequence<int, Taps::value * Fields::value>());
}

// Lane i is from[offsets[i]].
template <class T> SIMD_INLINE Vec<T> gather(const T* from, const uint32_t* offsets) {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8);
    Vec<T> result, unused;
    fill_vectors<sizeof(T)>((const char*)from, (const char*)from, offsets, result, unused, from);
    return result;
}

// memcpy, without a call where a short size is not a constant.
SIMD_INLINE void copy_pixel(void* to, const void* from, ptrdiff_t bytes) {
    if (__builtin_constant_p(bytes) || bytes > 64) std::memcpy(to, from, bytes);
    else copy_short<32>((char*)to, (const char*)from, bytes);
}

}  // namespace simd
