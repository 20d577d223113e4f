/* What the ranges of the axes imply about index expressions (declared in linear.h). */
#include "ir/digits.h"
#include "ir/function.h"

/* Proofs branch at each minimum and maximum; past this depth they give up. */
enum { MAX_PROOF_DEPTH = 6 };

static BoundSide opposite(BoundSide side) {
    return side == BOUND_LOWER ? BOUND_UPPER : BOUND_LOWER;
}

static bool varies(const Expr *index, Axes axes) {
    if (index->loads || index->lanes > 1) return true;
    EACH (axis, axes)
        if (expr_contains(index, axis->var)) return true;
    return false;
}

/* One known operand is enough to bound a minimum from above, or a maximum from below. */
static const Expr *extreme_bound(Context *ctx, const Expr *atom, Axes axes, BoundSide side) {
    const Expr *a = index_bound(ctx, atom->args[0], axes, side),
               *b = index_bound(ctx, atom->args[1], axes, side);
    if (a && b) return expr_binary(ctx, atom->op, a, b);
    return (atom->op == OP_MIN) == (side == BOUND_UPPER) ? (a ? a : b) : NULL;
}

/* With a run-time divisor, only this shows that (B * T - 1) // T is below B. */
static const Expr *quotient_bound(Context *ctx, const Expr *bound, const Expr *divisor, Axes axes) {
    const Expr *next = index_exact_quotient(ctx, expr_plus(ctx, bound, 1), divisor);
    if (next && index_not_negative(ctx, expr_plus(ctx, divisor, -1), axes)) return expr_plus(ctx, next, -1);
    return expr_binary(ctx, OP_FLOORDIV, bound, divisor);
}

static const Expr *atom_bound(Context *ctx, const Expr *atom, Axes axes, BoundSide side) {
    if (!varies(atom, axes)) return atom;
    const bool upper = side == BOUND_UPPER;
    const Expr *a = NULL, *b = NULL;
    switch (atom->op) {
    case OP_VAR:
        if (axes_find(axes, atom) < 0) return NULL;
        return upper ? expr_plus(ctx, axes.at[axes_find(axes, atom)].extent, -1) : expr_index(ctx, 0);
    case OP_LANE: return expr_index(ctx, upper ? atom->lanes - 1 : 0);
    case OP_MIN:
    case OP_MAX: return extreme_bound(ctx, atom, axes, side);
    case OP_SELECT:
        a = index_bound(ctx, atom->args[1], axes, side), b = index_bound(ctx, atom->args[2], axes, side);
        return a && b ? expr_binary(ctx, upper ? OP_MAX : OP_MIN, a, b) : NULL;
    case OP_MUL:
        if (!index_not_negative(ctx, atom->args[0], axes) || !index_not_negative(ctx, atom->args[1], axes))
            return NULL;
        a = index_bound(ctx, atom->args[0], axes, side), b = index_bound(ctx, atom->args[1], axes, side);
        return a && b ? expr_mul(ctx, a, b) : NULL;
    case OP_FLOORDIV:
        if (varies(atom->args[1], axes) || !index_not_negative(ctx, atom->args[1], axes)) return NULL;
        a = index_bound(ctx, atom->args[0], axes, side);
        return a ? quotient_bound(ctx, a, atom->args[1], axes) : NULL;
    case OP_MOD:
        if (varies(atom->args[1], axes) || !index_not_negative(ctx, atom->args[1], axes)) return NULL;
        if (!upper) return expr_index(ctx, 0);
        a = expr_plus(ctx, atom->args[1], -1); /* but a remainder by zero is 0 */
        return index_not_negative(ctx, a, axes) ? a : expr_binary(ctx, OP_MAX, a, expr_index(ctx, 0));
    default: return NULL;
    }
}

const Expr *index_bound(Context *ctx, const Expr *index, Axes axes, BoundSide side) {
    Linear linear = linear_of(ctx, index);
    const Expr *total = expr_index(ctx, linear.constant);
    EACH (term, linear.terms) {
        const Expr *bound = atom_bound(ctx, term->atom, axes, term->factor < 0 ? opposite(side) : side);
        if (!bound) return NULL;
        total = expr_add(ctx, total, expr_times(ctx, bound, term->factor));
    }
    return total;
}

static bool sizes_not_negative(Context *ctx, const Expr *sum, Axes axes, int depth);

