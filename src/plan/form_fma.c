/* form-fma: a * b + c, as written in one statement, becomes one multiply-add.
 *
 * The C compiler is told to contract nothing, and this runs before inlining and unrolling, so a value that
 * is computed twice has the same bits both times; argmax and the gradient of max rely on that. Differences
 * are left alone: in exp(s * x - top) the unrounded product could overflow the exponential. */
#include "plan/nest.h"
#include "plan/passes.h"

static const Expr *contracted(Context *ctx, const Expr *expr, void *module) {
    (void)ctx;
    if (expr->op != OP_ADD || !dtype_is_float(expr->type)) return expr;
    const int product = expr->args[1]->op == OP_MUL;
    return expr->args[product]->op == OP_MUL
               ? accumulated(module, OP_ADD, expr->args[!product], expr->args[product])
               : expr;
}

static void form_fma(Function *fn) {
    if (fn->module->machine->has_fma)
        block_rewrite(fn->body, &(Rewrite){.ctx = fn->module->ctx, .rule = contracted, .data = fn->module});
}

const Pass pass_form_fma = {.name = "form-fma",
                            .summary = "join products with the sums that they feed",
                            .level = LEVEL_PLAN,
                            .on_function = form_fma};
