/* Differentiating one compute node: first its reducer, then its value from the top down to the loads.
 * A part that occurs twice in the value is visited once, with the sum of its adjoints. */
#include "base/text.h"
#include "tensor/gradient/gradient.h"

/* An adjoint gets a node of its own if it is larger than this, or if several loads would each pay this. */
enum { MAX_ADJOINT_SIZE = 256, SHARED_ADJOINT_COST = 16 };

typedef struct {
    const Expr *load; /* an active load in it; NULL if no gradient needs to enter */
    bool several_loads;
    Adjoint adjoint; /* zeroed until one arrives */
} Part;

typedef struct {
    Sweep *sweep;
    Context *ctx;
    const Node *node;
    Table parts;
    Exprs order; /* the parts with an active load, operands before their users */
} Derivation;

static Part *find_parts(Derivation *derivation, const Expr *expr) {
    Part *part = table_get(&derivation->parts, expr);
    if (part) return part;
    part = RECORD(derivation->ctx, &derivation->parts, expr, Part);
    if (!passes_gradient(expr)) return part;
    if (expr->op == OP_LOAD && table_get(derivation->sweep->active, expr->tensor)) part->load = expr;
    for (int at = 0; at < expr->count; at++) {
        const Part *operand = find_parts(derivation, expr->args[at]);
        if (!operand->load) continue;
        part->several_loads |= operand->several_loads || (part->load && part->load != operand->load);
        part->load = operand->load;
    }
    if (part->load) PUSH(derivation->ctx, derivation->order, expr);
    return part;
}

static Adjoint adjoint_sum(Context *ctx, Adjoint a, Adjoint b) {
    if (a.mask != b.mask)
        return (Adjoint){expr_binary(ctx, OP_OR, a.mask, b.mask),
                         expr_add(ctx, adjoint_masked(ctx, a), adjoint_masked(ctx, b))};
    if (a.value == b.value)
        return (Adjoint){a.mask, expr_mul(ctx, a.value, expr_number(ctx, a.value->type, 2))};
    return (Adjoint){a.mask, expr_add(ctx, a.value, b.value)};
}

static void add_adjoint(Context *ctx, Part *part, Adjoint adjoint) {
    if (expr_equals(adjoint.mask, 0)) return;
    part->adjoint = part->adjoint.value ? adjoint_sum(ctx, part->adjoint, adjoint) : adjoint;
}

static const char *derived_name(const Derivation *derivation, const char *suffix) {
    return format(derivation->ctx, "%s_%s", computed_tensor(derivation->node)->name, suffix);
}

/* Adds another reduction with the node's own axes and subscripts, and gives its place. */
static const Expr *reduce_alike(Derivation *derivation, const char *suffix, Op reducer, const Expr *value) {
    Context *ctx = derivation->ctx;
    const Node *node = derivation->node;
    const Tensor *model = computed_tensor(node);
    Tensor *tensor = tensor_new(derivation->sweep->fn, derived_name(derivation, suffix), ROLE_TEMPORARY,
                                value->type, model->shape, model->rank, node->pos);
    const Expr *place = same_element(ctx, tensor, node->compute.place);
    PUSH(ctx, derivation->sweep->nodes,
         node_compute(ctx, node->pos, node->compute.axes, place, reducer, value));
    return place;
}

/* Ties share the gradient evenly. The extreme is found anew even where forward's is saved: the two
 * functions may round the value differently, and then nothing would equal it. */
static Adjoint through_extreme(Derivation *derivation, const Expr *value, const Expr *gradient) {
    Context *ctx = derivation->ctx;
    const Expr *extreme = reduce_alike(derivation, "extreme", derivation->node->compute.reducer, value);
    const Expr *chosen = expr_binary(ctx, OP_EQ, value, extreme);
    const Expr *ties = reduce_alike(derivation, "ties", OP_ADD, expr_cast(ctx, value->type, chosen));
    return (Adjoint){chosen, expr_binary(ctx, OP_DIV, gradient, ties)};
}

/* A factor's derivative is the product of the others, which is 0 if one of those is. */
static Adjoint through_product(Derivation *derivation, const Expr *value, const Expr *gradient) {
    Context *ctx = derivation->ctx;
    const Expr *is_zero = expr_binary(ctx, OP_EQ, value, expr_number(ctx, value->type, 0));
    const Expr *own_zeros = expr_cast(ctx, value->type, is_zero);
    const Expr *nonzero = expr_select(ctx, is_zero, expr_number(ctx, value->type, 1), value);
    const Expr *zeros = reduce_alike(derivation, "zeros", OP_ADD, own_zeros);
    const Expr *product = reduce_alike(derivation, "nonzero", OP_MUL, nonzero);
    return (Adjoint){expr_binary(ctx, OP_EQ, zeros, own_zeros),
                     expr_mul(ctx, gradient, expr_binary(ctx, OP_DIV, product, nonzero))};
}

