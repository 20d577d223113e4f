/* The interpreter: the oracle for every pass and target. It runs graphs and plans at any stage, one
 * element at a time, and checks every access against its buffer. */
#ifndef PLAIT_IR_INTERPRET_H
#define PLAIT_IR_INTERPRET_H

#include "ir/function.h"

/* `arguments` holds the data of fn->arguments, and `sizes` the values of the module's sizes. Memory and
 * errors belong to `ctx`, which need not be the module's: the module is only read. */
void interpret(Context *ctx, const Function *fn, void *const *arguments, const int64_t *sizes, int threads);

/* The value of an index expression over the module's sizes and `threads`. Fails if it overflows. */
int64_t interpret_size(Context *ctx, const Module *module, const Expr *size, const int64_t *sizes,
                       int threads);

/* Fails with the error that a check stands for. */
_Noreturn void fail_check(Context *ctx, Pos pos, const Check *check, int64_t detail);

#endif
