/* Element types, and single values of them: conversion, and loads and stores in memory. */
#ifndef PLAIT_BASE_DTYPE_H
#define PLAIT_BASE_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

/* Two types never reach an array. `index` is the 64-bit type of sizes and subscripts, whose arithmetic
 * is assumed not to overflow; `auto` stands in a plan until type inference has run. */
typedef enum {
    TYPE_BOOL,
    TYPE_I8,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_U8,
    TYPE_U16,
    TYPE_U32,
    TYPE_U64,
    TYPE_F16,
    TYPE_BF16,
    TYPE_F32,
    TYPE_F64,
    TYPE_INDEX,
    TYPE_AUTO,
    TYPE_COUNT
} DType;

const char *dtype_name(DType type);
bool dtype_named(const char *name, DType *type);
int dtype_bytes(DType type);

static inline bool dtype_is_float(DType type) {
    return type >= TYPE_F16 && type <= TYPE_F64;
}

static inline bool dtype_is_narrow_float(DType type) {
    return type == TYPE_F16 || type == TYPE_BF16;
}

static inline bool dtype_is_unsigned(DType type) {
    return type >= TYPE_U8 && type <= TYPE_U64;
}

static inline bool dtype_is_signed(DType type) {
    return (type >= TYPE_I8 && type <= TYPE_I64) || type == TYPE_INDEX;
}

static inline bool dtype_is_integer(DType type) {
    return dtype_is_signed(type) || dtype_is_unsigned(type);
}

/* The type that arithmetic on this one happens in: f32 for the narrow floats. */
static inline DType dtype_computed(DType type) {
    return dtype_is_narrow_float(type) ? TYPE_F32 : type;
}

/* The type in which two operands meet. Floats win over integers, and the wider wins within a kind;
 * signed and unsigned meet in a signed type that holds both, or in i64. */
DType dtype_common(DType a, DType b);

/* A value whose type is known from elsewhere. Floats of every width are `real`, already rounded to their
 * type; the rest are `integer`, sign- or zero-extended (u64 keeps its bits). */
typedef union {
    double real;
    int64_t integer;
} Scalar;

/* Floats round to nearest, ties to even; anything else reaches a narrow float by way of f32. Integers
 * wrap. Float to integer truncates and saturates, with NaN giving 0. To bool means "is not zero". */
Scalar scalar_convert(Scalar value, DType from, DType to);

Scalar scalar_lowest(DType type); /* minus infinity for floats */
Scalar scalar_highest(DType type);

Scalar scalar_load(const void *elements, int64_t at, DType type);
void scalar_store(void *elements, int64_t at, DType type, Scalar value);

#endif