static Adjoint through_reducer(Derivation *derivation, Tensor *gradient) {
    Context *ctx = derivation->ctx;
    const Node *node = derivation->node;
    const DType type = dtype_computed(node->compute.value->type);
    const Expr *value = expr_cast(ctx, type, node->compute.value);
    const Expr *arriving = expr_cast(ctx, type, same_element(ctx, gradient, node->compute.place));
    switch (node->compute.reducer) {
    case OP_MIN:
    case OP_MAX: return through_extreme(derivation, value, arriving);
    case OP_MUL: return through_product(derivation, value, arriving);
    default: return adjoint_everywhere(ctx, arriving);
    }
}

static bool separates_all(Context *ctx, const Expr *load, Axes wanted, Axes axes) {
    EACH (axis, wanted)
        if (!place_separates(ctx, load, axes, axis->var)) return false;
    return true;
}

/* A load or place of the node whose tensor has an element for each iteration of the wanted axes. */
static const Expr *access_as_large(Derivation *derivation, Axes wanted) {
    Exprs accesses = {0};
    PUSH(derivation->ctx, accesses, derivation->node->compute.place);
    expr_collect(derivation->ctx, derivation->node->compute.value, OP_LOAD, &accesses);
    EACH (access, accesses)
        if (separates_all(derivation->ctx, *access, wanted, derivation->node->compute.axes)) return *access;
    return NULL;
}

/* A load that stands for the value; or the value, if it would need a tensor larger than any here. */
static const Expr *stored_if_small(Derivation *derivation, const Expr *value) {
    Context *ctx = derivation->ctx;
    const Node *node = derivation->node;
    Axes used = {0}, others = {0};
    EACH (axis, node->compute.axes) {
        Axes *kind = expr_contains(value, axis->var) ? &used : &others;
        PUSH(ctx, *kind, *axis);
    }
    const Expr *model = access_as_large(derivation, used);
    if (!model || used.count > MAX_USER_RANK ||
        !(axes_never_empty(others) || loads_in_range(ctx, value, used)))
        return value;
    const Axes axes = place_axes(ctx, model, used).kept;
    const Expr *place =
        place_over(derivation->sweep->fn, derived_name(derivation, "adjoint"), value->type, axes, node->pos);
    PUSH(ctx, derivation->sweep->nodes, node_compute(ctx, node->pos, axes, place, OP_NONE, value));
    return place;
}

static bool forks(const Derivation *derivation, const Expr *expr) {
    int active = 0;
    for (int at = 0; at < expr->count; at++)
        active += ((const Part *)table_get(&derivation->parts, expr->args[at]))->load != NULL;
    return active > 1;
}

static void pass_to_operands(Derivation *derivation, const Expr *expr, const Part *part) {
    const Node *node = derivation->node;
    Adjoint adjoint = part->adjoint;
    if (adjoint.value->size > MAX_ADJOINT_SIZE ||
        (part->several_loads && forks(derivation, expr) && expr_cost(adjoint.value) >= SHARED_ADJOINT_COST))
        adjoint.value = stored_if_small(derivation, adjoint.value);
    if (adjoint.mask->size > MAX_ADJOINT_SIZE) adjoint.mask = stored_if_small(derivation, adjoint.mask);
    const bool is_stored = expr == node->compute.value && node->compute.reducer == OP_NONE &&
                           !dtype_is_narrow_float(node->compute.place->type);
    for (int at = 0; at < expr->count; at++) {
        Part *operand = table_get(&derivation->parts, expr->args[at]);
        if (!operand->load) continue;
        add_adjoint(
            derivation->ctx, operand,
            operand_adjoint(derivation->ctx, expr, is_stored ? node->compute.place : expr, at, adjoint));
    }
}

void differentiate_compute(Sweep *sweep, const Node *node, Tensor *gradient) {
    Derivation derivation = {.sweep = sweep, .ctx = sweep->ctx, .node = node};
    Part *whole = find_parts(&derivation, node->compute.value);
    add_adjoint(sweep->ctx, whole, through_reducer(&derivation, gradient));
    for (int at = derivation.order.count - 1; at >= 0; at--) {
        const Expr *expr = derivation.order.at[at];
        const Part *part = table_get(&derivation.parts, expr);
        if (!part->adjoint.value) continue;
        if (expr->op == OP_LOAD)
            contribute(sweep, node->pos, node->compute.axes, expr, part->adjoint);
        else
            pass_to_operands(&derivation, expr, part);
    }
}
