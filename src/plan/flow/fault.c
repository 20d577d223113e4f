/* Eliminating a counter from a fault. Each sum that has it bounds it from below or from above, and some value
 * satisfies them all just if no lower bound exceeds an upper one. */
#include "plan/flow/fault.h"

enum { MAX_SUMS = 24, LARGEST_DIVISOR = 1 << 20 };

/* weight * var + rest, or rest - weight * var, is not negative; nor is the weight. */
typedef struct {
    const Expr *weight, *rest;
} Limit;
typedef VEC(Limit) Limits;

typedef struct {
    Context *ctx;
    Facts *facts;
    const Expr *var;
    Limits lower, upper;
    Limits either; /* their weights may have either sign */
    Fault result;
} Elimination;

static void add_sum(Elimination *work, const Expr *sum) {
    if (expr_integer_or(sum, -1) >= 0 || exprs_find(work->result.sums, sum) >= 0) return;
    if (work->result.sums.count < MAX_SUMS)
        PUSH(work->ctx, work->result.sums, sum);
    else
        work->result.exact = false;
}

static void classify(Elimination *work, const Expr *sum);

/* Says the same without the term's atom, if that takes no "or". */
static bool unfold(Elimination *work, const Expr *sum, Term term) {
    Context *ctx = work->ctx;
    const Expr *atom = term.atom, *rest = expr_sub(ctx, sum, expr_times(ctx, atom, term.factor));
    if (atom->op == (term.factor > 0 ? OP_MIN : OP_MAX)) {
        for (int side = 0; side < 2; side++)
            classify(work, expr_add(ctx, rest, expr_times(ctx, atom->args[side], term.factor)));
        return true;
    }
    const int64_t divisor = atom->op == OP_FLOORDIV ? expr_integer_or(atom->args[1], 0) : 0;
    const int64_t weight = term.factor < 0 ? -term.factor : term.factor;
    if (divisor <= 0 || divisor > LARGEST_DIVISOR || (weight > 1 && expr_contains(rest, work->var)))
        return false;
    if (weight > 1) rest = expr_binary(ctx, OP_FLOORDIV, rest, expr_index(ctx, weight));
    rest = expr_times(ctx, rest, divisor);
    classify(work, term.factor > 0 ? expr_add(ctx, rest, atom->args[0])
                                   : expr_plus(ctx, expr_sub(ctx, rest, atom->args[0]), divisor - 1));
    return true;
}

static void classify(Elimination *work, const Expr *sum) {
    Context *ctx = work->ctx;
    const Expr *stride = index_stride(ctx, sum, work->var);
    if (!stride) {
        const Linear linear = linear_of(ctx, sum);
        EACH (term, linear.terms)
            if (sum->size < 8 * MAX_SUMS && !index_stride(ctx, term->atom, work->var) &&
                unfold(work, sum, *term))
                return;
        work->result.exact = false;
        return;
    }
    const Expr *rest = expr_sub(ctx, sum, expr_mul(ctx, stride, work->var));
    const Expr *opposite = expr_unary(ctx, OP_NEG, stride);
    if (expr_equals(stride, 0))
        add_sum(work, sum);
    else if (facts_show(work->facts, stride))
        PUSH(ctx, work->lower, (Limit){stride, rest});
    else if (facts_show(work->facts, opposite))
        PUSH(ctx, work->upper, (Limit){opposite, rest});
    else
        PUSH(ctx, work->either, (Limit){stride, rest});
}

/* rest // weight: the highest value that an upper limit allows, or minus the lowest of a lower one. */
static const Expr *quotient(Context *ctx, Limit limit) {
    if (expr_equals(limit.weight, 1)) return limit.rest;
    return expr_is_const(limit.weight) ? expr_binary(ctx, OP_FLOORDIV, limit.rest, limit.weight) : NULL;
}

static void add_pair(Elimination *work, Limit lower, Limit upper) {
    Context *ctx = work->ctx;
    const bool solves_lower = expr_equals(lower.weight, 1) || !expr_is_const(upper.weight);
    const Limit solved = solves_lower ? lower : upper, other = solves_lower ? upper : lower;
    const Expr *extreme = quotient(ctx, solved);
    if (extreme)
        add_sum(work, expr_add(ctx, expr_mul(ctx, other.weight, extreme), other.rest));
    else
        work->result.exact = false;
}

