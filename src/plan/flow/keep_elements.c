/* An element that every turn of a loop of scalar code updates is loaded before the loop, held in a variable
 * and stored after it. The loop's other accesses to that tensor must be shown to miss it. */
#include "plan/access.h"
#include "plan/flow/facts.h"
#include "plan/flow/keep.h"

/* More variables than this would not stay in registers. */
enum { MAX_KEPT_ELEMENTS = 16 };

typedef struct {
    Function *fn;
    Context *ctx;
    Table set_variables;
    Facts facts;
} Walk;

/* An index is never negative in a variable, though it may be in memory. */
bool fits_variable(const Tensor *tensor) {
    return tensor->type != TYPE_INDEX && tensor->type != TYPE_AUTO && !dtype_is_narrow_float(tensor->type) &&
           (tensor->rank || tensor->storage == STORAGE_ANY || tensor->storage == STORAGE_REGISTER);
}

Stmt *store_as_assignment(Context *ctx, StmtKind kind, const Stmt *store, const Expr *var) {
    const Expr *value = expr_cast(ctx, var->type, store->store.value);
    if (store->store.reducer != OP_NONE)
        value = expr_cast(ctx, var->type, expr_binary(ctx, store->store.reducer, var, value));
    return stmt_assign(ctx, kind, store->pos, var, value);
}

static void assume_range(Walk *walk, const Stmt *loop) {
    if (is_steady(&walk->set_variables, loop->loop.begin) && is_steady(&walk->set_variables, loop->loop.end))
        facts_add_range(&walk->facts, loop->loop.var, loop->loop.begin, loop->loop.end);
}

static bool are_apart(Walk *walk, const Expr *place, const Expr *other) {
    for (int at = 0; at < place->count && other->count == place->count; at++) {
        if (!is_steady(&walk->set_variables, other->args[at])) continue;
        const Expr *gap = expr_sub(walk->ctx, place->args[at], other->args[at]);
        if (facts_rule_out(&walk->facts, expr_binary(walk->ctx, OP_EQ, gap, expr_index(walk->ctx, 0)), true))
            return true;
    }
    return false;
}

/* Whether each access in the statement either is the place, as written, or misses it. */
static bool is_seen_whole(Walk *walk, const Expr *place, Stmt *stmt) {
    const Accesses accesses = own_accesses(walk->ctx, stmt);
    bool whole = true;
    EACH (access, accesses)
        if (whole && access->tensor == place->tensor && access->place != place)
            whole = access->place && are_apart(walk, place, access->place);
    const int outer = walk->facts.known.count;
    if (stmt->kind == STMT_LOOP) assume_range(walk, stmt);
    EACH (child, stmt->body) whole = whole && is_seen_whole(walk, place, *child);
    for (int at = 0; stmt->kind == STMT_IF && at < stmt->branch.otherwise.count; at++)
        whole = whole && is_seen_whole(walk, place, stmt->branch.otherwise.at[at]);
    walk->facts.known.count = outer;
    return whole;
}

static bool is_fixed(const Walk *walk, const Expr *place, const Stmt *loop, const Effects *effects) {
    for (int at = 0; at < place->count; at++)
        if (!is_steady(&walk->set_variables, place->args[at]) || !effects_spare(effects, place->args[at]))
            return false;
    return fits_variable(place->tensor) && !expr_reads(loop->loop.end, place->tensor);
}

static void find_created(Stmt *stmt, void *tensor) {
    if (stmt->kind == STMT_CREATE && stmt->created == *(Tensor **)tensor) *(Tensor **)tensor = NULL;
}

