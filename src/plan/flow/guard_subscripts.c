/* guard-subscripts: makes each subscript of an unguarded plan stay in range wherever its statement runs. A
 * run fails just if it would have left a tensor, though perhaps earlier or later than that. This file walks
 * the plan and gathers the facts; guard_index.c guards a subscript, and defer.c takes checks out of maps. */
#include "plan/flow/guard.h"
#include "plan/nest.h"
#include "plan/passes.h"

/* A block keeps this many facts from the jumps that were not taken, so that a long one takes linear time. */
enum { MAX_FACTS_OF_JUMPS = 16 };

static Dimension dimension_of(Context *ctx, const Expr *load, int axis) {
    const Tensor *tensor = load->tensor;
    if (load->count == tensor->rank) return (Dimension){tensor, axis, tensor->shape[axis]};
    return (Dimension){tensor, -1, tensor_elements(ctx, tensor)};
}

static const Expr *guarded(Guard *guard, const Expr *expr) {
    if (!expr->loads) return expr;
    const Expr *args[MAX_RANK];
    bool changed = false;
    for (int at = 0; at < expr->count; at++) {
        args[at] = guarded(guard, expr->args[at]);
        if (expr->op == OP_LOAD)
            args[at] = guarded_index(guard, args[at], dimension_of(guard->ctx, expr, at));
        changed |= args[at] != expr->args[at];
    }
    return changed ? expr_rebuild(guard->ctx, expr, args) : expr;
}

static void guard_expr(const Expr **expr, void *guard) {
    *expr = guarded(guard, *expr);
}

/* A pointer may stand just past the end, as it must for an empty tensor. */
static void guard_foreign(Guard *guard, Stmt *stmt) {
    EACH (name, stmt->foreign.names) {
        if (name->kind == BIND_VALUE) continue;
        Pointer *address = &name->address;
        const Expr *room =
            expr_plus(guard->ctx, tensor_elements(guard->ctx, address->tensor), name->kind != BIND_ELEMENT);
        address->offset = guarded_index(guard, address->offset, (Dimension){address->tensor, -1, room});
    }
}

static Frame *enter(Guard *guard) {
    Frame *outer = guard->frame, *frame = NEW(guard->ctx, Frame);
    *frame = (Frame){.outer = outer, .first_fact = guard->facts.known.count};
    frame->body_fact = frame->first_fact;
    if (outer)
        frame->in_loop = outer->in_loop, frame->deferred = outer->deferred, frame->spins = outer->spins;
    return guard->frame = frame;
}

static Block leave(Guard *guard) {
    const Frame *frame = guard->frame;
    guard->facts.known.count = frame->first_fact;
    guard->frame = frame->outer;
    return frame->out;
}

static void assume_range(Guard *guard, Range range) {
    Frame *frame = guard->frame;
    const bool steady =
        is_steady(&guard->set_variables, range.begin) && is_steady(&guard->set_variables, range.end);
    frame->opaque |= !steady;
    if (!steady) return;
    PUSH(guard->ctx, frame->ranges, range);
    frame->in_loop = true;
    facts_add_range(&guard->facts, range.var, range.begin, range.end);
    frame->body_fact = guard->facts.known.count;
}

/* False if a part of the condition could not be used, since it depends on memory. */
static bool assume(Guard *guard, const Expr *condition, bool outcome, Exprs *flags) {
    if (is_steady(&guard->set_variables, condition)) {
        facts_assume(&guard->facts, condition, outcome, flags);
        return true;
    }
    if (condition->op == OP_NOT) assume(guard, condition->args[0], !outcome, NULL);
    for (int side = 0; side < 2 && condition->op == (outcome ? OP_AND : OP_OR); side++)
        assume(guard, condition->args[side], outcome, NULL);
    return false;
}

static void guard_block(Guard *guard, Block block);

static void guard_branch(Guard *guard, const Expr *condition, bool outcome, Block *block) {
    if (!block->count) return;
    Frame *frame = enter(guard);
    frame->opaque = !assume(guard, condition, outcome, &frame->flags);
    frame->body_fact = guard->facts.known.count;
    guard_block(guard, *block);
    *block = leave(guard);
}

static void guard_if(Guard *guard, Stmt *stmt) {
    const Expr *condition = stmt->branch.condition;
    guard_branch(guard, condition, true, &stmt->body);
    guard_branch(guard, condition, false, &stmt->branch.otherwise);
    if (guard->facts.known.count > guard->frame->body_fact + MAX_FACTS_OF_JUMPS)
        guard->facts.known.count = guard->frame->body_fact;
    if (ends_in_jump(stmt->body)) assume(guard, condition, false, NULL);
    if (ends_in_jump(stmt->branch.otherwise)) assume(guard, condition, true, NULL);
}

/* What a loop evaluates on every turn is checked before it, and again at the end of its body. */
static void guard_test(Guard *guard, const Stmt *loop) {
    const bool spins = guard->frame->spins;
    guard->pos = loop->pos;
    guard->frame->spins = true;
    guarded(guard, loop->kind == STMT_WHILE ? loop->branch.condition : loop->loop.end);
    guard->frame->spins = spins;
}

static void guard_compound(Guard *guard, Stmt *stmt);

/* A fresh store's elements are reset even if its map is empty. If checks ahead of the map do not suffice for
 * that, the resetting becomes a map of its own. */
