/* merge-maps: nests over the same iterations become one, so that they share their loads and pass values in
 * registers. A sweep along a long axis first has its short axes written out, which leaves all such sweeps
 * of a row with the same iterations. */
#include "plan/footprint.h"
#include "plan/order.h"
#include "plan/passes.h"
#include "plan/unroll.h"

enum {
    MAX_WRITTEN_OUT = 16,
    MAX_WRITTEN_OUT_COST = 320,
    MAX_MERGED_SIZE = 2000,
    OPERAND_REGISTERS = 4,
    MAX_REFUSALS = 64
};

static int accumulator_room(const Module *module) {
    return module->machine->registers - OPERAND_REGISTERS;
}

static int accumulators(const Stmt *nest) {
    int count = 0;
    EACH (store, nest->body) {
        bool reduces = false;
        EACH (axis, nest->map.axes) reduces |= store_reduces(*store, axis->var);
        count += reduces;
    }
    return count;
}

static void write_out_short_axes(const Module *module, Stmt *nest) {
    const Axes axes = nest->map.axes;
    const int along = long_vector_axis(module->ctx, nest);
    if (along < 0 || nest->body.count != 1) return;
    const Stmt *store = nest->body.at[0];
    int64_t iterations = 1, stores = 1;
    for (int at = 0; at < axes.count; at++) {
        const int64_t extent = at == along ? 1 : expr_integer_or(axes.at[at].extent, 0);
        if (extent < 1 || extent > MAX_WRITTEN_OUT / iterations) return;
        iterations *= extent;
        if (at == along || store_reduces(store, axes.at[at].var)) continue;
        stores *= extent;
        if (!place_separates(module->ctx, store->store.place, axes, axes.at[at].var)) return;
    }
    const double cost = vector_cost(module->ctx, nest, axes.at[along], 1);
    if (iterations * nest_size(nest) > MAX_MERGED_SIZE || (double)iterations * cost > MAX_WRITTEN_OUT_COST)
        return;
    if (store_reduces(store, axes.at[along].var) && stores > accumulator_room(module)) return;
    for (int at = axes.count - 1; at >= 0; at--)
        if (at != along) unroll_axis(module, nest, at);
}

/* A reduction with other axes is left to itself, since it needs the registers for its own block. */
static bool is_mergeable(const Stmt *stmt) {
    if (!is_nest(stmt) || stmt->map.axes.count > MAX_SHARED_AXES) return false;
    return stmt->map.axes.count == 1 || !accumulators(stmt);
}

static SharedAxes all_axes(const Stmt *nest) {
    SharedAxes shared = {0};
    EACH (axis, nest->map.axes) shared.vars[shared.count++] = axis->var;
    return shared;
}

/* A store that several iterations reach is complete only when the nest ends. */
static bool can_merge(const Module *module, const Stmt *merged, const Footprint *footprint, Stmt *nest) {
    if (!is_mergeable(nest) || nest->map.level != merged->map.level ||
        nest->map.axes.count != merged->map.axes.count)
        return false;
    for (int at = 0; at < nest->map.axes.count; at++)
        if (nest->map.axes.at[at].extent != merged->map.axes.at[at].extent) return false;
    if (accumulators(merged) + accumulators(nest) > accumulator_room(module) ||
        nest_size(merged) + nest_size(nest) > MAX_MERGED_SIZE)
        return false;
    EACH (store, nest->body) /* its reset would move ahead of the other accesses */
        if ((*store)->store.fresh && footprint_get(footprint, (*store)->store.place->tensor)) return false;
    return !footprint_conflict(module->ctx, footprint, nest, all_axes(nest));
}

static void absorb_ready_nests(const Module *module, Stmt *merged, Order *order) {
    Context *ctx = module->ctx;
    Footprint footprint = {0};
    footprint_add(ctx, &footprint, merged, all_axes(merged));
    for (int at = 0; at < order->ready.count && at < MAX_REFUSALS;) {
        if (!can_merge(module, merged, &footprint, order->ready.at[at]->stmt)) {
            at++;
            continue;
        }
        Stmt *nest = order_take(order, at);
        footprint_add(ctx, &footprint, nest, all_axes(nest));
        Rewrite rename = {.ctx = ctx};
        for (int axis = 0; axis < nest->map.axes.count; axis++)
            table_put(ctx, &rename.done, nest->map.axes.at[axis].var, merged->map.axes.at[axis].var);
        block_rewrite(nest->body, &rename);
        block_append(ctx, &merged->body, nest->body);
    }
}

/* Work across the rows is written out only in the loops of a tile; once for a tile, it would not repay
 * its code. `depth` counts the loops around the block. */
static void merge_block(const Module *module, Block *block, int depth) {
    EACH (stmt, *block) {
        if (!is_nest(*stmt))
            merge_block(module, &(*stmt)->body,
                        (*stmt)->kind == STMT_KERNEL ? 0 : depth + ((*stmt)->kind == STMT_LOOP));
        else if (depth > 1)
            write_out_short_axes(module, *stmt);
        if ((*stmt)->kind == STMT_IF) merge_block(module, &(*stmt)->branch.otherwise, depth);
    }
    Order order = order_of(module->ctx, *block);
    *block = (Block){0};
    while (order.ready.count) {
        int next = 0; /* scalars first, since sweeps may be waiting for them */
        for (int at = 0; at < order.ready.count && at < MAX_REFUSALS; at++)
            if (is_nest(order.ready.at[at]->stmt) && !order.ready.at[at]->stmt->map.axes.count) next = at;
        PUSH(module->ctx, *block, order_take(&order, next));
        if (is_mergeable(LAST(*block))) absorb_ready_nests(module, LAST(*block), &order);
    }
}

static void merge_maps(Function *fn) {
    merge_block(fn->module, &fn->body, 0);
}

const Pass pass_merge_maps = {.name = "merge-maps",
                              .summary = "merge maps over the same iterations",
                              .level = LEVEL_PLAN,
                              .spoils = ALL_ANALYSES,
                              .on_function = merge_maps};