/* The least of the limits' quotients; NULL if one has none. */
static const Expr *tightest(Context *ctx, Limits limits, int sign) {
    const Expr *found = NULL;
    EACH (limit, limits) {
        const Expr *value = quotient(ctx, *limit);
        if (!value) return NULL;
        value = expr_times(ctx, value, sign);
        found = found ? expr_binary(ctx, sign < 0 ? OP_MAX : OP_MIN, found, value) : value;
    }
    return found;
}

/* A value of the counter at which the fault occurs, if it does at all. */
static const Expr *faulty_turn(Elimination *work) {
    Context *ctx = work->ctx;
    const Expr *lowest = tightest(ctx, work->lower, -1), *highest = tightest(ctx, work->upper, 1);
    if (!work->either.count) return lowest ? lowest : highest;
    if (work->either.count > 1 || !lowest || !highest) return NULL;
    const Limit limit = work->either.at[0];
    add_sum(work, expr_add(ctx, limit.rest,
                           expr_binary(ctx, OP_MAX, expr_mul(ctx, limit.weight, lowest),
                                       expr_mul(ctx, limit.weight, highest))));
    return expr_select(ctx, expr_binary(ctx, OP_LT, limit.weight, expr_index(ctx, 0)), lowest, highest);
}

Fault fault_outside_loop(Facts *inside, Fault fault, const Expr *var, const Expr *begin, const Expr *end,
                         int64_t step) {
    Context *ctx = inside->ctx;
    Elimination work = {ctx, inside, var, .result = {.offender = fault.offender, .exact = fault.exact}};
    const Expr *value = step == 1 ? var : expr_add(ctx, begin, expr_times(ctx, var, step));
    classify(&work, expr_sub(ctx, value, begin));
    classify(&work, expr_plus(ctx, expr_sub(ctx, end, value), -1));
    EACH (sum, fault.sums) classify(&work, expr_replace(ctx, *sum, var, value));
    EACH (flag, fault.flags) {
        if (expr_contains(*flag, var))
            work.result.exact = false;
        else
            PUSH(ctx, work.result.flags, *flag);
    }
    EACH (lower, work.lower)
        EACH (upper, work.upper) add_pair(&work, *lower, *upper);
    const Expr *turn = faulty_turn(&work);
    work.result.exact &= turn != NULL;
    if (work.result.exact)
        work.result.offender = expr_replace(ctx, fault.offender, var, expr_replace(ctx, value, var, turn));
    return work.result;
}

bool fault_simplify(Facts *facts, Fault *fault) {
    const int first = facts->known.count;
    EACH (sum, fault->sums) facts_add(facts, *sum);
    const bool possible = !facts_clash(facts, first);
    Exprs needed = {0};
    for (int at = 0; possible && at < fault->sums.count; at++) {
        facts->known.count = first;
        EACH (sum, needed) facts_add(facts, *sum);
        for (int later = at + 1; later < fault->sums.count; later++) facts_add(facts, fault->sums.at[later]);
        if (!facts_show(facts, fault->sums.at[at])) PUSH(facts->ctx, needed, fault->sums.at[at]);
    }
    facts->known.count = first;
    fault->sums = needed;
    return possible;
}

static const Expr *decided(Context *ctx, const Expr *expr, void *facts) {
    (void)ctx;
    return facts_decide(facts, expr);
}

/* sum < 0, with each term on the side where it is added. */
static const Expr *is_negative(Context *ctx, const Expr *sum) {
    const Linear linear = linear_of(ctx, sum);
    const Expr *taken = expr_index(ctx, linear.constant < 0 ? -linear.constant : 0);
    EACH (term, linear.terms)
        if (term->factor < 0) taken = expr_add(ctx, taken, expr_times(ctx, term->atom, -term->factor));
    return expr_binary(ctx, OP_LT, expr_add(ctx, sum, taken), taken);
}

Check fault_check(Facts *facts, Fault fault, const char *message) {
    Context *ctx = facts->ctx;
    const int first = facts->known.count;
    const Expr *fine = expr_number(ctx, TYPE_BOOL, 0);
    EACH (sum, fault.sums) {
        fine = expr_binary(ctx, OP_OR, fine, is_negative(ctx, *sum));
        facts_add(facts, *sum);
    }
    EACH (flag, fault.flags) fine = expr_binary(ctx, OP_OR, fine, expr_unary(ctx, OP_NOT, *flag));
    const Expr *offender =
        expr_rewrite(&(Rewrite){.ctx = ctx, .rule = decided, .data = facts}, fault.offender);
    facts->known.count = first;
    return (Check){fine, offender, message};
}
