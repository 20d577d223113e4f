/* expand-library: library nodes become nests, which then fuse and vectorise like any other. The nests may
 * be loosely typed, so type inference runs again afterwards. */
#include "plan/nest.h"
#include "plan/passes.h"

static Stmt *fresh_nest(Context *ctx, Pos pos, Axes axes, const Expr *place, Op reducer, const Expr *value) {
    Stmt *nest = nest_of(ctx, pos, axes, place, reducer, value);
    nest->body.at[0]->store.fresh = true;
    return nest;
}

static const Expr *matrix_element(Context *ctx, Tensor *matrix, Axis row, Axis column, bool transposed) {
    const Expr *subscripts[] = {transposed ? column.var : row.var, transposed ? row.var : column.var};
    return expr_load(ctx, matrix, subscripts, 2);
}

static Stmt *expand_matmul(Function *fn, const Stmt *node) {
    Context *ctx = fn->module->ctx;
    Axes axes = tensor_axes(fn, node->library.out);
    const Axis inner = {function_fresh_var(fn, "k", TYPE_INDEX, 1),
                        node->library.a->shape[!node->library.transpose_a]};
    const Expr *a = matrix_element(ctx, node->library.a, axes.at[0], inner, node->library.transpose_a);
    const Expr *b = matrix_element(ctx, node->library.b, inner, axes.at[1], node->library.transpose_b);
    PUSH(ctx, axes, inner);
    return fresh_nest(ctx, node->pos, axes, tensor_at(ctx, node->library.out, axes), OP_ADD,
                      expr_mul(ctx, a, b));
}

static Stmt *expand_reduce(Function *fn, const Stmt *node) {
    Context *ctx = fn->module->ctx;
    Axes axes = tensor_axes(fn, node->library.a), kept = {0};
    for (int at = 0; at < axes.count; at++)
        if (!(node->library.axes >> at & 1)) PUSH(ctx, kept, axes.at[at]);
    return fresh_nest(ctx, node->pos, axes, tensor_at(ctx, node->library.out, kept), node->library.reducer,
                      tensor_at(ctx, node->library.a, axes));
}

static Stmt *expand_fill(Function *fn, const Stmt *node) {
    Context *ctx = fn->module->ctx;
    const Axes axes = tensor_axes(fn, node->library.out);
    return nest_of(ctx, node->pos, axes, tensor_at(ctx, node->library.out, axes), OP_NONE,
                   node->library.value);
}

static void expand_node(Function *fn, Stmt *stmt, Block *out) {
    static Stmt *(*const expand[])(Function *, const Stmt *) = {
        [LIBRARY_FILL] = expand_fill, [LIBRARY_MATMUL] = expand_matmul, [LIBRARY_REDUCE] = expand_reduce};
    PUSH(fn->module->ctx, *out, stmt->kind == STMT_LIBRARY ? expand[stmt->library.kind](fn, stmt) : stmt);
}

static void expand_library(Function *fn) {
    block_replace(fn, &fn->body, expand_node);
}

const Pass pass_expand_library = {.name = "expand-library",
                                  .summary = "turn fills, products and reductions into maps",
                                  .level = LEVEL_PLAN,
                                  .spoils = ALL_ANALYSES,
                                  .on_function = expand_library};
