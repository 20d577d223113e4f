/* share-values: a value that is needed twice, or in every iteration of a loop, is computed once into a
 * variable; and a load of what was just stored takes the stored value. Doing this here, where it is known
 * which buffers are apart, means that generated code needs no promises about aliasing. */
#include "plan/access.h"
#include "plan/invariants.h"
#include "plan/passes.h"

/* A load is compared with this many later stores before it is given up as stale. */
enum { MAX_STORES_COMPARED = 64 };

typedef struct {
    const Expr *var;
    int since;
} Known;

typedef struct Region {
    struct Region *parent;
    Block out;
    Table known;       /* expression to Known */
    Table needed;      /* expression to the number of its users here */
    const Uses *uses;  /* of a loop; NULL in other blocks */
    bool masked;       /* it is or is inside a masked block */
    bool passable;     /* values may move out through it */
    bool may_be_empty; /* or may have been left before the present statement */
} Region;

typedef struct {
    const Expr *place; /* NULL if unknown */
    int time;
} Write;
typedef VEC(Write) Writes;

typedef struct {
    Function *fn;
    Table writes;  /* tensor to Writes */
    Table homes;   /* variable or created tensor to the Region that declares it */
    Table mutable; /* the variables that some set changes */
    Table tested;  /* the loops that stand in a test that they run */
    int time;
    Pos pos;
} Sharer;

static bool is_contiguous(Context *ctx, const Expr *place) {
    return place->lanes == 1 || place_lane_stride(ctx, place) == expr_index(ctx, 1);
}

static bool surely_apart(Context *ctx, const Expr *a, const Expr *b) {
    if (!b || a->lanes != b->lanes) return false;
    const Expr *first = place_offset(ctx, a);
    const int64_t gap = first->loads ? 0 : expr_integer_or(expr_sub(ctx, first, place_offset(ctx, b)), 0);
    return (gap >= a->lanes || gap <= -a->lanes) && is_contiguous(ctx, a);
}

static bool unchanged_since(Sharer *sharer, const Expr *expr, int time) {
    if (!expr->loads) return true;
    for (int at = 0; at < expr->count; at++)
        if (!unchanged_since(sharer, expr->args[at], time)) return false;
    const Writes *writes = expr->op == OP_LOAD ? table_get(&sharer->writes, expr->tensor) : NULL;
    for (int at = writes ? writes->count - 1 : -1; at >= 0 && writes->at[at].time > time; at--)
        if (writes->count - at > MAX_STORES_COMPARED ||
            !surely_apart(sharer->fn->module->ctx, expr, writes->at[at].place))
            return false;
    return true;
}

static void record_write(Sharer *sharer, const Tensor *tensor, const Expr *place) {
    Context *ctx = sharer->fn->module->ctx;
    Writes *writes = RECORD(ctx, &sharer->writes, tensor, Writes);
    PUSH(ctx, *writes, (Write){place, ++sharer->time});
}

static const Expr *lookup(Sharer *sharer, const Region *region, const Expr *expr) {
    for (const Region *each = region; each; each = each->parent) {
        if (expr->lanes > 1 && each->masked != region->masked) break;
        const Known *known = table_get(&each->known, expr);
        if (known && unchanged_since(sharer, expr, known->since)) return known->var;
    }
    return NULL;
}

static void remember(Sharer *sharer, Region *region, const Expr *expr, const Expr *var) {
    *RECORD(sharer->fn->module->ctx, &region->known, expr, Known) = (Known){var, sharer->time};
}

/* A load may go ahead of a loop that might not run only if it is sure to be in range there. */
static bool always_in_range(const Expr *load) {
    for (int at = 0; at < load->count; at++)
        if (load->args[at]->count || expr_integer_or(load->tensor->shape[at], 0) < 1) return false;
    return load->tensor->scope != SCOPE_GLOBAL || !load->tensor->rank;
}

static bool can_leave(const Sharer *sharer, const Region *region, const Expr *expr) {
    if (expr->op == OP_VAR) return table_get(&sharer->homes, expr) != region;
    if (expr->lanes > 1 && region->masked && !region->parent->masked) return false;
    if (expr->op == OP_LOAD && table_get(&sharer->homes, expr->tensor) == region) return false;
    if (expr->op == OP_LOAD && region->uses &&
        (use_of(region->uses, expr->tensor).writes || (region->may_be_empty && !always_in_range(expr))))
        return false;
    for (int at = 0; at < expr->count; at++)
        if (!can_leave(sharer, region, expr->args[at])) return false;
    return true;
}