static void guard_resetting(Guard *guard, const Stmt *map, Stmt *store) {
    Stmt *reset = nest_resetting(guard->ctx, store, map->map.axes);
    guard_compound(guard, reset);
    if (reset->body.count == 1) return;
    store->store.fresh = false;
    PUSH(guard->ctx, guard->frame->out, reset);
}

static void guard_compound(Guard *guard, Stmt *stmt) {
    Context *ctx = guard->ctx;
    const bool tests = stmt->kind == STMT_WHILE || (stmt->kind == STMT_LOOP && stmt->loop.end->loads);
    if (tests) guard_test(guard, stmt);
    EACH (child, stmt->body)
        if ((*child)->kind == STMT_STORE && (*child)->store.fresh) guard_resetting(guard, stmt, *child);
    const Effects effects = effects_of_stmt(ctx, stmt);
    Frame *frame = enter(guard);
    frame->opaque = effects.exits.count || stmt->kind == STMT_WHILE;
    if (!frame->deferred && defers_checks(stmt)) frame->deferred = true, frame->spins = effects.may_spin;
    if (stmt->kind == STMT_LOOP)
        assume_range(guard, (Range){stmt->loop.var, stmt->loop.begin, stmt->loop.end, stmt->loop.step});
    for (int at = 0; stmt->kind == STMT_MAP && at < stmt->map.axes.count; at++) {
        const Axis axis = stmt->map.axes.at[at];
        assume_range(guard, (Range){axis.var, expr_index(ctx, 0), axis.extent, 1});
    }
    guard_block(guard, stmt->body);
    frame->opaque = true;
    if (tests) guard_test(guard, stmt);
    stmt->body = leave(guard);
}

static void guard_operands(Guard *guard, Stmt *stmt) {
    if (stmt->kind == STMT_GEMM)
        fail(guard->ctx, STATUS_INPUT, stmt->pos,
             "an unguarded plan cannot have a gemm: write the product as a map");
    if (stmt->kind == STMT_LOOP)
        guard_expr(&stmt->loop.begin, guard);
    else if (stmt->kind != STMT_WHILE && stmt->kind != STMT_PREFETCH)
        stmt_visit_exprs(stmt, guard_expr, guard);
    if (stmt->kind == STMT_FOREIGN) guard_foreign(guard, stmt);
    if (stmt->kind == STMT_COPY && stmt->copy.slot)
        stmt->copy.slot =
            guarded_index(guard, stmt->copy.slot, (Dimension){stmt->copy.to, 0, stmt->copy.to->shape[0]});
}

/* A condition that loads holds only until the statement has run. */
static void forget_unsteady_checks(Guard *guard, int first) {
    Frame *frame = guard->frame;
    for (int at = first; at < frame->out.count; at++) {
        const Stmt *stmt = frame->out.at[at];
        if (stmt->kind != STMT_CHECK || is_steady(&guard->set_variables, stmt->check.condition)) continue;
        table_put(guard->ctx, &frame->checked, stmt->check.condition, NULL);
        table_put(guard->ctx, &frame->noted, stmt->check.condition, NULL);
    }
}

static void follow_jumps(Guard *guard, Stmt *stmt, Table *labels) {
    Frame *frame = guard->frame;
    if (stmt->kind == STMT_LABEL) {
        frame->open_jumps -= !table_add(guard->ctx, labels, stmt->label);
        frame->checked = frame->noted = (Table){0};
        guard->facts.known.count = frame->body_fact;
    } else if (stmt->kind == STMT_JUMP || stmt->kind == STMT_IF || stmt->kind == STMT_LOOP ||
               stmt->kind == STMT_WHILE) {
        const Effects effects = effects_of_stmt(guard->ctx, stmt);
        EACH (jump, effects.exits) frame->open_jumps += table_add(guard->ctx, labels, (*jump)->label);
    }
}

static void guard_block(Guard *guard, Block block) {
    Frame *frame = guard->frame;
    Table labels = {0}; /* that have been passed or jumped to */
    EACH (each, block) {
        Stmt *stmt = *each;
        const int first = frame->out.count;
        guard->pos = stmt->pos;
        guard_operands(guard, stmt);
        if (stmt->kind == STMT_IF)
            guard_if(guard, stmt);
        else if (stmt->body.count || stmt->kind == STMT_WHILE || stmt->kind == STMT_LOOP)
            guard_compound(guard, stmt);
        if (stmt->kind == STMT_LET) table_add(guard->ctx, &frame->declared, stmt->assign.var);
        forget_unsteady_checks(guard, first);
        follow_jumps(guard, stmt, &labels);
        PUSH(guard->ctx, frame->out, stmt);
    }
}

static void guard_function(Function *fn) {
    Context *ctx = fn->module->ctx;
    Guard guard = {fn, ctx, set_variables(ctx, fn->body), .facts = {.ctx = ctx}};
    enter(&guard);
    guard_block(&guard, fn->body);
    fn->body = leave(&guard);
    if (guard.checks) defer_checks(fn, &guard.clamped);
}

static void guard_subscripts(Module *module, const PassOptions *options) {
    (void)options;
    if (!module->unguarded) return;
    EACH (fn, module->functions) guard_function(*fn);
    module->unguarded = false;
    EACH (fn, module->functions) sweep_scalars(*fn);
}

const Pass pass_guard_subscripts = {.name = "guard-subscripts",
                                    .summary = "prove each subscript in range, or check it",
                                    .level = LEVEL_PLAN,
                                    .spoils = ALL_ANALYSES,
                                    .on_module = guard_subscripts};
