// One register of T, its arithmetic, masks, loads and stores.
//
// The headers in this folder are the only place for intrinsics. Each function is written with
// the compiler's vector extensions, which serve SSE2 and NEON, and names an AVX instruction only
// where the compiler would not find it.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
// gcc 12 warns about the undefined vectors in its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__AVX512F__)
#define SIMD_BYTES 64
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define SIMD_BYTES 32
#define X86(name) _mm256_##name
#else
#define SIMD_BYTES 16
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define SIMD_REGISTERS 32
#else
#define SIMD_REGISTERS 16
#endif

#if defined(__FMA__) || defined(__aarch64__)
#define SIMD_HAS_FMA 1
#else
#define SIMD_HAS_FMA 0
#endif

#define SIMD_INLINE inline __attribute__((always_inline))

namespace simd {

template <class T, int N> struct RawOf {
    typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T> constexpr int LANES = SIMD_BYTES / sizeof(T);
template <class T, int N = LANES<T>> using Raw = typename RawOf<T, N>::type;
template <class T> constexpr bool IS_FLOAT = std::is_floating_point_v<T>;

// The signed integer as wide as T.
template <class T>
using Bits = std::conditional_t<
    sizeof(T) == 1, int8_t,
    std::conditional_t<sizeof(T) == 2, int16_t,
                       std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>>;

// The register type that integer intrinsics take.
using Register = Raw<long long>;

template <class T> struct Vec {
    Raw<T> raw;
};

// One truth value per lane of a Vec<T>.
template <class T> struct Mask {
#if SIMD_BYTES == 64
    std::make_unsigned_t<Bits<char[LANES<T> <= 8 ? 1 : LANES<T> / 8]>> raw;
#else
    Raw<Bits<T>> raw;
#endif
};

template <class T> SIMD_INLINE constexpr ptrdiff_t lanes(const T*) { return LANES<T>; }

// Making and moving vectors. No address needs alignment.

template <class T> SIMD_INLINE Vec<T> splat(T value) { return {value - Raw<T>{}}; }
template <class T> SIMD_INLINE Vec<T> zeros(const T*) { return {Raw<T>{}}; }

template <class T> SIMD_INLINE Vec<T> iota(T first) {
    Raw<T> steps = {};
    for (int i = 0; i < LANES<T>; i++) steps[i] = T(i);
    return {steps + first};
}

template <class T, class From> SIMD_INLINE Vec<T> bit_cast(Vec<From> v, const T*) {
    return {(Raw<T>)v.raw};
}

template <class R> SIMD_INLINE R load_raw(const void* from) {
    R raw;
    std::memcpy(&raw, from, sizeof raw);
    return raw;
}

// Copy at most 2 * STEP bytes with fixed-size moves, which unlike memcpy need no call.
template <int STEP> SIMD_INLINE void copy_short(char* to, const char* from, size_t bytes) {
    if (bytes >= STEP) {
        std::memcpy(to, from, STEP);
        std::memcpy(to + bytes - STEP, from + bytes - STEP, STEP);
    } else if constexpr (STEP > 1) {
        copy_short<STEP / 2>(to, from, bytes);
    }
}

// The first `bytes` of an R, then zeros. The pieces are joined in registers, since a load from
// the stack would have to wait for the several stores that it spans.
template <class R> SIMD_INLINE R load_pieces(const char* from, size_t bytes) {
    if constexpr (sizeof(R) <= 8) {
        uint64_t bits = 0;
        if (sizeof(R) >= 4 && bytes >= 4) {
            bits = uint64_t(load_raw<uint32_t>(from + bytes - 4)) << 8 * (bytes - 4);
            bits |= load_raw<uint32_t>(from);
        } else if (bytes >= 2) {
            bits = load_raw<uint16_t>(from) | uint8_t(from[bytes - 1]) << 8 * (bytes - 1);
        } else if (bytes) {
            bits = uint8_t(*from);
        }
        return load_raw<R>(&bits);
    } else if constexpr (sizeof(R) == 16) {
        if (bytes <= 8) return (R)Raw<uint64_t, 2>{load_pieces<uint64_t>(from, bytes), 0};
        uint64_t last = load_raw<uint64_t>(from + bytes - 8) >> 8 * (16 - bytes);
        return (R)Raw<uint64_t, 2>{load_raw<uint64_t>(from), last};
#if SIMD_BYTES == 32
    } else if constexpr (sizeof(R) == 32) {
        size_t whole = bytes > 16 ? 16 : 0;
        __m128i last = load_pieces<__m128i>(from + whole, bytes - whole);
        if (whole) return (R)_mm256_set_m128i(last, load_raw<__m128i>(from));
        return (R)_mm256_set_m128i(__m128i{}, last);
#endif
    } else {
        R raw = {};
        copy_short<sizeof(R) / 2>((char*)&raw, from, bytes);
        return raw;
    }
}

// The first `count` elements, then zeros. Memory beyond them is not touched.
template <class T, int N> SIMD_INLINE Raw<T, N> load_raw_part(const void* from, ptrdiff_t count) {
    using R = Raw<T, N>;
#if SIMD_BYTES == 64
    uint64_t mask = _bzhi_u64(~0ull, count * sizeof(T));
    if constexpr (sizeof(R) == 64) return (R)_mm512_maskz_loadu_epi8(mask, from);
    if constexpr (sizeof(R) == 32) return (R)_mm256_maskz_loadu_epi8(mask, from);
    if constexpr (sizeof(R) <= 16) {
        __m128i low = _mm_maskz_loadu_epi8(mask, from);
        return load_raw<R>(&low);
    }
#elif SIMD_BYTES == 32
    if constexpr (sizeof(R) == 32 && sizeof(T) >= 4) {
        auto mask = iota(0).raw < int(count * (sizeof(T) / 4));
        return (R)_mm256_maskload_epi32((const int*)from, (Register)mask);
    }
#endif
    return load_pieces<R>((const char*)from, count * sizeof(T));
}

#if SIMD_BYTES == 32
// The first `bytes` of an R. The pieces are cut in registers, since Intel's cores stall on a load
// from the middle of a vector that was just put on the stack.
template <class R> SIMD_INLINE void store_pieces(char* to, R raw, size_t bytes) {
    if constexpr (sizeof(R) == 32) {
        __m128i last = _mm256_castsi256_si128((__m256i)raw);
        if (bytes > 16) {
            std::memcpy(to, &last, 16);
            last = _mm256_extracti128_si256((__m256i)raw, 1), to += 16, bytes -= 16;
        }
        store_pieces(to, last, bytes);
    } else if constexpr (sizeof(R) == 16) {
        uint64_t last = _mm_cvtsi128_si64((__m128i)raw);
        if (bytes > 8) {
            std::memcpy(to, &last, 8);
            last = _mm_extract_epi64((__m128i)raw, 1), to += 8, bytes -= 8;
        }
        store_pieces(to, last, bytes);
    } else if constexpr (sizeof(R) == 8) {
        uint64_t bits = load_raw<uint64_t>(&raw);
        if (bytes >= 4) {
            uint32_t last = bits >> 8 * (bytes - 4);
            std::memcpy(to, &bits, 4);
            std::memcpy(to + bytes - 4, &last, 4);
        } else if (bytes) {
            to[0] = bits;
            to[bytes / 2] = bits >> 8 * (bytes / 2);
            to[bytes - 1] = bits >> 8 * (bytes - 1);
        }
    } else {
        copy_short<sizeof(R) / 2>(to, (const char*)&raw, bytes);
    }
}
#endif

template <class R> SIMD_INLINE void store_raw_part(void* to, R raw, size_t bytes) {
#if SIMD_BYTES == 64
    uint64_t mask = _bzhi_u64(~0ull, bytes);
    if constexpr (sizeof(R) == 64) return _mm512_mask_storeu_epi8(to, mask, (__m512i)raw);
    if constexpr (sizeof(R) == 32) return _mm256_mask_storeu_epi8(to, mask, (__m256i)raw);
    if constexpr (sizeof(R) == 16) return _mm_mask_storeu_epi8(to, mask, (__m128i)raw);
#elif SIMD_BYTES == 32
    return store_pieces((char*)to, raw, bytes);
#endif
    copy_short<sizeof(R) / 2>((char*)to, (const char*)&raw, bytes);
}

template <class T> SIMD_INLINE Vec<T> load(const T* from) { return {load_raw<Raw<T>>(from)}; }

// A typed store, unlike memcpy, lets the compiler keep other types' values in registers.
template <class T> SIMD_INLINE void store(T* to, Vec<T> v) {
    typedef T Unaligned __attribute__((vector_size(SIMD_BYTES), aligned(sizeof(T))));
    *(Unaligned*)to = v.raw;
}

// `count` is from 0 to the number of lanes.
template <class T> SIMD_INLINE Vec<T> load_part(const T* from, ptrdiff_t count) {
    return {load_raw_part<T, LANES<T>>(from, count)};
}

template <class T> SIMD_INLINE void store_part(T* to, Vec<T> v, ptrdiff_t count) {
    store_raw_part(to, v.raw, count * sizeof(T));
}

SIMD_INLINE void prefetch(const void* address) { __builtin_prefetch(address); }
SIMD_INLINE void prefetch_far(const void* address) { __builtin_prefetch(address, 0, 2); }

// The same pointer. The compiler can no longer keep a register for each of its constant offsets.
template <class T> SIMD_INLINE const T* opaque(const T* pointer) {
    asm("" : "+r"(pointer));
    return pointer;
}

// Arithmetic. Integers wrap: the build passes -fwrapv.

#define SIMD_OPERATOR(op)                                                   \
    template <class T> SIMD_INLINE Vec<T> operator op(Vec<T> a, Vec<T> b) { \
        return {a.raw op b.raw};                                            \
    }
SIMD_OPERATOR(+) SIMD_OPERATOR(-) SIMD_OPERATOR(*) SIMD_OPERATOR(/)
SIMD_OPERATOR(&) SIMD_OPERATOR(|) SIMD_OPERATOR(^)
#undef SIMD_OPERATOR

template <class T> SIMD_INLINE Vec<T> operator<<(Vec<T> v, int bits) { return {v.raw << bits}; }
template <class T> SIMD_INLINE Vec<T> operator>>(Vec<T> v, int bits) { return {v.raw >> bits}; }

// a * b + c, rounded once where SIMD_HAS_FMA. The build forbids the compiler to fuse on its own.
template <class T> SIMD_INLINE Vec<T> fma(Vec<T> a, Vec<T> b, Vec<T> c) {
#if SIMD_BYTES > 16
    if constexpr (std::is_same_v<T, float>) return {X86(fmadd_ps)(a.raw, b.raw, c.raw)};
    if constexpr (std::is_same_v<T, double>) return {X86(fmadd_pd)(a.raw, b.raw, c.raw)};
#elif defined(__aarch64__)
    if constexpr (std::is_same_v<T, float>) return {vfmaq_f32(c.raw, a.raw, b.raw)};
    if constexpr (std::is_same_v<T, double>) return {vfmaq_f64(c.raw, a.raw, b.raw)};
#endif
    return a * b + c;
}

// Like x86, both give `b` where either is NaN.
template <class T> SIMD_INLINE Vec<T> maximum(Vec<T> a, Vec<T> b) {
#if SIMD_BYTES > 16
    if constexpr (std::is_same_v<T, float>) return {X86(max_ps)(a.raw, b.raw)};
    if constexpr (std::is_same_v<T, double>) return {X86(max_pd)(a.raw, b.raw)};
#endif
    return {a.raw > b.raw ? a.raw : b.raw};
}

template <class T> SIMD_INLINE Vec<T> minimum(Vec<T> a, Vec<T> b) {
#if SIMD_BYTES > 16
    if constexpr (std::is_same_v<T, float>) return {X86(min_ps)(a.raw, b.raw)};
    if constexpr (std::is_same_v<T, double>) return {X86(min_pd)(a.raw, b.raw)};
#endif
    return {a.raw < b.raw ? a.raw : b.raw};
}

template <class T> SIMD_INLINE Vec<T> absolute(Vec<T> v) {
    static_assert(IS_FLOAT<T>);
    return {(Raw<T>)((Raw<Bits<T>>)v.raw & std::numeric_limits<Bits<T>>::max())};
}

// The sum of all lanes, in a fixed order.
template <class T, int N> SIMD_INLINE T sum_raw(Raw<T, N> raw) {
    if constexpr (N == 2) {
        return raw[0] + raw[1];
    } else {
        using Halved = Raw<T, N / 2>;
        return sum_raw<T, N / 2>(load_raw<Halved>(&raw) +
                                 load_raw<Halved>((const char*)&raw + sizeof(Halved)));
    }
}

template <class T> SIMD_INLINE T sum_lanes(Vec<T> v) { return sum_raw<T, LANES<T>>(v.raw); }

// Masks.

enum Comparison { EQUAL, LESS, LESS_EQUAL };  // numbered as x86 numbers them

template <Comparison HOW, class T> SIMD_INLINE Mask<T> compare(Vec<T> a, Vec<T> b) {
#if SIMD_BYTES == 64
    constexpr bool SIGNED = std::is_signed_v<T>;
    Register x = (Register)a.raw, y = (Register)b.raw;
    if constexpr (std::is_same_v<T, float>) return {_mm512_cmp_ps_mask(a.raw, b.raw, HOW)};
    else if constexpr (IS_FLOAT<T>) return {_mm512_cmp_pd_mask(a.raw, b.raw, HOW)};
    else if constexpr (sizeof(T) == 1)
        return {SIGNED ? _mm512_cmp_epi8_mask(x, y, HOW) : _mm512_cmp_epu8_mask(x, y, HOW)};
    else if constexpr (sizeof(T) == 2)
        return {SIGNED ? _mm512_cmp_epi16_mask(x, y, HOW) : _mm512_cmp_epu16_mask(x, y, HOW)};
    else if constexpr (sizeof(T) == 4)
        return {SIGNED ? _mm512_cmp_epi32_mask(x, y, HOW) : _mm512_cmp_epu32_mask(x, y, HOW)};
    else return {SIGNED ? _mm512_cmp_epi64_mask(x, y, HOW) : _mm512_cmp_epu64_mask(x, y, HOW)};
#else
    if constexpr (HOW == EQUAL) return {(Raw<Bits<T>>)(a.raw == b.raw)};
    else if constexpr (HOW == LESS) return {(Raw<Bits<T>>)(a.raw < b.raw)};
    else return {(Raw<Bits<T>>)(a.raw <= b.raw)};
#endif
}

template <class T> SIMD_INLINE Mask<T> operator&(Mask<T> a, Mask<T> b) {
    return {decltype(a.raw)(a.raw & b.raw)};
}
template <class T> SIMD_INLINE Mask<T> operator|(Mask<T> a, Mask<T> b) {
    return {decltype(a.raw)(a.raw | b.raw)};
}
template <class T> SIMD_INLINE Mask<T> invert(Mask<T> m) { return {decltype(m.raw)(~m.raw)}; }

template <class T> SIMD_INLINE Mask<T> equal(Vec<T> a, Vec<T> b) { return compare<EQUAL>(a, b); }
template <class T> SIMD_INLINE Mask<T> less(Vec<T> a, Vec<T> b) { return compare<LESS>(a, b); }
template <class T> SIMD_INLINE Mask<T> less_equal(Vec<T> a, Vec<T> b) {
    return compare<LESS_EQUAL>(a, b);
}

template <class T> SIMD_INLINE Mask<T> is_nan(Vec<T> v) {
#if SIMD_BYTES == 64
    if constexpr (std::is_same_v<T, float>) return {_mm512_cmpunord_ps_mask(v.raw, v.raw)};
    if constexpr (std::is_same_v<T, double>) return {_mm512_cmpunord_pd_mask(v.raw, v.raw)};
    return {0};
#else
    return {(Raw<Bits<T>>)(v.raw != v.raw)};
#endif
}

// The mask may come from any type of the same width.
template <class M, class T> SIMD_INLINE Vec<T> select(Mask<M> m, Vec<T> yes, Vec<T> no) {
    static_assert(sizeof(M) == sizeof(T));
#if SIMD_BYTES == 64
    Register x = (Register)no.raw, y = (Register)yes.raw;
    if constexpr (std::is_same_v<T, float>) return {_mm512_mask_blend_ps(m.raw, no.raw, yes.raw)};
    else if constexpr (IS_FLOAT<T>) return {_mm512_mask_blend_pd(m.raw, no.raw, yes.raw)};
    else if constexpr (sizeof(T) == 1) return {(Raw<T>)_mm512_mask_blend_epi8(m.raw, x, y)};
    else if constexpr (sizeof(T) == 2) return {(Raw<T>)_mm512_mask_blend_epi16(m.raw, x, y)};
    else if constexpr (sizeof(T) == 4) return {(Raw<T>)_mm512_mask_blend_epi32(m.raw, x, y)};
    else return {(Raw<T>)_mm512_mask_blend_epi64(m.raw, x, y)};
#elif SIMD_BYTES == 32
    return {(Raw<T>)_mm256_blendv_epi8((Register)no.raw, (Register)yes.raw, (Register)m.raw)};
#else
    using B = Raw<Bits<T>>;
    return {(Raw<T>)((m.raw & (B)yes.raw) | (~m.raw & (B)no.raw))};
#endif
}

template <class T> SIMD_INLINE bool any_true(Mask<T> m) {
#if SIMD_BYTES == 64
    return m.raw != 0;
#elif SIMD_BYTES == 32
    return _mm256_movemask_epi8((Register)m.raw) != 0;
#elif defined(__x86_64__)
    return _mm_movemask_epi8((Register)m.raw) != 0;
#else
    return (((Register)m.raw)[0] | ((Register)m.raw)[1]) != 0;
#endif
}

template <class T> SIMD_INLINE bool all_true(Mask<T> m) { return !any_true(invert(m)); }

// Rounding to whole numbers.

template <class T> SIMD_INLINE Vec<T> round_even(Vec<T> v) {
    constexpr bool SINGLE = std::is_same_v<T, float>;
#if SIMD_BYTES == 64
    if constexpr (SINGLE) return {_mm512_roundscale_ps(v.raw, _MM_FROUND_NINT)};
    else return {_mm512_roundscale_pd(v.raw, _MM_FROUND_NINT)};
#elif SIMD_BYTES == 32
    if constexpr (SINGLE) return {_mm256_round_ps(v.raw, _MM_FROUND_NINT)};
    else return {_mm256_round_pd(v.raw, _MM_FROUND_NINT)};
#else
    // From `whole` on there are no fraction bits, so adding it rounds them away.
    Vec<T> whole = splat(T(SINGLE ? 0x1p23 : 0x1p52)), size = absolute(v);
    Vec<T> rounded = (size + whole) - whole;
    using B = Raw<Bits<T>>;
    rounded.raw = (Raw<T>)((B)rounded.raw | ((B)v.raw ^ (B)size.raw));
    return select(less(size, whole), rounded, v);
#endif
}

template <class T> SIMD_INLINE Vec<T> round_down(Vec<T> v) {
#if SIMD_BYTES > 16
    if constexpr (std::is_same_v<T, float>) return {X86(floor_ps)(v.raw)};
    else return {X86(floor_pd)(v.raw)};
#else
    Vec<T> nearest = round_even(v);
    return select(less(v, nearest), nearest - splat(T(1)), nearest);
#endif
}

}  // namespace simd
