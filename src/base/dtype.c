/* The table of element types and the conversions between them. */
#include "base/dtype.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    int bytes;
} dtypes[TYPE_COUNT] = {
    [TYPE_BOOL] = {"bool", 1}, [TYPE_I8] = {"i8", 1},       [TYPE_I16] = {"i16", 2},
    [TYPE_I32] = {"i32", 4},   [TYPE_I64] = {"i64", 8},     [TYPE_U8] = {"u8", 1},
    [TYPE_U16] = {"u16", 2},   [TYPE_U32] = {"u32", 4},     [TYPE_U64] = {"u64", 8},
    [TYPE_F16] = {"f16", 2},   [TYPE_BF16] = {"bf16", 2},   [TYPE_F32] = {"f32", 4},
    [TYPE_F64] = {"f64", 8},   [TYPE_INDEX] = {"index", 8}, [TYPE_AUTO] = {"auto", 8},
};

const char *dtype_name(DType type) {
    return dtypes[type].name;
}

bool dtype_named(const char *name, DType *type) {
    for (DType each = 0; each < TYPE_COUNT; each++) {
        if (strcmp(dtypes[each].name, name) != 0) continue;
        *type = each;
        return true;
    }
    return false;
}

int dtype_bytes(DType type) {
    return dtypes[type].bytes;
}

DType dtype_common(DType a, DType b) {
    if (a == b) return a;
    if (a == TYPE_AUTO || b == TYPE_AUTO) return TYPE_AUTO;
    if (dtype_is_float(a) && dtype_is_float(b)) return a == TYPE_F64 || b == TYPE_F64 ? TYPE_F64 : TYPE_F32;
    if (dtype_is_float(a) || b == TYPE_BOOL) return a;
    if (dtype_is_float(b) || a == TYPE_BOOL) return b;
    if (a == TYPE_INDEX || b == TYPE_INDEX) return TYPE_I64;
    if (dtype_is_signed(a) == dtype_is_signed(b)) return a > b ? a : b;
    DType signed_one = dtype_is_signed(a) ? a : b, unsigned_one = dtype_is_signed(a) ? b : a;
    DType holds_unsigned = unsigned_one == TYPE_U8    ? TYPE_I16
                           : unsigned_one == TYPE_U16 ? TYPE_I32
                                                      : TYPE_I64;
    return signed_one > holds_unsigned ? signed_one : holds_unsigned;
}

