// Reductions over vectors of plain bytes, so that one loop serves every element type.
#pragma once

#include "convert.h"
#include "shuffle.h"

namespace simd {

// Tags that say how to read the bytes, and what to do with them. T may be __int128.
template <class T> struct Max {};
template <class T> struct Min {};
template <class T> struct Sum {};

using Bytes = Vec<uint8_t>;

// The maximum after some bits are flipped. The flip can reverse the order of integers or floats,
// or make unsigned integers sort as signed ones, so one loop serves all of these.
template <class T> struct Extreme {
    Bytes flip;
};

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

template <class T> SIMD_INLINE Bytes neutral(const Min<T>*) {
    if constexpr (IS_FLOAT<T>) return to_bytes(splat(std::numeric_limits<T>::infinity()));
    else return to_bytes(splat(std::numeric_limits<T>::max()));
}

template <class T> SIMD_INLINE Bytes neutral(const Extreme<T>* how) {
    return neutral((const Max<T>*)nullptr) ^ how->flip;
}

// Lane by lane, the sum, the larger or the smaller. NaN propagates.

template <class T> SIMD_INLINE Bytes combine(Bytes a, Bytes b, const Sum<T>*) {
    if constexpr (sizeof(T) == 16) {
        Raw<uint64_t> x = (Raw<uint64_t>)a.raw, sum = x + (Raw<uint64_t>)b.raw;
        Raw<int64_t> carry = repeat_half<0>((Raw<int64_t>)(sum < x)) & high_halves();
        return {(Raw<uint8_t>)((Raw<int64_t>)sum - carry)};
    } else {
        return to_bytes(from_bytes<T>(a) + from_bytes<T>(b));
    }
}

template <class T> SIMD_INLINE Vec<T> pick(Vec<T> x, Vec<T> y, const Max<T>*) { return maximum(x, y); }
template <class T> SIMD_INLINE Vec<T> pick(Vec<T> x, Vec<T> y, const Min<T>*) { return minimum(x, y); }

template <template <class> class R, class T>
SIMD_INLINE Bytes combine(Bytes a, Bytes b, const R<T>* how) {
    if constexpr (sizeof(T) == 16) {
        static_assert(std::is_same_v<R<T>, Max<T>>);
        using Words = Raw<int64_t>;
        Words as_signed = ~high_halves() & INT64_MIN;
        Words x = (Words)a.raw ^ as_signed, y = (Words)b.raw ^ as_signed, above = (Words)(x > y);
        Words wins = repeat_half<1>(above | ((Words)(x == y) & repeat_half<0>(above)));
        return {(Raw<uint8_t>)((wins & (Words)a.raw) | (~wins & (Words)b.raw))};
    } else if constexpr (!IS_FLOAT<T>) {
        return to_bytes(pick(from_bytes<T>(a), from_bytes<T>(b), how));
    } else {
        Vec<T> x = from_bytes<T>(a), y = from_bytes<T>(b);
#if SIMD_BYTES == 64
        constexpr bool LARGER = std::is_same_v<R<T>, Max<T>>;
        if constexpr (sizeof(T) == 4) {
            __mmask16 numbers = _mm512_cmpord_ps_mask(x.raw, x.raw);
            x.raw = LARGER ? _mm512_mask_max_ps(x.raw, numbers, x.raw, y.raw)
                           : _mm512_mask_min_ps(x.raw, numbers, x.raw, y.raw);
        } else {
            static_assert(LARGER);
            x.raw = _mm512_mask_max_pd(x.raw, _mm512_cmpord_pd_mask(x.raw, x.raw), x.raw, y.raw);
        }
        return to_bytes(x);
#else
        // A true mask has every bit set, which is a NaN.
        return {to_bytes(pick(x, y, how)).raw | (Raw<uint8_t>)is_nan(x).raw};
#endif
    }
}

template <class T> SIMD_INLINE Bytes combine(Bytes a, Bytes b, const Extreme<T>* how) {
    return combine(a ^ how->flip, b ^ how->flip, (const Max<T>*)nullptr) ^ how->flip;
}

// The same for three. `pick` passes on a NaN in its last operand, so one test serves both steps.
template <template <class> class R, class T>
SIMD_INLINE Bytes combine(Bytes a, Bytes b, Bytes c, const R<T>* how) {
#if SIMD_BYTES == 32
    if constexpr (!std::is_same_v<R<T>, Sum<T>> && IS_FLOAT<T>) {
        Vec<T> x = from_bytes<T>(a), y = from_bytes<T>(b);
        Bytes best = to_bytes(pick(pick(x, y, how), from_bytes<T>(c), how));
        if constexpr (sizeof(T) == 4)
            return {best.raw | (Raw<uint8_t>)_mm256_cmp_ps(x.raw, y.raw, _CMP_UNORD_Q)};
        else return {best.raw | (Raw<uint8_t>)_mm256_cmp_pd(x.raw, y.raw, _CMP_UNORD_Q)};
    }
#endif
    return combine(combine(a, b, how), c, how);
}

template <class T> SIMD_INLINE Bytes combine(Bytes a, Bytes b, Bytes c, const Extreme<T>* how) {
    return combine(a ^ how->flip, b ^ how->flip, c ^ how->flip, (const Max<T>*)nullptr) ^ how->flip;
}

// Turning totals into results: sums of floats are divided, and bools become 0 or 1.

template <template <class> class R, class T>
SIMD_INLINE Bytes divisors_of(double divisor, const R<T>*) {
    if constexpr (IS_FLOAT<T>) return to_bytes(splat(T(divisor)));
    else return splat(uint8_t(1));
}

template <template <class> class R, class T>
SIMD_INLINE Bytes finish(Bytes total, Bytes divisors, const R<T>*) {
    if constexpr (std::is_same_v<R<T>, Sum<T>> && IS_FLOAT<T>)
        return to_bytes(from_bytes<T>(total) / from_bytes<T>(divisors));
    else if constexpr (std::is_same_v<T, uint8_t>) return minimum(total, divisors);
    else return total;
}

// The same for the first 16 bytes only.
template <template <class> class R, class T>
SIMD_INLINE Bytes finish_low(Bytes total, Bytes divisors, const R<T>* how) {
    if constexpr (std::is_same_v<R<T>, Sum<T>> && IS_FLOAT<T> && SIMD_BYTES > 16) {
        using Low = Raw<T, 16 / sizeof(T)>;
        Low quotients = load_raw<Low>(&total) / load_raw<Low>(&divisors);
#if SIMD_BYTES == 64
        return {(Raw<uint8_t>)_mm512_zextsi128_si512((__m128i)quotients)};
#elif SIMD_BYTES == 32
        return {(Raw<uint8_t>)_mm256_zextsi128_si256((__m128i)quotients)};
#endif
    }
    return finish(total, divisors, how);
}

// Every other element of `a` followed by `b`. On AVX2, 4-byte elements come out of order: it is
// cheaper to combine several such vectors first, and let `in_order` mend the result.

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
    if constexpr (sizeof(T) == 4)
        return {(Raw<uint8_t>)_mm256_shuffle_ps((__m256)a.raw, (__m256)b.raw, ODD ? 0xdd : 0x88)};
#endif
    return to_bytes(shuffle<Pattern>(from_bytes<Lane>(a), from_bytes<Lane>(b)));
}

