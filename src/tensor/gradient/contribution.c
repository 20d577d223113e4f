/* From the adjoint of a load to a part of its tensor's gradient: a sum over the node's axes, with the
 * load's subscripts as its place. Products are regrouped so that each factor is paid for as rarely as
 * the axes allow. */
#include "tensor/gradient/gradient.h"

/* Two expressions whose product is the adjoint. Only the second uses the axes in question. */
typedef struct {
    const Expr *fixed, *varying;
} Factors;

/* Only the adjoint's own chain is taken apart at a division. The quotients that forward computes stay
 * whole, as their divisors may overflow when they meet the adjoint's. */
static Factors factor_out(Context *ctx, const Expr *product, Axes axes, bool on_chain) {
    const Expr *one = expr_number(ctx, product->type, 1);
    if (!expr_uses_axes(product, axes)) return (Factors){product, one};
    if (product->op != OP_MUL && product->op != OP_NEG && !(product->op == OP_DIV && on_chain))
        return (Factors){one, product};
    const Factors left = factor_out(ctx, product->args[0], axes, on_chain);
    if (product->op == OP_NEG) return (Factors){expr_unary(ctx, OP_NEG, left.fixed), left.varying};
    const Expr *operand = product->args[1];
    if (product->op == OP_DIV)
        return expr_uses_axes(operand, axes)
                   ? (Factors){left.fixed, expr_binary(ctx, OP_DIV, left.varying, operand)}
                   : (Factors){expr_binary(ctx, OP_DIV, left.fixed, operand), left.varying};
    const Factors right = factor_out(ctx, operand, axes, false);
    return (Factors){expr_mul(ctx, left.fixed, right.fixed), expr_mul(ctx, left.varying, right.varying)};
}

static bool is_load(const Expr *expr) {
    return expr->op == OP_LOAD || (expr->op == OP_CAST && expr->args[0]->op == OP_LOAD);
}

static bool is_contraction(const Expr *value) {
    return value->op == OP_MUL && is_load(value->args[0]) && is_load(value->args[1]);
}

/* The axis that runs along memory in the access that has the most axes; none if no access has one. */
static Axes innermost_axis(Context *ctx, const Expr *place, const Expr *value, Axes axes) {
    Exprs accesses = {0};
    PUSH(ctx, accesses, place);
    expr_collect(ctx, value, OP_LOAD, &accesses);
    Axes most = {0};
    EACH (access, accesses) {
        const Axes its_axes = place_axes(ctx, *access, axes).kept;
        if (its_axes.count > most.count) most = its_axes;
    }
    return most.count ? (Axes){&LAST(most), 1, 1} : most;
}

static const Expr *grouped_by_row(Context *ctx, const Expr *place, const Expr *value, Axes axes) {
    if (is_contraction(value)) return value;
    const Factors factors = factor_out(ctx, value, innermost_axis(ctx, place, value, axes), true);
    if (factors.varying->op == OP_DIV && expr_equals(factors.varying->args[0], 1))
        return expr_binary(ctx, OP_DIV, factors.fixed, factors.varying->args[1]);
    return expr_mul(ctx, factors.fixed, factors.varying);
}

/* Adds a node that sums the adjoint into a new tensor like the load's, and gives its place. */
static const Expr *add_sum(Sweep *sweep, Pos pos, const Expr *load, PlaceAxes split, Adjoint adjoint) {
    Context *ctx = sweep->ctx;
    Axes axes = {0};
    EACH (axis, split.kept) PUSH(ctx, axes, *axis);
    EACH (axis, split.reduced) PUSH(ctx, axes, *axis);
    const Expr *place = same_element(ctx, gradient_tensor(sweep, load->tensor), load);
    const Op reducer = !split.reduced.count && place_is_plain(place, axes) ? OP_NONE : OP_ADD;
    adjoint.value = grouped_by_row(ctx, place, adjoint.value, axes);
    PUSH(ctx, sweep->nodes, node_compute(ctx, pos, axes, place, reducer, adjoint_masked(ctx, adjoint)));
    return place;
}

static const Expr *iteration_count(Context *ctx, DType type, Axes axes) {
    const Expr *count = expr_number(ctx, type, 1);
    EACH (axis, axes) count = expr_mul(ctx, count, expr_cast(ctx, type, axis->extent));
    return count;
}

static const Expr *none_empty(Context *ctx, Axes axes) {
    const Expr *condition = expr_number(ctx, TYPE_BOOL, 1);
    EACH (axis, axes)
        condition =
            expr_binary(ctx, OP_AND, condition, expr_binary(ctx, OP_LT, expr_index(ctx, 0), axis->extent));
    return condition;
}

/* Sums only the factors that vary along the reduced axes, and leaves the rest as the adjoint of a
 * pointwise node. An empty sum must stay 0 even if they are infinite, as a mean's 1 / 0 is. */
static bool sum_varying_factors(Sweep *sweep, Pos pos, const Expr *load, PlaceAxes split, Adjoint *adjoint) {
    Context *ctx = sweep->ctx;
    if (!split.reduced.count || !place_is_plain(load, split.kept) || is_contraction(adjoint->value) ||
        expr_uses_axes(adjoint->mask, split.reduced))
        return false;
    const Factors factors = factor_out(ctx, adjoint->value, split.reduced, true);
    if (expr_equals(factors.fixed, 1)) return false;
    const Expr *not_empty = none_empty(ctx, split.reduced);
    if (!expr_equals(not_empty, 1) &&
        !(loads_in_range(ctx, factors.fixed, split.kept) && loads_in_range(ctx, adjoint->mask, split.kept)))
        return false;
    const Expr *sum = expr_equals(factors.varying, 1)
                          ? iteration_count(ctx, factors.varying->type, split.reduced)
                          : add_sum(sweep, pos, load, split, adjoint_everywhere(ctx, factors.varying));
    *adjoint =
        (Adjoint){expr_binary(ctx, OP_AND, adjoint->mask, not_empty), expr_mul(ctx, factors.fixed, sum)};
    return true;
}

void contribute(Sweep *sweep, Pos pos, Axes axes, const Expr *load, Adjoint adjoint) {
    PlaceAxes split = place_axes(sweep->ctx, load, axes);
    load = through_window(sweep, load, split);
    if (sum_varying_factors(sweep, pos, load, split, &adjoint)) split.reduced = (Axes){0};
    add_gradient_part(sweep, load->tensor, add_sum(sweep, pos, load, split, adjoint)->tensor);
}
