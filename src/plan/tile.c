/* Builds a kernel from a group of nests that share their rows:
 *
 *     map part on cores { reset the partial results; loop over the part's tiles { the nests, on one tile } }
 *
 * Parts depend only on the sizes and the thread count, and are merged in order, so results repeat. */
#include <math.h>

#include "base/text.h"
#include "plan/rows.h"

enum {
    MOST_NEIGHBOURING_ROWS = 64,
    LONG_SUM = 4096,
    TILES_PER_PARTIAL = 512, /* a longer chain of additions would lose accuracy */
};

typedef struct {
    Function *fn;
    RowGroup *group;
    const char *name;
    Pos pos;
    int64_t tile_rows;
    const Expr *parts, *part;
    const Expr *outer[MAX_SHARED_AXES], *first; /* the tile's place along each row axis */
    Axis row;
} Tiling;

static bool sums_floats_over_rows(Context *ctx, const RowGroup *group) {
    EACH (member, group->members) {
        const Stmt *store = member->nest->body.at[0];
        if (store->store.reducer == OP_ADD && dtype_is_float(store->store.place->type) &&
            store_needs_partials(ctx, *member, store))
            return true;
    }
    return false;
}

static double stmt_work(Context *ctx, Stmt *stmt) {
    if (is_nest(stmt)) return nest_work(ctx, stmt);
    double work = 0;
    EACH (child, stmt->body) work += stmt_work(ctx, *child);
    return work * extent_estimate(expr_sub(ctx, stmt->loop.end, stmt->loop.begin));
}

static double group_work(Context *ctx, const RowGroup *group) {
    double work = 0;
    EACH (stmt, group->stmts) work += stmt_work(ctx, *stmt);
    return work;
}

/* The parts size the workspace, so rows that vary within a run count as the most that they can be. */
static const Expr *in_sizes_alone(const Module *module, const Expr *extent) {
    const bool varies = !is_made_of(module->ctx, extent, module->sizes) && extent_limit(extent) != UNLIMITED;
    return varies ? expr_index(module->ctx, extent_limit(extent)) : extent;
}

/* The parallel factor: as many workers as there are threads, while each has enough to do. */
static const Expr *choose_parts(const Tiling *tiling) {
    const Module *module = tiling->fn->module;
    Context *ctx = module->ctx;
    const Expr *rows = expr_index(ctx, 1), *one = rows, *workers = one;
    for (int at = 0; at < tiling->group->depth; at++)
        rows = expr_mul(ctx, rows, in_sizes_alone(module, tiling->group->extents[at]));
    const int64_t rows_per_worker =
        (int64_t)ceil(WORK_PER_WORKER * rows_estimate(tiling->group) / group_work(ctx, tiling->group));
    const Expr *busy = expr_binary(ctx, OP_FLOORDIV, rows, expr_index(ctx, rows_per_worker));
    if (module->machine->parallel && expr_integer_or(busy, 2) > 1) {
        workers = expr_binary(ctx, OP_MIN, expr_binary(ctx, OP_MAX, busy, one), module_threads(module));
        remark(tiling->fn, TOPIC_SCHEDULE, tiling->name, NULL,
               "tiles of %lld rows; a worker for each thread, if it gets at least %lld of the rows",
               (long long)tiling->tile_rows, (long long)rows_per_worker);
    } else {
        remark(tiling->fn, TOPIC_SCHEDULE, tiling->name, NULL, "tiles of %lld rows; one worker",
               (long long)tiling->tile_rows);
    }
    if (!sums_floats_over_rows(ctx, tiling->group)) return workers;
    const Expr *rounds =
        expr_binary(ctx, OP_FLOORDIV, rows, expr_times(ctx, workers, TILES_PER_PARTIAL * tiling->tile_rows));
    return extent_limit(rows) <= TILES_PER_PARTIAL * tiling->tile_rows
               ? workers
               : expr_mul(ctx, workers, expr_plus(ctx, rounds, 1));
}