/* The places that each turn stores to. That shows them to be in range, and to be this worker's to write. */
static Exprs updated_elements(Walk *walk, Stmt *loop) {
    const Effects effects = effects_of_stmt(walk->ctx, loop);
    Exprs places = {0};
    for (int at = 0; at < loop->body.count && !effects.exits.count && places.count < MAX_KEPT_ELEMENTS;
         at++) {
        Stmt *stmt = loop->body.at[at];
        if (stmt->kind != STMT_STORE) {
            if (stmt->kind != STMT_LET && effects_of_stmt(walk->ctx, stmt).exits.count) break;
            continue;
        }
        const Expr *place = stmt->store.place;
        if (exprs_find(places, place) >= 0 || !is_fixed(walk, place, loop, &effects)) continue;
        Tensor *outliving = place->tensor;
        if (outliving->created) block_visit(loop->body, find_created, &outliving);
        if (outliving && is_seen_whole(walk, place, loop)) PUSH(walk->ctx, places, place);
    }
    return places;
}

static void use_variables(Walk *walk, Block block, const Table *variables) {
    EACH (each, block) {
        Stmt *stmt = *each;
        const Expr *var = stmt->kind == STMT_STORE ? table_get(variables, stmt->store.place) : NULL;
        if (var) *each = store_as_assignment(walk->ctx, STMT_SET, stmt, var);
        use_variables(walk, stmt->body, variables);
        if (stmt->kind == STMT_IF) use_variables(walk, stmt->branch.otherwise, variables);
    }
}

static void keep_in_loop(Walk *walk, Stmt *loop, Block *out) {
    Context *ctx = walk->ctx;
    const Exprs places = updated_elements(walk, loop);
    Rewrite variables = {.ctx = ctx};
    Block kept = {0}, stores = {0};
    EACH (place, places) {
        const Expr *var = function_fresh_var(walk->fn, (*place)->tensor->name, (*place)->type, 1);
        table_put(ctx, &variables.done, *place, var);
        table_add(ctx, &walk->set_variables, var);
        PUSH(ctx, kept, stmt_assign(ctx, STMT_LET, loop->pos, var, *place));
        PUSH(ctx, stores, stmt_store(ctx, loop->pos, *place, OP_NONE, var));
    }
    if (places.count) use_variables(walk, loop->body, &variables.done), block_rewrite(loop->body, &variables);
    PUSH(ctx, kept, loop);
    block_append(ctx, &kept, stores);
    const Expr *runs = places.count ? expr_binary(ctx, OP_LT, loop->loop.begin, loop->loop.end) : NULL;
    if (!runs || expr_equals(runs, 1))
        block_append(ctx, out, kept);
    else
        PUSH(ctx, *out, stmt_branch(ctx, STMT_IF, loop->pos, runs, kept));
}

static void find_vector(const Expr **expr, void *found) {
    *(bool *)found |= (*expr)->lanes > 1;
    for (int at = 0; at < (*expr)->count && !*(bool *)found; at++)
        find_vector(&(const Expr *){(*expr)->args[at]}, found);
}

/* Returns whether the block is scalar code of one function. A map over the cores keeps its loop over tiles
 * last. */
static bool walk_block(Walk *walk, Block *block, bool ends_in_tiles) {
    Block out = {0};
    bool all_plain = true;
    EACH (each, *block) {
        Stmt *stmt = *each;
        const int outer = walk->facts.known.count;
        bool special = is_wall_of_variables(stmt) || stmt->kind == STMT_MASKED;
        stmt_visit_exprs(stmt, find_vector, &special);
        if (stmt->kind == STMT_LOOP) assume_range(walk, stmt);
        if (stmt->kind != STMT_MASKED)
            special |= !walk_block(walk, &stmt->body, stmt->kind == STMT_MAP && stmt->map.level == MAP_CORES);
        if (stmt->kind == STMT_IF) special |= !walk_block(walk, &stmt->branch.otherwise, false);
        walk->facts.known.count = outer;
        if (stmt->kind == STMT_LOOP && !special && !(ends_in_tiles && stmt == LAST(*block)))
            keep_in_loop(walk, stmt, &out);
        else
            PUSH(walk->ctx, out, stmt);
        all_plain &= !special;
    }
    *block = out;
    return all_plain;
}

void keep_elements(Function *fn) {
    Context *ctx = fn->module->ctx;
    Walk walk = {fn, ctx, set_variables(ctx, fn->body), .facts = {.ctx = ctx}};
    walk_block(&walk, &fn->body, false);
}
