/* pack: a contraction that walks down the rows of an operand, a few vectors wide, first copies a panel of it
 * into a small buffer, where the rows lie a power of two apart and would keep evicting each other. The many
 * passes over the panel then hit the nearest cache. At other strides the copy costs more than it gains.
 *
 * A gemm that no BLAS takes becomes a kernel that packs both of its operands. */
#include "base/text.h"
#include "plan/blocking.h"
#include "plan/passes.h"
#include "plan/products/products.h"

enum { MIN_PASSES = 12, MIN_ROWS = 8, PANEL_BYTES = 1024 };

/* The rows of the operand in one panel; 0 unless they all fall into the same sets of the cache and are
 * passed over often enough to repay the copy. */
static double clashing_rows(Context *ctx, const Blocking *blocking, const Expr *operand) {
    double rows = 1, passes = 1;
    bool has_vectors = false;
    for (int at = blocking->reuse_from; at < blocking->loops.count; at++) {
        const AxisPlan *plan = blocking->loops.at[at].plan;
        const Expr *stride = index_stride(ctx, place_offset(ctx, operand), plan->axis.var);
        const int64_t length = plan->panel ? plan->panel : extent_limit(plan->axis.extent);
        if (!stride || !expr_is_const(stride) || length == UNLIMITED) return 0;
        has_vectors |= plan == blocking->vector;
        if (expr_equals(stride, 0)) {
            passes *= plan->reduces ? 1 : (double)length;
        } else if (plan != blocking->vector) {
            if (!plan->reduces || !rows_clash(stride->value.integer, operand->type)) return 0;
            rows *= (double)length;
        }
    }
    return has_vectors && passes >= MIN_PASSES ? rows : 0;
}

static const Expr *operand_to_pack(Context *ctx, const Stmt *nest, const Blocking *blocking) {
    if (nest->body.count != 1 || !blocking->vector || blocking->vector->reduces) return NULL;
    Exprs loads = {0};
    expr_collect(ctx, nest->body.at[0]->store.value, OP_LOAD, &loads);
    EACH (load, loads)
        if ((*load)->tensor != nest_result(nest) &&
            place_stride(ctx, *load, blocking->vector->axis.var) == STRIDE_UNIT &&
            clashing_rows(ctx, blocking, *load) >= MIN_ROWS)
            return *load;
    return NULL;
}

/* Moves the loops outside the reuse of the operand out of the nest, and gives the innermost of them. */
static Block *peel_outer_loops(Function *fn, Stmt *nest, const Blocking *blocking, Block *out,
                               Rewrite *into_panel) {
    Context *ctx = fn->module->ctx;
    Axes *axes = &nest->map.axes;
    for (int at = 0; at < blocking->reuse_from; at++) {
        const LoopPlan loop = blocking->loops.at[at];
        const Axis axis = loop.plan->axis;
        const int position = axes_find(*axes, axis.var);
        const Expr *var = axis.var;
        if (loop.over_panels) {
            var = function_fresh_var(fn, format(ctx, "%s_panel", axis.var->name), TYPE_INDEX, 1);
            axes->at[position].extent = panel_extent(ctx, loop.plan, var);
            table_put(ctx, &into_panel->done, axis.var, expr_add(ctx, var, axis.var));
        } else {
            nest_remove_axis(nest, position);
        }
        PUSH(ctx, *out,
             stmt_loop(ctx, nest->pos, var, expr_index(ctx, 0), axis.extent,
                       loop.over_panels ? loop.plan->panel : 1, (Block){0}));
        out = &LAST(*out)->body;
    }
    return out;
}

