/* lay-out: chooses how a tile's buffers lie in memory. One that vectors cross row by row gets the rows as
 * its last axis, padded to whole vectors. In the others, rows start on a cache line, and not so far apart
 * that they all fall into one set of the cache. */
#include "plan/nest.h"
#include "plan/passes.h"

typedef struct {
    bool across_rows, along_rows, flat;
} Sweeps;

typedef struct {
    Context *ctx;
    Table sweeps;
} Survey;

static void survey_stmt(Stmt *stmt, void *data) {
    Survey *survey = data;
    Context *ctx = survey->ctx;
    const bool nest = is_nest(stmt);
    const Axes axes = nest ? stmt->map.axes : (Axes){0};
    const bool has_rows = axes.count && stmt->map.level == MAP_TILE;
    const bool across = has_rows && nest_row_use(ctx, stmt) <= ROWS_AS_LANES;
    const int along = nest && !across ? long_vector_axis(ctx, stmt) : -1;
    const Accesses accesses = nest ? all_accesses(ctx, stmt) : own_accesses(ctx, stmt);
    EACH (access, accesses) {
        Sweeps *sweeps = RECORD(ctx, &survey->sweeps, access->tensor, Sweeps);
        sweeps->flat |= !access->place || access->place->count != access->tensor->rank;
        if (sweeps->flat || !access->place->count) continue;
        sweeps->across_rows |= across && access->place->args[0] == axes.at[0].var;
        sweeps->along_rows |=
            along >= 0 && place_stride(ctx, access->place, axes.at[along].var) == STRIDE_UNIT;
    }
}

static void move_first_to_last(const Expr **list, int count) {
    const Expr *first = list[0];
    for (int at = 1; at < count; at++) list[at - 1] = list[at];
    list[count - 1] = first;
}

static const Expr *transpose_place(Context *ctx, const Expr *expr, void *transposed) {
    if (expr->op != OP_LOAD || !table_get(transposed, expr->tensor)) return expr;
    const Expr *subscripts[MAX_RANK] = {0};
    for (int at = 0; at < expr->count; at++) subscripts[at] = expr->args[at];
    move_first_to_last(subscripts, expr->count);
    return expr_load(ctx, expr->tensor, subscripts, expr->count);
}

static void lay_out_tile(Function *fn, const Stmt *kernel, Stmt *tile_loop) {
    Context *ctx = fn->module->ctx;
    const int lanes = fn->module->machine->vector_bytes / dtype_bytes(TYPE_F32);
    Survey survey = {.ctx = ctx};
    block_visit(kernel->body, survey_stmt, &survey);
    Tensors tensors = {0};
    Table transposed = {0};
    block_tensors(ctx, tile_loop->body, &tensors);
    EACH (each, tensors) {
        Tensor *tensor = *each;
        const Sweeps *sweeps = table_get(&survey.sweeps, tensor);
        if (tensor->scope == SCOPE_GLOBAL || !sweeps || sweeps->flat || !lanes) continue;
        const Expr **last = &tensor->shape[tensor->rank ? tensor->rank - 1 : 0];
        if (sweeps->along_rows && tensor->rank > 1) {
            *last = padded_row(ctx, *last, tensor->type);
        } else if (sweeps->across_rows) {
            move_first_to_last(tensor->shape, tensor->rank);
            *last = expr_times(ctx, expr_ceil_div(ctx, *last, expr_index(ctx, lanes)), lanes);
            table_add(ctx, &transposed, tensor);
        }
    }
    block_rewrite(kernel->body, &(Rewrite){.ctx = ctx, .rule = transpose_place, .data = &transposed});
}

static void lay_out(Function *fn) {
    visit_tile_loops(fn, lay_out_tile);
}

const Pass pass_lay_out = {.name = "lay-out",
                           .summary = "transpose and pad the buffers of a tile for its vectors",
                           .level = LEVEL_PLAN,
                           .spoils = ANALYSIS_BIT(ANALYSIS_ALLOCATION),
                           .on_function = lay_out};
