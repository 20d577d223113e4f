/* Turns the branches in a map's body into selects. Both sides are then computed, so their subscripts must be
 * in range without the condition, and an element that a side leaves alone is stored again, so no other
 * iteration may touch it. */
#include "plan/normal/normal.h"

enum { MAX_SPECULATED_COST = 120, MAX_SELECT_SIZE = 600, MAX_OUTCOMES = 16 };

/* What a place holds after a branch, or with a reducer what it is combined with, in terms of before. */
typedef struct {
    const Expr *place, *value;
    Op reducer;
    Pos pos;
} Outcome;
typedef VEC(Outcome) Outcomes;

/* One way through the branches. */
typedef struct {
    Outcomes outcomes;
    Table variables;
} Path;

static Outcome *outcome_in(Outcomes outcomes, const Tensor *tensor) {
    EACH (outcome, outcomes)
        if (outcome->place->tensor == tensor) return outcome;
    return NULL;
}

static const Expr *held_after(Context *ctx, const Outcome *outcome) {
    if (outcome->reducer == OP_NONE) return outcome->value;
    return expr_cast(ctx, outcome->place->type,
                     expr_binary(ctx, outcome->reducer, outcome->place, outcome->value));
}

/* An element that an iteration treats in two ways is its own, so a reducer on it need not stay one. */
static void drop_reducer(Context *ctx, Outcome *outcome) {
    outcome->value = held_after(ctx, outcome);
    outcome->reducer = OP_NONE;
}

typedef struct {
    const Path *path;
    bool unknown; /* it reads an element that may or may not have been stored */
} Reading;

static const Expr *read_part(Context *ctx, const Expr *expr, void *data) {
    Reading *reading = data;
    const Expr *value = expr->op == OP_VAR ? table_get(&reading->path->variables, expr) : NULL;
    const Outcome *outcome = expr->op == OP_LOAD ? outcome_in(reading->path->outcomes, expr->tensor) : NULL;
    if (!outcome) return value ? value : expr;
    reading->unknown |= outcome->place != expr;
    return held_after(ctx, outcome);
}

/* NULL if it cannot be told. */
static const Expr *value_on(Context *ctx, const Path *path, const Expr *expr) {
    Reading reading = {.path = path};
    expr = expr_rewrite(&(Rewrite){.ctx = ctx, .rule = read_part, .data = &reading}, expr);
    return reading.unknown || expr->size > MAX_SELECT_SIZE ? NULL : expr;
}

static bool follow_store(Context *ctx, Path *path, const Stmt *store) {
    const Expr *place = store->store.place, *subscripts[MAX_RANK];
    const Expr *value = value_on(ctx, path, store->store.value);
    for (int at = 0; at < place->count; at++)
        if (!(subscripts[at] = value_on(ctx, path, place->args[at])) || subscripts[at]->loads) return false;
    place = expr_load(ctx, place->tensor, subscripts, place->count);
    Outcome *known = outcome_in(path->outcomes, place->tensor);
    if (!value || path->outcomes.count == MAX_OUTCOMES) return false;
    if (!known) {
        PUSH(ctx, path->outcomes, (Outcome){place, value, store->store.reducer, store->pos});
        return true;
    }
    const Op reducer = store->store.reducer;
    if (reducer != known->reducer) drop_reducer(ctx, known);
    known->value = reducer == OP_NONE
                       ? value
                       : expr_cast(ctx, place->type, expr_binary(ctx, reducer, known->value, value));
    return known->place == place;
}

static const Expr *unchanged(Context *ctx, const Outcome *outcome) {
    const DType type = outcome->place->type;
    if (outcome->reducer == OP_ADD) return expr_number(ctx, type, -0.0);
    return outcome->reducer == OP_NONE ? outcome->place
                                       : expr_const(ctx, type, op_identity(outcome->reducer, type));
}

static bool follow(Context *ctx, Path *path, Block block);