static Stmt *packing_nest(Function *fn, const Stmt *nest, const Expr *operand, const Expr *vector_var) {
    Context *ctx = fn->module->ctx;
    Axes axes = {0};
    EACH (axis, nest->map.axes)
        if (axis->var != vector_var && expr_contains(operand, axis->var)) PUSH(ctx, axes, *axis);
    Exprs shape = {0};
    EACH (axis, axes) PUSH(ctx, shape, expr_index(ctx, extent_limit(axis->extent)));
    EACH (axis, nest->map.axes) {
        if (axis->var != vector_var) continue;
        PUSH(ctx, axes, *axis);
        PUSH(ctx, shape, padded_row(ctx, expr_index(ctx, extent_limit(axis->extent)), operand->type));
    }
    Tensor *panel = tensor_new(fn, format(ctx, "%s_packed", operand->tensor->name), ROLE_TEMPORARY,
                               operand->type, shape.at, shape.count, nest->pos);
    panel->scope = SCOPE_LOCAL;
    return nest_of(ctx, nest->pos, axes, tensor_at(ctx, panel, axes), OP_NONE, operand);
}

static void pack_nest(Function *fn, Stmt *nest, Block *out) {
    Context *ctx = fn->module->ctx;
    const bool in_tile = is_nest(nest) && nest->map.level == MAP_TILE;
    const Blocking blocking = in_tile ? choose_loops(fn->module, nest, PANEL_BYTES) : (Blocking){0};
    const Expr *operand = operand_to_pack(ctx, nest, &blocking);
    if (!operand) {
        PUSH(ctx, *out, nest);
        return;
    }
    Stmt *store = nest->body.at[0];
    if (store->store.fresh && !completes_at_once(ctx, nest, &blocking, store)) {
        PUSH(ctx, *out, nest_resetting(ctx, store, nest->map.axes));
        store->store.fresh = false;
    }
    Rewrite into_panel = {.ctx = ctx};
    out = peel_outer_loops(fn, nest, &blocking, out, &into_panel);
    block_rewrite(nest->body, &into_panel);
    operand = expr_rewrite(&into_panel, operand);
    PUSH(ctx, *out, packing_nest(fn, nest, operand, blocking.vector->axis.var));
    store->store.value = expr_replace(ctx, store->store.value, operand, LAST(*out)->body.at[0]->store.place);
    nest->map.level = MAP_ANY;
    PUSH(ctx, *out, nest);
}

static void pack_tile(Function *fn, const Stmt *kernel, Stmt *tile_loop) {
    (void)kernel;
    block_replace(fn, &tile_loop->body, pack_nest);
}

static void expand_gemms(Function *fn, Block *block, bool has_blas, bool in_kernel) {
    Context *ctx = fn->module->ctx;
    bool found = false;
    EACH (each, *block) {
        Stmt *stmt = *each;
        const bool inside = in_kernel || stmt->kind == STMT_KERNEL || stmt->kind == STMT_MAP;
        expand_gemms(fn, &stmt->body, has_blas, inside);
        if (stmt->kind == STMT_IF) expand_gemms(fn, &stmt->branch.otherwise, has_blas, inside);
        found |= stmt->kind == STMT_GEMM;
    }
    if (!found) return;
    Block out = {0};
    EACH (stmt, *block) {
        if ((*stmt)->kind != STMT_GEMM || (has_blas && !expr_equals(blas_takes(ctx, (*stmt)->gemm), 0)))
            PUSH(ctx, out, *stmt);
        else if (in_kernel)
            block_append(ctx, &out, product_nests(fn, *stmt));
        else
            PUSH(ctx, out, tiled_product(fn, *stmt));
    }
    *block = out;
}

static void pack(Module *module, const PassOptions *options) {
    EACH (fn, module->functions) {
        visit_tile_loops(*fn, pack_tile);
        expand_gemms(*fn, &(*fn)->body, options->blas != NULL, false);
    }
}

const Pass pass_pack = {.name = "pack",
                        .summary = "copy panels of contractions' strided operands into small buffers",
                        .level = LEVEL_PLAN,
                        .spoils = ALL_ANALYSES,
                        .on_module = pack};
