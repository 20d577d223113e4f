/* What the enclosing conditions say about the open axes, for proofs that a subscript is in range. */
#include "front/language/elaborator.h"

/* Deeply nested conditions are not worth the proofs; a check at run time covers what is left out. */
enum { MAX_FACTS = 32 };

const Expr *none_empty(Elaborator *el, Axes axes) {
    const Expr *all = expr_number(el->ctx, TYPE_BOOL, 1);
    EACH (axis, axes)
        all = expr_binary(el->ctx, OP_AND, all,
                          expr_binary(el->ctx, OP_LT, expr_index(el->ctx, 0), axis->extent));
    return all;
}

static void add_fact(Elaborator *el, Domain *domain, const Expr *gap, int64_t at_least) {
    PUSH(el->ctx, domain->facts, expr_plus(el->ctx, gap, -at_least));
}

static bool learn_comparison(Elaborator *el, Domain *domain, const Expr *comparison, bool truth) {
    Context *ctx = el->ctx;
    const DType type = comparison->args[0]->type;
    if (comparison->loads || (type != TYPE_INDEX && type != TYPE_I64) || domain->facts.count >= MAX_FACTS)
        return false;
    const Expr *rise = expr_sub(ctx, as_index(el, comparison->args[1]), as_index(el, comparison->args[0]));
    const Expr *fall = expr_unary(ctx, OP_NEG, rise);
    if (comparison->op == OP_LT || comparison->op == OP_LE) {
        add_fact(el, domain, truth ? rise : fall, truth == (comparison->op == OP_LT));
    } else if (truth == (comparison->op == OP_EQ)) {
        add_fact(el, domain, rise, 0);
        add_fact(el, domain, fall, 0);
    } else if (index_not_negative(ctx, rise, domain->axes)) { /* unequal at one end of a range */
        add_fact(el, domain, rise, 1);
    } else if (index_not_negative(ctx, fall, domain->axes)) {
        add_fact(el, domain, fall, 1);
    } else {
        return false;
    }
    return true;
}

static void learn(Elaborator *el, Domain *domain, const Expr *condition, bool truth) {
    if (condition->op == OP_NOT) {
        learn(el, domain, condition->args[0], !truth);
    } else if (is_made_of_sizes(el, condition)) {
        const Expr *holds = truth ? condition : expr_unary(el->ctx, OP_NOT, condition);
        domain->inhabited = expr_binary(el->ctx, OP_AND, domain->inhabited, holds);
    } else if (condition->op == (truth ? OP_AND : OP_OR)) {
        learn(el, domain, condition->args[0], truth);
        learn(el, domain, condition->args[1], truth);
    } else if (op_info(condition->op)->class != CLASS_COMPARE ||
               !learn_comparison(el, domain, condition, truth)) {
        domain->exact = false;
    }
}

static const Expr *extreme(Elaborator *el, Op op, const Expr *a, const Expr *b) {
    return expr_simplify_within(el->ctx, expr_binary(el->ctx, op, a, b), (Axes){0});
}

/* Uses up the facts that bound this axis alone. */
static void narrow(Elaborator *el, Domain *domain, Axis *axis) {
    Context *ctx = el->ctx;
    const Expr *zero = expr_index(ctx, 0), *start = zero, *end = axis->extent;
    int kept = 0;
    EACH (fact, domain->facts) {
        const Expr *stride = index_stride(ctx, *fact, axis->var),
                   *rest = expr_replace(ctx, *fact, axis->var, zero);
        const int64_t direction = stride && is_made_of_sizes(el, rest) ? expr_integer_or(stride, 0) : 0;
        if (direction == 1)
            start = extreme(el, OP_MAX, start, expr_unary(ctx, OP_NEG, rest));
        else if (direction == -1)
            end = extreme(el, OP_MIN, end, expr_plus(ctx, rest, 1));
        else
            domain->facts.at[kept++] = *fact;
    }
    domain->facts.count = kept;
    axis->extent = expr_sub(ctx, end, start);
    table_put(ctx, &domain->shift.done, axis->var, expr_add(ctx, axis->var, start));
}

Domain guarded_domain(Elaborator *el) {
    Context *ctx = el->ctx;
    Domain domain = {.axes = axes_with_counters(el, axes_from(el, 0)),
                     .shift = {.ctx = ctx},
                     .inhabited = expr_number(ctx, TYPE_BOOL, 1),
                     .exact = true};
    EACH (guard, el->guards) {
        count_step(el, el->pos);
        learn(el, &domain, guard->expr, true);
    }
    EACH (axis, domain.axes) narrow(el, &domain, axis);
    domain.exact &= !domain.facts.count;
    domain.inhabited = expr_binary(ctx, OP_AND, domain.inhabited, none_empty(el, domain.axes));
    return domain;
}

bool domain_shows_not_negative(Elaborator *el, Domain *domain, const Expr *index) {
    Context *ctx = el->ctx;
    if (expr_equals(domain->inhabited, 0)) return true;
    if (index_not_negative(ctx, expr_rewrite(&domain->shift, index), domain->axes)) return true;
    EACH (fact, domain->facts)
        if (index_not_negative(ctx, expr_rewrite(&domain->shift, expr_sub(ctx, index, *fact)), domain->axes))
            return true;
    return false;
}
