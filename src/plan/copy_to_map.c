/* copy-to-map: copies become nests, so that they can be inlined away, or else fused, spread over the cores
 * and vectorised. */
#include "plan/nest.h"
#include "plan/passes.h"

static Stmt *copy_as_nest(Function *fn, const Stmt *copy) {
    Context *ctx = fn->module->ctx;
    const Axes axes = tensor_axes(fn, copy->copy.from);
    Exprs subscripts = {0};
    if (copy->copy.slot) PUSH(ctx, subscripts, copy->copy.slot);
    EACH (axis, axes) PUSH(ctx, subscripts, axis->var);
    const Expr *place = expr_load(ctx, copy->copy.to, subscripts.at, subscripts.count);
    const Expr *value = expr_cast(ctx, place->type, tensor_at(ctx, copy->copy.from, axes));
    return nest_of(ctx, copy->pos, axes, place, OP_NONE, value);
}

static void replace_copy(Function *fn, Stmt *stmt, Block *out) {
    PUSH(fn->module->ctx, *out, stmt->kind == STMT_COPY ? copy_as_nest(fn, stmt) : stmt);
}

static void copy_to_map(Function *fn) {
    block_replace(fn, &fn->body, replace_copy);
}

const Pass pass_copy_to_map = {.name = "copy-to-map",
                               .summary = "turn copies into maps",
                               .level = LEVEL_PLAN,
                               .spoils = ANALYSIS_BIT(ANALYSIS_METADATA),
                               .on_function = copy_to_map};
