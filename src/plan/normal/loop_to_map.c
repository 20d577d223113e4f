/* A loop whose iterations meet nowhere, or only in a reduction, becomes a map. */
#include "base/text.h"
#include "plan/normal/normal.h"

typedef struct {
    Context *ctx;
    Table labels;
    bool leaves, has_free_maps;
} Inside;

static void note_label(Stmt *stmt, void *data) {
    Inside *found = data;
    if (stmt->kind == STMT_LABEL) table_add(found->ctx, &found->labels, stmt->label);
    found->has_free_maps |= stmt->kind == STMT_MAP && stmt->map.executor != ON_ONE_THREAD;
}

static void note_jump(Stmt *stmt, void *data) {
    Inside *found = data;
    found->leaves |= stmt->kind == STMT_JUMP && !table_get(&found->labels, stmt->label);
}

static const char *why_order_matters(Context *ctx, const Stmt *loop) {
    const uint32_t kinds = kinds_in(loop->body);
    if (kinds & KIND(STMT_CHECK)) return "a check in it may end the run";
    if (kinds & KIND(STMT_FOREIGN)) return "it has C++ in it";
    if (kinds & KIND(STMT_TIMED)) return "it has a timer in it";
    Inside found = {.ctx = ctx};
    block_visit(loop->body, note_label, &found);
    block_visit(loop->body, note_jump, &found);
    if (found.leaves) return "it may end early";
    return loop->loop.one_thread && found.has_free_maps ? "it was asked to" : NULL;
}

/* A statement, and the store with a reducer that will take its place. */
typedef struct {
    Stmt *old, *reduction;
} Change;
typedef VEC(Change) Changes;

static bool is_changed(Changes changes, const Stmt *stmt) {
    EACH (change, changes)
        if (change->old == stmt || (change->old->kind == STMT_IF && change->old->body.at[0] == stmt))
            return true;
    return false;
}

/* The touches of one tensor if each statement that can were a reduction. */
static Touches as_reductions(Context *ctx, const Traffic *traffic, Changes *changes) {
    enum { MAX_CHANGES = 256 };
    Touches touches = {0};
    EACH (touch, traffic->touches) {
        if (is_changed(*changes, touch->stmt)) continue;
        Stmt *reduction = changes->count < MAX_CHANGES ? as_reduction(ctx, touch->stmt) : NULL;
        if (!reduction || reduction->store.place->tensor != traffic->tensor) {
            PUSH(ctx, touches, *touch);
            continue;
        }
        PUSH(ctx, *changes, (Change){touch->stmt, reduction});
        const Touches own = touches_of(ctx, reduction, traffic->tensor, touch->ranges);
        EACH (each, own) PUSH(ctx, touches, *each);
    }
    return touches;
}

static const char *why_iterations_meet(Context *ctx, const Stmt *loop, const Range *around, Changes *all) {
    const Range *inside = ranges_inside(ctx, loop, around);
    const Traffics traffics = traffic_in(ctx, loop->body, inside);
    EACH (traffic, traffics) {
        if (!traffic->written) continue;
        if (expr_reads(loop->loop.end, traffic->tensor)) return "it may change its own end";
        if (!iterations_conflict(ctx, traffic->touches, inside, around)) continue;
        Changes changes = {0};
        const Touches reduced = as_reductions(ctx, traffic, &changes);
        if (!changes.count || iterations_conflict(ctx, reduced, inside, around))
            return format(ctx, "its iterations may meet in '%s'", traffic->tensor->name);
        EACH (change, changes) PUSH(ctx, *all, *change);
    }
    return NULL;
}

const Expr *bound_before(Function *fn, Pos pos, const Expr *index, Block *before) {
    Context *ctx = fn->module->ctx;
    if (!index->loads) return index;
    const Expr *var = function_fresh_var(fn, "bound", TYPE_I64, 1);
    PUSH(ctx, *before, stmt_assign(ctx, STMT_LET, pos, var, expr_cast(ctx, TYPE_I64, index)));
    return expr_cast(ctx, TYPE_INDEX, var);
}

const char *loop_to_map(Function *fn, Stmt *loop, const Range *around, Block *before) {
    Context *ctx = fn->module->ctx;
    Changes changes = {0};
    const char *reason = why_order_matters(ctx, loop);
    if (!reason) reason = why_iterations_meet(ctx, loop, around, &changes);
    if (reason) return reason;
    EACH (change, changes) *change->old = *change->reduction;

    const Expr *var = loop->loop.var, *step = expr_index(ctx, loop->loop.step);
    const Expr *begin = bound_before(fn, loop->pos, loop->loop.begin, before);
    const Expr *length = expr_sub(ctx, bound_before(fn, loop->pos, loop->loop.end, before), begin);
    Rewrite from_zero = {.ctx = ctx};
    table_put(ctx, &from_zero.done, var, expr_add(ctx, begin, expr_mul(ctx, var, step)));
    block_rewrite(loop->body, &from_zero);
    Axis axis = {var, loop->loop.step == 1 ? length : expr_ceil_div(ctx, length, step)};
    const Executor executor = loop->loop.one_thread ? ON_ONE_THREAD : ON_ANY;
    *loop = *stmt_map(ctx, loop->pos, (Axes){&axis, 1, 0}, loop->body);
    loop->map.executor = executor;
    remark(fn, TOPIC_SCHEDULE, NULL, NULL, "the loop over %s is a map: its iterations %s", var->name,
           changes.count ? "meet only in a reduction" : "may run in any order");
    return NULL;
}
