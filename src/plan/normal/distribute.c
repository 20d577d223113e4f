/* Distributes a map over its body, so that each store gets a nest with the map's axes in front of its own.
 * What was private to an iteration gets those axes too; fusion narrows it again, to a tile or a register.
 * A sequential loop in the body moves outside, if vectors can then run along the map. */
#include <math.h>

#include "plan/normal/normal.h"

enum { MAX_NEST_AXES = 12, MAX_NESTS = 64, SMALL_PRIVATE = 16 };

typedef struct {
    Function *fn;
    Context *ctx;
    const Stmt *map;
    Exprs varying;    /* its axes, and the variables of its body */
    Table privates;   /* created tensors and variables, to the tensors that hold them for all iterations */
    Traffics outside; /* to the tensors that are not private */
    int nests;
    bool has_loops, has_private_arrays;
} Distributor;

static bool varies(const Distributor *distributor, const Expr *expr, int from) {
    for (int at = from; at < distributor->varying.count; at++)
        if (expr_contains(expr, distributor->varying.at[at])) return true;
    return expr->loads;
}

/* Whether the touch runs along each of the extents that are not constant, by an axis of its own. */
static bool runs_along(Context *ctx, const Touch *touch, Exprs extents) {
    Table used = {0};
    EACH (extent, extents) {
        if (extent_limit(*extent) != UNLIMITED) continue;
        const Range *range = touch->access.place ? touch->ranges : NULL;
        while (range && (range->end != *extent || !expr_contains(touch->access.place, range->var) ||
                         !table_add(ctx, &used, range)))
            range = range->outer;
        if (!range) return false;
    }
    return true;
}

/* An extent that runs along a tensor is no longer than that, however little else is known of it. */
static bool is_about_as_small(Exprs extents, const Tensor *tensor) {
    double longest = 1, elements = 1;
    for (int at = 0; at < tensor->rank; at++) longest = fmax(longest, extent_estimate(tensor->shape[at]));
    EACH (extent, extents)
        elements *= extent_limit(*extent) == UNLIMITED ? longest : extent_estimate(*extent);
    return elements <= SMALL_PRIVATE * tensor_estimate(tensor);
}

/* Fusion may fail to narrow it, so it must not be much larger than memory that the map touches anyway. */
static bool is_affordable(const Distributor *distributor, const Tensor *tensor) {
    Context *ctx = distributor->ctx;
    const Axes axes = distributor->map->map.axes;
    Exprs extents = {0};
    EACH (axis, axes) PUSH(ctx, extents, axis->extent);
    for (int at = 0; at < tensor->rank; at++) PUSH(ctx, extents, tensor->shape[at]);
    EACH (traffic, distributor->outside)
        EACH (touch, traffic->touches)
            if (is_about_as_small(extents, traffic->tensor) && runs_along(ctx, touch, extents)) return true;
    return axes_estimate(axes) * tensor_estimate(tensor) <= SMALL_PRIVATE || !axes.count;
}

static bool can_widen(Distributor *distributor, const Tensor *tensor) {
    for (int at = 0; at < tensor->rank; at++)
        if (varies(distributor, tensor->shape[at], 0)) return false;
    distributor->has_private_arrays |= !has_one_element(tensor);
    return tensor->rank + distributor->map->map.axes.count <= MAX_NEST_AXES &&
           (has_one_element(tensor) || tensor->storage == STORAGE_ANY) && is_affordable(distributor, tensor);
}

static bool can_take_store(Distributor *distributor, const Stmt *store, bool in_loop) {
    const Axes axes = distributor->map->map.axes;
    const Expr *place = store->store.place;
    const bool is_private = table_get(&distributor->privates, place->tensor);
    if (++distributor->nests > MAX_NESTS || store->store.value->type != place->type) return false;
    if (in_loop && !is_private && place_stride(distributor->ctx, place, LAST(axes).var) != STRIDE_UNIT)
        return false;
    for (int at = 0; at < place->count && store->store.fresh; at++)
        if (varies(distributor, place->args[at], axes.count)) return false;
    EACH (axis, axes) /* else one reset would stand for several */
        if (store->store.fresh && !is_private && !expr_contains(place, axis->var)) return false;
    return true;
}