/* The region around the outermost loop that the expression does not depend on, or its own. */
static Region *outermost_home(const Sharer *sharer, Region *region, const Expr *expr) {
    Region *home = region;
    for (; region->passable && can_leave(sharer, region, expr); region = region->parent)
        home = region->parent;
    return home;
}

static bool uses_mutable(const Sharer *sharer, const Expr *expr) {
    for (int at = 0; at < expr->count; at++)
        if (uses_mutable(sharer, expr->args[at])) return true;
    return expr->op == OP_VAR && table_get(&sharer->mutable, expr);
}

static const Expr *bind(Sharer *sharer, Region *home, const Expr *value, const char *hint) {
    Context *ctx = sharer->fn->module->ctx;
    const Expr *var = function_fresh_var(sharer->fn, hint, value->type, value->lanes);
    PUSH(ctx, home->out, stmt_assign(ctx, STMT_LET, sharer->pos, var, value));
    table_put(ctx, &sharer->homes, var, home);
    return var;
}

static int users(const Region *region, const Expr *expr) {
    const int *count = table_get(&region->needed, expr);
    return count ? *count : 0;
}

/* Sums of indices stay whole, since their form tells the printer how to address memory. */
static bool stays_in_place(const Expr *expr) {
    if (expr->type != TYPE_INDEX) return !expr->count && expr->op != OP_LOAD;
    return !expr->count || expr->op == OP_ADD || expr->op == OP_SUB || expr->op == OP_MUL ||
           expr->op == OP_NEG;
}

static const Expr *shared(Sharer *sharer, Region *region, Region *within, const Expr *expr);

static const Expr *with_shared_operands(Sharer *sharer, Region *region, Region *within, const Expr *expr) {
    const Expr *args[MAX_RANK];
    bool changed = false;
    for (int at = 0; at < expr->count; at++) {
        args[at] = shared(sharer, region, within, expr->args[at]);
        changed |= args[at] != expr->args[at];
    }
    return changed ? expr_rebuild(sharer->fn->module->ctx, expr, args) : expr;
}

/* The expression stands in `region`, as part of one that will be computed in `within`. */
static const Expr *shared(Sharer *sharer, Region *region, Region *within, const Expr *expr) {
    if (stays_in_place(expr) || uses_mutable(sharer, expr))
        return with_shared_operands(sharer, region, within, expr);
    const Expr *var = lookup(sharer, within, expr);
    if (var) return var;
    Region *home = outermost_home(sharer, within, expr);
    const Expr *value = with_shared_operands(sharer, region, home, expr);
    if (home == within && users(region, expr) < 2) return value;
    var = bind(sharer, home, value,
               expr->op == OP_LOAD        ? expr->tensor->name
               : expr->type == TYPE_INDEX ? "n"
                                          : "v");
    remember(sharer, home, expr, var);
    return var;
}

typedef struct {
    Sharer *sharer;
    Region *region;
} Visit;

static void count_users(const Expr **expr, void *data) {
    const Visit *visit = data;
    if (++*RECORD(visit->sharer->fn->module->ctx, &visit->region->needed, *expr, int) > 1 &&
        !stays_in_place(*expr))
        return;
    for (int at = 0; at < (*expr)->count; at++) count_users(&(const Expr *){(*expr)->args[at]}, data);
}

static void share_expr(const Expr **expr, void *data) {
    const Visit *visit = data;
    *expr = shared(visit->sharer, visit->region, visit->region, *expr);
}

static bool addresses_itself(const Expr *place) {
    for (int at = 0; at < place->count; at++)
        if (expr_reads(place->args[at], place->tensor)) return true;
    return false;
}

static void share_store(Sharer *sharer, Region *region, Stmt *stmt) {
    const Expr *place = stmt->store.place;
    const Expr *value = shared(sharer, region, region, stmt->store.value);
    const bool forwards = stmt->store.reducer == OP_NONE && users(region, place) > 1 &&
                          value->lanes == place->lanes && value->type == place->type &&
                          !expr_contains(stmt->store.value, place) && !uses_mutable(sharer, place) &&
                          !addresses_itself(place) && is_contiguous(sharer->fn->module->ctx, place);
    if (forwards && (value->size > 1 || value->loads || uses_mutable(sharer, value)))
        value = bind(sharer, region, value, place->tensor->name);
    stmt->store.value = value;
    stmt->store.place = with_shared_operands(sharer, region, region, place);
    record_write(sharer, place->tensor, place);
    if (forwards) remember(sharer, region, place, value);
}

static void share_block(Sharer *sharer, Region *region, Block *block);