static const Expr *bind(Tiling *tiling, Block *block, const char *hint, const Expr *value) {
    if (value->size == 1) return value;
    const Expr *var = function_fresh_var(tiling->fn, hint, TYPE_INDEX, 1);
    PUSH(tiling->fn->module->ctx, *block,
         stmt_assign(tiling->fn->module->ctx, STMT_LET, tiling->pos, var, value));
    return var;
}

/* A loop over this part's share of the units, which takes `step` of them at a time. */
static Stmt *loop_over_share(Tiling *tiling, Block *part_body, const Expr *parts, const Expr *units,
                             int64_t step) {
    Context *ctx = tiling->fn->module->ctx;
    const Expr *share = bind(tiling, part_body, "share", expr_ceil_div(ctx, units, parts));
    if (step > 1 && !expr_equals(parts, 1)) {
        const Expr *granule = expr_index(ctx, ROW_GRANULE),
                   *few = expr_binary(ctx, OP_LT, share, expr_times(ctx, granule, 2));
        const Expr *whole_blocks = expr_mul(ctx, expr_ceil_div(ctx, share, granule), granule);
        share = bind(tiling, part_body, "share", expr_select(ctx, few, share, whole_blocks));
    }
    const Expr *begin = expr_mul(ctx, tiling->part, share);
    const Expr *end =
        bind(tiling, part_body, "last", expr_binary(ctx, OP_MIN, expr_add(ctx, begin, share), units));
    const Expr *var =
        function_fresh_var(tiling->fn, tiling->group->depth == 1 ? "first" : "tile", TYPE_INDEX, 1);
    return stmt_loop(ctx, tiling->pos, var, begin, end, step, (Block){0});
}

static Stmt *tile_loop(Tiling *tiling, Block *part_body, const Expr *parts) {
    Context *ctx = tiling->fn->module->ctx;
    const RowGroup *group = tiling->group;
    const Expr *height = expr_index(ctx, tiling->tile_rows), *end = group->extents[group->depth - 1];
    Stmt *loop = NULL;
    if (group->depth == 1) {
        loop = loop_over_share(tiling, part_body, parts, end, tiling->tile_rows);
        tiling->first = loop->loop.var;
        end = loop->loop.end;
    } else {
        const Expr *across = expr_ceil_div(ctx, end, height), *tiles = across;
        for (int at = 0; at < group->depth - 1; at++) tiles = expr_mul(ctx, tiles, group->extents[at]);
        loop = loop_over_share(tiling, part_body, parts, tiles, 1);
        tiling->first = bind(tiling, &loop->body, "first",
                             expr_mul(ctx, expr_binary(ctx, OP_MOD, loop->loop.var, across), height));
        const Expr *rest = expr_binary(ctx, OP_FLOORDIV, loop->loop.var, across);
        for (int at = group->depth - 2; at >= 0; at--) {
            tiling->outer[at] = bind(tiling, &loop->body, "outer",
                                     at ? expr_binary(ctx, OP_MOD, rest, group->extents[at]) : rest);
            rest = expr_binary(ctx, OP_FLOORDIV, rest, group->extents[at]);
        }
    }
    tiling->row.var = function_fresh_var(tiling->fn, "row", TYPE_INDEX, 1);
    tiling->row.extent = expr_binary(ctx, OP_MIN, expr_sub(ctx, end, tiling->first), height);
    return loop;
}

static const Expr *with_first_subscript(Context *ctx, Tensor *tensor, const Expr *first, const Expr *place) {
    const Expr *subscripts[MAX_RANK] = {first};
    for (int at = 0; at < place->count; at++) subscripts[at + 1] = place->args[at];
    return expr_load(ctx, tensor, subscripts, place->count + 1);
}

