/* forward-scalars: an integer or a bool in a rank-0 tensor is passed on to where it is read, as an expression
 * of sizes, counters and variables that never change. What has to come from memory is read once, ahead of the
 * loops and maps that leave it alone. Subscripts, extents and shapes then become index arithmetic. */
#include "plan/flow/forward.h"
#include "plan/passes.h"

/* A larger value gets a variable, so that a chain of assignments cannot grow without bound. */
enum { MAX_FORWARDED_SIZE = 64 };

typedef struct {
    bool passed, repeats; /* a jump comes after it */
    bool awaited;
    int first_jump; /* a point in the history of known values */
} Label;

static bool is_forwarded_type(DType type) {
    return dtype_is_integer(type) || type == TYPE_BOOL;
}

static bool is_forwarded(const Tensor *tensor) {
    return !tensor->rank && is_forwarded_type(tensor->type) && tensor->type != TYPE_INDEX;
}

static bool can_be_repeated(const Forwarder *forwarder, const Expr *value) {
    return value->size <= MAX_FORWARDED_SIZE && is_steady(&forwarder->set_variables, value);
}

static const Expr *named(Forwarder *forwarder, const char *hint, const Expr *value, Block *out) {
    const Expr *var = function_fresh_var(forwarder->fn, hint, value->type, 1);
    PUSH(forwarder->ctx, *out, stmt_assign(forwarder->ctx, STMT_LET, forwarder->pos, var, value));
    return var;
}

static const Expr *read_scalar(Forwarder *forwarder, Tensor *tensor, Block *out) {
    const Expr *value = known_value(&forwarder->known, tensor);
    if (value) return value;
    value = expr_load(forwarder->ctx, tensor, NULL, 0);
    if (!out) return value;
    value = named(forwarder, tensor->name, value, out);
    known_set(&forwarder->known, tensor, value);
    return value;
}

/* A load that folding has dropped may still be out of range, so it stays in a let until the guards are made.
 */
static void keep_dropped_loads(Forwarder *forwarder, const Expr *operand, const Expr *result, Block *out) {
    if (!out || !operand->loads || expr_contains(result, operand)) return;
    if (operand->op == OP_LOAD && operand->count && operand->lanes == 1)
        named(forwarder, operand->tensor->name, operand, out);
    for (int at = 0; at < operand->count && operand->op != OP_LOAD; at++)
        keep_dropped_loads(forwarder, operand->args[at], result, out);
}

static const Expr *with_operands_forwarded(Forwarder *forwarder, const Expr *expr, Block *out) {
    const Expr *args[MAX_RANK];
    bool changed = false;
    for (int at = 0; at < expr->count; at++) {
        args[at] = forward_expr(forwarder, expr->args[at], out);
        changed |= args[at] != expr->args[at];
    }
    const Expr *result = changed ? expr_rebuild(forwarder->ctx, expr, args) : expr;
    result = with_index_arithmetic(&forwarder->widener, result);
    for (int at = 0; at < expr->count && result != expr; at++)
        if (at >= result->count || result->args[at] != args[at])
            keep_dropped_loads(forwarder, args[at], result, out);
    return result;
}

/* Without `out`, what is not known stays a load. */
const Expr *forward_expr(Forwarder *forwarder, const Expr *expr, Block *out) {
    if (expr->op == OP_VAR) {
        const Expr *stand_in = table_get(&forwarder->stand_ins, expr);
        return stand_in ? stand_in : expr;
    }
    if (expr->op == OP_LOAD && is_forwarded(expr->tensor)) return read_scalar(forwarder, expr->tensor, out);
    if (!expr->count) return expr;
    return facts_decide(&forwarder->facts, with_operands_forwarded(forwarder, expr, out));
}

const Expr *with_loads_named(Forwarder *forwarder, const Expr *index, Block *out) {
    if (!index->loads || index->lanes > 1 || index->type == TYPE_AUTO) return index;
    if (index->op == OP_LOAD)
        return index->type == TYPE_INDEX ? index : named(forwarder, index->tensor->name, index, out);
    const Expr *args[MAX_RANK];
    for (int at = 0; at < index->count; at++) args[at] = with_loads_named(forwarder, index->args[at], out);
    return expr_rebuild(forwarder->ctx, index, args);
}

typedef struct {
    Forwarder *forwarder;
    Block *out;
} Visit;

static void forward_operand(const Expr **expr, void *data) {
    const Visit *visit = data;
    *expr = forward_expr(visit->forwarder, *expr, visit->out);
}

static void forget_written(Forwarder *forwarder, const Effects *effects) {
    EACH (tensor, effects->written) known_set(&forwarder->known, *tensor, NULL);
}

