/* The normal form of index arithmetic: a sum of products, with like terms merged and in a fixed order. */
#include "ir/linear.h"

#include <string.h>

#include "ir/fold.h"

/* Past this, a product of sums is left as a product, so that expansion cannot explode. */
enum { MAX_EXPANDED_TERMS = 64 };

int axes_find(Axes axes, const Expr *var) {
    for (int at = 0; at < axes.count; at++)
        if (axes.at[at].var == var) return at;
    return -1;
}

static int64_t checked(Context *ctx, Op op, int64_t a, int64_t b) {
    int64_t result = 0;
    bool overflow =
        op == OP_ADD ? __builtin_add_overflow(a, b, &result) : __builtin_mul_overflow(a, b, &result);
    if (overflow || result == INT64_MIN)
        fail(ctx, STATUS_INPUT, NOWHERE, "a size or subscript does not fit in 64 bits");
    return result;
}

static void add_term(Context *ctx, Linear *sum, const Expr *atom, int64_t factor) {
    EACH (term, sum->terms) {
        if (term->atom != atom) continue;
        term->factor = checked(ctx, OP_ADD, term->factor, factor);
        if (!term->factor) *term = sum->terms.at[--sum->terms.count];
        return;
    }
    if (factor) PUSH(ctx, sum->terms, (Term){atom, factor});
}

static void add_scaled(Context *ctx, Linear *sum, const Expr *index, int64_t factor) {
    if (index->op == OP_CONST) {
        sum->constant =
            checked(ctx, OP_ADD, sum->constant, checked(ctx, OP_MUL, index->value.integer, factor));
    } else if (index->op == OP_ADD || index->op == OP_SUB) {
        add_scaled(ctx, sum, index->args[0], factor);
        add_scaled(ctx, sum, index->args[1], index->op == OP_ADD ? factor : -factor);
    } else if (index->op == OP_NEG) {
        add_scaled(ctx, sum, index->args[0], -factor);
    } else if (index->op == OP_MUL && expr_is_const(index->args[1])) {
        add_scaled(ctx, sum, index->args[0], checked(ctx, OP_MUL, factor, index->args[1]->value.integer));
    } else {
        add_term(ctx, sum, index, factor);
    }
}

Linear linear_of(Context *ctx, const Expr *index) {
    Linear sum = {0};
    add_scaled(ctx, &sum, index, 1);
    return sum;
}

/* An order that depends on structure alone, and puts variables in the order of their names. */
static bool atom_before(const Expr *a, const Expr *b) {
    if (a->lanes != b->lanes) return a->lanes < b->lanes;
    if (a->size != b->size) return a->size > b->size;
    if (a->op == OP_VAR && b->op == OP_VAR) return strcmp(a->name, b->name) < 0;
    return a->hash < b->hash;
}

/* Added terms before subtracted ones, and large strides first, as people write offsets. */
static bool term_before(Term a, Term b) {
    if ((a.factor < 0) != (b.factor < 0)) return b.factor < 0;
    if (a.factor != b.factor) return (a.factor > b.factor) != (a.factor < 0);
    return atom_before(a.atom, b.atom);
}

static const Expr *join(Context *ctx, Op op, const Expr *a, const Expr *b) {
    return expr_verbatim(ctx, op, TYPE_INDEX, (const Expr *[]){a, b});
}

const Expr *linear_expr(Context *ctx, Linear linear) {
    Term *terms = linear.terms.at;
    for (int sorted = 1; sorted < linear.terms.count; sorted++)
        for (int at = sorted; at > 0 && term_before(terms[at], terms[at - 1]); at--) {
            Term moved = terms[at];
            terms[at] = terms[at - 1];
            terms[at - 1] = moved;
        }
    const bool constant_leads = !linear.terms.count || (terms[0].factor < 0 && linear.constant > 0);
    const Expr *sum = constant_leads ? expr_index(ctx, linear.constant) : NULL;
    EACH (term, linear.terms) {
        if (!term->factor) continue;
        int64_t size = term->factor < 0 ? -term->factor : term->factor;
        const Expr *part = size == 1 ? term->atom : join(ctx, OP_MUL, term->atom, expr_index(ctx, size));
        if (sum)
            sum = join(ctx, term->factor < 0 ? OP_SUB : OP_ADD, sum, part);
        else
            sum = term->factor < 0 ? expr_verbatim(ctx, OP_NEG, TYPE_INDEX, &part) : part;
    }
    if (!sum) return expr_index(ctx, linear.constant);
    if (constant_leads || !linear.constant) return sum;
    return linear.constant < 0 ? join(ctx, OP_SUB, sum, expr_index(ctx, -linear.constant))
                               : join(ctx, OP_ADD, sum, expr_index(ctx, linear.constant));
}