static bool atom_not_negative(Context *ctx, const Expr *atom, Axes axes, int depth) {
    if (atom->op == OP_VAR) return true;
    if (atom->op != OP_MUL && atom->op != OP_FLOORDIV && atom->op != OP_MOD) return false;
    return (atom->op == OP_MOD || sizes_not_negative(ctx, atom->args[0], axes, depth + 1)) &&
           sizes_not_negative(ctx, atom->args[1], axes, depth + 1);
}

static bool plainly_not_negative(Context *ctx, const Expr *sum, Axes axes, int depth) {
    Linear linear = linear_of(ctx, sum);
    EACH (term, linear.terms)
        if (term->factor < 0 || !atom_not_negative(ctx, term->atom, axes, depth)) return false;
    return linear.constant >= 0;
}

static const Expr *with_term_replaced(Context *ctx, const Expr *sum, Term term, const Expr *by) {
    return expr_add(ctx, sum, expr_times(ctx, expr_sub(ctx, by, term.atom), term.factor));
}

/* Replaces one awkward atom by the cases that it stands for. */
static bool not_negative_by_cases(Context *ctx, const Expr *sum, Term term, Axes axes, int depth) {
    const Expr *atom = term.atom;
    if (atom->op == OP_MIN || atom->op == OP_MAX) {
        bool first =
            sizes_not_negative(ctx, with_term_replaced(ctx, sum, term, atom->args[0]), axes, depth + 1);
        bool either_will_do = (atom->op == OP_MAX) == (term.factor > 0);
        if (first == either_will_do) return first;
        return sizes_not_negative(ctx, with_term_replaced(ctx, sum, term, atom->args[1]), axes, depth + 1);
    }
    /* d * (a // d) lies between a - (d - 1) and a; and an integer above -1 is not negative. */
    const int64_t divisor = atom->args[1]->value.integer;
    const Expr *rest = expr_sub(ctx, sum, expr_times(ctx, atom, term.factor));
    const Expr *scaled = term.factor < 0 ? atom->args[0] : expr_plus(ctx, atom->args[0], 1 - divisor);
    scaled = expr_add(ctx, expr_times(ctx, rest, divisor), expr_times(ctx, scaled, term.factor));
    return sizes_not_negative(ctx, expr_plus(ctx, scaled, divisor - 1), axes, depth + 1);
}

static bool has_cases(Term term) {
    const Expr *atom = term.atom;
    if (atom->op == OP_MIN || atom->op == OP_MAX) return true;
    return atom->op == OP_FLOORDIV && expr_integer_or(atom->args[1], 0) > 0 &&
           atom->args[1]->value.integer < 1 << 20;
}

/* The extent is at least 1, and so is each product of sizes in it: any of them, less 1, may be taken away. */
static bool covered_by_extent(Context *ctx, const Expr *sum, const Expr *extent, int depth) {
    if (expr_is_const(extent)) return false;
    if (plainly_not_negative(ctx, expr_sub(ctx, sum, expr_plus(ctx, extent, -1)), (Axes){0}, depth))
        return true;
    if (extent->op != OP_MUL || !plainly_not_negative(ctx, extent, (Axes){0}, depth)) return false;
    return covered_by_extent(ctx, sum, extent->args[0], depth) ||
           covered_by_extent(ctx, sum, extent->args[1], depth);
}

static bool sizes_not_negative(Context *ctx, const Expr *sum, Axes axes, int depth) {
    if (expr_is_const(sum)) return sum->value.integer >= 0;
    if (depth > MAX_PROOF_DEPTH) return false;
    if (plainly_not_negative(ctx, sum, axes, depth)) return true;
    EACH (axis, axes)
        if (covered_by_extent(ctx, sum, axis->extent, depth)) return true;
    Linear linear = linear_of(ctx, sum);
    EACH (term, linear.terms)
        if (has_cases(*term)) return not_negative_by_cases(ctx, sum, *term, axes, depth);
    return false;
}

bool index_not_negative(Context *ctx, const Expr *index, Axes axes) {
    const Expr *lowest = index_bound(ctx, index, axes, BOUND_LOWER);
    return lowest && sizes_not_negative(ctx, lowest, axes, 0);
}

static bool index_at_most(Context *ctx, const Expr *a, const Expr *b, int64_t margin, Axes axes) {
    return index_not_negative(ctx, expr_plus(ctx, expr_sub(ctx, b, a), -margin), axes);
}

bool index_within(Context *ctx, const Expr *index, const Expr *extent, Axes axes) {
    return index_not_negative(ctx, index, axes) && index_at_most(ctx, index, extent, 1, axes);
}

