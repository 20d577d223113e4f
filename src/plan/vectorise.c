/* vectorise: chooses each nest's blocking, and turns it into loops. Other maps become plain loops, so that
 * afterwards the only maps are those over the cores. */
#include "plan/blocking.h"
#include "plan/collapse.h"
#include "plan/passes.h"

static void emit_nest(Function *fn, Stmt *nest, Axes around, Block *out);

static void reset_beforehand(Function *fn, Stmt *store, Axes axes, Axes around, Block *out) {
    emit_nest(fn, nest_resetting(fn->module->ctx, store, axes), around, out);
    store->store.fresh = false;
}

/* Sums in variables return to their places even after no iteration. Gives the block for the nest's loops. */
static Block *skip_if_empty(Function *fn, Stmt *nest, Axes around, Block *out) {
    Context *ctx = fn->module->ctx;
    const Expr *condition = NULL;
    EACH (store, nest->body) {
        const Expr *exists = when_place_exists(ctx, nest, *store, around);
        if (exists) condition = condition ? expr_binary(ctx, OP_AND, condition, exists) : exists;
    }
    if (!condition) return out;
    EACH (store, nest->body)
        if ((*store)->store.fresh) reset_beforehand(fn, *store, nest->map.axes, around, out);
    PUSH(ctx, *out, stmt_branch(ctx, STMT_IF, nest->pos, condition, (Block){0}));
    return &LAST(*out)->body;
}

static void emit_nest(Function *fn, Stmt *nest, Axes around, Block *out) {
    Context *ctx = fn->module->ctx;
    out = skip_if_empty(fn, nest, around, out);
    if (fn->module->machine->vector_bytes) {
        EACH (axis, nest->map.axes) axis->extent = extent_not_negative(ctx, axis->extent, around);
        collapse_short_axes(ctx, nest);
    }
    const Blocking blocking = choose_blocking(fn->module, nest);
    EACH (store, nest->body)
        if ((*store)->store.fresh && !completes_at_once(ctx, nest, &blocking, *store))
            reset_beforehand(fn, *store, nest->map.axes, around, out);
    write_nest_loops(fn, nest, blocking, out);
    if (nest->map.axes.count && !expr_is_const(LAST(nest->body)->store.value))
        remark(fn, TOPIC_SCHEDULE, NULL, nest_result(nest), "%s", blocking_text(ctx, &blocking));
}

static void replace_map(Function *fn, Stmt *map, Axes around, Block *out) {
    Context *ctx = fn->module->ctx;
    EACH (child, map->body)
        if ((*child)->kind == STMT_STORE && (*child)->store.fresh)
            reset_beforehand(fn, *child, map->map.axes, around, out);
    if (map->map.level == MAP_CORES) {
        PUSH(ctx, *out, map);
        return;
    }
    /* A loop that runs once keeps the variables of a map without axes to itself. */
    if (!map->map.axes.count)
        PUSH(ctx, map->map.axes, (Axis){function_fresh_var(fn, "once", TYPE_INDEX, 1), expr_index(ctx, 1)});
    Block body = map->body;
    for (int at = map->map.axes.count - 1; at >= 0; at--) {
        const Axis axis = map->map.axes.at[at];
        body = block_of(ctx, stmt_loop(ctx, map->pos, axis.var, expr_index(ctx, 0), axis.extent, 1, body));
    }
    block_append(ctx, out, body);
}

static Axes with_counters_of(Context *ctx, const Stmt *stmt, Axes around) {
    Axes inside = {0};
    EACH (axis, around) PUSH(ctx, inside, *axis);
    if (stmt->kind == STMT_LOOP && !stmt->loop.end->loads)
        PUSH(ctx, inside, (Axis){stmt->loop.var, stmt->loop.end});
    if (stmt->kind != STMT_MAP) return inside;
    EACH (axis, stmt->map.axes)
        if (!axis->extent->loads) PUSH(ctx, inside, *axis);
    return inside;
}

/* `around` has the counters of the loops and maps around the block, each with its end. */
static void vectorise_block(Function *fn, Block *block, Axes around) {
    Context *ctx = fn->module->ctx;
    Block out = {0};
    EACH (each, *block) {
        Stmt *stmt = *each;
        if (is_nest(stmt)) {
            emit_nest(fn, stmt, around, &out);
            continue;
        }
        const int first_remark = fn->module->remarks.count;
        if (stmt->body.count) vectorise_block(fn, &stmt->body, with_counters_of(ctx, stmt, around));
        if (stmt->kind == STMT_IF) vectorise_block(fn, &stmt->branch.otherwise, around);
        for (int at = first_remark; stmt->kind == STMT_KERNEL && at < fn->module->remarks.count; at++)
            fn->module->remarks.at[at].kernel = stmt->kernel.name;
        if (stmt->kind == STMT_MAP)
            replace_map(fn, stmt, around, &out);
        else
            PUSH(ctx, out, stmt);
    }
    *block = out;
}

static void vectorise(Function *fn) {
    vectorise_block(fn, &fn->body, (Axes){0});
}

const Pass pass_vectorise = {.name = "vectorise",
                             .summary = "turn maps into loops over vectors, register blocks and panels",
                             .level = LEVEL_PLAN,
                             .spoils = ALL_ANALYSES,
                             .on_function = vectorise};
