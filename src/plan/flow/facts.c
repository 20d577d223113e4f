/* Conditions as inequalities, and the questions that come down to a clash among those. */
#include "plan/flow/facts.h"

#include "plan/flow/widen.h"

void facts_add(Facts *facts, const Expr *sum) {
    PUSH(facts->ctx, facts->known, (Fact){sum, linear_of(facts->ctx, sum)});
}

static const Expr *less_one(Context *ctx, const Expr *a, const Expr *b) {
    return expr_plus(ctx, expr_sub(ctx, a, b), -1);
}

void facts_add_range(Facts *facts, const Expr *var, const Expr *begin, const Expr *end) {
    if (!expr_equals(begin, 0)) facts_add(facts, expr_sub(facts->ctx, var, begin));
    facts_add(facts, less_one(facts->ctx, end, var));
}

bool facts_show(Facts *facts, const Expr *sum) {
    if (expr_is_const(sum)) return sum->value.integer >= 0;
    const int first = facts->known.count;
    facts_add(facts, expr_sub(facts->ctx, expr_index(facts->ctx, -1), sum));
    const bool shown = facts_clash(facts, first);
    facts->known.count = first;
    return shown;
}

/* Two indices that differ make an inequality only if their order is known. */
static bool assume_unequal(Facts *facts, const Expr *a, const Expr *b) {
    Context *ctx = facts->ctx;
    const bool above = facts_show(facts, expr_sub(ctx, a, b));
    if (!above && !facts_show(facts, expr_sub(ctx, b, a))) return false;
    facts_add(facts, above ? less_one(ctx, a, b) : less_one(ctx, b, a));
    return true;
}

static bool assume_comparison(Facts *facts, const Expr *comparison, bool outcome) {
    Context *ctx = facts->ctx;
    const Expr *a = index_exactly(ctx, comparison->args[0]), *b = index_exactly(ctx, comparison->args[1]);
    if (comparison->op == OP_LT) {
        facts_add(facts, outcome ? less_one(ctx, b, a) : expr_sub(ctx, a, b));
    } else if (comparison->op == OP_LE) {
        facts_add(facts, outcome ? expr_sub(ctx, b, a) : less_one(ctx, a, b));
    } else if ((comparison->op == OP_EQ) == outcome) {
        facts_add(facts, expr_sub(ctx, a, b));
        facts_add(facts, expr_sub(ctx, b, a));
    } else {
        return assume_unequal(facts, a, b);
    }
    return true;
}

/* The bool itself, if the condition is one that went through an integer and back. */
static const Expr *without_round_trip(const Expr *condition) {
    const bool tests =
        condition->op == OP_CAST || (condition->op == OP_NE && expr_equals(condition->args[1], 0));
    if (!tests) return condition;
    const Expr *inner = condition->args[0];
    while (inner->op == OP_CAST && inner->type != TYPE_BOOL) inner = inner->args[0];
    return inner->type == TYPE_BOOL ? inner : condition;
}

void facts_assume(Facts *facts, const Expr *condition, bool outcome, Exprs *rest) {
    Context *ctx = facts->ctx;
    condition = without_round_trip(condition);
    if (condition->op == OP_NOT) {
        facts_assume(facts, condition->args[0], !outcome, rest);
    } else if (condition->op == (outcome ? OP_AND : OP_OR)) {
        facts_assume(facts, condition->args[0], outcome, rest);
        facts_assume(facts, condition->args[1], outcome, rest);
    } else if (!(compares_integers(condition) && assume_comparison(facts, condition, outcome)) && rest) {
        PUSH(ctx, *rest, outcome ? condition : expr_unary(ctx, OP_NOT, condition));
    }
}

bool facts_rule_out(Facts *facts, const Expr *condition, bool outcome) {
    const int first = facts->known.count;
    facts_assume(facts, condition, outcome, NULL);
    const bool clash = facts->known.count > first && facts_clash(facts, first);
    facts->known.count = first;
    return clash;
}

const Expr *facts_decide(Facts *facts, const Expr *expr) {
    Context *ctx = facts->ctx;
    if (expr->count != 2 || expr->loads || expr->lanes > 1 || expr->args[0]->type != TYPE_INDEX) return expr;
    const Expr *a = expr->args[0], *b = expr->args[1];
    if (expr->op == OP_MIN || expr->op == OP_MAX) {
        if (facts_rule_out(facts, expr_binary(ctx, OP_LT, b, a), true)) return expr->op == OP_MIN ? a : b;
        if (facts_rule_out(facts, expr_binary(ctx, OP_LT, a, b), true)) return expr->op == OP_MIN ? b : a;
    } else if (op_info(expr->op)->class == CLASS_COMPARE) {
        if (facts_rule_out(facts, expr, false)) return expr_number(ctx, TYPE_BOOL, 1);
        if (facts_rule_out(facts, expr, true)) return expr_number(ctx, TYPE_BOOL, 0);
    }
    return expr;
}
