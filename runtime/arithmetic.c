/* Each loop is written once, and compiled for each instruction set. Integers wrap, a NaN wins a minimum or a
 * maximum, and the 16-bit floats are rounded to nearest after each operation. */
#include "runtime/arithmetic.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

INLINE float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* These conversions choose with masks, not branches, so that the loops around them become vector code. */
INLINE uint32_t choose(bool condition, uint32_t if_true, uint32_t if_false) {
    return (if_true & -(uint32_t)condition) | (if_false & ~-(uint32_t)condition);
}

INLINE float widen_bf16(uint16_t value) {
    return float_of_bits((uint32_t)value << 16);
}

INLINE uint16_t narrow_bf16(float value) {
    const uint32_t bits = bits_of_float(value);
    return (uint16_t)(choose((bits & 0x7FFFFFFF) > 0x7F800000, bits | 0x400000,
                             bits + 0x7FFF + (bits >> 16 & 1)) >>
                      16);
}

INLINE float widen_f16(uint16_t value) {
    const uint32_t size = value & 0x7FFFU;
    const uint32_t normal = (size << 13) + choose(size >= 0x7C00, 224U << 23, 112U << 23);
    const uint32_t subnormal = bits_of_float((float)(int32_t)size * 0x1p-24F);
    return float_of_bits(choose(size < 0x400, subnormal, normal) | (value & 0x8000U) << 16);
}

/* Adding a half leaves a subnormal result, rounded, in the low bits. */
INLINE uint16_t narrow_f16(float value) {
    const uint32_t size = bits_of_float(value) & 0x7FFFFFFF;
    const uint32_t subnormal = bits_of_float(float_of_bits(size) + 0.5F) - bits_of_float(0.5F);
    const uint32_t normal = (size - (112U << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    const uint32_t huge = choose(size > 0x7F800000, 0x7E00, 0x7C00);
    return (uint16_t)(choose(size >= 143U << 23, huge, choose(size < 113U << 23, subnormal, normal)) |
                      (bits_of_float(value) >> 16 & 0x8000));
}

#define SAME(value) (value)
#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define GREATEST(a, b) ((a) > (b) ? (a) : (b))
#define LEAST_REAL(a, b) ((((a) < (b)) | ((a) != (a))) ? (a) : (b))
#define GREATEST_REAL(a, b) ((((a) > (b)) | ((a) != (a))) ? (a) : (b))
#define EITHER(a, b) (((a) | (b)) != 0)
#define BOTH(a, b) (((a) != 0) & ((b) != 0))

#define EACH_ELEMENT _Pragma("omp simd") for (size_t at = 0; at < count; at++)

/* Elements are stored as `Stored` and computed as `Wide`. */
#define REDUCER(isa, name, Stored, Wide, widen, narrow, operation) \
    ATTRIBUTES_##isa static void name##_##isa(void *to, void *also, const void *left, const void *right, \
                                              size_t count) { \
        if (!also) { \
            EACH_ELEMENT { \
                const Wide a = (Wide)widen(((const Stored *)left)[at]), \
                           b = (Wide)widen(((const Stored *)right)[at]); \
                ((Stored *)to)[at] = (Stored)narrow(operation(a, b)); \
            } \
            return; \
        } \
        EACH_ELEMENT { \
            const Wide a = (Wide)widen(((const Stored *)left)[at]), \
                       b = (Wide)widen(((const Stored *)right)[at]); \
            ((Stored *)to)[at] = ((Stored *)also)[at] = (Stored)narrow(operation(a, b)); \
        } \
    }

#define DIVIDER(isa, name, Stored, Wide, widen, narrow) \
    ATTRIBUTES_##isa static void name##_##isa(void *data, size_t count, int divisor) { \
        EACH_ELEMENT((Stored *)data) \
        [at] = (Stored)narrow((Wide)widen(((Stored *)data)[at]) / (Wide)divisor); \
    }

