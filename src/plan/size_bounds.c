/* Bounds in terms of the sizes: variables are eliminated from the innermost outwards. */
#include "plan/size_bounds.h"

#include "base/text.h"
#include "ir/interface.h"

enum { MAX_BOUND_SIZE = 512 }; /* expression nodes */

typedef struct {
    int order; /* of its declaration; 0 for a size */
    bool is_set;
    int conditions; /* around the statement that mention it */
    const Expr *value;
    const Expr *begin, *end; /* of a counter or an axis, unless a jump may end its loop early */
} Variable;

static Variable *variable_of(Surroundings *around, const Expr *var) {
    return RECORD(around->fn->module->ctx, &around->variables, var, Variable);
}

/* A load that equals no other expression: bounds know nothing of it, and it cancels against nothing. */
static const Expr *unknown_like(Surroundings *around, const Expr *expr) {
    Context *ctx = around->fn->module->ctx;
    Tensor *tensor = NEW(ctx, Tensor);
    *tensor = (Tensor){.name = intern(ctx, format(ctx, "unknown%d", ++around->unknowns)), .type = expr->type};
    return expr_load(ctx, tensor, &expr, 0);
}

/* What memory or a variable holds at one statement says nothing of what it holds at another. */
static const Expr *without_changing_parts(Context *ctx, const Expr *expr, void *around) {
    (void)ctx;
    const bool changes = expr->op == OP_LOAD || (expr->op == OP_VAR && variable_of(around, expr)->is_set);
    if (changes) return unknown_like(around, expr);
    const bool widens_back = expr->op == OP_CAST && expr->type == TYPE_INDEX &&
                             expr->args[0]->op == OP_CAST && expr->args[0]->type == TYPE_I64 &&
                             expr->args[0]->args[0]->type == TYPE_INDEX;
    return widens_back ? expr->args[0]->args[0] : expr;
}

static const Expr *settled(Surroundings *around, const Expr *expr) {
    return expr_rewrite(
        &(Rewrite){.ctx = around->fn->module->ctx, .rule = without_changing_parts, .data = around}, expr);
}

static const Expr *innermost_variable(Surroundings *around, const Expr *index) {
    Exprs vars = {0};
    expr_collect(around->fn->module->ctx, index, OP_VAR, &vars);
    const Expr *innermost = NULL;
    int order = 0;
    EACH (var, vars)
        if (variable_of(around, *var)->order > order)
            innermost = *var, order = variable_of(around, *var)->order;
    return innermost;
}

/* NULL unless the index is largest where the variable is 0, which is the least that an index can be. */
static const Expr *bound_at_zero(Surroundings *around, const Expr *index, const Expr *var) {
    Context *ctx = around->fn->module->ctx;
    if (var->type != TYPE_INDEX) return NULL;
    Axis axis = {var, unknown_like(around, var)};
    const Expr *bound = index_bound(ctx, index, (Axes){&axis, 1, 1}, BOUND_UPPER);
    return bound && !bound->loads ? bound : NULL;
}

static const Expr *bound_without(Surroundings *around, const Expr *index, const Expr *var) {
    Context *ctx = around->fn->module->ctx;
    const Variable *known = variable_of(around, var);
    if (known->conditions || (!known->value && !known->end) || var->lanes > 1)
        return expr_replace(ctx, index, var, unknown_like(around, var));
    if (known->value) return settled(around, expr_replace(ctx, index, var, known->value));
    const Expr *begin = settled(around, known->begin);
    if (begin->loads) begin = expr_index(ctx, 0);
    Axis axis = {var, expr_sub(ctx, settled(around, known->end), begin)};
    return index_bound(ctx, expr_replace(ctx, index, var, expr_add(ctx, begin, var)), (Axes){&axis, 1, 1},
                       BOUND_UPPER);
}

const Expr *at_least_zero(Context *ctx, const Expr *extent) {
    return index_not_negative(ctx, extent, (Axes){0}) ? extent
                                                      : expr_binary(ctx, OP_MAX, extent, expr_index(ctx, 0));
}

/* The rank is no size, and DaCe's C interface has only a huge stand-in for a size that it leaves out. */
static const Expr *without_false_sizes(Context *ctx, const Expr *expr, void *data) {
    (void)ctx;
    const Module *module = ((Surroundings *)data)->fn->module;
    if (expr->op != OP_VAR) return expr;
    const InterfaceItem *item = module->interface ? interface_parameter(module->interface, expr->name) : NULL;
    const bool is_false = (item && item->unused) || (module->ranks && expr == module_rank(module));
    return is_false ? unknown_like(data, expr) : expr;
}

