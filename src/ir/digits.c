/* Exact division of sums of products, term by term. */
#include "ir/digits.h"

/* The product without that factor; NULL if it has no such factor. */
static const Expr *without_factor(Context *ctx, const Expr *product, const Expr *factor) {
    if (product == factor) return expr_index(ctx, 1);
    if (factor->op == OP_MUL) {
        const Expr *rest = without_factor(ctx, product, factor->args[1]);
        return rest ? without_factor(ctx, rest, factor->args[0]) : NULL;
    }
    for (int side = 0; side < 2 && product->op == OP_MUL; side++) {
        const Expr *rest = without_factor(ctx, product->args[side], factor);
        if (rest) return expr_mul(ctx, rest, product->args[!side]);
    }
    return NULL;
}

/* A divisor as one positive term, whose atom is NULL for a constant. Any other has the factor 0. */
static Term single_term(Context *ctx, const Expr *divisor) {
    const Linear sum = linear_of(ctx, divisor);
    const Term term = sum.terms.count ? sum.terms.at[0] : (Term){NULL, sum.constant};
    return sum.terms.count + (sum.constant != 0) == 1 && term.factor > 0 ? term : (Term){0};
}

/* Puts the multiples of the divisor into the high digit, and all else into the low one. */
static TwoDigits take_multiples(Context *ctx, const Expr *index, const Expr *divisor) {
    const Term by = single_term(ctx, divisor);
    const Linear sum = linear_of(ctx, index);
    if (!by.factor) return (TwoDigits){expr_index(ctx, 0), index};
    const Expr *high =
        by.atom ? expr_index(ctx, 0) : expr_binary(ctx, OP_FLOORDIV, expr_index(ctx, sum.constant), divisor);
    EACH (term, sum.terms) {
        const Expr *rest = by.atom ? without_factor(ctx, term->atom, by.atom) : term->atom;
        if (rest && term->factor % by.factor == 0)
            high = expr_add(ctx, high, expr_times(ctx, rest, term->factor / by.factor));
    }
    return (TwoDigits){high, expr_sub(ctx, index, expr_mul(ctx, high, divisor))};
}

const Expr *index_exact_quotient(Context *ctx, const Expr *index, const Expr *divisor) {
    const TwoDigits digits = take_multiples(ctx, index, divisor);
    return expr_equals(digits.low, 0) ? digits.high : NULL;
}

TwoDigits index_digits(Context *ctx, const Expr *index, const Expr *divisor, Axes axes) {
    if (index_within(ctx, index, divisor, axes)) return (TwoDigits){expr_index(ctx, 0), index};
    const TwoDigits digits = take_multiples(ctx, index, divisor);
    return digits.low != index && index_within(ctx, digits.low, divisor, axes) ? digits : (TwoDigits){0};
}

const Expr *index_of_digits(Context *ctx, TwoDigits digits, const Expr *base) {
    if (digits.low->op == OP_MOD && digits.low->args[1] == base) {
        const Expr *whole = digits.low->args[0], *quotient = expr_binary(ctx, OP_FLOORDIV, whole, base);
        if (whole->op == OP_FLOORDIV && expr_integer_or(whole->args[1], 0) > 0 &&
            !expr_contains(digits.high, quotient))
            quotient = expr_binary(ctx, OP_FLOORDIV, whole->args[0], expr_mul(ctx, whole->args[1], base));
        if (expr_contains(digits.high, quotient))
            digits = (TwoDigits){expr_sub(ctx, digits.high, quotient), whole};
    }
    return expr_add(ctx, expr_mul(ctx, digits.high, base), digits.low);
}