/* A name that sibling blocks share is given up, so that its let may move. */
static void forward_let(Forwarder *forwarder, Stmt *stmt, Block *out) {
    Context *ctx = forwarder->ctx;
    const Expr *var = stmt->assign.var, *value = forward_expr(forwarder, stmt->assign.value, out);
    const bool is_set = table_get(&forwarder->set_variables, var);
    if (!is_set && is_forwarded_type(var->type) && value->type == var->type && var->lanes == 1 &&
        can_be_repeated(forwarder, value)) {
        table_put(ctx, &forwarder->stand_ins, var, value);
        return;
    }
    if (*RECORD(ctx, &forwarder->lets, var->name, int) > 1) {
        stmt->assign.var = function_fresh_var(forwarder->fn, var->name, var->type, var->lanes);
        table_put(ctx, &forwarder->stand_ins, var, stmt->assign.var);
        if (is_set) table_add(ctx, &forwarder->set_variables, stmt->assign.var);
    }
    stmt->assign.value = value;
    PUSH(ctx, *out, stmt);
}

static void forward_store(Forwarder *forwarder, Stmt *stmt, Block *out) {
    const Expr *value = forward_expr(forwarder, stmt->store.value, out);
    const Tensor *tensor = stmt->store.place->tensor;
    stmt->store.place = with_operands_forwarded(forwarder, stmt->store.place, out);
    const bool forwards = is_forwarded(tensor) && stmt->store.reducer == OP_NONE && value->type != TYPE_AUTO;
    if (forwards) value = expr_cast(forwarder->ctx, tensor->type, value);
    if (forwards && !can_be_repeated(forwarder, value)) value = named(forwarder, tensor->name, value, out);
    known_set(&forwarder->known, tensor, forwards ? value : NULL);
    stmt->store.value = value;
    PUSH(forwarder->ctx, *out, stmt);
}

static Label *label_named(Forwarder *forwarder, const char *name) {
    return RECORD(forwarder->ctx, &forwarder->labels, name, Label);
}

static bool is_repeated_label(Forwarder *forwarder, const Stmt *stmt) {
    return stmt->kind == STMT_LABEL && label_named(forwarder, stmt->label)->repeats;
}

static bool has_repeated_label(Forwarder *forwarder, Block block) {
    EACH (stmt, block)
        if (is_repeated_label(forwarder, *stmt)) return true;
    return false;
}

/* A jump backwards may come from anywhere in the block, with whatever the block has written. */
static void forward_block(Forwarder *forwarder, Block *block) {
    Block out = {0};
    int since = forwarder->known.changes.count;
    const bool repeats = has_repeated_label(forwarder, *block);
    if (repeats) {
        const Effects effects = effects_of(forwarder->ctx, *block);
        forget_written(forwarder, &effects);
    }
    EACH (stmt, *block) {
        if (repeats && is_repeated_label(forwarder, *stmt)) {
            known_forget_since(&forwarder->known, since);
            since = forwarder->known.changes.count;
        }
        forward_stmt(forwarder, *stmt, &out);
    }
    gather_preludes(forwarder->ctx, &forwarder->set_variables, &out);
    *block = out;
}

static void forward_branch(Forwarder *forwarder, const Expr *condition, bool outcome, Block *block) {
    const int outer = forwarder->facts.known.count;
    if (block->count && is_steady(&forwarder->set_variables, condition))
        facts_assume(&forwarder->facts, condition, outcome, NULL);
    forward_block(forwarder, block);
    forwarder->facts.known.count = outer;
}

static void forward_if(Forwarder *forwarder, Stmt *stmt, Block *out) {
    const Expr *condition = stmt->branch.condition = forward_expr(forwarder, stmt->branch.condition, out);
    const int before = forwarder->known.changes.count;
    if (expr_is_const(condition)) {
        Block *taken = condition->value.integer ? &stmt->body : &stmt->branch.otherwise;
        forward_block(forwarder, taken);
        block_append(forwarder->ctx, out, *taken);
        return;
    }
    forward_branch(forwarder, condition, true, &stmt->body);
    known_restore(&forwarder->known, before);
    forward_branch(forwarder, condition, false, &stmt->branch.otherwise);
    known_forget_since(&forwarder->known, before);
    PUSH(forwarder->ctx, *out, stmt);
}

static void assume_range(Forwarder *forwarder, const Expr *var, const Expr *begin, const Expr *end) {
    if (is_steady(&forwarder->set_variables, begin) && is_steady(&forwarder->set_variables, end))
        facts_add_range(&forwarder->facts, var, begin, end);
}