static const Expr *bound_in_sizes(Surroundings *around, const Expr *extent, bool roughly) {
    Context *ctx = around->fn->module->ctx;
    const Expr *bound = settled(around, extent);
    for (const Expr *var; (var = innermost_variable(around, bound));) {
        const Expr *rough = roughly ? bound_at_zero(around, bound, var) : NULL;
        bound = rough ? rough : bound_without(around, bound, var);
        if (!bound || bound->size > extent->size + MAX_BOUND_SIZE) return NULL;
    }
    bound = expr_rewrite(&(Rewrite){.ctx = ctx, .rule = without_false_sizes, .data = around}, bound);
    return bound->loads ? index_bound(ctx, bound, (Axes){0}, BOUND_UPPER) : bound;
}

/* Where a counter starts may be too hard to follow, as in a worker's share of the rows. */
const Expr *most_in_sizes(Surroundings *around, const Expr *extent) {
    const Expr *bound = bound_in_sizes(around, extent, false);
    if (!bound) bound = bound_in_sizes(around, extent, true);
    return bound ? at_least_zero(around->fn->module->ctx, bound) : NULL;
}

const Expr *most_iterations(Surroundings *around, Axes axes) {
    Context *ctx = around->fn->module->ctx;
    const Expr *count = expr_index(ctx, 1);
    EACH (axis, axes) {
        const Expr *most = most_in_sizes(around, axis->extent);
        if (!most) return NULL;
        count = expr_mul(ctx, count, most);
    }
    return count;
}

typedef struct {
    Surroundings around;
    SurroundedVisitor *visit;
    void *data;
    bool jumps;
} Walk;

static void declare(Walk *walk, const Expr *var, Variable variable) {
    Variable *known = variable_of(&walk->around, var);
    variable.order = ++walk->around.declared;
    variable.is_set = known->is_set;
    *known = variable;
}

static void find_jump(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_JUMP;
}

static void declare_in(Walk *walk, const Stmt *stmt) {
    if (stmt->kind == STMT_LET) declare(walk, stmt->assign.var, (Variable){.value = stmt->assign.value});
    if (stmt->kind == STMT_LOOP) {
        bool jumps = false;
        if (walk->jumps) block_visit(stmt->body, find_jump, &jumps);
        declare(walk, stmt->loop.var,
                (Variable){.begin = stmt->loop.begin, .end = jumps ? NULL : stmt->loop.end});
    }
    if (stmt->kind != STMT_MAP) return;
    const Expr *zero = expr_index(walk->around.fn->module->ctx, 0);
    EACH (axis, stmt->map.axes) declare(walk, axis->var, (Variable){.begin = zero, .end = axis->extent});
}

static void walk_block(Walk *walk, Block block) {
    Surroundings *around = &walk->around;
    Stmt *kernel = around->kernel, *cores = around->cores;
    EACH (each, block) {
        Stmt *stmt = *each;
        walk->visit(around, stmt, walk->data);
        declare_in(walk, stmt);
        if (stmt->kind == STMT_KERNEL) around->kernel = stmt;
        if (stmt->kind == STMT_MAP && stmt->map.level == MAP_CORES) around->cores = stmt;
        Exprs tested = {0};
        if (stmt->kind == STMT_IF)
            expr_collect(around->fn->module->ctx, stmt->branch.condition, OP_VAR, &tested);
        EACH (var, tested) variable_of(around, *var)->conditions++;
        walk_block(walk, stmt->body);
        if (stmt->kind == STMT_IF) walk_block(walk, stmt->branch.otherwise);
        EACH (var, tested) variable_of(around, *var)->conditions--;
        around->kernel = kernel, around->cores = cores;
    }
}

static void find_sets_and_jumps(Stmt *stmt, void *data) {
    Walk *walk = data;
    find_jump(stmt, &walk->jumps);
    if (stmt->kind == STMT_SET) variable_of(&walk->around, stmt->assign.var)->is_set = true;
}

void visit_surrounded(const Function *fn, SurroundedVisitor *visit, void *data) {
    Walk walk = {.around = {.fn = fn}, .visit = visit, .data = data};
    block_visit(fn->body, find_sets_and_jumps, &walk);
    walk_block(&walk, fn->body);
}
