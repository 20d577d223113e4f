/* few-rows: where the rows are counted at run time and a single one is work enough for several cores, adds a
 * second copy of the nests for when the rows are few. In the copy their extent has a limit, so the later
 * passes schedule it as they would a small constant: the cores share a long axis, or the rows of the operand
 * that all rows use. Both copies are compiled together, so no count of rows ever needs a new compile. */
#include "base/text.h"
#include "ir/ir_text.h"
#include "plan/order.h"
#include "plan/passes.h"
#include "plan/rows.h"

enum {
    HEAVY_ROW = 5 * WORK_PER_WORKER,
    MOST_FEW_ROWS = 16,
    DEPTH_PER_WORKER = 64, /* terms of each sum, which repay a partial result */
};

typedef struct {
    const Expr *extent; /* of the rows; NULL if no second copy is wanted */
    int64_t limit;
    bool share_an_operand;
    const Expr *depth; /* of a product, if that is not known either; else NULL */
} FewRows;

static const Expr *limited(Context *ctx, FewRows few, const Expr *extent) {
    return extent == few.extent ? expr_binary(ctx, OP_MIN, extent, expr_index(ctx, few.limit)) : extent;
}

static Stmt *limited_copy(Context *ctx, FewRows few, const Stmt *stmt) {
    Stmt *copy = NEW(ctx, Stmt);
    *copy = *stmt;
    copy->body = (Block){0};
    EACH (child, stmt->body) PUSH(ctx, copy->body, limited_copy(ctx, few, *child));
    if (stmt->kind != STMT_MAP) return copy;
    copy->map.axes = (Axes){0};
    EACH (axis, stmt->map.axes) PUSH(ctx, copy->map.axes, (Axis){axis->var, limited(ctx, few, axis->extent)});
    return copy;
}

/* The nest's only axis of unknown length, or -1. */
static int run_time_axis(const Module *module, const Stmt *nest) {
    int found = -1;
    for (int at = 0; at < nest->map.axes.count; at++) {
        const Expr *extent = nest->map.axes.at[at].extent;
        if (extent_limit(extent) != UNLIMITED) continue;
        if (found >= 0 || !is_made_of(module->ctx, extent, module->sizes)) return -1;
        found = at;
    }
    return found;
}

static bool has_large_operand_without(Context *ctx, Stmt *nest, Axis row) {
    const double row_elements = axes_estimate(nest->map.axes) / extent_estimate(row.extent);
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses)
        if (!expr_contains(access->place, row.var) && tensor_estimate(access->tensor) >= row_elements &&
            nest_result(nest) != access->tensor && LAST(nest->body)->store.reducer != OP_NONE)
            return true;
    return false;
}

static const Expr *load_from_copy(Context *ctx, const Expr *expr, void *copies) {
    Tensor *copy = expr->op == OP_LOAD ? table_get(copies, expr->tensor) : NULL;
    return copy ? expr_load(ctx, copy, expr->args, expr->count) : expr;
}

static void limit_shape(Context *ctx, FewRows few, Tensor *tensor) {
    for (int at = 0; at < tensor->rank; at++) tensor->shape[at] = limited(ctx, few, tensor->shape[at]);
}

/* Only a result of limited size can have a partial result for each worker. */
static Stmt *trial_copy(Context *ctx, FewRows few, const Stmt *nest) {
    Stmt *copy = limited_copy(ctx, few, nest);
    Tensor *result = NEW(ctx, Tensor);
    *result = *nest_result(nest);
    if (result->role == ROLE_TEMPORARY) limit_shape(ctx, few, result);
    Table copies = {0};
    table_put(ctx, &copies, nest_result(nest), result);
    block_rewrite(copy->body, &(Rewrite){.ctx = ctx, .rule = load_from_copy, .data = &copies});
    return copy;
}

/* The most rows at which the nest would be cut along another axis. */
static FewRows few_rows_of(Context *ctx, Stmt *nest, Axis row) {
    if (row_group_for(ctx, nest, true).extents[0] != row.extent) return (FewRows){0};
    FewRows few = {row.extent, MOST_FEW_ROWS, .share_an_operand = has_large_operand_without(ctx, nest, row)};
    for (; few.limit > 0; few.limit--) {
        const RowGroup group = row_group_for(ctx, trial_copy(ctx, few, nest), true);
        if (group.depth && group.extents[group.depth - 1] != limited(ctx, few, row.extent)) return few;
    }
    return (FewRows){0};
}

/* Such a nest would join the kernel of its operand, and take that kernel's rows in either copy. */
static bool reads_rows_made_here(Context *ctx, Stmt *nest, Axis row, const Uses *here) {
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses)
        if (!access->writes && expr_contains(access->place, row.var) && use_of(here, access->tensor).writes)
            return true;
    return false;
}

static double work_in_a_row(const Module *module, Stmt *nest, const Expr *rows) {
    const int at = is_nest(nest) ? run_time_axis(module, nest) : -1;
    return at >= 0 && nest->map.axes.at[at].extent == rows
               ? nest_work(module->ctx, nest) / extent_estimate(rows)
               : 0;
}

/* A product by itself, none of whose sizes is known. Its shared operand may be far larger than the caches, so
 * each core should read only a part of that while all rows fit one tile. */