static void use_partials(Tiling *tiling, Stmt *store, Block *part_body, Block *merges) {
    Function *fn = tiling->fn;
    Context *ctx = fn->module->ctx;
    Tensor *total = store->store.place->tensor;
    const Expr *shape[MAX_RANK] = {tiling->parts};
    for (int at = 0; at < total->rank; at++) shape[at + 1] = total->shape[at];
    /* Padding also keeps the workers out of each other's cache lines. */
    if (total->rank) shape[total->rank] = padded_row(ctx, shape[total->rank], total->type);
    Tensor *partial = tensor_new(fn, format(ctx, "%s_parts", total->name), ROLE_TEMPORARY, total->type, shape,
                                 total->rank + 1, total->pos);
    Axes axes = tensor_axes(fn, total);
    const Expr *element = tensor_at(ctx, total, axes);
    const Expr *own = with_first_subscript(ctx, partial, tiling->part, element);
    PUSH(ctx, *part_body,
         nest_resetting(ctx, stmt_store(ctx, store->pos, own, store->store.reducer, own), axes));

    PUSH(ctx, axes, (Axis){tiling->part, tiling->parts});
    PUSH(ctx, *merges, nest_of(ctx, store->pos, axes, element, store->store.reducer, own));
    LAST(*merges)->body.at[0]->store.fresh = store->store.fresh;
    store->store.place = with_first_subscript(ctx, partial, tiling->part, store->store.place);
    store->store.fresh = false;
    remark(fn, TOPIC_SCHEDULE, tiling->name, total,
           "reduced over the rows in parts, which are merged in a fixed order");
}

static void restrict_to_tile(const Tiling *tiling, Member member) {
    Context *ctx = tiling->fn->module->ctx;
    Rewrite to_tile = {.ctx = ctx};
    for (int at = 0; at < member.rows.count; at++) {
        const bool tiled = at == member.rows.count - 1;
        table_put(ctx, &to_tile.done, member.rows.vars[at],
                  tiled ? expr_add(ctx, tiling->first, tiling->row.var) : tiling->outer[at]);
    }
    Axes axes = {0};
    PUSH(ctx, axes, tiling->row);
    EACH (axis, member.nest->map.axes)
        if (!table_get(&to_tile.done, axis->var)) PUSH(ctx, axes, *axis);
    member.nest->map.axes = axes;
    member.nest->map.level = MAP_TILE;
    block_rewrite(member.nest->body, &to_tile);
}

/* Long sums return to their result after each panel. If the rows lie side by side in it and are few, the
 * workers would pass its cache lines back and forth each time. */
static bool workers_would_share_lines(Context *ctx, const Tiling *tiling, const Stmt *nest) {
    const Stmt *store = nest->body.at[0];
    const Expr *place = store->store.place;
    if (nest->body.count != 1 || !store->store.fresh || place->count < 2 ||
        place->tensor->scope != SCOPE_GLOBAL || rows_estimate(tiling->group) > MOST_NEIGHBOURING_ROWS ||
        expr_equals(tiling->parts, 1) || place_stride(ctx, place, tiling->row.var) != STRIDE_UNIT)
        return false;
    double terms = 1;
    EACH (axis, nest->map.axes) {
        if (store_reduces(store, axis->var))
            terms *= extent_estimate(axis->extent);
        else if (extent_limit(axis->extent) > MOST_NEIGHBOURING_ROWS ||
                 !place_separates(ctx, place, nest->map.axes, axis->var))
            return false;
    }
    return terms >= LONG_SUM;
}

/* Redirects the sums to a buffer of the tile, and gives the nest that copies them to their place. */
static Stmt *sum_in_private(const Tiling *tiling, Stmt *nest) {
    Context *ctx = tiling->fn->module->ctx;
    Stmt *store = nest->body.at[0];
    const Expr *place = store->store.place;
    Axes kept = {0};
    Exprs shape = {0};
    EACH (axis, nest->map.axes) {
        if (store_reduces(store, axis->var)) continue;
        PUSH(ctx, kept, *axis);
        PUSH(ctx, shape, expr_index(ctx, extent_limit(axis->extent)));
    }
    Tensor *sums = tensor_new(tiling->fn, format(ctx, "%s_sums", place->tensor->name), ROLE_TEMPORARY,
                              place->type, shape.at, shape.count, nest->pos);
    sums->scope = SCOPE_SHARED;
    store->store.place = tensor_at(ctx, sums, kept);
    Stmt *copy = nest_of(ctx, nest->pos, kept, place, OP_NONE, store->store.place);
    copy->map.level = MAP_TILE;
    return copy;
}

