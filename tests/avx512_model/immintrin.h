/* A model of the AVX-512 intrinsics that generated code uses, lane by lane, after Intel's descriptions.
 * On the include path, it lets code planned for AVX-512 run on any processor. */
#ifndef PLAIT_TESTS_AVX512_MODEL_H
#define PLAIT_TESTS_AVX512_MODEL_H

#include <math.h>
#include <stdint.h>

#pragma GCC diagnostic ignored "-Wpsabi"

typedef float __m512 __attribute__((vector_size(64)));
typedef double __m512d __attribute__((vector_size(64)));
typedef uint32_t __m512i __attribute__((vector_size(64)));
typedef uint16_t __m512bh __attribute__((vector_size(64)));
typedef uint16_t __m256i __attribute__((vector_size(32)));
typedef uint16_t __mmask16;
typedef uint8_t __mmask8;

#define LANES(Result, name, parameters, value) \
    static inline Result name parameters { \
        Result result = {0}; \
        for (unsigned l = 0; l < sizeof result / sizeof result[0]; l++) result[l] = (value); \
        return result; \
    }

#define FLOAT_INTRINSICS(V, T, Mask, ps, f) \
    LANES(V, _mm512_fmadd_##ps, (V a, V b, V c), fma##f(a[l], b[l], c[l])) \
    LANES(V, _mm512_sqrt_##ps, (V a), sqrt##f(a[l])) \
    LANES(V, _mm512_scalef_##ps, (V a, V k), isnan(k[l]) ? k[l] : ldexp##f(a[l], (int)k[l])) \
    LANES(V, _mm512_max_##ps, (V a, V b), a[l] > b[l] ? a[l] : b[l]) \
    LANES(V, _mm512_min_##ps, (V a, V b), a[l] < b[l] ? a[l] : b[l]) \
    LANES(V, _mm512_maskz_loadu_##ps, (Mask mask, const T *from), mask >> l & 1 ? from[l] : 0) \
    LANES(V, _mm512_roundscale_##ps, (V a, int mode), \
          mode == 8    ? nearbyint##f(a[l]) \
          : mode == 9  ? floor##f(a[l]) \
          : mode == 10 ? ceil##f(a[l]) \
                       : trunc##f(a[l])) \
    static inline void _mm512_mask_storeu_##ps(T *to, Mask mask, V a) { \
        for (unsigned l = 0; l < sizeof a / sizeof a[0]; l++) \
            if (mask >> l & 1) to[l] = a[l]; \
    }

FLOAT_INTRINSICS(__m512, float, __mmask16, ps, f)
FLOAT_INTRINSICS(__m512d, double, __mmask8, pd, )

#define INTEGER_INTRINSICS(bits, Mask) \
    typedef int##bits##_t Model##bits __attribute__((vector_size(64))); \
    LANES(Model##bits, _mm512_maskz_loadu_epi##bits, (Mask mask, const void *from), \
          mask >> l & 1 ? ((const int##bits##_t *)from)[l] : 0) \
    LANES(Model##bits, _mm512_min_epi##bits, (__m512i a, __m512i b), \
          ((Model##bits)(((Model##bits)a)[l] < ((Model##bits)b)[l] ? a : b))[l]) \
    LANES(Model##bits, _mm512_max_epi##bits, (__m512i a, __m512i b), \
          ((Model##bits)(((Model##bits)a)[l] > ((Model##bits)b)[l] ? a : b))[l]) \
    static inline void _mm512_mask_storeu_epi##bits(void *to, Mask mask, __m512i a) { \
        for (unsigned l = 0; l < 512 / bits; l++) \
            if (mask >> l & 1) ((int##bits##_t *)to)[l] = ((Model##bits)a)[l]; \
    }

INTEGER_INTRINSICS(32, __mmask16)
INTEGER_INTRINSICS(64, __mmask8)

typedef uint32_t __m128i __attribute__((vector_size(16)));
#define _mm_stream_si128(to, a) __builtin_memcpy(to, (__m128i[]){a}, 16)
#define _mm256_stream_si256(to, a) __builtin_memcpy(to, (__m256i[]){a}, 32)
#define _mm512_stream_si512(to, a) __builtin_memcpy(to, (__m512i[]){a}, 64)
#define _mm_sfence() ((void)0)

typedef union {
    uint16_t bits;
    _Float16 value;
} ModelHalf;

static inline float model_bf16(uint16_t bits) {
    return (union {
               uint32_t bits;
               float value;
           }){(uint32_t)bits << 16}
        .value;
}

LANES(__m512i, _mm512_cvtepu16_epi32, (__m256i a), a[l])
LANES(__m512, _mm512_cvtph_ps, (__m256i a), (float)(ModelHalf){.bits = a[l]}.value)
LANES(__m256i, _mm512_cvtps_ph, (__m512 a, int mode), mode ? 0 : (ModelHalf){.value = (_Float16)a[l]}.bits)
LANES(__m512, _mm512_dpbf16_ps, (__m512 c, __m512bh a, __m512bh b),
      c[l] + model_bf16(a[2 * l + 1]) * model_bf16(b[2 * l + 1]) +
          model_bf16(a[2 * l]) * model_bf16(b[2 * l]))
LANES(__m256i, _mm256_maskz_loadu_epi16, (__mmask16 mask, const uint16_t *from), mask >> l & 1 ? from[l] : 0)

static inline void _mm256_mask_storeu_epi16(uint16_t *to, __mmask16 mask, __m256i a) {
    for (unsigned l = 0; l < 16; l++)
        if (mask >> l & 1) to[l] = a[l];
}

/* Knows only the class of subnormals. */
static inline __mmask16 _mm512_fpclass_ps_mask(__m512 a, int classes) {
    unsigned mask = 0;
    for (unsigned l = 0; l < 16; l++)
        mask |= (unsigned)(classes & 0x20 && fpclassify(a[l]) == FP_SUBNORMAL) << l;
    return (__mmask16)mask;
}

static inline uint16_t model_to_bf16(uint32_t bits) {
    if (!(bits & 0x7f800000)) return bits >> 16 & 0x8000;
    if ((bits & 0x7fffffff) > 0x7f800000) return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

LANES(__m256i, _mm512_cvtneps_pbh, (__m512 a), model_to_bf16(((__m512i)a)[l]))

#endif
