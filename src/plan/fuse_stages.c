/* fuse-stages: orders the nests of a tile into stages. Nests that sweep along long rows are gathered under
 * one loop over the rows, so that a row goes through all of them while it is in the nearest cache, and
 * what they pass among themselves shrinks to one row. Contractions and work across the rows need the whole
 * tile; they go first whenever they are ready, which keeps the row loops few. */
#include "base/text.h"
#include "plan/footprint.h"
#include "plan/order.h"
#include "plan/passes.h"

typedef struct {
    Function *fn;
    const Stmt *kernel;
    const Uses *uses;
    bool repeated; /* the block is in a loop inside the tile */
} Stager;

static RowUse row_use(Context *ctx, Item *item) {
    if (!is_nest(item->stmt) || item->stmt->map.level != MAP_TILE) return ROWS_AS_LANES;
    if (!item->notes) {
        item->notes = NEW(ctx, RowUse);
        *(RowUse *)item->notes = nest_row_use(ctx, item->stmt);
    }
    return *(RowUse *)item->notes;
}

static bool can_join(Context *ctx, Item *item, Axis row, const Footprint *footprint) {
    Stmt *nest = item->stmt;
    if (row_use(ctx, item) != ROWS_APART && row_use(ctx, item) != ROWS_ONE_VALUE) return false;
    if (!nest->map.axes.count || nest->map.axes.at[0].var != row.var ||
        nest->map.axes.at[0].extent != row.extent)
        return false;
    EACH (store, nest->body)
        if ((*store)->store.fresh && !place_separates(ctx, (*store)->store.place, nest->map.axes, row.var))
            return false;
    return !footprint_conflict(ctx, footprint, nest, (SharedAxes){1, {row.var}});
}

static void narrow_to_one_row(const Stager *stager, Block nests, const Footprint *footprint) {
    Context *ctx = stager->fn->module->ctx;
    Narrowing narrowing = {.depth = 1};
    const Uses *here = uses_in(ctx, nests);
    Tensors tensors = {0};
    block_tensors(ctx, nests, &tensors);
    EACH (tensor, tensors) {
        const Alignment *alignment = footprint_get(footprint, *tensor);
        if ((*tensor)->scope == SCOPE_SHARED && alignment->aligned &&
            confined_to(here, stager->uses, *tensor) &&
            (!stager->repeated || rows_start_afresh(ctx, nests, *tensor, alignment, 1)))
            narrow_tensor(ctx, &narrowing, *tensor, alignment, SCOPE_LOCAL);
    }
    narrow_places(ctx, &narrowing, nests);
}

static Stmt *row_stage(const Stager *stager, Order *order) {
    Context *ctx = stager->fn->module->ctx;
    const Axis row = order->ready.at[0]->stmt->map.axes.at[0];
    Footprint footprint = {0};
    Block nests = {0};
    for (int at = 0; at < order->ready.count;) {
        if (!can_join(ctx, order->ready.at[at], row, &footprint)) {
            if (!nests.count) return order_take(order, 0);
            at++;
            continue;
        }
        PUSH(ctx, nests, order_take(order, at));
        footprint_add(ctx, &footprint, LAST(nests), (SharedAxes){1, {row.var}});
    }
    Text names = {.ctx = ctx};
    EACH (nest, nests) {
        nest_remove_axis(*nest, 0);
        text_printf(&names, "%s%s", names.length ? ", " : "", nest_result(*nest)->name);
    }
    remark(stager->fn, TOPIC_SCHEDULE, stager->kernel->kernel.name, NULL, "one row at a time: %s",
           text_string(&names));
    narrow_to_one_row(stager, nests, &footprint);
    return stmt_loop(ctx, nests.at[0]->pos, row.var, expr_index(ctx, 0), row.extent, 1, nests);
}

static void stage_block(const Stager *stager, Block *block) {
    Context *ctx = stager->fn->module->ctx;
    Order order = order_of(ctx, *block);
    *block = (Block){0};
    while (order.ready.count) {
        int at = 0;
        while (at < order.ready.count && row_use(ctx, order.ready.at[at]) == ROWS_APART) at++;
        if (at == order.ready.count) {
            PUSH(ctx, *block, row_stage(stager, &order));
            continue;
        }
        PUSH(ctx, *block, order_take(&order, at));
        if (LAST(*block)->kind == STMT_LOOP)
            stage_block(&(Stager){stager->fn, stager->kernel, stager->uses, true}, &LAST(*block)->body);
    }
}

static void stage_tile(Function *fn, const Stmt *kernel, Stmt *tile_loop) {
    stage_block(&(Stager){fn, kernel, analysis_result(fn, ANALYSIS_USES), false}, &tile_loop->body);
}

static void fuse_stages(Function *fn) {
    visit_tile_loops(fn, stage_tile);
}

const Pass pass_fuse_stages = {.name = "fuse-stages",
                               .summary = "run the sweeps along long rows one row at a time",
                               .level = LEVEL_PLAN,
                               .needs = ANALYSIS_BIT(ANALYSIS_USES),
                               .spoils = ANALYSIS_BIT(ANALYSIS_ALLOCATION),
                               .on_function = fuse_stages};