/* Temporaries that no other kernel touches need room for one tile only. */
static Narrowing narrow_temporaries(const Tiling *tiling, const Axis *kept, const Uses *everywhere) {
    Context *ctx = tiling->fn->module->ctx;
    const RowGroup *group = tiling->group;
    Narrowing narrowing = {.depth = group->depth, .kept = kept};
    const Uses *here = uses_in(ctx, group->stmts);
    Tensors tensors = {0};
    block_tensors(ctx, group->stmts, &tensors);
    EACH (tensor, tensors) {
        const Alignment *alignment = footprint_get(&group->footprint, *tensor);
        if (alignment->aligned && alignment->written && confined_to(here, everywhere, *tensor))
            narrow_tensor(ctx, &narrowing, *tensor, alignment, SCOPE_SHARED);
    }
    return narrowing;
}

static Block tiled_body(Tiling *tiling, const Uses *everywhere, Block *merges) {
    Context *ctx = tiling->fn->module->ctx;
    RowGroup *group = tiling->group;
    Block body = {0}, part_body = {0};
    tiling->parts = choose_parts(tiling);
    tiling->part = function_fresh_var(tiling->fn, "part", TYPE_INDEX, 1);
    Stmt *loop = tile_loop(tiling, &part_body, bind(tiling, &part_body, "parts", tiling->parts));
    const Axis kept = {tiling->row.var, expr_index(ctx, tiling->tile_rows)};
    Narrowing narrowing = narrow_temporaries(tiling, &kept, everywhere);
    EACH (member, group->members) {
        Stmt *store = member->nest->body.at[0];
        if (store_needs_partials(ctx, *member, store)) use_partials(tiling, store, &part_body, merges);
        restrict_to_tile(tiling, *member);
    }
    narrow_places(ctx, &narrowing, group->stmts);
    EACH (stmt, group->stmts) {
        PUSH(ctx, loop->body, *stmt);
        if (is_nest(*stmt) && workers_would_share_lines(ctx, tiling, *stmt))
            PUSH(ctx, loop->body, sum_in_private(tiling, *stmt));
    }
    PUSH(ctx, part_body, loop);
    PUSH(ctx, body,
         stmt_map(ctx, tiling->pos, (Axes){&(Axis){tiling->part, tiling->parts}, 1, 1}, part_body));
    LAST(body)->map.level = MAP_CORES;
    return body;
}

static const char *kind_of_work(Context *ctx, const Stmt *nest) {
    const Stmt *store = LAST(nest->body);
    Text reduced = {.ctx = ctx};
    EACH (axis, nest->map.axes)
        if (store_reduces(store, axis->var))
            text_printf(&reduced, "%s%s", reduced.length ? ", " : "reduces ", axis->var->name);
    return reduced.length                    ? text_string(&reduced)
           : store->store.reducer == OP_NONE ? "pointwise"
                                             : "a scatter";
}

Stmt *row_group_kernel(Function *fn, RowGroup *group, const char *name, const Uses *everywhere,
                       Block *merges) {
    Tiling tiling = {.fn = fn, .group = group, .name = name, .pos = group->stmts.at[0]->pos};
    Table last_writers = {0};
    EACH (member, group->members)
        table_put(fn->module->ctx, &last_writers, nest_result(member->nest), member->nest);
    EACH (member, group->members)
        if (table_get(&last_writers, nest_result(member->nest)) == member->nest)
            remark(fn, TOPIC_FUSED, name, nest_result(member->nest), "%s",
                   kind_of_work(fn->module->ctx, member->nest));
    Stmt *kernel = stmt_new(fn->module->ctx, STMT_KERNEL, tiling.pos);
    kernel->kernel.name = name;
    if (group->depth) tiling.tile_rows = row_group_tile_rows(fn->module->ctx, group, fn->module->machine);
    const bool one_small_tile = rows_estimate(group) <= (double)tiling.tile_rows &&
                                group_work(fn->module->ctx, group) < WORK_PER_WORKER;
    const bool tiled = group->depth && !one_small_tile;
    if (!tiled) remark(fn, TOPIC_SCHEDULE, name, NULL, "one worker, without tiles");
    kernel->body = tiled ? tiled_body(&tiling, everywhere, merges) : group->stmts;
    return kernel;
}