static uint32_t float_bits(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float bf16_value(uint16_t half) {
    uint32_t bits = (uint32_t)half << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint16_t bf16_bits(float value) {
    uint32_t bits = float_bits(value);
    if (isnan(value)) return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static float f16_value(uint16_t half) {
    int exponent = half >> 10 & 31, fraction = half & 1023;
    float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                 : exponent == 0 ? ldexpf((float)fraction, -24)
                                 : ldexpf((float)(fraction + 1024), exponent - 25);
    return half & 0x8000 ? -size : size;
}

static uint16_t f16_bits(float value) {
    unsigned sign = float_bits(value) >> 16 & 0x8000;
    float size = fabsf(value);
    if (isnan(value)) return (uint16_t)(sign | 0x7E00);
    if (size >= 65520.0f) return (uint16_t)(sign | 0x7C00);
    int exponent = size < 0x1p-14f ? -14 : ilogbf(size);
    /* The leading bit of a normal number, like a carry out of the fraction, lands in the exponent. */
    unsigned steps = (unsigned)nearbyintf(ldexpf(size, 10 - exponent));
    return (uint16_t)(sign | (((unsigned)(exponent + 14) << 10) + steps));
}

static int64_t wrap(int64_t value, DType type) {
    switch (type) {
    case TYPE_BOOL: return value != 0;
    case TYPE_I8: return (int8_t)value;
    case TYPE_I16: return (int16_t)value;
    case TYPE_I32: return (int32_t)value;
    case TYPE_U8: return (uint8_t)value;
    case TYPE_U16: return (uint16_t)value;
    case TYPE_U32: return (uint32_t)value;
    default: return value;
    }
}

static int64_t saturate(double value, DType type) {
    if (type == TYPE_BOOL) return value != 0;
    if (isnan(value)) return 0;
    int value_bits = 8 * dtype_bytes(type) - dtype_is_signed(type);
    if (value >= ldexp(1, value_bits)) return scalar_highest(type).integer;
    if (value <= (double)scalar_lowest(type).integer) return scalar_lowest(type).integer;
    return type == TYPE_U64 ? (int64_t)(uint64_t)value : (int64_t)value;
}

static double to_real(Scalar value, DType from, DType to) {
    if (to == TYPE_F64) {
        if (dtype_is_float(from)) return value.real;
        return from == TYPE_U64 ? (double)(uint64_t)value.integer : (double)value.integer;
    }
    float single = dtype_is_float(from) ? (float)value.real
                   : from == TYPE_U64   ? (float)(uint64_t)value.integer
                                        : (float)value.integer;
    return to == TYPE_BF16  ? bf16_value(bf16_bits(single))
           : to == TYPE_F16 ? f16_value(f16_bits(single))
                            : single;
}

Scalar scalar_convert(Scalar value, DType from, DType to) {
    if (dtype_is_float(to)) return (Scalar){.real = to_real(value, from, to)};
    return (Scalar){.integer = dtype_is_float(from) ? saturate(value.real, to) : wrap(value.integer, to)};
}

Scalar scalar_highest(DType type) {
    if (dtype_is_float(type)) return (Scalar){.real = INFINITY};
    if (!dtype_is_signed(type)) return (Scalar){.integer = wrap(-1, type)};
    return (Scalar){.integer = INT64_MAX >> (64 - 8 * dtype_bytes(type))};
}

Scalar scalar_lowest(DType type) {
    if (dtype_is_float(type)) return (Scalar){.real = -INFINITY};
    return (Scalar){.integer = dtype_is_signed(type) ? -scalar_highest(type).integer - 1 : 0};
}

Scalar scalar_load(const void *elements, int64_t at, DType type) {
    switch (type) {
    case TYPE_F64: return (Scalar){.real = ((const double *)elements)[at]};
    case TYPE_F32: return (Scalar){.real = ((const float *)elements)[at]};
    case TYPE_BF16: return (Scalar){.real = bf16_value(((const uint16_t *)elements)[at])};
    case TYPE_F16: return (Scalar){.real = f16_value(((const uint16_t *)elements)[at])};
    default: break;
    }
    switch (dtype_bytes(type)) {
    case 1: return (Scalar){.integer = wrap(((const uint8_t *)elements)[at], type)};
    case 2: return (Scalar){.integer = wrap(((const uint16_t *)elements)[at], type)};
    case 4: return (Scalar){.integer = wrap(((const uint32_t *)elements)[at], type)};
    default: return (Scalar){.integer = ((const int64_t *)elements)[at]};
    }
}

void scalar_store(void *elements, int64_t at, DType type, Scalar value) {
    switch (type) {
    case TYPE_F64: ((double *)elements)[at] = value.real; return;
    case TYPE_F32: ((float *)elements)[at] = (float)value.real; return;
    case TYPE_BF16: ((uint16_t *)elements)[at] = bf16_bits((float)value.real); return;
    case TYPE_F16: ((uint16_t *)elements)[at] = f16_bits((float)value.real); return;
    default: break;
    }
    switch (dtype_bytes(type)) {
    case 1: ((uint8_t *)elements)[at] = (uint8_t)value.integer; return;
    case 2: ((uint16_t *)elements)[at] = (uint16_t)value.integer; return;
    case 4: ((uint32_t *)elements)[at] = (uint32_t)value.integer; return;
    default: ((int64_t *)elements)[at] = value.integer; return;
    }
}
