/* The rules of names, tensors and expressions, which hold at both levels. */
#include "ir/verify/checker.h"

#include "base/text.h"

static bool in_graph(const Checker *checker) {
    return checker->fn->level == LEVEL_GRAPH;
}

void check_name(Checker *checker, const char *name) {
    if (!name || !is_ir_name(name)) REJECT(checker, "the name '%s' is not an identifier", name ? name : "");
}

static Name *claim(Checker *checker, const char *name, NameKind kind) {
    static const char *const kinds[] = {[NAME_SIZE] = "a size",
                                        [NAME_RANK] = "this rank",
                                        [NAME_TENSOR] = "a tensor",
                                        [NAME_AXIS] = "an axis or a counter",
                                        [NAME_VARIABLE] = "a variable"};
    Name *use = RECORD(checker->ctx, &checker->names, name, Name);
    if (use->kind == NAME_FREE) check_name(checker, name);
    if (use->kind != NAME_FREE && (use->kind != kind || use->var || kind == NAME_TENSOR))
        REJECT(checker, "'%s' is already the name of %s", name, kinds[use->kind]);
    use->kind = kind;
    return use;
}

void declare(Checker *checker, const Expr *var, NameKind kind) {
    if (var->op != OP_VAR) REJECT(checker, "%s is not a variable", expr_text(checker->ctx, var));
    if (kind != NAME_VARIABLE && (var->type != TYPE_INDEX || var->lanes != 1))
        REJECT(checker, "'%s' must be an index, not %s", var->name, value_type_text(checker->ctx, var));
    if (var->lanes < 1 || var->lanes > MAX_LANES)
        REJECT(checker, "'%s' has %d lanes, but the most is %d", var->name, var->lanes, MAX_LANES);
    Name *use = claim(checker, var->name, kind);
    *use = (Name){.kind = kind, .var = var, .maps = checker->maps};
    PUSH(checker->ctx, checker->scope, use);
}

void declare_axes(Checker *checker, Axes axes, Reach reach) {
    EACH (axis, axes) check_scalar(checker, axis->extent, TYPE_INDEX, reach, "an extent");
    EACH (axis, axes) declare(checker, axis->var, NAME_AXIS);
}

void leave_scope(Checker *checker, int outer_count) {
    while (checker->scope.count > outer_count) checker->scope.at[--checker->scope.count]->var = NULL;
}

const Name *check_variable(Checker *checker, const Expr *var) {
    if (var->op != OP_VAR) REJECT(checker, "%s is not a variable", expr_text(checker->ctx, var));
    const Name *use = table_get(&checker->names, var->name);
    if (!use || !use->var) REJECT(checker, "'%s' is not in scope here", var->name);
    if (use->var != var)
        REJECT(checker, "'%s' is declared as %s, but used as %s", var->name,
               value_type_text(checker->ctx, use->var), value_type_text(checker->ctx, var));
    return use;
}

const char *tensor_text(Checker *checker, const Tensor *tensor) {
    return format(checker->ctx, "'%s' (%s)", tensor->name, tensor_type_text(checker->ctx, tensor));
}