static const Expr *quotient_or_remainder(Context *ctx, const Expr *expr, Axes axes) {
    const TwoDigits digits = index_digits(ctx, expr->args[0], expr->args[1], axes);
    return !digits.high ? expr : expr->op == OP_MOD ? digits.low : digits.high;
}

static const Expr *decided_by_ranges(Context *ctx, const Expr *expr, void *data) {
    const Axes axes = *(const Axes *)data;
    if (expr->count != 2 || expr->op == OP_LOAD || expr->args[0]->type != TYPE_INDEX) return expr;
    const Expr *a = expr->args[0], *b = expr->args[1];
    switch (expr->op) {
    case OP_FLOORDIV:
    case OP_MOD: return quotient_or_remainder(ctx, expr, axes);
    case OP_MIN:
    case OP_MAX:
        if (index_at_most(ctx, a, b, 0, axes)) return expr->op == OP_MIN ? a : b;
        return index_at_most(ctx, b, a, 0, axes) ? (expr->op == OP_MIN ? b : a) : expr;
    case OP_LT:
    case OP_LE:
        if (index_at_most(ctx, a, b, expr->op == OP_LT, axes)) return expr_number(ctx, TYPE_BOOL, 1);
        return index_at_most(ctx, b, a, expr->op == OP_LE, axes) ? expr_number(ctx, TYPE_BOOL, 0) : expr;
    default: return expr;
    }
}

const Expr *expr_simplify_within(Context *ctx, const Expr *expr, Axes axes) {
    return expr_rewrite(&(Rewrite){.ctx = ctx, .rule = decided_by_ranges, .data = &axes}, expr);
}

/* The axes of a subscript as the digits of a mixed-radix number. */
typedef struct {
    bool distinct;    /* different digits give different subscripts */
    const Expr *span; /* if they also leave no gaps: how many subscripts there are */
} Digits;

static Digits subscript_digits(Context *ctx, const Expr *subscript, Axes axes) {
    typedef struct {
        const Expr *stride, *extent;
    } Digit;
    VEC(Digit) digits = {0};
    if (subscript->loads) return (Digits){0};
    EACH (axis, axes) {
        if (!expr_contains(subscript, axis->var) || expr_equals(axis->extent, 1)) continue;
        const Expr *stride = index_stride(ctx, subscript, axis->var);
        if (!stride || varies(stride, axes)) return (Digits){0};
        if (expr_integer_or(stride, 0) < 0) stride = expr_unary(ctx, OP_NEG, stride);
        PUSH(ctx, digits, (Digit){stride, axis->extent});
    }
    const Expr *span = expr_index(ctx, 1);
    bool dense = true;
    while (digits.count) {
        Digit *least = NULL;
        EACH (digit, digits)
            if (!least || digit->stride == span ||
                expr_integer_or(digit->stride, INT64_MAX) < expr_integer_or(least->stride, 0))
                least = digit;
        if (!least || !index_at_most(ctx, span, least->stride, 0, axes)) return (Digits){0};
        dense &= least->stride == span;
        span = expr_add(ctx, span, expr_mul(ctx, least->stride, expr_plus(ctx, least->extent, -1)));
        *least = digits.at[--digits.count];
    }
    return (Digits){true, dense ? span : NULL};
}

bool place_separates(Context *ctx, const Expr *place, Axes axes, const Expr *var) {
    for (int at = 0; at < place->count; at++) {
        const Expr *subscript = place->args[at];
        if (subscript == var) return true;
        if (expr_contains(subscript, var) && subscript_digits(ctx, subscript, axes).distinct) return true;
    }
    return false;
}

/* An axis of one iteration is no digit, and may stand where a bound over it would not be exact. */
static const Expr *first_subscript(Context *ctx, const Expr *subscript, Axes axes) {
    EACH (axis, axes)
        if (expr_equals(axis->extent, 1))
            subscript = expr_replace(ctx, subscript, axis->var, expr_index(ctx, 0));
    return index_bound(ctx, subscript, axes, BOUND_LOWER);
}

bool place_covers_tensor(Context *ctx, const Expr *place, Axes axes) {
    EACH (axis, axes) {
        int uses = 0;
        for (int at = 0; at < place->count; at++) uses += expr_contains(place->args[at], axis->var);
        if (uses > 1) return false;
    }
    for (int at = 0; at < place->count; at++) {
        const Expr *subscript = place->args[at], *first = first_subscript(ctx, subscript, axes);
        if (!first || !expr_equals(first, 0)) return false;
        if (subscript_digits(ctx, subscript, axes).span != place->tensor->shape[at]) return false;
    }
    return place->count == place->tensor->rank;
}