static void record_unknown_writes(Sharer *sharer, Accesses accesses) {
    EACH (access, accesses)
        if (access->writes) record_write(sharer, access->tensor, NULL);
}

static void share_inside(Sharer *sharer, Region *outer, Stmt *stmt, Block *block) {
    Context *ctx = sharer->fn->module->ctx;
    Region *inner = NEW(ctx, Region);
    *inner = (Region){.parent = outer, .masked = outer->masked || stmt->kind == STMT_MASKED};
    if (stmt->kind == STMT_KERNEL) inner->parent = NULL; /* it becomes a function of its own */
    if (stmt->kind == STMT_LOOP || stmt->kind == STMT_MASKED)
        inner->passable = true, inner->uses = uses_in(ctx, *block);
    if (stmt->kind == STMT_LOOP) {
        inner->may_be_empty = !table_get(&sharer->tested, stmt) &&
                              expr_integer_or(expr_sub(ctx, stmt->loop.end, stmt->loop.begin), 0) < 1;
        table_put(ctx, &sharer->homes, stmt->loop.var, inner);
    }
    share_block(sharer, inner, block);
}

/* A loop's test is evaluated anew each time, and a map's extents size its workers' memory. */
static bool may_name_operands(const Sharer *sharer, const Stmt *stmt) {
    if (stmt->kind == STMT_LOOP) return !stmt->loop.end->loads && !uses_mutable(sharer, stmt->loop.end);
    return stmt->kind != STMT_WHILE && stmt->kind != STMT_MAP && stmt->kind != STMT_PREFETCH &&
           stmt->kind != STMT_CREATE;
}

static void find_exit(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_JUMP || stmt->kind == STMT_CHECK;
}

static void share_stmt(Sharer *sharer, Region *region, Stmt *stmt) {
    Context *ctx = sharer->fn->module->ctx;
    sharer->pos = stmt->pos;
    if (stmt->kind == STMT_STORE) {
        share_store(sharer, region, stmt);
        return;
    }
    if (stmt->kind == STMT_LABEL) region->known = (Table){0}; /* not every way here has computed them */
    if (stmt->kind == STMT_CREATE) {
        table_put(ctx, &sharer->homes, stmt->created, region);
        record_write(sharer, stmt->created, NULL);
    }
    const Accesses accesses = all_accesses(ctx, stmt);
    if (may_name_operands(sharer, stmt)) stmt_visit_exprs(stmt, share_expr, &(Visit){sharer, region});
    if (stmt->kind == STMT_LET) table_put(ctx, &sharer->homes, stmt->assign.var, region);
    record_unknown_writes(sharer, accesses);
    if (stmt->body.count) share_inside(sharer, region, stmt, &stmt->body);
    if (stmt->kind == STMT_IF) share_inside(sharer, region, stmt, &stmt->branch.otherwise);
    record_unknown_writes(sharer, accesses);
    if (region->passable && !region->may_be_empty)
        block_visit(block_of(ctx, stmt), find_exit, &region->may_be_empty);
}

static Stmt *tested_if_that_pays(Sharer *sharer, Stmt *loop) {
    Context *ctx = sharer->fn->module->ctx;
    if (!loop_repays_a_test(ctx, loop) || !table_add(ctx, &sharer->tested, loop)) return loop;
    const Expr *runs = expr_binary(ctx, OP_LT, loop->loop.begin, loop->loop.end);
    return stmt_branch(ctx, STMT_IF, loop->pos, runs, block_of(ctx, loop));
}

static void share_block(Sharer *sharer, Region *region, Block *block) {
    EACH (stmt, *block) *stmt = tested_if_that_pays(sharer, *stmt);
    EACH (stmt, *block) stmt_visit_exprs(*stmt, count_users, &(Visit){sharer, region});
    EACH (stmt, *block) {
        share_stmt(sharer, region, *stmt);
        PUSH(sharer->fn->module->ctx, region->out, *stmt);
    }
    *block = region->out;
}

static void find_mutable(Stmt *stmt, void *data) {
    Sharer *sharer = data;
    if (stmt->kind == STMT_SET) table_add(sharer->fn->module->ctx, &sharer->mutable, stmt->assign.var);
}

static void share_values(Function *fn) {
    Sharer sharer = {.fn = fn};
    block_visit(fn->body, find_mutable, &sharer);
    share_block(&sharer, NEW(fn->module->ctx, Region), &fn->body);
}

const Pass pass_share_values = {.name = "share-values",
                                .summary = "compute repeated and loop-invariant values once",
                                .level = LEVEL_PLAN,
                                .spoils = ALL_ANALYSES,
                                .on_function = share_values};