/* Signed sums and products have the bits of unsigned ones. `wide` keeps small operands from becoming ints. */
#define INTEGERS(isa, bits, wide) \
    REDUCER(isa, sum_##bits, uint##bits##_t, uint##wide##_t, SAME, SAME, SUM) \
    REDUCER(isa, product_##bits, uint##bits##_t, uint##wide##_t, SAME, SAME, PRODUCT) \
    REDUCER(isa, min_u##bits, uint##bits##_t, uint##bits##_t, SAME, SAME, LEAST) \
    REDUCER(isa, max_u##bits, uint##bits##_t, uint##bits##_t, SAME, SAME, GREATEST) \
    REDUCER(isa, min_i##bits, int##bits##_t, int##bits##_t, SAME, SAME, LEAST) \
    REDUCER(isa, max_i##bits, int##bits##_t, int##bits##_t, SAME, SAME, GREATEST) \
    DIVIDER(isa, divide_u##bits, uint##bits##_t, uint##wide##_t, SAME, SAME) \
    DIVIDER(isa, divide_i##bits, int##bits##_t, int##wide##_t, SAME, SAME)

#define REALS(isa, type, Stored, Wide, widen, narrow) \
    REDUCER(isa, sum_##type, Stored, Wide, widen, narrow, SUM) \
    REDUCER(isa, product_##type, Stored, Wide, widen, narrow, PRODUCT) \
    REDUCER(isa, min_##type, Stored, Wide, widen, narrow, LEAST_REAL) \
    REDUCER(isa, max_##type, Stored, Wide, widen, narrow, GREATEST_REAL) \
    DIVIDER(isa, divide_##type, Stored, Wide, widen, narrow)

#define ROW(isa, shift, wrapping, type) \
    { \
        shift, {sum_##wrapping##_##isa, product_##wrapping##_##isa, min_##type##_##isa, max_##type##_##isa}, \
            divide_##type##_##isa \
    }

/* clang-format off */
#define ARITHMETIC(isa) \
    REDUCER(isa, either, uint8_t, uint8_t, SAME, SAME, EITHER) \
    REDUCER(isa, both, uint8_t, uint8_t, SAME, SAME, BOTH) \
    INTEGERS(isa, 8, 32) INTEGERS(isa, 16, 32) INTEGERS(isa, 32, 32) INTEGERS(isa, 64, 64) \
    REALS(isa, f16, uint16_t, float, widen_f16, narrow_f16) \
    REALS(isa, bf16, uint16_t, float, widen_bf16, narrow_bf16) \
    REALS(isa, f32, float, float, SAME, SAME) \
    REALS(isa, f64, double, double, SAME, SAME) \
    static const Arithmetic arithmetic_##isa[TYPE_COUNT] = { \
        [PLAIT_BOOL] = {0, {either_##isa, both_##isa, both_##isa, either_##isa}, NULL}, \
        [PLAIT_I8] = ROW(isa, 0, 8, i8),     [PLAIT_U8] = ROW(isa, 0, 8, u8), \
        [PLAIT_I16] = ROW(isa, 1, 16, i16),  [PLAIT_U16] = ROW(isa, 1, 16, u16), \
        [PLAIT_I32] = ROW(isa, 2, 32, i32),  [PLAIT_U32] = ROW(isa, 2, 32, u32), \
        [PLAIT_I64] = ROW(isa, 3, 64, i64),  [PLAIT_U64] = ROW(isa, 3, 64, u64), \
        [PLAIT_F16] = ROW(isa, 1, f16, f16), [PLAIT_BF16] = ROW(isa, 1, bf16, bf16), \
        [PLAIT_F32] = ROW(isa, 2, f32, f32), [PLAIT_F64] = ROW(isa, 3, f64, f64), \
    };
/* clang-format on */

#define ATTRIBUTES_plain
ARITHMETIC(plain)

/* These loops wait for memory, and 512-bit vectors made them no faster. */
#ifdef __x86_64__
#define ATTRIBUTES_avx2 __attribute__((target("avx2")))
ARITHMETIC(avx2)
#endif

const Arithmetic *arithmetic_here(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return arithmetic_avx2;
#endif
    return arithmetic_plain;
}
