/* Where a branch in a map tests an axis against a bound, as at the border of a stencil, the map is cut there.
 * Where it tests nothing that changes in the map, it goes outside. Each copy is rid of that test. */
#include "plan/normal/normal.h"

enum { MAX_COPIED_STATEMENTS = 48 };

/* A test, and what it comes to in each of the two copies. */
typedef struct {
    const Expr *test, *outcomes[2];
    int axis;        /* -1 if the test goes outside */
    const Expr *cut; /* the first iteration of the second copy */
} Split;

typedef struct {
    Context *ctx;
    const Stmt *map;
    Exprs declared; /* the map's axes, and the variables of its body */
} Search;

static bool is_fixed(const Search *search, const Expr *expr) {
    EACH (var, search->declared)
        if (expr_contains(expr, *var)) return false;
    return !expr->loads;
}

static bool cuts_axis(const Search *search, const Expr *test, int at, Split *split) {
    Context *ctx = search->ctx;
    const Expr *var = search->map->map.axes.at[at].var, *gap = expr_sub(ctx, test->args[0], test->args[1]);
    const Expr *stride = index_stride(ctx, gap, var);
    if (!stride || (!expr_equals(stride, 1) && !expr_equals(stride, -1))) return false;
    const bool rises = expr_equals(stride, 1);
    const Expr *equal_at = expr_sub(ctx, var, expr_mul(ctx, gap, stride));
    *split = (Split){test,
                     {expr_number(ctx, TYPE_BOOL, rises), expr_number(ctx, TYPE_BOOL, !rises)},
                     at,
                     expr_plus(ctx, equal_at, test->op == (rises ? OP_LE : OP_LT))};
    if (test->op == OP_EQ || test->op == OP_NE) {
        split->outcomes[0] = expr_number(ctx, TYPE_BOOL, test->op == OP_NE);
        split->outcomes[1] = test->op == OP_EQ ? expr_binary(ctx, OP_LE, var, equal_at)
                                               : expr_binary(ctx, OP_LT, equal_at, var);
    }
    return is_fixed(search, equal_at);
}

static bool find_cut(const Search *search, const Expr *test, Split *split) {
    const bool compares = op_info(test->op)->class == CLASS_COMPARE && test->args[0]->type == TYPE_INDEX;
    for (int at = 0; compares && at < search->map->map.axes.count; at++)
        if (cuts_axis(search, test, at, split)) return true;
    for (int at = 0; op_info(test->op)->class == CLASS_BITS && at < test->count; at++)
        if (find_cut(search, test->args[at], split)) return true;
    return false;
}

static bool find_split(Search *search, Block block, Split *split) {
    Context *ctx = search->ctx;
    EACH (each, block) {
        const Stmt *stmt = *each;
        if (stmt->kind == STMT_LET) PUSH(ctx, search->declared, stmt->assign.var);
        if (stmt->kind != STMT_IF) continue;
        const Expr *test = stmt->branch.condition;
        *split = (Split){test, {expr_number(ctx, TYPE_BOOL, 1), expr_number(ctx, TYPE_BOOL, 0)}, .axis = -1};
        if (is_fixed(search, test) || find_cut(search, test, split) ||
            find_split(search, stmt->body, split) || find_split(search, stmt->branch.otherwise, split))
            return true;
    }
    return false;
}

typedef struct {
    Function *fn;
    Rewrite rewrite;
    Table tensors; /* the created ones, to their copies */
} Copier;

static const Expr *in_copied_tensor(Context *ctx, const Expr *expr, void *tensors) {
    Tensor *copy = expr->op == OP_LOAD ? table_get(tensors, expr->tensor) : NULL;
    return copy ? expr_load(ctx, copy, expr->args, expr->count) : expr;
}

static void rewrite_own(const Expr **expr, void *rewrite) {
    *expr = expr_rewrite(rewrite, *expr);
}

static void copy_block(Copier *copier, Block block, Block *out);

