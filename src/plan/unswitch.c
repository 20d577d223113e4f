/* unswitch: a choice between loaded values that is the same in all of a nest becomes a branch around it. That
 * is how a concatenation along the rows comes to read only one of its parts for each row. */
#include "plan/passes.h"
#include "plan/unroll.h"

enum { MIN_ITERATIONS = 64, MAX_BRANCHES = 64, MAX_TOTAL_SIZE = 4000 };

typedef struct {
    Context *ctx;
    int branches;
    int64_t size; /* of the nests at the ends of the branches */
} Unswitcher;

static bool is_fixed_in(const Stmt *nest, const Expr *condition) {
    EACH (axis, nest->map.axes)
        if (expr_contains(condition, axis->var)) return false;
    return !condition->loads;
}

/* The outermost such condition, or NULL. */
static const Expr *fixed_choice(const Stmt *nest, const Expr *expr) {
    if (!expr->loads || expr->op == OP_LOAD) return NULL;
    if (expr->op == OP_SELECT && expr->args[1]->loads && expr->args[2]->loads &&
        is_fixed_in(nest, expr->args[0]))
        return expr->args[0];
    const Expr *condition = NULL;
    for (int at = 0; at < expr->count && !condition; at++) condition = fixed_choice(nest, expr->args[at]);
    return condition;
}

static Stmt *assuming(Context *ctx, const Stmt *nest, const Expr *condition, bool holds) {
    Stmt *version = stmt_map(ctx, nest->pos, nest->map.axes, (Block){0});
    version->map.level = nest->map.level;
    EACH (store, nest->body) {
        Stmt *copy = NEW(ctx, Stmt);
        *copy = **store;
        copy->store.value =
            expr_replace(ctx, copy->store.value, condition, expr_number(ctx, TYPE_BOOL, holds));
        PUSH(ctx, version->body, copy);
    }
    return version;
}

static Stmt *branched(Unswitcher *unswitcher, Stmt *nest) {
    Context *ctx = unswitcher->ctx;
    const Expr *condition = NULL;
    EACH (store, nest->body)
        if (!condition) condition = fixed_choice(nest, (*store)->store.value);
    if (!condition || ++unswitcher->branches > MAX_BRANCHES) {
        unswitcher->size += nest_size(nest);
        return nest;
    }
    Stmt *branch = stmt_new(ctx, STMT_IF, nest->pos);
    branch->branch.condition = condition;
    branch->body = block_of(ctx, branched(unswitcher, assuming(ctx, nest, condition, true)));
    branch->branch.otherwise = block_of(ctx, branched(unswitcher, assuming(ctx, nest, condition, false)));
    return branch;
}

/* Choices that nest in one another share the code out. Independent ones would multiply it. */
static void unswitch_nest(Function *fn, Stmt *nest, Block *out) {
    Unswitcher unswitcher = {.ctx = fn->module->ctx};
    const bool is_long = is_nest(nest) && axes_estimate(nest->map.axes) >= MIN_ITERATIONS;
    Stmt *branch = is_long ? branched(&unswitcher, nest) : nest;
    const bool pays = branch != nest && unswitcher.branches <= MAX_BRANCHES &&
                      unswitcher.size <= 2 * nest_size(nest) && unswitcher.size <= MAX_TOTAL_SIZE;
    PUSH(unswitcher.ctx, *out, pays ? branch : nest);
}

static void unswitch_tile(Function *fn, const Stmt *kernel, Stmt *tile_loop) {
    (void)kernel;
    block_replace(fn, &tile_loop->body, unswitch_nest);
}

static void unswitch(Function *fn) {
    visit_tile_loops(fn, unswitch_tile);
}

const Pass pass_unswitch = {.name = "unswitch",
                            .summary = "turn choices that are fixed in a map into branches around it",
                            .level = LEVEL_PLAN,
                            .spoils = ALL_ANALYSES,
                            .on_function = unswitch};