static void check_declaration(Checker *checker, const Tensor *tensor) {
    const bool temporary = tensor->role == ROLE_TEMPORARY;
    if (!table_add(checker->ctx, checker->owners, tensor))
        REJECT(checker, "'%s' belongs to another function", tensor->name);
    claim(checker, tensor->name, NAME_TENSOR);
    if (tensor->type == TYPE_AUTO && (in_graph(checker) || tensor->role == ROLE_INPUT))
        REJECT(checker, "'%s' cannot be of type auto: only what a plan computes can", tensor->name);
    if (tensor->type == TYPE_INDEX && !temporary)
        REJECT(checker, "argument '%s' cannot be of type index", tensor->name);
    if (tensor->scope != SCOPE_GLOBAL && (in_graph(checker) || !temporary))
        REJECT(checker, "'%s' must be global: only a plan's temporaries have another scope", tensor->name);
    if (tensor->saved && temporary) REJECT(checker, "'%s' is saved, but is not an argument", tensor->name);
    if (tensor->inout && (tensor->role != ROLE_INPUT || tensor->saved))
        REJECT(checker, "'%s' cannot be inout: only an input that is not saved can", tensor->name);
    if (!tensor->update == (tensor->inout && in_graph(checker)))
        REJECT(checker, "'%s' %s update: an inout argument of a graph has one, and nothing else",
               tensor->name, tensor->update ? "has an" : "has no");
    if (tensor->replicated && temporary)
        REJECT(checker, "'%s' is marked as replicated, but is not an argument", tensor->name);
    if (tensor->created && (in_graph(checker) || !temporary))
        REJECT(checker, "'%s' cannot be created: only a plan's temporaries can", tensor->name);
    for (int at = 0; at < tensor->rank && !tensor->created; at++) {
        check_scalar(checker, tensor->shape[at], TYPE_INDEX, temporary ? REACH_THREADS : REACH_SIZES,
                     "a shape");
        if (expr_integer_or(tensor->shape[at], 0) < 0)
            REJECT(checker, "%s has a negative size", tensor_text(checker, tensor));
    }
}

TensorState *tensor_state(Checker *checker, const Tensor *tensor) {
    TensorState *state = RECORD(checker->ctx, &checker->tensors, tensor, TensorState);
    if (state->known) return state;
    const Pos use = checker->pos;
    if (tensor->pos.source) checker->pos = tensor->pos;
    state->known = true;
    check_declaration(checker, tensor);
    checker->pos = use;
    return state;
}

/* The arguments are known before anything is used. */
static TensorState *own_tensor(Checker *checker, const Tensor *tensor) {
    if (tensor->role != ROLE_TEMPORARY && !table_get(&checker->tensors, tensor))
        REJECT(checker, "'%s' is not an argument of this function", tensor->name);
    return tensor_state(checker, tensor);
}

TensorState *writable_tensor(Checker *checker, const Tensor *tensor) {
    if (tensor->role == ROLE_INPUT && (!tensor->inout || in_graph(checker)))
        REJECT(checker, "input '%s' cannot be written%s", tensor->name,
               tensor->inout ? " in a graph: its update is" : "");
    return own_tensor(checker, tensor);
}

TensorState *use_tensor(Checker *checker, const Tensor *tensor) {
    TensorState *state = own_tensor(checker, tensor);
    if (in_graph(checker) && !state->visible)
        REJECT(checker,
               state->written ? "'%s' is read outside its loop" : "'%s' is read before it is defined",
               tensor->name);
    if (tensor->created && !state->creation.var)
        REJECT(checker, "'%s' is used where it has not been created", tensor->name);
    if (state->allocated && !state->lives)
        REJECT(checker, "'%s' is used outside the block that allocates it", tensor->name);
    state->used_without_allocate |= !state->lives;
    return state;
}

/* One expression. A part that it uses twice is checked once. */
typedef struct {
    Checker *checker;
    int number;
    Reach reach;
    const char *what;
} Walk;

static _Noreturn void reject_reach(const Walk *walk, const char *name) {
    static const char *const limits[] = {[REACH_SIZES] = "sizes",
                                         [REACH_THREADS] = "sizes",
                                         [REACH_VARIABLES] = "sizes and counters",
                                         [REACH_SCALARS] = "sizes and tensors of rank 0",
                                         [REACH_BEFORE_MAP] =
                                             "the map's axes and what is known before the map"};
    REJECT(walk->checker, "%s may use only %s, not '%s'", walk->what, limits[walk->reach], name);
}

static void walk_variable(const Walk *walk, const Expr *var) {
    Checker *checker = walk->checker;
    const Name *use = check_variable(checker, var);
    const bool beyond =
        walk->reach <= REACH_THREADS
            ? use->kind != NAME_SIZE
            : walk->reach == REACH_BEFORE_MAP && use->kind == NAME_VARIABLE && use->maps == checker->maps;
    if (beyond || (walk->reach == REACH_SIZES && var == module_threads(checker->fn->module)))
        reject_reach(walk, var->name);
}

