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

template <int SIZE> struct ReverseEach {
    static constexpr int source(int i) { return i ^ (SIZE - 1); }
};

// Whether there is a loop for runs of so many pixels, which start `step` elements apart. There is
// if such a run takes fewer loads than two of half its length.
constexpr bool is_useful_run(int pixels, ptrdiff_t fields, ptrdiff_t step, int element_bytes) {
    if (pixels == 1) return true;
    if (step == fields) return pixels / 2 * fields * element_bytes % 16 != 0;
    bool common = fields == 1 ? step > 1 && step <= 4 : fields == 3 && step == 4;
    return pixels == 2 && common && (step + fields) * element_bytes <= 16;
}

// The shape of a run, as a type. In an image with gaps, STEP exceeds FIELDS.
template <int PIXELS, int FIELDS, int STEP = FIELDS> struct Run {
    using Fields = std::integral_constant<int, FIELDS>;
    static constexpr int pixels = PIXELS, fields = FIELDS, step = STEP;
};

// How many bytes beyond a run are loaded with it. A single element is loaded exactly.
constexpr int overread(int run_bytes, int element_bytes, int lane_bytes) {
    int whole_lanes = (run_bytes + lane_bytes - 1) / lane_bytes * lane_bytes;
    return run_bytes == element_bytes ? 0 : (whole_lanes == 12 ? 16 : whole_lanes) - run_bytes;
}

// Reverse the bytes of each element of a vector of unsigned integers.
template <class Elements> SIMD_INLINE Elements reverse_bytes(Elements v) {
    constexpr int SIZE = sizeof v[0];
    if constexpr (SIZE == 1) {
        return v;
    } else if constexpr (SIZE == 2) {
        return v << 8 | v >> 8;
    } else if constexpr (SIMD_BYTES > 16 && sizeof v == SIMD_BYTES) {
        return (Elements)shuffle_bytes<ReverseEach<SIZE>>((Register)v);
    } else {
        using Halves = Raw<Word<char[SIZE / 2]>, 2 * sizeof v / SIZE>;
        v = (Elements)reverse_bytes((Halves)v);
        return v << 4 * SIZE | v >> 4 * SIZE;
    }
}

// A *piece* is what one load puts into a register: 4, 8 or 16 bytes. Of those, only the first
// READ come from memory.
#if SIMD_BYTES > 16
// `into`, with its piece number SLOT read from memory. A broadcast needs no shuffle unit.
template <int PIECE, int READ, int SLOT>
SIMD_INLINE __m256i with_piece(__m256i into, const char* from) {
    if constexpr (PIECE == 16) {
        __m128i half = load_raw<__m128i>(from);
        return SLOT == 0 ? _mm256_castsi128_si256(half) : _mm256_inserti128_si256(into, half, 1);
    }
#if SIMD_BYTES == 64
    // A masked broadcast is one instruction. From the intrinsic, compilers make two.
    if constexpr (SLOT > 0 && READ == PIECE && PIECE < 16) {
        const auto& source = *(const char(*)[PIECE])from;
        __mmask8 slot = 1 << SLOT;
        if constexpr (PIECE == 4)
            asm("vpbroadcastd %1, %0%{%2%}" : "+v"(into) : "m"(source), "Yk"(slot));
        else asm("vpbroadcastq %1, %0%{%2%}" : "+v"(into) : "m"(source), "Yk"(slot));
        return into;
    }
#endif
    __m256i piece;
    if constexpr (READ == 1) piece = _mm256_set1_epi8(*from);
    else if constexpr (READ == 2) piece = _mm256_set1_epi16(load_raw<int16_t>(from));
    else if constexpr (READ == 4) piece = _mm256_set1_epi32(load_raw<int32_t>(from));
    else piece = _mm256_set1_epi64x(load_raw<int64_t>(from));
    constexpr int WORDS = PIECE / 4, MASK = ((1 << WORDS) - 1) << (SLOT * WORDS);
    return SLOT == 0 ? piece : _mm256_blend_epi32(into, piece, MASK);
}
using Chunk = __m256i;
#else
template <int PIECE, int READ, int SLOT>
SIMD_INLINE Register with_piece(Register into, const char* from) {
    if constexpr (PIECE == 16) {
        return load_raw<Register>(from);
    } else {
        using Piece = Word<char[PIECE]>;
        Raw<Piece> pieces = SLOT == 0 ? Raw<Piece>{} : (Raw<Piece>)into;
        pieces[SLOT] = load_raw<Word<char[READ]>>(from);
        return (Register)pieces;
    }
}
using Chunk = Register;
#endif

// Fill a chunk for each of two runs with pieces. Each 16 bytes serve SPAN points of their own.
template <int PIECE, int READ, int SPAN, int SLOT = 0>
SIMD_INLINE void fill_chunks(const char* top, const char* bottom, const uint32_t* offsets,
                             Chunk& upper, Chunk& lower) {
    constexpr int PIECES = 16 / PIECE;
    size_t offset = offsets[SLOT / PIECES * SPAN + SLOT % PIECES];
    upper = with_piece<PIECE, READ, SLOT>(upper, top + offset);
    lower = with_piece<PIECE, READ, SLOT>(lower, bottom + offset);
    if constexpr ((SLOT + 1) * PIECE < sizeof(Chunk))
        fill_chunks<PIECE, READ, SPAN, SLOT + 1>(top, bottom, offsets, upper, lower);
}