static bool can_take_nest(Distributor *distributor, const Stmt *nest) {
    const Stmt *map = distributor->map;
    if (!is_single_nest(nest) || !executors_agree(map->map.executor, nest->map.executor) ||
        map->map.axes.count + nest->map.axes.count > MAX_NEST_AXES)
        return false;
    EACH (axis, nest->map.axes)
        if (varies(distributor, axis->extent, 0)) return false;
    return can_take_store(distributor, nest->body.at[0], false);
}

static bool can_take(Distributor *distributor, Block block, bool in_loop);

static bool can_take_stmt(Distributor *distributor, const Stmt *stmt, bool in_loop) {
    switch (stmt->kind) {
    case STMT_LET:
        PUSH(distributor->ctx, distributor->varying, stmt->assign.var);
        return ++distributor->nests <= MAX_NESTS && can_widen(distributor, &(Tensor){0});
    case STMT_CREATE:
        table_add(distributor->ctx, &distributor->privates, stmt->created);
        return can_widen(distributor, stmt->created);
    case STMT_STORE: return can_take_store(distributor, stmt, in_loop);
    case STMT_MAP: return !in_loop && can_take_nest(distributor, stmt);
    case STMT_LOOP:
        distributor->has_loops = true;
        return distributor->map->map.axes.count && !stmt->loop.one_thread &&
               !varies(distributor, stmt->loop.begin, 0) && !varies(distributor, stmt->loop.end, 0) &&
               can_take(distributor, stmt->body, true);
    default: return false;
    }
}

static bool can_take(Distributor *distributor, Block block, bool in_loop) {
    EACH (stmt, block)
        if (!can_take_stmt(distributor, *stmt, in_loop)) return false;
    return true;
}

/* Vectors along the map would have to gather what a loop in it now reads in sequence. */
static bool loops_would_gather(const Distributor *distributor, const Range *inside) {
    EACH (traffic, distributor->outside)
        EACH (touch, traffic->touches) {
            const Range *range = touch->ranges;
            while (range != inside && !range->begin) range = range->outer;
            if (range != inside &&
                place_stride(distributor->ctx, touch->access.place, inside->var) == STRIDE_OTHER)
                return true;
        }
    return false;
}

static bool can_distribute(Distributor *distributor) {
    Context *ctx = distributor->ctx;
    const Stmt *map = distributor->map;
    const Range *inside = ranges_inside(ctx, map, NULL);
    EACH (axis, map->map.axes) PUSH(ctx, distributor->varying, axis->var);
    distributor->outside = traffic_in(ctx, map->body, inside);
    if (!can_take(distributor, map->body, false)) return false;
    return !distributor->has_loops ||
           (!distributor->has_private_arrays && !loops_would_gather(distributor, inside));
}

/* ---- Rewriting ---- */

static Tensor *widened(Distributor *distributor, const void *key, const Tensor *model) {
    const Axes axes = distributor->map->map.axes;
    const Expr *shape[MAX_RANK];
    for (int at = 0; at < axes.count; at++) shape[at] = axes.at[at].extent;
    for (int at = 0; at < model->rank; at++) shape[axes.count + at] = model->shape[at];
    Tensor *tensor = tensor_new(distributor->fn, model->name, ROLE_TEMPORARY, model->type, shape,
                                axes.count + (has_one_element(model) ? 0 : model->rank), model->pos);
    table_put(distributor->ctx, &distributor->privates, key, tensor);
    return tensor;
}

