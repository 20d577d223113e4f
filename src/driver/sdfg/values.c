/* The values of scalars and symbols. Any type may bring one; what counts is whether the value fits. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "driver/sdfg/signature.h"

const char *number_text(Context *ctx, Number number) {
    if (number.type == TYPE_U64) return format(ctx, "%" PRIu64, (uint64_t)number.value.integer);
    if (!dtype_is_float(number.type)) return format(ctx, "%" PRId64, number.value.integer);
    const double real = number.value.real;
    return isfinite(real) ? format_real(ctx, real, false) : format(ctx, "%f", real);
}

bool number_parse(Context *ctx, const char *text, Number *number) {
    *number = (Number){TYPE_BOOL, {.integer = !strcmp(text, "true")}};
    if (number->value.integer || !strcmp(text, "false")) return true;
    char *end = NULL;
    errno = 0;
    *number = strchr(text, '-') ? (Number){TYPE_I64, {.integer = strtoll(text, &end, 10)}}
                                : (Number){TYPE_U64, {.integer = (int64_t)strtoull(text, &end, 10)}};
    if (!errno && end != text && !*end) return true;
    const char *rest = NULL;
    *number = (Number){TYPE_F64, {.real = parse_real(ctx, text, &rest)}};
    return rest != text && !*rest;
}

/* False unless it is a whole number that i64 or u64 holds. */
static bool make_whole(Number *number) {
    if (!dtype_is_float(number->type)) return true;
    const double real = number->value.real;
    if (real != trunc(real) || real < -0x1p63 || real >= 0x1p64) return false;
    const DType type = real < 0 ? TYPE_I64 : TYPE_U64;
    *number = (Number){type, scalar_convert(number->value, TYPE_F64, type)};
    return true;
}

static bool fits(Number number, DType type) {
    if (dtype_is_float(type)) return true;
    if (!make_whole(&number)) return false;
    const int64_t bits = number.value.integer;
    return (bits >= 0 || dtype_is_signed(number.type) == dtype_is_signed(type)) &&
           scalar_convert(number.value, number.type, type).integer == bits;
}

Scalar parameter_value(Context *ctx, const Parameter *parameter, Number number, Status status) {
    const InterfaceItem *item = parameter->item;
    if (!fits(number, item->type))
        fail(ctx, status, parameter->seen->pos, "the %s '%s' is %s, which does not hold %s",
             parameter_kind(parameter), item->name, dtype_name(item->type), number_text(ctx, number));
    const Scalar value = scalar_convert(number.value, number.type, item->type);
    if (parameter->size >= 0 && value.integer < 0)
        fail(ctx, status, parameter->seen->pos, "the symbol '%s' is a size, so it must be %s, not %s",
             item->name, item->type == TYPE_U64 ? "below 2^63" : "0 or more", number_text(ctx, number));
    return value;
}