template <int PIECE, int READ, class T>
SIMD_INLINE void fill_vectors(const char* top, const char* bottom, const uint32_t* offsets,
                              Vec<T>& upper, Vec<T>& lower) {
    constexpr int SPAN = 16 / sizeof(T);
    Chunk first = {}, second = {};
    fill_chunks<PIECE, READ, SPAN>(top, bottom, offsets, first, second);
#if SIMD_BYTES == 64
    Chunk third = {}, fourth = {};
    fill_chunks<PIECE, READ, SPAN>(top, bottom, offsets + 2 * SPAN, third, fourth);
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

// Read BYTES at each lane's offset from two places: whole words as wide as T, or part of one.
template <int BYTES, class T>
SIMD_INLINE void gather_words(const char* top, const char* bottom, const uint32_t* offsets,
                              Vec<T>* upper, Vec<T>* lower) {
    constexpr int PIECE = BYTES >= 16 ? 16 : BYTES >= 8 ? 8 : sizeof(T), COUNT = PIECE / sizeof(T);
    constexpr int READ = BYTES < PIECE ? BYTES : PIECE;
    // Reading the offsets again is cheaper than the spills of a compiler that remembers them.
    asm volatile("" : "+r"(offsets));
#pragma GCC unroll 4
    for (int i = 0; i < COUNT; i++)
        fill_vectors<PIECE, READ>(top, bottom, offsets + i * (16 / PIECE), upper[i], lower[i]);
    sort_words<COUNT>(upper);
    sort_words<COUNT>(lower);
    if constexpr (BYTES > PIECE)
        gather_words<BYTES - PIECE>(top + PIECE, bottom + PIECE, offsets, upper + COUNT,
                                    lower + COUNT);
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

template <class S, class Shape, class T, int... I>
SIMD_INLINE void gather_elements(const char* top, const char* bottom, const uint32_t* offsets,
                                 bool swapped, Vec<T>* upper, Vec<T>* lower,
                                 std::integer_sequence<int, I...>) {
    constexpr int FIELDS = Shape::fields, STEP = Shape::step;
    constexpr int BYTES = ((Shape::pixels - 1) * STEP + FIELDS) * sizeof(S);
    constexpr int SURPLUS = overread(BYTES, sizeof(S), sizeof(T)), SKIPPED = SURPLUS / sizeof(S);
    constexpr int WORDS = (BYTES + SURPLUS + sizeof(T) - 1) / sizeof(T);
    Vec<T> above[WORDS], below[WORDS];
    gather_words<BYTES + SURPLUS>(top, bottom - SURPLUS, offsets, above, below);
    if (__builtin_expect(swapped, false)) {
#pragma GCC unroll 16
        for (int i = 0; i < WORDS; i++) {
            above[i].raw = (Raw<T>)reverse_bytes((Raw<Word<S>>)above[i].raw);
            below[i].raw = (Raw<T>)reverse_bytes((Raw<Word<S>>)below[i].raw);
        }
    }
    ((upper[I] = element_of<S, I / FIELDS * STEP + I % FIELDS>(above)), ...);
    ((lower[I] = element_of<S, I / FIELDS * STEP + I % FIELDS + SKIPPED>(below)), ...);
}

// Lane i of upper[k] becomes field k, counted through all pixels, of the run at top + offsets[i];
// and likewise for the bottom. The `overread` bytes are those after the top run and before the
// bottom one. So nothing outside an array is read, if the runs start at least that far apart.
template <class S, class Shape, class T>
SIMD_INLINE void gather_runs(const char* top, const char* bottom, const uint32_t* offsets,
                             bool swapped, Vec<T>* upper, Vec<T>* lower, const S*, const Shape*) {
    if constexpr (is_useful_run(Shape::pixels, Shape::fields, Shape::step, sizeof(S)))
        gather_elements<S, Shape>(top, bottom, offsets, swapped, upper, lower,
                                  std::make_integer_sequence<int, Shape::pixels * Shape::fields>());
}

// What Cython cannot ask a type for.
template <class Shape> constexpr int pixels_in(const Shape*) { return Shape::pixels; }
template <class Shape> constexpr int fields_in(const Shape*) { return Shape::fields; }
template <class Shape> constexpr int step_in(const Shape*) { return Shape::step; }

// Store a pixel of a run's fields for each lane.
template <class S, class Shape, class T>
SIMD_INLINE void store_pixels(S* to, const Vec<T>* fields, const Shape*) {
    store_fields(to, fields, (const typename Shape::Fields*)nullptr);
}

// The four bytes at each offset.
SIMD_INLINE Vec<uint8_t> gather(const char* from, const uint32_t* offsets) {
    Vec<int32_t> result, unused;
    fill_vectors<4, 4>(from, from, offsets, result, unused);
    return {(Raw<uint8_t>)result.raw};
}

// Like `load_up_to`, for elements in either byte order.
template <class S, class T>
SIMD_INLINE Vec<T> load_ordered(const S* from, ptrdiff_t count, bool swapped, const T*) {
    using Elements = Raw<Word<S>, LANES<T>>;
    Elements bits = count >= LANES<T> ? load_raw<Elements>(from)
                                      : load_raw_part<Word<S>, LANES<T>>(from, count);
    return decode<T, S>((Raw<Carrier<S>, LANES<T>>)(swapped ? reverse_bytes(bits) : bits));
}

// One element, in either byte order and at any address.
template <class S> SIMD_INLINE S read_ordered(const char* from, bool swapped, const S*) {
    Word<S> bits = load_raw<Word<S>>(from);
    if (swapped) bits = __builtin_bswap64(bits) >> (64 - 8 * sizeof(S));
    return load_raw<S>(&bits);
}

// memcpy, without a call where a short size is not a constant.
SIMD_INLINE void copy_pixel(void* to, const void* from, ptrdiff_t bytes) {
    if (__builtin_constant_p(bytes) || bytes > 64) std::memcpy(to, from, bytes);
    else copy_short<32>((char*)to, (const char*)from, bytes);
}

}  // namespace simd