/* Products of atoms lean left, with their factors in order. */
static const Expr *atom_product(Context *ctx, const Expr *a, const Expr *b) {
    if (b->op == OP_MUL) return atom_product(ctx, atom_product(ctx, a, b->args[0]), b->args[1]);
    const Expr *last = a->op == OP_MUL ? a->args[1] : a;
    if (!atom_before(b, last)) return join(ctx, OP_MUL, a, b);
    return join(ctx, OP_MUL, a->op == OP_MUL ? atom_product(ctx, a->args[0], b) : b, last);
}

static const Expr *multiply(Context *ctx, const Expr *a, const Expr *b) {
    Linear left = linear_of(ctx, a), right = linear_of(ctx, b), product = {0};
    if (left.terms.count * right.terms.count > MAX_EXPANDED_TERMS) return NULL;
    add_scaled(ctx, &product, b, left.constant);
    EACH (x, left.terms) {
        add_term(ctx, &product, x->atom, checked(ctx, OP_MUL, x->factor, right.constant));
        EACH (y, right.terms)
            add_term(ctx, &product, atom_product(ctx, x->atom, y->atom),
                     checked(ctx, OP_MUL, x->factor, y->factor));
    }
    return linear_expr(ctx, product);
}

/* (d * q + r) // d is q + r // d, and (d * q + r) % d is r % d. */
static const Expr *divide(Context *ctx, Op op, const Expr *a, const Expr *divisor) {
    const int64_t by = expr_integer_or(divisor, 0);
    if (by <= 0 || expr_is_const(a)) return NULL;
    Linear whole = linear_of(ctx, a), quotient = {0}, rest = {.constant = whole.constant};
    EACH (term, whole.terms) {
        if (term->factor % by)
            PUSH(ctx, rest.terms, *term);
        else
            PUSH(ctx, quotient.terms, (Term){term->atom, term->factor / by});
    }
    if (!quotient.terms.count) return NULL;
    const Expr *remaining = expr_binary(ctx, op, linear_expr(ctx, rest), divisor);
    return op == OP_MOD ? remaining : expr_add(ctx, linear_expr(ctx, quotient), remaining);
}

static Linear combine(Context *ctx, const Expr *a, const Expr *b, int64_t factor) {
    Linear sum = linear_of(ctx, a);
    add_scaled(ctx, &sum, b, factor);
    return sum;
}

static const Expr *decide_order(Context *ctx, Op op, const Expr *a, const Expr *b) {
    if (expr_is_const(a) || expr_is_const(b)) return NULL;
    Linear gap = combine(ctx, a, b, -1);
    if (gap.terms.count) return NULL;
    if (op == OP_MIN || op == OP_MAX) return (gap.constant < 0) == (op == OP_MIN) ? a : b;
    return expr_const(ctx, TYPE_BOOL,
                      op_evaluate(op, TYPE_INDEX, (Scalar[]){{.integer = gap.constant}, {0}}));
}

const Expr *fold_index(Context *ctx, Op op, const Expr *const *args) {
    switch (op) {
    case OP_NEG: return linear_expr(ctx, combine(ctx, expr_index(ctx, 0), args[0], -1));
    case OP_ADD: return linear_expr(ctx, combine(ctx, args[0], args[1], 1));
    case OP_SUB: return linear_expr(ctx, combine(ctx, args[0], args[1], -1));
    case OP_MUL: return multiply(ctx, args[0], args[1]);
    case OP_FLOORDIV:
    case OP_MOD: return divide(ctx, op, args[0], args[1]);
    case OP_MIN:
    case OP_MAX:
    case OP_EQ:
    case OP_NE:
    case OP_LT:
    case OP_LE: return decide_order(ctx, op, args[0], args[1]);
    default: return NULL;
    }
}

static const Expr *atom_stride(Context *ctx, const Expr *atom, const Expr *var) {
    if (atom == var) return expr_index(ctx, 1);
    if (atom->op != OP_MUL) return NULL;
    const int with_var = expr_contains(atom->args[1], var);
    const Expr *other = atom->args[!with_var];
    const Expr *stride = expr_contains(other, var) ? NULL : index_stride(ctx, atom->args[with_var], var);
    return stride ? expr_mul(ctx, stride, other) : NULL;
}

const Expr *index_stride(Context *ctx, const Expr *index, const Expr *var) {
    const Expr *total = expr_index(ctx, 0);
    if (!expr_contains(index, var)) return total;
    Linear linear = linear_of(ctx, index);
    EACH (term, linear.terms) {
        if (!expr_contains(term->atom, var)) continue;
        const Expr *stride = atom_stride(ctx, term->atom, var);
        if (!stride) return NULL;
        total = expr_add(ctx, total, expr_times(ctx, stride, term->factor));
    }
    return total;
}
