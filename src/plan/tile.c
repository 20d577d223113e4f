/* Builds a kernel from a group of nests that share their rows:
 *
 *     map part on cores { reset the partial results; loop over the part's tiles { the nests, on one tile } }
 *
 * Parts depend only on the sizes and the thread count, and are merged in order, so results repeat. */
#include "base/text.h"
#include "plan/rows.h"

enum { MOST_NEIGHBOURING_ROWS = 64, LONG_SUM = 4096 };

typedef struct {
    Function *fn;
    RowGroup *group;
    KernelSite site;
    Pos pos;
    int64_t tile_rows;
    const Expr *parts, *part;
    const Expr *outer[MAX_SHARED_AXES], *first; /* the tile's place along each row axis */
    Axis row;
    Partials partials;
} Tiling;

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
    const Expr *extents[MAX_SHARED_AXES] = {0};
    for (int at = 0; at < group->depth; at++)
        extents[at] = extent_not_negative(ctx, group->extents[at], (Axes){0});
    const Expr *height = expr_index(ctx, tiling->tile_rows), *end = extents[group->depth - 1], *left = NULL;
    Stmt *loop = NULL;
    if (group->depth == 1) {
        loop = loop_over_share(tiling, part_body, parts, end, tiling->tile_rows);
        tiling->first = loop->loop.var;
        left = expr_sub(ctx, loop->loop.end, tiling->first);
    } else {
        const Expr *across = expr_ceil_div(ctx, end, height), *tiles = across;
        for (int at = 0; at < group->depth - 1; at++) tiles = expr_mul(ctx, tiles, extents[at]);
        loop = loop_over_share(tiling, part_body, parts, tiles, 1);
        tiling->first = bind(tiling, &loop->body, "first",
                             expr_mul(ctx, expr_binary(ctx, OP_MOD, loop->loop.var, across), height));
        const Expr *rest = expr_binary(ctx, OP_FLOORDIV, loop->loop.var, across);
        for (int at = group->depth - 2; at >= 0; at--) {
            tiling->outer[at] =
                bind(tiling, &loop->body, "outer", at ? expr_binary(ctx, OP_MOD, rest, extents[at]) : rest);
            rest = expr_binary(ctx, OP_FLOORDIV, rest, extents[at]);
        }
        /* No tile is empty, which later passes could not otherwise prove. */
        left = expr_binary(ctx, OP_MAX, expr_sub(ctx, end, tiling->first), expr_index(ctx, 1));
    }
    tiling->row.var = function_fresh_var(tiling->fn, "row", TYPE_INDEX, 1);
    tiling->row.extent = expr_binary(ctx, OP_MIN, left, height);
    return loop;
}