static bool follow_branch(Context *ctx, Path *path, const Stmt *branch) {
    const Expr *condition = value_on(ctx, path, branch->branch.condition);
    Path sides[2] = {{.variables = path->variables}};
    EACH (outcome, path->outcomes) {
        PUSH(ctx, sides[0].outcomes, *outcome);
        PUSH(ctx, sides[1].outcomes, *outcome);
    }
    if (!condition || !follow(ctx, &sides[0], branch->body)) return false;
    sides[1].variables = sides[0].variables;
    if (!follow(ctx, &sides[1], branch->branch.otherwise)) return false;
    *path = (Path){.variables = sides[1].variables};
    for (int side = 0; side < 2; side++)
        EACH (outcome, sides[side].outcomes) {
            Outcome *other = outcome_in(sides[!side].outcomes, outcome->place->tensor);
            if (other && other->place != outcome->place) return false;
            if (other && other->reducer != outcome->reducer)
                drop_reducer(ctx, outcome), drop_reducer(ctx, other);
            if (other && side) continue;
            const Expr *values[2];
            values[side] = outcome->value, values[!side] = other ? other->value : unchanged(ctx, outcome);
            PUSH(ctx, path->outcomes, *outcome);
            LAST(path->outcomes).value =
                expr_cast(ctx, outcome->place->type, expr_select(ctx, condition, values[0], values[1]));
            if (LAST(path->outcomes).value->size > MAX_SELECT_SIZE) return false;
        }
    return true;
}

static bool follow(Context *ctx, Path *path, Block block) {
    EACH (each, block) {
        const Stmt *stmt = *each;
        const Expr *value = stmt->kind == STMT_LET ? value_on(ctx, path, stmt->assign.value) : NULL;
        if (value) table_put(ctx, &path->variables, stmt->assign.var, value);
        if (!value && !(stmt->kind == STMT_STORE && follow_store(ctx, path, stmt)) &&
            !(stmt->kind == STMT_IF && follow_branch(ctx, path, stmt)))
            return false;
    }
    return true;
}

typedef struct {
    const Range *ranges;
    const Table *contested;
    Table certain; /* the places that every iteration touches */
} Safety;

static bool is_safe(Context *ctx, const Safety *safety, const Outcome *outcome) {
    if (table_get(safety->contested, outcome->place->tensor) ||
        expr_cost(outcome->value) > MAX_SPECULATED_COST)
        return false;
    Exprs places = {0};
    expr_collect(ctx, outcome->place, OP_LOAD, &places);
    expr_collect(ctx, outcome->value, OP_LOAD, &places);
    EACH (place, places)
        if (!table_get(&safety->certain, *place) && !place_is_in_range(ctx, *place, safety->ranges))
            return false;
    return true;
}

/* All values are computed before the first is stored, since they are in terms of the memory before. */
static bool append_selects(Function *fn, const Safety *safety, const Stmt *branch, Block *out) {
    Context *ctx = fn->module->ctx;
    Path path = {0};
    if (!follow_branch(ctx, &path, branch)) return false;
    EACH (outcome, path.outcomes) {
        if (!is_safe(ctx, safety, outcome)) return false;
        const Expr *var = function_fresh_var(fn, "chosen", outcome->value->type, 1);
        PUSH(ctx, *out, stmt_assign(ctx, STMT_LET, outcome->pos, var, outcome->value));
        outcome->value = var;
    }
    EACH (outcome, path.outcomes)
        PUSH(ctx, *out, stmt_store(ctx, outcome->pos, outcome->place, outcome->reducer, outcome->value));
    return true;
}

bool form_selects(Function *fn, Block *body, const Range *inside, const Table *contested) {
    Context *ctx = fn->module->ctx;
    const uint32_t kinds = kinds_in(*body);
    if (!(kinds & KIND(STMT_IF)) || kinds & ~PLAIN_KINDS) return false;
    Safety safety = {.ranges = inside, .contested = contested};
    EACH (stmt, *body) {
        const Accesses accesses = own_accesses(ctx, *stmt);
        EACH (access, accesses) table_add(ctx, &safety.certain, access->place);
    }
    Block out = {0};
    EACH (stmt, *body) {
        if ((*stmt)->kind != STMT_IF)
            PUSH(ctx, out, *stmt);
        else if (!append_selects(fn, &safety, *stmt, &out))
            return false;
    }
    *body = out;
    return true;
}
