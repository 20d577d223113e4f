/* write-out-phases: a nest that interleaves values along the last axis of its result gets a store for each
 * phase. Conditions and divisions that only tell the phases apart are then decided, and what is left are
 * vectors with a small, constant stride. */
#include "ir/digits.h"
#include "plan/passes.h"
#include "plan/unroll.h"

enum { MAX_PHASES = 4, MAX_WRITTEN_OUT_SIZE = 1000 };

/* A small number by which the variable is divided somewhere, or 0. */
static int64_t divisor_of(Context *ctx, const Expr *expr, const Expr *var) {
    if (!expr_contains(expr, var)) return 0;
    if ((expr->op == OP_FLOORDIV || expr->op == OP_MOD) && expr->type == TYPE_INDEX &&
        index_stride(ctx, expr->args[0], var) == expr_index(ctx, 1)) {
        const int64_t divisor = expr_integer_or(expr->args[1], 0);
        if (divisor > 1 && divisor <= MAX_PHASES) return divisor;
    }
    int64_t found = 0;
    for (int at = 0; at < expr->count && !found; at++) found = divisor_of(ctx, expr->args[at], var);
    return found;
}

static bool chooses_by(const Expr *expr, const Expr *var) {
    if (expr->op == OP_SELECT && !expr->args[0]->loads && expr_contains(expr->args[0], var)) return true;
    for (int at = 0; at < expr->count; at++)
        if (chooses_by(expr->args[at], var)) return true;
    return false;
}

/* The phases along the last axis; 0 if they are not worth a store each. */
static int64_t phase_count(Context *ctx, Stmt *nest) {
    const Axis last = LAST(nest->map.axes);
    const int64_t length = expr_integer_or(last.extent, 0);
    const bool is_phase = length > 1 && length <= MAX_PHASES && long_vector_axis(ctx, nest) >= 0;
    int64_t phases = 0;
    EACH (store, nest->body) {
        const Expr *value = (*store)->store.value;
        if ((*store)->store.reducer != OP_NONE ||
            place_stride(ctx, (*store)->store.place, last.var) != STRIDE_UNIT)
            return 0;
        if (is_phase && chooses_by(value, last.var)) phases = length;
        if (!phases && extent_is_long(last.extent)) phases = divisor_of(ctx, value, last.var);
    }
    return phases * nest_size(nest) <= MAX_WRITTEN_OUT_SIZE ? phases : 0;
}

static void write_out_nest(Stmt *nest, void *data) {
    Function *fn = data;
    Context *ctx = fn->module->ctx;
    if (!is_nest(nest) || nest->map.axes.count <= (nest->map.level == MAP_TILE)) return;
    const Expr *phases = expr_index(ctx, phase_count(ctx, nest));
    const Axis last = LAST(nest->map.axes);
    const Expr *groups = expr_equals(phases, 0) ? NULL : index_exact_quotient(ctx, last.extent, phases);
    if (!groups) return;
    if (!expr_equals(groups, 1)) {
        const Axis phase = {function_fresh_var(fn, "phase", TYPE_INDEX, 1), phases};
        Rewrite split = {.ctx = ctx};
        table_put(ctx, &split.done, last.var, expr_add(ctx, expr_mul(ctx, last.var, phases), phase.var));
        block_rewrite(nest->body, &split);
        LAST(nest->map.axes).extent = groups;
        PUSH(ctx, nest->map.axes, phase);
    }
    unroll_axis(fn->module, nest, nest->map.axes.count - 1);
    EACH (store, nest->body)
        (*store)->store.value = expr_simplify_within(ctx, (*store)->store.value, nest->map.axes);
}

static void write_out_phases(Function *fn) {
    if (fn->module->machine->vector_bytes) block_visit(fn->body, write_out_nest, fn);
}

const Pass pass_write_out_phases = {.name = "write-out-phases",
                                    .summary = "give each phase of an interleaving a store of its own",
                                    .level = LEVEL_PLAN,
                                    .spoils = ALL_ANALYSES,
                                    .on_function = write_out_phases};