/* Extents and a loop's beginning are evaluated once; its end and a while's condition on every turn. */
static void forward_head(Forwarder *forwarder, Stmt *stmt, const Effects *effects, Block *out) {
    if (stmt->kind == STMT_MAP) {
        EACH (axis, stmt->map.axes)
            axis->extent = with_loads_named(forwarder, forward_expr(forwarder, axis->extent, out), out);
        EACH (axis, stmt->map.axes)
            assume_range(forwarder, axis->var, expr_index(forwarder->ctx, 0), axis->extent);
    } else if (stmt->kind == STMT_LOOP) {
        stmt->loop.begin = with_loads_named(forwarder, forward_expr(forwarder, stmt->loop.begin, out), out);
    }
    forget_written(forwarder, effects);
    if (stmt->kind == STMT_LOOP) {
        const Expr *end = forward_expr(forwarder, stmt->loop.end, NULL);
        const bool stays = effects_spare(effects, end) && !forwarder->set_variables.count;
        stmt->loop.end = stays ? with_loads_named(forwarder, end, out) : end;
        assume_range(forwarder, stmt->loop.var, stmt->loop.begin, stmt->loop.end);
    } else if (stmt->kind != STMT_MAP) {
        stmt_visit_exprs(stmt, forward_operand, &(Visit){forwarder, NULL});
    }
}

static void forward_compound(Forwarder *forwarder, Stmt *stmt, Block *out) {
    const Effects effects = effects_of_stmt(forwarder->ctx, stmt);
    EACH (tensor, effects.scalars_read)
        if (is_forwarded(*tensor) && !effects_writes(&effects, *tensor)) read_scalar(forwarder, *tensor, out);
    if (stmt->kind == STMT_WHILE && forwarder->replace_while &&
        forwarder->replace_while(forwarder, stmt, &effects, out))
        return;
    const int outer = forwarder->facts.known.count;
    const bool is_kernel = stmt->kind == STMT_MAP || stmt->kind == STMT_KERNEL;
    forward_head(forwarder, stmt, &effects, out);
    const int before = forwarder->known.changes.count;
    forwarder->kernels += is_kernel;
    forward_block(forwarder, &stmt->body);
    forwarder->kernels -= is_kernel;
    known_forget_since(&forwarder->known, before);
    forwarder->facts.known.count = outer;
    PUSH(forwarder->ctx, *out, stmt);
}

static void forward_jump_or_label(Forwarder *forwarder, const Stmt *stmt) {
    Label *label = label_named(forwarder, stmt->label);
    if (stmt->kind == STMT_LABEL && label->awaited) known_forget_since(&forwarder->known, label->first_jump);
    if (!label->awaited) label->awaited = true, label->first_jump = forwarder->known.changes.count;
}

void forward_stmt(Forwarder *forwarder, Stmt *stmt, Block *out) {
    forwarder->pos = stmt->pos;
    switch (stmt->kind) {
    case STMT_LET: forward_let(forwarder, stmt, out); return;
    case STMT_STORE: forward_store(forwarder, stmt, out); return;
    case STMT_IF: forward_if(forwarder, stmt, out); return;
    case STMT_MAP:
    case STMT_LOOP:
    case STMT_WHILE:
    case STMT_MASKED:
    case STMT_KERNEL:
    case STMT_TIMED: forward_compound(forwarder, stmt, out); return;
    case STMT_JUMP:
    case STMT_LABEL: forward_jump_or_label(forwarder, stmt); break;
    default: {
        stmt_visit_exprs(stmt, forward_operand, &(Visit){forwarder, out});
        const Effects effects = effects_of_stmt(forwarder->ctx, stmt);
        forget_written(forwarder, &effects);
    }
    }
    PUSH(forwarder->ctx, *out, stmt);
}

static void survey(Stmt *stmt, void *data) {
    Forwarder *forwarder = data;
    if (stmt->kind == STMT_LET) ++*RECORD(forwarder->ctx, &forwarder->lets, stmt->assign.var->name, int);
    if (stmt->kind != STMT_LABEL && stmt->kind != STMT_JUMP) return;
    Label *label = label_named(forwarder, stmt->label);
    label->repeats |= label->passed;
    label->passed |= stmt->kind == STMT_LABEL;
}

void forward_function(Function *fn, WhileReplacer *replace_while) {
    Context *ctx = fn->module->ctx;
    if (!fn->module->unguarded) return;
    Forwarder forwarder = {fn,
                           ctx,
                           replace_while,
                           {.ctx = ctx},
                           {.ctx = ctx},
                           {.ctx = ctx},
                           .set_variables = set_variables(ctx, fn->body)};
    block_visit(fn->body, survey, &forwarder);
    forward_block(&forwarder, &fn->body);
    sweep_scalars(fn);
}

static void forward_scalars(Function *fn) {
    forward_function(fn, NULL);
}

const Pass pass_forward_scalars = {.name = "forward-scalars",
                                   .summary =
                                       "pass the values of rank-0 temporaries on to where they are read",
                                   .level = LEVEL_PLAN,
                                   .spoils = ALL_ANALYSES,
                                   .on_function = forward_scalars};