static FewRows few_rows_of_product(const Module *module, Stmt *nest) {
    if (!is_nest(nest) || nest->map.axes.count != 3 || run_time_axis(module, nest) >= 0) return (FewRows){0};
    const Axes kept = axes_along(module->ctx, nest->map.axes, LAST(nest->body)->store.place);
    if (kept.count != 2 || !is_made_of(module->ctx, kept.at[0].extent, module->sizes) ||
        extent_limit(kept.at[0].extent) != UNLIMITED ||
        !has_large_operand_without(module->ctx, nest, kept.at[0]))
        return (FewRows){0};
    EACH (axis, nest->map.axes)
        if (axis->var != kept.at[0].var && axis->extent == kept.at[0].extent) return (FewRows){0};
    FewRows few = few_rows_of(module->ctx, nest, kept.at[0]);
    EACH (axis, nest->map.axes)
        if (axes_find(kept, axis->var) < 0) few.depth = axis->extent;
    return few;
}

/* The heaviest of the nests that could start a kernel decides, if all the work on a row repays a copy. */
static FewRows few_rows_in(const Module *module, Block run) {
    FewRows few = run.count == 1 ? few_rows_of_product(module, run.at[0]) : (FewRows){0};
    if (few.extent) return few;
    const Uses *here = uses_in(module->ctx, run);
    double most = 0, total = 0;
    EACH (nest, run) {
        const int at = is_nest(*nest) ? run_time_axis(module, *nest) : -1;
        if (at < 0) continue;
        const Axis row = (*nest)->map.axes.at[at];
        const double work = work_in_a_row(module, *nest, row.extent);
        if (work <= most || reads_rows_made_here(module->ctx, *nest, row, here)) continue;
        few = few_rows_of(module->ctx, *nest, row);
        most = work;
    }
    EACH (nest, run) total += work_in_a_row(module, *nest, few.extent);
    return total >= HEAVY_ROW ? few : (FewRows){0};
}

/* Later passes reshape a temporary to suit its kernel, so each schedule needs its own. */
static Block copy_for_few_rows(Function *fn, Block run, FewRows few) {
    Context *ctx = fn->module->ctx;
    const Uses *here = uses_in(ctx, run);
    Tensors tensors = {0};
    Table copies = {0};
    block_tensors(ctx, run, &tensors);
    EACH (tensor, tensors) {
        if ((*tensor)->created || !confined_to(here, analysis_result(fn, ANALYSIS_USES), *tensor)) continue;
        Tensor *copy = tensor_like(fn, format(ctx, "%s_few", (*tensor)->name), ROLE_TEMPORARY, *tensor);
        copy->storage = (*tensor)->storage;
        limit_shape(ctx, few, copy);
        table_put(ctx, &copies, *tensor, copy);
    }
    Block block = {0};
    EACH (stmt, run) PUSH(ctx, block, limited_copy(ctx, few, *stmt));
    block_rewrite(block, &(Rewrite){.ctx = ctx, .rule = load_from_copy, .data = &copies});
    return block;
}

/* Rows are few while some thread would have none or, if they share an operand, no whole register block. */
static const Expr *rows_are_few(const Module *module, FewRows few) {
    Context *ctx = module->ctx;
    if (few.depth)
        return expr_binary(
            ctx, OP_AND, expr_binary(ctx, OP_LE, few.extent, expr_index(ctx, few.limit)),
            expr_binary(ctx, OP_LE, expr_times(ctx, module_threads(module), DEPTH_PER_WORKER), few.depth));
    const Expr *enough = expr_times(ctx, module_threads(module), few.share_an_operand ? ROW_GRANULE : 1);
    return expr_binary(ctx, OP_LT, few.extent,
                       expr_binary(ctx, OP_MIN, enough, expr_index(ctx, few.limit + 1)));
}

static void append_run(Function *fn, Block run, Block *out) {
    Context *ctx = fn->module->ctx;
    if (!run.count) return;
    const FewRows few = few_rows_in(fn->module, run);
    if (!few.extent) {
        block_append(ctx, out, run);
        return;
    }
    Stmt *choice = stmt_new(ctx, STMT_IF, run.at[0]->pos);
    choice->branch.condition = rows_are_few(fn->module, few);
    choice->body = copy_for_few_rows(fn, run, few);
    choice->branch.otherwise = run;
    PUSH(ctx, *out, choice);
    remark(fn, TOPIC_SCHEDULE, NULL, NULL, "the first kernels are a schedule for few rows, which runs if %s",
           expr_text(ctx, choice->branch.condition));
}

static void add_copies(Function *fn, Block *block) {
    Context *ctx = fn->module->ctx;
    Block out = {0}, run = {0};
    lift_declarations(ctx, *block);
    EACH (stmt, *block) {
        if (is_made_of_nests(*stmt)) {
            PUSH(ctx, run, *stmt);
            continue;
        }
        append_run(fn, run, &out);
        if ((*stmt)->kind == STMT_IF)
            add_copies(fn, &(*stmt)->branch.otherwise); /* where call-blas leaves a product of few rows */
        PUSH(ctx, out, *stmt);
        run = (Block){0};
    }
    append_run(fn, run, &out);
    *block = out;
}

/* A function with transfers is left alone: its kernels are ordered around them, and a rank has few cores. */
static void few_rows(Function *fn) {
    if (fn->module->machine->parallel && !fn->module->ranks) add_copies(fn, &fn->body);
}

const Pass pass_few_rows = {.name = "few-rows",
                            .summary = "add a second schedule for few heavy rows, chosen at run time",
                            .level = LEVEL_PLAN,
                            .needs = ANALYSIS_BIT(ANALYSIS_USES),
                            .spoils = ALL_ANALYSES,
                            .on_function = few_rows};