/* Variables get new names, since the side of a branch that is decided joins the block around it. */
static void copy_stmt(Copier *copier, const Stmt *stmt, Block *out) {
    Context *ctx = copier->fn->module->ctx;
    Stmt *copy =
        stmt->kind == STMT_MAP ? stmt_map(ctx, stmt->pos, stmt->map.axes, (Block){0}) : NEW(ctx, Stmt);
    if (stmt->kind == STMT_MAP)
        copy->map.executor = stmt->map.executor;
    else
        *copy = *stmt;
    if (stmt->kind == STMT_CREATE) {
        copy->created = tensor_like(copier->fn, stmt->created->name, ROLE_TEMPORARY, stmt->created);
        copy->created->created = true, copy->created->storage = stmt->created->storage;
        table_put(ctx, &copier->tensors, stmt->created, copy->created);
    }
    stmt_visit_exprs(copy, rewrite_own, &copier->rewrite);
    if (stmt->kind == STMT_LET) {
        copy->assign.var = function_fresh_var(copier->fn, stmt->assign.var->name, stmt->assign.var->type, 1);
        table_put(ctx, &copier->rewrite.done, stmt->assign.var, copy->assign.var);
    }
    if (stmt->kind == STMT_IF && expr_is_const(copy->branch.condition)) {
        copy_block(copier, expr_equals(copy->branch.condition, 0) ? stmt->branch.otherwise : stmt->body, out);
        return;
    }
    copy->body = (Block){0};
    copy_block(copier, stmt->body, &copy->body);
    if (stmt->kind == STMT_IF) {
        copy->branch.otherwise = (Block){0};
        copy_block(copier, stmt->branch.otherwise, &copy->branch.otherwise);
    }
    PUSH(ctx, *out, copy);
}

static void copy_block(Copier *copier, Block block, Block *out) {
    EACH (stmt, block) copy_stmt(copier, *stmt, out);
}

static void append_copy(Function *fn, const Stmt *map, Split split, int side, Block *out) {
    Context *ctx = fn->module->ctx;
    Copier copier = {fn, .rewrite = {.ctx = ctx, .rule = in_copied_tensor, .data = &copier.tensors}};
    Stmt *copy = stmt_map(ctx, map->pos, map->map.axes, (Block){0});
    copy->map.executor = map->map.executor;
    Axis *axis = split.axis < 0 ? NULL : &copy->map.axes.at[split.axis];
    if (axis && side) {
        const Expr *begin = expr_binary(ctx, OP_MAX, split.cut, expr_index(ctx, 0));
        table_put(ctx, &copier.rewrite.done, axis->var, expr_add(ctx, axis->var, begin));
    }
    if (axis)
        axis->extent =
            expr_binary(ctx, OP_MIN, axis->extent, side ? expr_sub(ctx, axis->extent, split.cut) : split.cut);
    table_put(ctx, &copier.rewrite.done, split.test, expr_rewrite(&copier.rewrite, split.outcomes[side]));
    copy_block(&copier, map->body, &copy->body);
    if (copy->body.count && (!axis || extent_limit(axis->extent) > 0)) PUSH(ctx, *out, copy);
}

/* One name may stand for different variables in sibling blocks, which one table of new names would confuse.
 */
typedef struct {
    Context *ctx;
    Table variables;
    int count;
    bool repeats_a_name;
} Census;

static void count_stmt(Stmt *stmt, void *data) {
    Census *census = data;
    census->count++;
    if (stmt->kind == STMT_LET)
        census->repeats_a_name |= !table_add(census->ctx, &census->variables, stmt->assign.var);
}

bool split_at_branch(Function *fn, const Stmt *map, Block *out) {
    Context *ctx = fn->module->ctx;
    Census census = {.ctx = ctx};
    block_visit(map->body, count_stmt, &census);
    if (census.count > MAX_COPIED_STATEMENTS || census.repeats_a_name || kinds_in(map->body) & ~PLAIN_KINDS)
        return false;
    Search search = {.ctx = ctx, .map = map};
    EACH (axis, map->map.axes) PUSH(ctx, search.declared, axis->var);
    Split split;
    if (!find_split(&search, map->body, &split)) return false;
    Stmt *outside = split.axis < 0 ? stmt_branch(ctx, STMT_IF, map->pos, split.test, (Block){0}) : NULL;
    append_copy(fn, map, split, 0, outside ? &outside->body : out);
    append_copy(fn, map, split, 1, outside ? &outside->branch.otherwise : out);
    if (outside) PUSH(ctx, *out, outside);
    return true;
}
