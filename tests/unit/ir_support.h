/* Support for tests that start from IR text, and for seeded random tests. */
#ifndef PLAIT_TESTS_IR_SUPPORT_H
#define PLAIT_TESTS_IR_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* the compiler has a function of that name */

#include "base/text.h"
#include "ir/ir_text.h"

/* A cmocka test whose body gets a context. It fails if the body calls fail(). */
#define IR_TEST(name) \
    static void name##_body(Context *ctx); \
    static void name(void **state) { \
        (void)state; \
        ir_test_run(name##_body); \
    } \
    static void name##_body(Context *ctx)
void ir_test_run(void (*body)(Context *ctx));

#define IR_PREAMBLE "plait-ir 1\nmodule test\nsizes N, M\n"

Module *ir_parse(Context *ctx, const char *text);                 /* as the file test.ir */
Module *ir_module(Context *ctx, const char *functions);           /* after IR_PREAMBLE */
const Diagnostic *ir_parse_error(Context *ctx, const char *text); /* NULL if it parses */

/* Fails unless there is an input error whose message has the fragment in it. */
void ir_expect_error(Context *ctx, const Diagnostic *error, const char *fragment, const char *input);

/* Fails unless the module's text reads back to the same text. */
void ir_expect_round_trip(const Module *module);

/* A number from 0 up to, and without, the limit. */
static inline int ir_random(uint64_t *seed, int limit) {
    *seed = hash_mix(*seed, 1);
    return (int)((*seed >> 20) % (uint64_t)limit);
}

#define IR_PICK(seed, array) ((array)[ir_random(seed, COUNT_OF(array))])

/* The value of a scalar expression without loads, by plain recursion. */
Scalar ir_evaluate(const Expr *expr, const Expr *const *vars, const Scalar *values);

#endif