static void check_subscripts(Checker *checker, const Expr *load) {
    const Tensor *tensor = load->tensor;
    if (load->count != tensor->rank && (in_graph(checker) || load->count != 1))
        REJECT(checker, "%s needs %d subscripts, not %d", tensor_text(checker, tensor), tensor->rank,
               load->count);
    if (load->type != tensor->type)
        REJECT(checker, "%s is accessed as %s", tensor_text(checker, tensor), dtype_name(load->type));
    for (int at = 0; at < load->count; at++) {
        const Expr *subscript = load->args[at];
        if (subscript->type != TYPE_INDEX && subscript->type != TYPE_AUTO)
            REJECT(checker, "a subscript of '%s' must be an index, not %s", tensor->name,
                   dtype_name(subscript->type));
        if (subscript->lanes != 1 && subscript->lanes != load->lanes)
            REJECT(checker, "the subscripts of '%s' have %d and %d lanes", tensor->name, subscript->lanes,
                   load->lanes);
    }
}

static void walk_expr(const Walk *walk, const Expr *expr) {
    Checker *checker = walk->checker;
    if (expr->lanes > 1 && in_graph(checker)) REJECT(checker, "a graph cannot have vectors");
    if (expr->lanes > 1 && walk->reach <= REACH_THREADS) reject_reach(walk, "lane");
    if (expr->op == OP_VAR) walk_variable(walk, expr);
    if (expr->count) {
        int *seen_by = RECORD(checker->ctx, &checker->seen, expr, int);
        if (*seen_by == walk->number) return;
        *seen_by = walk->number;
    }
    if (expr->op == OP_LOAD) {
        if (walk->reach < REACH_SCALARS || (walk->reach == REACH_SCALARS && expr->tensor->rank))
            reject_reach(walk, expr->tensor->name);
        use_tensor(checker, expr->tensor);
        check_subscripts(checker, expr);
    }
    if (checker->masked && op_info(expr->op)->class == CLASS_ACROSS)
        REJECT(checker, "%s cannot stand in a masked block", op_info(expr->op)->name);
    for (int at = 0; at < expr->count; at++) walk_expr(walk, expr->args[at]);
}

void check_expr(Checker *checker, const Expr *expr, Reach reach, const char *what) {
    if (!expr) REJECT(checker, "%s is missing", what);
    walk_expr(&(Walk){checker, ++checker->walks, reach, what}, expr);
}

void check_scalar(Checker *checker, const Expr *expr, DType type, Reach reach, const char *what) {
    check_expr(checker, expr, reach, what);
    if ((expr->type != type && expr->type != TYPE_AUTO && type != TYPE_AUTO) || expr->lanes != 1)
        REJECT(checker, "%s must be %s, not %s", what,
               type == TYPE_AUTO ? "a scalar" : format(checker->ctx, "of type %s", dtype_name(type)),
               value_type_text(checker->ctx, expr));
}

void check_place(Checker *checker, const Expr *place, Reach reach) {
    if (place->op != OP_LOAD)
        REJECT(checker, "%s is not an element of a tensor", expr_text(checker->ctx, place));
    for (int at = 0; at < place->count; at++) check_expr(checker, place->args[at], reach, "this place");
    check_subscripts(checker, place);
}

void check_reducer(Checker *checker, Op reducer) {
    if (!op_is_reducer(reducer))
        REJECT(checker, "%s is not a reducer: those are add, mul, min and max", op_info(reducer)->name);
}

void check_guard(Checker *checker, const Check *check, Reach reach) {
    const bool wide = check->detail && check->detail->type == TYPE_I64;
    check_scalar(checker, check->condition, TYPE_BOOL, reach, "a check's condition");
    check_scalar(checker, check->detail, wide ? TYPE_I64 : TYPE_INDEX, reach, "a check's detail");
    if (!check->message) REJECT(checker, "a check's message is missing");
}
