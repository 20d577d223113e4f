/* Operators. Integers have 64 bits, division rounds down, and a result that does not fit is an error. */
#include <inttypes.h>

#include "front/language/collective/tracer.h"

static _Noreturn void reject_result(Tracer *tracer, const Code *code, int64_t left, int64_t right,
                                    const char *why) {
    TRACE_ERROR(tracer, code, "%" PRId64 " %s %" PRId64 " %s", left, token_spelling(code->operation), right,
                why);
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
    for (*result = 1; exponent; exponent >>= 1) {
        if (exponent & 1 && __builtin_mul_overflow(*result, base, result)) return true;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
    }
    return false;
}

static bool shift_overflows(int64_t value, int64_t places, int64_t *result) {
    if (places > 63) return (*result = value) != 0;
    return __builtin_mul_overflow(value, (uint64_t)1 << places, result);
}

static int64_t remainder_down(int64_t left, int64_t right) {
    if (left >= 0 && left < right) return left;
    const int64_t rest = right == -1 ? 0 : left % right;
    return rest && (rest < 0) != (right < 0) ? rest + right : rest;
}

static bool quotient_overflows(int64_t left, int64_t right, int64_t *result) {
    if (right == -1) return __builtin_sub_overflow(0, left, result);
    *result = left / right - (left % right && (left < 0) != (right < 0));
    return false;
}

static int64_t compute(Tracer *tracer, const Code *code, int64_t left, int64_t right) {
    const TokenKind operation = code->operation;
    if (!right && (operation == TOKEN_PERCENT || operation == TOKEN_FLOOR_DIVIDE))
        reject_result(tracer, code, left, right, "is a division by zero");
    if (right < 0 &&
        (operation == TOKEN_POWER || operation == TOKEN_SHIFT_LEFT || operation == TOKEN_SHIFT_RIGHT))
        reject_result(tracer, code, left, right, "has a negative right side");
    int64_t result = 0;
    bool overflows = false;
    switch (operation) {
    case TOKEN_PLUS: overflows = __builtin_add_overflow(left, right, &result); break;
    case TOKEN_MINUS: overflows = __builtin_sub_overflow(left, right, &result); break;
    case TOKEN_STAR: overflows = __builtin_mul_overflow(left, right, &result); break;
    case TOKEN_FLOOR_DIVIDE: overflows = quotient_overflows(left, right, &result); break;
    case TOKEN_POWER: overflows = power_overflows(left, right, &result); break;
    case TOKEN_SHIFT_LEFT: overflows = shift_overflows(left, right, &result); break;
    case TOKEN_SHIFT_RIGHT: return left >> (right < 63 ? right : 63);
    case TOKEN_PERCENT: return remainder_down(left, right);
    case TOKEN_AMPERSAND: return left & right;
    case TOKEN_BAR: return left | right;
    case TOKEN_CARET: return left ^ right;
    default: TRACE_ERROR(tracer, code, "a collective has only integers: use '//'");
    }
    if (overflows) reject_result(tracer, code, left, right, "does not fit in 64 bits");
    return result;
}

static inline Datum operate_on_integers(Tracer *tracer, const Code *code, int64_t left, int64_t right) {
    switch (code->operation) {
    case TOKEN_EQUAL: return bool_datum(left == right);
    case TOKEN_UNEQUAL: return bool_datum(left != right);
    case TOKEN_LESS: return bool_datum(left < right);
    case TOKEN_AT_MOST: return bool_datum(left <= right);
    case TOKEN_GREATER: return bool_datum(left > right);
    case TOKEN_AT_LEAST: return bool_datum(left >= right);
    default: return integer_datum(compute(tracer, code, left, right));
    }
}

bool data_equal(Tracer *tracer, const Code *code, Datum left, Datum right) {
    if (left.kind == DATUM_BUFFER && right.kind == DATUM_STRING)
        return left.buffer == buffer_named(tracer, code, right.text);
    if (left.kind == DATUM_STRING && right.kind == DATUM_BUFFER) return data_equal(tracer, code, right, left);
    if (left.kind != right.kind || left.kind == DATUM_LIST)
        TRACE_ERROR(tracer, code, "cannot compare %s with %s", datum_kind_text(left.kind),
                    datum_kind_text(right.kind));
    switch (left.kind) {
    case DATUM_STRING: return left.text == right.text;
    case DATUM_BUFFER: return left.buffer == right.buffer;
    case DATUM_REFERENCE:
        return left.rank == right.rank && left.buffer == right.buffer && left.index == right.index &&
               left.count == right.count;
    default: return left.number == right.number;
    }
}

Datum operate(Tracer *tracer, const Code *code, Datum left, Datum right) {
    const TokenKind operation = code->operation;
    if (left.kind == DATUM_INTEGER && right.kind == DATUM_INTEGER)
        return operate_on_integers(tracer, code, left.number, right.number);
    if (operation == TOKEN_EQUAL || operation == TOKEN_UNEQUAL)
        return bool_datum(data_equal(tracer, code, left, right) == (operation == TOKEN_EQUAL));
    if (operation == TOKEN_PLUS && left.kind == DATUM_LIST && right.kind == DATUM_LIST)
        return list_join(tracer, code, left.list, right.list);
    const bool is_bitwise =
        operation == TOKEN_AMPERSAND || operation == TOKEN_BAR || operation == TOKEN_CARET;
    if (is_bitwise && left.kind == DATUM_BOOL && right.kind == DATUM_BOOL)
        return bool_datum(compute(tracer, code, left.number, right.number));
    TRACE_ERROR(tracer, code, "'%s' cannot take %s and %s", token_spelling(operation),
                datum_kind_text(left.kind), datum_kind_text(right.kind));
}

/* `and` stops at the first false operand, and `or` at the first true one. */
static Datum operate_lazily(Tracer *tracer, const Code *chain, bool decisive) {
    bool truth = truth_of(tracer, chain->parts[0]);
    for (int at = 1; at < chain->count && truth != decisive; at++)
        truth = truth_of(tracer, chain->parts[at]->parts[0]);
    return bool_datum(truth);
}

Datum operate_on_chain(Tracer *tracer, const Code *chain) {
    const TokenKind first = chain->parts[1]->operation;
    if (first == TOKEN_AND || first == TOKEN_OR) return operate_lazily(tracer, chain, first == TOKEN_OR);
    Datum value = datum_of(tracer, chain->parts[0]);
    for (int at = 1; at < chain->count; at++) {
        const Code *step = chain->parts[at];
        const Datum right = datum_of(tracer, step->parts[0]);
        value = value.kind == DATUM_INTEGER && right.kind == DATUM_INTEGER
                    ? operate_on_integers(tracer, step, value.number, right.number)
                    : operate(tracer, step, value, right);
    }
    return value;
}

Datum operate_on_one(Tracer *tracer, const Code *code) {
    if (code->operation == TOKEN_NOT) return bool_datum(!truth_of(tracer, code->parts[0]));
    const int64_t operand = integer_of(tracer, code->parts[0]);
    return integer_datum(code->operation == TOKEN_TILDE ? ~operand : compute(tracer, code, 0, operand));
}
