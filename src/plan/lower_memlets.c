/* lower-memlets: every place becomes one 64-bit offset, and a scalar store with a reducer becomes a load, an
 * operation and a store. Only scatters, whose lanes may meet, keep their reducers. */
#include "plan/access.h"
#include "plan/passes.h"

static const Expr *flattened(Context *ctx, const Expr *expr, void *data) {
    (void)data;
    if (expr->op != OP_LOAD) return expr;
    const Expr *offset = place_offset(ctx, expr);
    return expr_load(ctx, expr->tensor, &offset, 1);
}

static void spell_out_reducer(Stmt *stmt, void *ctx) {
    if (stmt->kind != STMT_STORE || stmt->store.reducer == OP_NONE || stmt->store.fresh ||
        stmt->store.place->lanes > 1)
        return;
    const Expr *place = stmt->store.place;
    stmt->store.value =
        expr_cast(ctx, place->type, expr_binary(ctx, stmt->store.reducer, place, stmt->store.value));
    stmt->store.reducer = OP_NONE;
}

static void lower_memlets(Function *fn) {
    block_visit(fn->body, spell_out_reducer, fn->module->ctx);
    block_rewrite(fn->body, &(Rewrite){.ctx = fn->module->ctx, .rule = flattened});
}

const Pass pass_lower_memlets = {.name = "lower-memlets",
                                 .summary = "turn subscripts into offsets",
                                 .level = LEVEL_PLAN,
                                 .spoils = ANALYSIS_BIT(ANALYSIS_USES),
                                 .on_function = lower_memlets};