template <class T> SIMD_INLINE Bytes in_order(Bytes v) {
#if SIMD_BYTES == 32
    if constexpr (sizeof(T) == 4) return {(Raw<uint8_t>)_mm256_permute4x64_pd((__m256d)v.raw, 0xd8)};
#endif
    return v;
}

template <template <class> class R, class T>
SIMD_INLINE Bytes even_elements(Bytes a, Bytes b, const R<T>*) {
    return in_order<T>(every_other<0, T>(a, b));
}

// Each pair of neighbours in `a` followed by `b`, combined.
template <template <class> class R, class T>
SIMD_INLINE Bytes halved(Bytes a, Bytes b, const R<T>* how) {
    return in_order<T>(combine(every_other<0, T>(a, b), every_other<1, T>(a, b), how));
}

// The same with the element after each pair, given the two vectors that start one element later.
template <template <class> class R, class T>
SIMD_INLINE Bytes halved(Bytes a, Bytes b, Bytes next_a, Bytes next_b, const R<T>* how) {
    Bytes third = every_other<1, T>(next_a, next_b);
    return in_order<T>(combine(every_other<0, T>(a, b), every_other<1, T>(a, b), third, how));
}

// Byte i of the result is byte `index[i]` of `v`. The indices must move whole elements.
template <template <class> class R, class T>
SIMD_INLINE Bytes move_elements(Bytes v, Bytes index, const R<T>*) {
    return permute_units<sizeof(T)>(v, index);
}

// A move that is planned once and made often. Bytes that are not `kept` come out as something that
// changes no result when combined with `v`: as zeros for a sum, and else as they were.

struct Shift {
    Bytes index, kept;
};

// The move takes whole groups of `group` elements, and is the quicker the larger those are.
template <template <class> class R, class T>
SIMD_INLINE Shift plan_shift(Bytes index, Mask<uint8_t> kept, int group, const R<T>*) {
    index = select(kept, index, iota(uint8_t(0)));
    if (group * sizeof(T) >= 4) index.raw = (Raw<uint8_t>)(((Raw<int32_t>)index.raw & 0xff) >> 2);
    return {index, select(kept, splat(uint8_t(255)), splat(uint8_t(0)))};
}

template <template <class> class R, class T>
SIMD_INLINE Bytes shifted(Bytes v, const Shift& shift, int group, const R<T>*) {
    if (group * sizeof(T) == 1) v = permute_units<1>(v, shift.index);
    else if (group * sizeof(T) == 2) v = permute_units<2>(v, shift.index);
    else v = to_bytes(permute(from_bytes<int32_t>(v), from_bytes<int32_t>(shift.index)));
    return std::is_same_v<R<T>, Sum<T>> ? v & shift.kept : v;
}

// A vector's worth of bytes, or those that lie before `end`. The second case is rare.

__attribute__((noinline, cold)) static Raw<uint8_t> load_last(const uint8_t* from, ptrdiff_t left) {
    return load_part(from, left > 0 ? left : 0).raw;
}

SIMD_INLINE Bytes load_before(const uint8_t* from, const uint8_t* end) {
    if (__builtin_expect(from <= end - SIMD_BYTES, 1)) return load(from);
    return {load_last(from, end - from)};
}

// The first `size` bytes, which at the edge of a plane are often just one element.
template <template <class> class R, class T>
SIMD_INLINE void store_first(uint8_t* to, Bytes v, ptrdiff_t size, const R<T>*) {
    if (size == sizeof(T)) std::memcpy(to, &v, sizeof(T));
    else store_part(to, v, size);
}

}  // namespace simd
