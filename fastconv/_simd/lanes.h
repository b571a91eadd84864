// Operations within each 16-byte run of a vector, which are the cheap ones on every CPU, and the
// 16-bit fixed point that is built on them.
#pragma once

#include "convert.h"
#include "shuffle.h"

// SSE2 has no shuffle of bytes, so `pick_bytes` moves them one by one there.
#if defined(__x86_64__) && SIMD_BYTES == 16
#define X86(name) _mm_##name
#define SIMD_PICKS_BYTES 0
#else
#define SIMD_PICKS_BYTES 1
#endif

namespace simd {

template <class T> constexpr int RUN = 16 / sizeof(T);

// Alternate the lanes of the low or the high halves of the runs.
template <class T> SIMD_INLINE Vec<T> zip_runs_low(Vec<T> a, Vec<T> b) {
    return shuffle<Zip<LANES<T>, RUN<T>, 0>>(a, b);
}
template <class T> SIMD_INLINE Vec<T> zip_runs_high(Vec<T> a, Vec<T> b) {
    return shuffle<Zip<LANES<T>, RUN<T>, 1>>(a, b);
}

template <int HIGH> struct AlternateRuns {
    static constexpr int source(int i) {
        int run = i / 2 + HIGH * LANES<int64_t> / 2;
        return run % 2 * LANES<int64_t> + run / 2 * 2 + i % 2;
    }
};

// Alternate the runs of two vectors, in place.
template <class T> SIMD_INLINE void alternate_runs(Vec<T>& a, Vec<T>& b) {
    Vec<int64_t> x = {(Raw<int64_t>)a.raw}, y = {(Raw<int64_t>)b.raw};
    a.raw = (Raw<T>)shuffle<AlternateRuns<0>>(x, y).raw;
    b.raw = (Raw<T>)shuffle<AlternateRuns<1>>(x, y).raw;
}

// A vector whose run i lies at `place(i)`.
template <class Place> SIMD_INLINE Register join_runs(Place place) {
    auto run = [&](int i) { return load_raw<Raw<long long, 2>>(place(i)); };
#if SIMD_BYTES == 64
    __m256i low = _mm256_inserti128_si256(_mm256_castsi128_si256(run(0)), run(1), 1);
    __m256i high = _mm256_inserti128_si256(_mm256_castsi128_si256(run(2)), run(3), 1);
    return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
#elif SIMD_BYTES == 32
    return _mm256_inserti128_si256(_mm256_castsi128_si256(run(0)), run(1), 1);
#else
    return run(0);
#endif
}

// A vector whose run i lies at `offsets[i * step]` in a line.
SIMD_INLINE Vec<uint8_t> load_runs(const char* line, const ptrdiff_t* offsets, int step) {
    return {(Raw<uint8_t>)join_runs([&](int i) { return line + offsets[i * step]; })};
}

// Byte i of each run is the byte of that run which `index[i]` names, or 0 if that is 128 or more.
SIMD_INLINE Vec<uint8_t> pick_bytes(Vec<uint8_t> v, Vec<uint8_t> index) {
#if SIMD_BYTES > 16
    return {(Raw<uint8_t>)X86(shuffle_epi8)((Register)v.raw, (Register)index.raw)};
#elif defined(__aarch64__)
    return {vqtbl1q_u8(v.raw, index.raw)};
#else
    return {permute(v, Vec<uint8_t>{index.raw & 15}).raw & (Raw<uint8_t>)(index.raw < 128)};
#endif
}

// Read one run at `offset` from each of as many lines as a vector has lanes. Vector i of `columns`
// gets element i of every line. The loads do the moves between runs.
template <class T>
SIMD_INLINE void load_columns(void* columns, const char* const* lines, ptrdiff_t offset, const T*) {
    constexpr int N = RUN<T>;
    Vec<T>*v = (Vec<T>*)columns, next[N];
#pragma GCC unroll 8
    for (int i = 0; i < N; i++)
        v[i].raw = (Raw<T>)join_runs([&](int run) { return lines[i + run * N] + offset; });
#pragma GCC unroll 3
    for (int round = 1; round < N; round *= 2) {
#pragma GCC unroll 4
        for (int i = 0; i < N / 2; i++) {
            next[2 * i] = zip_runs_low(v[i], v[i + N / 2]);
            next[2 * i + 1] = zip_runs_high(v[i], v[i + N / 2]);
        }
#pragma GCC unroll 8
        for (int i = 0; i < N; i++) v[i] = next[i];
    }
}

// `sum` plus, in each lane, the dot product of its two int16 in `a` and in `b`.
template <class T>
SIMD_INLINE Vec<int32_t> add_pair_products(Vec<T> a, Vec<int32_t> b, Vec<int32_t> sum) {
    Raw<int32_t> pairs = (Raw<int32_t>)a.raw;
#if defined(__x86_64__)
    return {sum.raw + (Raw<int32_t>)X86(madd_epi16)((Register)pairs, (Register)b.raw)};
#else
    auto low = [](Raw<int32_t> v) { return (Raw<int32_t>)((Raw<uint32_t>)v << 16) >> 16; };
    return {sum.raw + low(pairs) * low(b.raw) + (pairs >> 16) * (b.raw >> 16)};
#endif
}

// Each run holds the lanes of that run of `a` and then of `b`, saturated.
SIMD_INLINE Vec<int16_t> pack_runs(Vec<int32_t> a, Vec<int32_t> b) {
#if defined(__x86_64__)
    return {(Raw<int16_t>)X86(packs_epi32)((Register)a.raw, (Register)b.raw)};
#else
    auto shorten = [](Vec<int32_t> v) {
        return Vec<int16_t>{(Raw<int16_t>)minimum(maximum(v, splat(-32768)), splat(32767)).raw};
    };
    return even_lanes(shorten(a), shorten(b));
#endif
}

// Store the first `count` lanes as bytes, saturated.
SIMD_INLINE void store_saturated(uint8_t* to, Vec<int16_t> v, ptrdiff_t count) {
    using Bytes = Raw<uint8_t, LANES<int16_t>>;
#if SIMD_BYTES == 64
    Bytes bytes = (Bytes)_mm512_cvtusepi16_epi8((Register)maximum(v, Vec<int16_t>{}).raw);
#elif SIMD_BYTES == 32
    Register whole = (Register)v.raw;
    Bytes bytes = (Bytes)_mm_packus_epi16(_mm256_castsi256_si128(whole),
                                          _mm256_extracti128_si256(whole, 1));
#else
    Bytes bytes = encode<uint8_t>(minimum(maximum(v, Vec<int16_t>{}), splat<int16_t>(255)));
#endif
    if (count >= LANES<int16_t>) std::memcpy(to, &bytes, sizeof bytes);
    else store_raw_part(to, bytes, count);
}

}  // namespace simd
