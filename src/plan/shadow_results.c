/* shadow-results: a large result that its own kernel goes on to read gets a copy in the tile, which serves
 * the readers. The result is then only written, so stream-stores can send it past the caches. */
#include "base/text.h"
#include "plan/nest.h"
#include "plan/passes.h"
#include "plan/streaming.h"

enum { MAX_ROW_BYTES = 256 * 1024 }; /* a longer row would not stay in cache until it is read */

typedef struct {
    const Expr *written; /* the place in the result */
    Axes axes;           /* of its nest; the first is the rows */
    Tensor *shadow;
} Shadowing;

static bool spans_axis(const Shadowing *shadowing, int at) {
    const int axis = axes_find(shadowing->axes, shadowing->written->args[at]);
    return axis > 0 && shadowing->axes.at[axis].extent == shadowing->written->tensor->shape[at];
}

/* The other subscripts say which row this is. */
static bool writes_whole_rows(Context *ctx, const Shadowing *shadowing) {
    const Expr *place = shadowing->written;
    int spanned = 0;
    for (int at = 0; at < place->count; at++) spanned += spans_axis(shadowing, at);
    EACH (axis, shadowing->axes)
        if (!place_separates(ctx, place, shadowing->axes, axis->var)) return false;
    return spanned && spanned == shadowing->axes.count - 1 && spanned < place->count &&
           place->count == place->tensor->rank;
}

static bool reads_own_row(const Shadowing *shadowing, const Access *access) {
    if (access->writes || !access->place || access->place->count != shadowing->written->count) return false;
    for (int at = 0; at < access->place->count; at++)
        if (!spans_axis(shadowing, at) && access->place->args[at] != shadowing->written->args[at])
            return false;
    return true;
}

static bool only_later_reads_of_rows(Context *ctx, const Shadowing *shadowing, Block tile, int writer) {
    bool is_read = false;
    for (int at = 0; at < tile.count; at++) {
        const Accesses accesses = all_accesses(ctx, tile.at[at]);
        EACH (access, accesses) {
            if (access->tensor != shadowing->written->tensor || (at == writer && access->writes)) continue;
            if (at <= writer || !reads_own_row(shadowing, access)) return false;
            is_read = true;
        }
    }
    return is_read;
}

static const Expr *in_shadow(Context *ctx, const Expr *expr, void *data) {
    const Shadowing *shadowing = data;
    if (expr->op != OP_LOAD || expr->tensor != shadowing->written->tensor) return expr;
    const Expr *subscripts[MAX_RANK] = {shadowing->axes.at[0].var};
    for (int at = 0, count = 1; at < expr->count; at++)
        if (spans_axis(shadowing, at)) subscripts[count++] = expr->args[at];
    return expr_load(ctx, shadowing->shadow, subscripts, shadowing->shadow->rank);
}

static Tensor *new_shadow(Function *fn, const Shadowing *shadowing) {
    Context *ctx = fn->module->ctx;
    const Tensor *result = shadowing->written->tensor;
    const Expr *shape[MAX_RANK] = {expr_index(ctx, extent_limit(shadowing->axes.at[0].extent))};
    int rank = 1;
    for (int at = 0; at < result->rank; at++)
        if (spans_axis(shadowing, at)) shape[rank++] = result->shape[at];
    Tensor *shadow = tensor_new(fn, format(ctx, "%s_tile", result->name), ROLE_TEMPORARY, result->type, shape,
                                rank, result->pos);
    shadow->scope = SCOPE_SHARED;
    return shadow;
}

static bool is_worth_a_shadow(const Function *fn, const Stmt *kernel, Stmt *nest) {
    if (!is_nest(nest) || nest->map.level != MAP_TILE || nest->body.count != 1 ||
        nest->body.at[0]->store.reducer != OP_NONE || nest_result(nest)->scope != SCOPE_GLOBAL ||
        nest->map.axes.count < 2 || extent_limit(nest->map.axes.at[0].extent) == UNLIMITED)
        return false;
    const Axes in_row = {nest->map.axes.at + 1, nest->map.axes.count - 1, 0};
    return axes_estimate(in_row) * dtype_bytes(nest_result(nest)->type) <= MAX_ROW_BYTES &&
           nest_row_use(fn->module->ctx, nest) == ROWS_APART &&
           when_to_stream(fn->module, kernel, nest_result(nest));
}

static void shadow_tile(Function *fn, const Stmt *kernel, Stmt *tile_loop) {
    Context *ctx = fn->module->ctx;
    const Block tile = tile_loop->body;
    Block body = {0};
    for (int at = 0; at < tile.count; at++) {
        Stmt *nest = tile.at[at];
        PUSH(ctx, body, nest);
        if (!is_worth_a_shadow(fn, kernel, nest)) continue;
        Shadowing shadowing = {nest->body.at[0]->store.place, nest->map.axes, NULL};
        if (!writes_whole_rows(ctx, &shadowing) || !only_later_reads_of_rows(ctx, &shadowing, tile, at))
            continue;
        shadowing.shadow = new_shadow(fn, &shadowing);
        block_rewrite(tile, &(Rewrite){.ctx = ctx, .rule = in_shadow, .data = &shadowing});
        PUSH(ctx, body,
             nest_of(ctx, nest->pos, nest->map.axes, shadowing.written, OP_NONE,
                     nest->body.at[0]->store.place));
        LAST(body)->map.level = MAP_TILE;
    }
    tile_loop->body = body;
}

static void shadow_results(Function *fn) {
    visit_tile_loops(fn, shadow_tile);
}

const Pass pass_shadow_results = {.name = "shadow-results",
                                  .summary = "let a kernel read its large results from a copy in the tile",
                                  .level = LEVEL_PLAN,
                                  .spoils = ALL_ANALYSES,
                                  .on_function = shadow_results};