static const Expr *in_own_part(Context *ctx, const Expr *expr, void *data) {
    const Distributor *distributor = data;
    const Axes axes = distributor->map->map.axes;
    Tensor *wide = table_get(&distributor->privates, expr->op == OP_LOAD ? (const void *)expr->tensor : expr);
    if (!wide) return expr;
    const Expr *subscripts[MAX_RANK];
    for (int at = 0; at < wide->rank; at++)
        subscripts[at] = at < axes.count ? axes.at[at].var : expr_index(ctx, 0);
    if (wide->rank > axes.count && expr->count != expr->tensor->rank) {
        const Expr *first = place_offset(ctx, expr_load(ctx, wide, subscripts, wide->rank));
        return expr_load(ctx, wide, &(const Expr *){expr_add(ctx, first, expr->args[0])}, 1);
    }
    for (int at = axes.count; at < wide->rank; at++) subscripts[at] = expr->args[at - axes.count];
    return expr_cast(ctx, expr->type, expr_load(ctx, wide, subscripts, wide->rank));
}

static void append_nest(Distributor *distributor, Stmt *store, const Stmt *inner, Block *out) {
    Context *ctx = distributor->ctx;
    const Stmt *map = distributor->map;
    Stmt *nest = stmt_map(ctx, inner ? inner->pos : map->pos, map->map.axes, block_of(ctx, store));
    for (int at = 0; inner && at < inner->map.axes.count; at++)
        PUSH(ctx, nest->map.axes, inner->map.axes.at[at]);
    nest->map.executor = inner && map->map.executor == ON_ANY ? inner->map.executor : map->map.executor;
    block_rewrite(nest->body, &(Rewrite){.ctx = ctx, .rule = in_own_part, .data = distributor});
    PUSH(ctx, *out, nest->map.axes.count || store->store.fresh ? nest : store);
}

static void append_variable(Distributor *distributor, const Stmt *let, Block *out) {
    Context *ctx = distributor->ctx;
    const Expr *var = let->assign.var;
    const Tensor model = {
        .name = var->name, .type = var->type == TYPE_INDEX ? TYPE_I64 : var->type, .pos = let->pos};
    Tensor *tensor = widened(distributor, var, &model);
    PUSH(ctx, *out, stmt_create(ctx, tensor));
    const Expr *place = tensor_at(ctx, tensor, distributor->map->map.axes);
    append_nest(distributor,
                stmt_store(ctx, let->pos, place, OP_NONE, expr_cast(ctx, model.type, let->assign.value)),
                NULL, out);
}

static void append_all(Distributor *distributor, Block block, Block *out) {
    Context *ctx = distributor->ctx;
    EACH (each, block) {
        Stmt *stmt = *each;
        if (stmt->kind == STMT_LET) {
            append_variable(distributor, stmt, out);
        } else if (stmt->kind == STMT_CREATE) {
            PUSH(ctx, *out, stmt_create(ctx, widened(distributor, stmt->created, stmt->created)));
        } else if (stmt->kind == STMT_LOOP) {
            const Block body = stmt->body;
            stmt->body = (Block){0};
            append_all(distributor, body, &stmt->body);
            PUSH(ctx, *out, stmt);
        } else {
            const bool is_map = stmt->kind == STMT_MAP;
            append_nest(distributor, is_map ? stmt->body.at[0] : stmt, is_map ? stmt : NULL, out);
        }
    }
}

bool distribute_map(Function *fn, Stmt *map, Block *out) {
    Distributor distributor = {.fn = fn, .ctx = fn->module->ctx, .map = map};
    if (!can_distribute(&distributor)) return false;
    append_all(&distributor, map->body, out);
    return true;
}

void distribute_last_axis(Function *fn, Stmt *map) {
    Axes *axes = &map->map.axes;
    if (axes->count < 2) return;
    Stmt *inner = stmt_map(fn->module->ctx, map->pos, (Axes){&LAST(*axes), 1, 0}, map->body);
    inner->map.executor = map->map.executor == ON_ONE_THREAD ? ON_ONE_THREAD : ON_ANY;
    Block body = {0};
    if (!distribute_map(fn, inner, &body)) return;
    map->body = body;
    axes->count--;
}
