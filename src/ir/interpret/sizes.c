/* Evaluating expressions over the sizes. Nothing is allocated here: callers ask on every run. */
#include <string.h>

#include "ir/interpret/run.h"

typedef struct {
    Context *ctx;
    Pos pos;
    const Module *module;
    const int64_t *sizes;
    int threads;
} Sizes;

static bool overflows(Op op, const Scalar *operands) {
    const int64_t a = operands[0].integer;
    int64_t result = 0;
    switch (op) {
    case OP_ADD: return __builtin_add_overflow(a, operands[1].integer, &result);
    case OP_SUB: return __builtin_sub_overflow(a, operands[1].integer, &result);
    case OP_MUL: return __builtin_mul_overflow(a, operands[1].integer, &result);
    case OP_NEG:
    case OP_ABS: return a == INT64_MIN;
    case OP_FLOORDIV: return a == INT64_MIN && operands[1].integer == -1;
    default: return false;
    }
}

Scalar evaluate_checked(Context *ctx, Pos pos, Op op, DType type, const Scalar *operands) {
    if (type == TYPE_INDEX && overflows(op, operands))
        fail(ctx, STATUS_INPUT, pos, "a size does not fit in 64 bits");
    return op_evaluate(op, type, operands);
}

/* module_threads() would touch the module's context, which other threads may be reading. */
bool size_lookup(const Module *module, const Expr *var, const int64_t *sizes, int threads, int64_t *value) {
    const int at = exprs_find(module->sizes, var);
    if (at < 0 && strcmp(var->name, THREADS_NAME) != 0) return false;
    *value = at < 0 ? threads : sizes[at];
    return true;
}

static Scalar evaluate_size(const Sizes *given, const Expr *size) {
    Scalar operands[3] = {{0}};
    if (size->op == OP_CONST) return size->value;
    if (size->loads || size->lanes > 1) fail_bug(given->ctx, "a size has a load or a vector in it");
    if (size->op == OP_VAR) {
        if (!size_lookup(given->module, size, given->sizes, given->threads, &operands[0].integer))
            fail_bug(given->ctx, "'%s' is not a size of the module", size->name);
        return operands[0];
    }
    for (int at = 0; at < size->count; at++) operands[at] = evaluate_size(given, size->args[at]);
    if (size->op == OP_SELECT) return operands[operands[0].integer ? 1 : 2];
    if (size->op == OP_CAST) return scalar_convert(operands[0], size->args[0]->type, size->type);
    return evaluate_checked(given->ctx, given->pos, size->op, size->args[0]->type, operands);
}

int64_t interpret_size(Context *ctx, const Module *module, const Expr *size, const int64_t *sizes,
                       int threads) {
    return evaluate_size(&(Sizes){ctx, NOWHERE, module, sizes, threads}, size).integer;
}

int64_t run_size(Run *run, Pos pos, const Expr *size) {
    return evaluate_size(&(Sizes){run->ctx, pos, run->fn->module, run->sizes, run->threads}, size).integer;
}
