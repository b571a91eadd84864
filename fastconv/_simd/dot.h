// Multiply-adds whose 32-bit lanes each hold several narrow values.
//
// VNNI and BF16 are not part of any instruction-set level, so they are written as assembly, which
// needs no compiler flag. They are asked for only on a CPU that has them. `setup.py` defines
// LACKS_<name> for those that the assembler does not know.
#pragma once

#include "vec.h"

#if defined(__x86_64__)
#define SIMD_HAS_INT16_PAIRS 1
#else
#define SIMD_HAS_INT16_PAIRS 0
#endif
#if (SIMD_BYTES == 32 && !LACKS_AVX2_VNNI) || (SIMD_BYTES == 64 && !LACKS_AVX512_VNNI)
#define SIMD_MAY_HAVE_BYTE_QUADS 1
#else
#define SIMD_MAY_HAVE_BYTE_QUADS 0
#endif
#if SIMD_BYTES == 64 && !LACKS_AVX512_BF16
#define SIMD_MAY_HAVE_BFLOAT16_PAIRS 1
#else
#define SIMD_MAY_HAVE_BFLOAT16_PAIRS 0
#endif

namespace simd {

// `sum` plus, in each lane, the dot product of the `depth` values that the lane holds:
//   1: the lane itself;  2: bfloat16 in float lanes, int16 in int32 lanes;
//   4: uint8 of `a` by int8 of `b`.  None of them saturates.
template <class T> SIMD_INLINE Vec<T> dot_add(Vec<T> a, Vec<T> b, Vec<T> sum, int depth) {
#if defined(__x86_64__)
    if constexpr (std::is_same_v<T, int32_t>) {
#if SIMD_BYTES == 16
        if (depth == 2) return {sum.raw + (Raw<T>)_mm_madd_epi16((Register)a.raw, (Register)b.raw)};
#else
        if (depth == 2) return {sum.raw + (Raw<T>)X86(madd_epi16)((Register)a.raw, (Register)b.raw)};
#endif
#if SIMD_MAY_HAVE_BYTE_QUADS
        if (depth == 4) {
            Raw<T> total = sum.raw;
#if SIMD_BYTES == 64
            asm("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(a.raw), "v"(b.raw));
#else
            asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(total) : "x"(a.raw), "x"(b.raw));
#endif
            return {total};
        }
#endif
    }
#endif
#if SIMD_MAY_HAVE_BFLOAT16_PAIRS
    if constexpr (std::is_same_v<T, float>) {
        if (depth == 2) {
            Raw<T> total = sum.raw;
            asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a.raw), "v"(b.raw));
            return {total};
        }
    }
#endif
    return fma(a, b, sum);
}

}  // namespace simd