static void sum_in_parts(Tiling *tiling, Member member) {
    Context *ctx = tiling->fn->module->ctx;
    Block meeting = {0};
    EACH (store, member.nest->body)
        if (store_needs_partials(ctx, member, *store)) PUSH(ctx, meeting, *store);
    EACH (store, meeting) {
        remark(tiling->fn, TOPIC_SCHEDULE, tiling->site.name, (*store)->store.place->tensor,
               "reduced over the rows in parts, which are merged in a fixed order");
        use_partials(tiling->fn, &tiling->partials, member.nest, *store);
    }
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
    member.nest->map.executor = ON_ANY;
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

static bool stays_in_the_tile(const Tiling *tiling, const Uses *here, const Tensor *tensor) {
    const RowGroup *group = tiling->group;
    const Alignment *alignment = footprint_get(&group->footprint, tensor);
    const bool may_move = tensor->storage == STORAGE_ANY || tensor->storage == STORAGE_HEAP ||
                          tensor->storage == STORAGE_GPU_GLOBAL;
    return may_move && alignment->aligned && alignment->written &&
           confined_to(here, tiling->site.everywhere, tensor) &&
           (!tiling->site.repeated ||
            rows_start_afresh(tiling->fn->module->ctx, group->stmts, tensor, alignment, group->depth));
}

/* Rows of unknown length may be huge, and fewer than a tile. */
static void limit_to_rows_there_are(const Tiling *tiling, Tensor *tensor) {
    const Module *module = tiling->fn->module;
    const Expr *rows = tiling->group->extents[tiling->group->depth - 1];
    bool unknown = false;
    for (int at = 1; at < tensor->rank; at++) unknown |= extent_limit(tensor->shape[at]) == UNLIMITED;
    if (unknown && is_made_of(module->ctx, rows, module->sizes))
        tensor->shape[0] = expr_binary(module->ctx, OP_MIN, extent_not_negative(module->ctx, rows, (Axes){0}),
                                       tensor->shape[0]);
}

/* Temporaries that no other kernel touches need room for one tile only. */
static Narrowing narrow_temporaries(const Tiling *tiling, const Axis *kept) {
    Context *ctx = tiling->fn->module->ctx;
    const RowGroup *group = tiling->group;
    Narrowing narrowing = {.depth = group->depth, .kept = kept};
    const Uses *here = uses_in(ctx, group->stmts);
    Tensors tensors = {0};
    block_tensors(ctx, group->stmts, &tensors);
    EACH (tensor, tensors) {
        if (!stays_in_the_tile(tiling, here, *tensor)) continue;
        narrow_tensor(ctx, &narrowing, *tensor, footprint_get(&group->footprint, *tensor), SCOPE_SHARED);
        limit_to_rows_there_are(tiling, *tensor);
    }
    return narrowing;
}

static Block tiled_body(Tiling *tiling) {
    Context *ctx = tiling->fn->module->ctx;
    RowGroup *group = tiling->group;
    Block body = {0}, part_body = {0};
    tiling->parts = row_group_parts(tiling->fn, group, tiling->site.name, tiling->tile_rows);
    tiling->part = function_fresh_var(tiling->fn, "part", TYPE_INDEX, 1);
    tiling->partials.parts = (Axis){tiling->part, tiling->parts};
    Stmt *loop = tile_loop(tiling, &part_body, bind(tiling, &part_body, "parts", tiling->parts));
    const Axis kept = {tiling->row.var, expr_index(ctx, tiling->tile_rows)};
    Narrowing narrowing = narrow_temporaries(tiling, &kept);
    EACH (member, group->members) {
        sum_in_parts(tiling, *member);
        restrict_to_tile(tiling, *member);
    }
    narrow_places(ctx, &narrowing, group->stmts);
    EACH (stmt, group->stmts) {
        PUSH(ctx, loop->body, *stmt);
        if (is_nest(*stmt) && workers_would_share_lines(ctx, tiling, *stmt))
            PUSH(ctx, loop->body, sum_in_private(tiling, *stmt));
    }
    block_append(ctx, &part_body, tiling->partials.part_start);
    PUSH(ctx, part_body, loop);
    PUSH(ctx, body, stmt_map(ctx, tiling->pos, (Axes){&tiling->partials.parts, 1, 1}, part_body));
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

/* Short work in sequential code stays in line, where it shares its scalars with what is around it. */
static bool stays_in_line(const RowGroup *group, KernelSite site) {
    EACH (member, group->members)
        if (member->nest->map.executor != ON_ONE_THREAD && member->nest->map.axes.count) return false;
    return site.repeated;
}

Block row_group_kernel(Function *fn, RowGroup *group, KernelSite site, Block *out) {
    Context *ctx = fn->module->ctx;
    if (stays_in_line(group, site)) {
        block_append(ctx, out, group->stmts);
        return (Block){0};
    }
    Tiling tiling = {.fn = fn, .group = group, .site = site, .pos = group->stmts.at[0]->pos};
    Table last_writers = {0};
    EACH (member, group->members) table_put(ctx, &last_writers, nest_result(member->nest), member->nest);
    EACH (member, group->members)
        if (table_get(&last_writers, nest_result(member->nest)) == member->nest)
            remark(fn, TOPIC_FUSED, site.name, nest_result(member->nest), "%s",
                   kind_of_work(ctx, member->nest));
    Stmt *kernel = stmt_new(ctx, STMT_KERNEL, tiling.pos);
    kernel->kernel.name = site.name;
    if (group->depth)
        tiling.tile_rows = row_group_tile_rows(ctx, group, fn->module->machine, site.everywhere);
    const bool tiled = row_group_needs_tiles(ctx, group, tiling.tile_rows);
    if (!tiled) remark(fn, TOPIC_SCHEDULE, site.name, NULL, "one worker, without tiles");
    kernel->body = tiled ? tiled_body(&tiling) : group->stmts;
    block_append(ctx, out, tiling.partials.before_kernel);
    PUSH(ctx, *out, kernel);
    return tiling.partials.merges;
}
