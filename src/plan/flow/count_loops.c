/* count-loops: a while whose condition compares a scalar that moves by a fixed step with a fixed bound
 * becomes a loop with a counter. Each such scalar is assigned from the counter at the top of the body and
 * after the loop; forwarding then passes those values on, and drops the assignments that are left unread. */
#include "base/text.h"
#include "plan/flow/forward.h"
#include "plan/passes.h"

/* A scalar that each full turn of the loop changes once, by the same amount. */
typedef struct {
    const Expr *place;
    const Expr *first, *step; /* indices */
} Induction;

typedef struct {
    Forwarder *forwarder;
    Context *ctx;
    Stmt *loop;
    const Effects *effects;
    Block *out;
    VEC(Induction) inductions;
    /* Unless `ends` holds, the loop would run for ever or overflow. It is NULL if that cannot be. */
    const Expr *turns, *ends;
    const Expr
        *step; /* the counter's, in a form that shows its sign; the same wherever the loop is entered */
} Counting;

/* A signed counter of 32 bits or more does not overflow; see widen.h. */
static bool may_wrap(DType type) {
    return !dtype_is_signed(type) || dtype_bytes(type) < 4;
}

/* Whether it is the scalar's value at the top of the body, given that no statement so far has changed it. */
static bool is_old_value(const Expr *expr, const Expr *place, Block so_far) {
    for (int at = so_far.count - 1; at >= 0 && expr->op == OP_VAR; at--)
        if (so_far.at[at]->kind == STMT_LET && so_far.at[at]->assign.var == expr)
            return so_far.at[at]->assign.value == place;
    return expr == place;
}

static const Expr *fixed_index(Counting *counting, const Expr *integer) {
    if (!effects_spare(counting->effects, integer) || has_subscripts(integer)) return NULL;
    const Expr *value = forward_expr(counting->forwarder, integer, counting->out);
    const Expr *index = widened(&counting->forwarder->widener, value);
    const int64_t number = expr_integer_or(index, 0);
    return index->loads || number > INT32_MAX || number < -INT32_MAX ? NULL : index;
}

/* What the expression adds to the scalar, in the arithmetic of its type; NULL if it does anything else. */
static const Expr *increment(Counting *counting, const Expr *expr, const Expr *place, Block so_far) {
    Context *ctx = counting->ctx;
    if (!dtype_is_integer(expr->type) || dtype_bytes(expr->type) < dtype_bytes(place->type)) return NULL;
    if (is_old_value(expr, place, so_far)) return expr_index(ctx, 0);
    if (expr->op == OP_CAST) return increment(counting, expr->args[0], place, so_far);
    for (int side = 0; side < (expr->op == OP_ADD ? 2 : expr->op == OP_SUB); side++) {
        const Expr *inner = increment(counting, expr->args[side], place, so_far);
        const Expr *amount = inner ? fixed_index(counting, expr->args[!side]) : NULL;
        if (amount) return expr_binary(ctx, expr->op, inner, amount);
    }
    return NULL;
}

/* The first statement of the body from which it runs straight through, unless it leaves the loop. */
static int straight_tail(const Counting *counting) {
    const Block body = counting->loop->body;
    int first = 0;
    for (int at = 0; at < body.count; at++)
        if (body.at[at]->kind == STMT_LABEL) first = at + 1;
    if (!first) return 0;
    const Effects tail = effects_of(counting->ctx, (Block){body.at + first, body.count - first, 0});
    EACH (jump, tail.exits)
        if (table_get(&counting->effects->declared, (*jump)->label)) return body.count;
    return first;
}

static void find_inductions(Counting *counting) {
    Forwarder *forwarder = counting->forwarder;
    const Block body = counting->loop->body;
    for (int at = straight_tail(counting); at < body.count; at++) {
        const Stmt *stmt = body.at[at];
        if (stmt->kind != STMT_STORE) continue;
        const Expr *place = stmt->store.place, *value = stmt->store.value, *step = NULL;
        if (place->count || !dtype_is_integer(place->type) || place->type == TYPE_INDEX ||
            !dtype_is_integer(value->type) || effects_writes(counting->effects, place->tensor) != 1)
            continue;
        if (stmt->store.reducer == OP_ADD) step = fixed_index(counting, value);
        if (stmt->store.reducer == OP_NONE) step = increment(counting, value, place, (Block){body.at, at, 0});
        if (!step) continue;
        const Expr *first = widened(&forwarder->widener, forward_expr(forwarder, place, counting->out));
        const int64_t number = expr_integer_or(first, 0);
        if (number < INT64_MAX / 4 && number > INT64_MIN / 4)
            PUSH(counting->ctx, counting->inductions, (Induction){place, first, step});
    }
}

/* Notes that the loop ends only if the sum is not negative, should it be entered. */
static void require(Counting *counting, const Expr *sum, const Expr *entered) {
    Context *ctx = counting->ctx;
    Facts *facts = &counting->forwarder->facts;
    const int outer = facts->known.count;
    facts_assume(facts, entered, true, NULL);
    const bool shown = expr_equals(entered, 0) || facts_show(facts, sum);
    facts->known.count = outer;
    if (shown) return;
    const Expr *holds = expr_binary(ctx, OP_OR, expr_unary(ctx, OP_NOT, entered),
                                    expr_binary(ctx, OP_LE, expr_index(ctx, 0), sum));
    counting->ends = counting->ends ? expr_binary(ctx, OP_AND, counting->ends, holds) : holds;
}

/* A counter that wraps by steps of 1 never meets its bound. With longer steps it may, on a later round. */
static bool stays_in_type(Counting *counting, const Induction *counter, const Expr *entered) {
    Context *ctx = counting->ctx;
    const DType type = counter->place->type;
    if (!may_wrap(type)) return true;
    if (!expr_is_const(counter->step)) return false;
    const int64_t step = counter->step->value.integer;
    if (type == TYPE_U64) return step > 0 && facts_show(&counting->forwarder->facts, counter->first);
    const Expr *last = expr_add(ctx, counter->first, expr_times(ctx, counting->turns, step));
    if (step > 0 && !expr_is_const(last) &&
        widened(&counting->forwarder->widener, expr_cast(ctx, type, last)) == last)
        return true;
    const Expr *before = counting->ends;
    require(counting,
            step > 0 ? expr_sub(ctx, expr_index(ctx, scalar_highest(type).integer), last)
                     : expr_plus(ctx, last, -scalar_lowest(type).integer),
            entered);
    return counting->ends == before || step == 1 || step == -1;
}

static const Expr *at_least_one(Context *ctx, const Expr *index) {
    return expr_binary(ctx, OP_MAX, index, expr_index(ctx, 1));
}

/* The loop goes on while the gap is positive or, if it must be met, is not zero. Each turn takes `pace` off.
 */
static bool count_turns(Counting *counting, const Induction *counter, const Expr *gap, const Expr *pace,
                        bool must_meet) {
    Context *ctx = counting->ctx;
    const Expr *zero = expr_index(ctx, 0);
    if (must_meet && expr_integer_or(pace, 0) < 0)
        gap = expr_sub(ctx, zero, gap), pace = expr_sub(ctx, zero, pace);
    if (expr_integer_or(pace, !must_meet) <= 0 || (must_meet && may_wrap(counter->place->type))) return false;
    const Expr *entered = expr_binary(ctx, must_meet ? OP_NE : OP_LT, zero, gap);
    require(counting, expr_plus(ctx, pace, -1), entered);
    if (must_meet) require(counting, gap, expr_number(ctx, TYPE_BOOL, 1));
    if (must_meet) require(counting, expr_sub(ctx, zero, expr_binary(ctx, OP_MOD, gap, pace)), entered);
    counting->turns = expr_ceil_div(ctx, gap, at_least_one(ctx, pace));
    return stays_in_type(counting, counter, entered);
}

/* Whether it orders as a u64 as it does as an index. */
static bool is_small_count(Facts *facts, const Expr *index) {
    return !index->loads && expr_integer_or(index, 0) <= INT32_MAX && facts_show(facts, index);
}

static bool count_by(Counting *counting, const Induction *counter) {
    Context *ctx = counting->ctx;
    Forwarder *forwarder = counting->forwarder;
    const Expr *test = counting->loop->branch.condition;
    const bool negated = test->op == OP_NOT;
    if (negated) test = test->args[0];
    const bool is_u64 = op_info(test->op)->class == CLASS_COMPARE && test->args[0]->type == TYPE_U64;
    if (!expr_contains(test, counter->place) || !(is_u64 || compares_integers(test))) return false;
    const Expr *now = expr_var(ctx, "the counter", counter->place->type, 1), *sides[2];
    for (int at = 0; at < 2; at++) {
        const Expr *side = expr_replace(ctx, test->args[at != negated], counter->place, now);
        if (!effects_spare(counting->effects, side)) return false;
        sides[at] = widened(&forwarder->widener, forward_expr(forwarder, side, counting->out));
        if (is_u64 && side != now && !is_small_count(&forwarder->facts, sides[at])) return false;
    }
    const bool orders = test->op == OP_LT || test->op == OP_LE;
    if (!orders && (test->op == OP_EQ) != negated) return false;
    const Expr *gap =
        expr_plus(ctx, expr_sub(ctx, sides[1], sides[0]), orders && (test->op == OP_LE) != negated);
    const Expr *position = expr_cast(ctx, TYPE_INDEX, now), *slope = index_stride(ctx, gap, position);
    if (!slope || !expr_integer_or(slope, 0)) return false;
    gap = expr_sub(ctx, gap, expr_mul(ctx, slope, position));
    if (expr_contains(gap, now)) return false;
    gap =
        expr_add(ctx, with_loads_named(forwarder, gap, counting->out), expr_mul(ctx, slope, counter->first));
    const int64_t sign = -slope->value.integer;
    const Expr *pace = expr_times(ctx, counter->step, sign);
    counting->ends = NULL;
    counting->step =
        orders && (sign == 1 || sign == -1) ? expr_times(ctx, at_least_one(ctx, pace), sign) : counter->step;
    if (gap->loads || !count_turns(counting, counter, gap, pace, !orders)) return false;
    return !counting->ends || (!forwarder->kernels && !counting->effects->exits.count);
}

static Stmt *assignment(Counting *counting, const Induction *induction, const Expr *turns, bool fits) {
    Context *ctx = counting->ctx;
    const Expr *index = expr_add(ctx, induction->first, expr_mul(ctx, induction->step, turns));
    const Expr *value = expr_cast(ctx, induction->place->type, index);
    if (fits) table_put(ctx, &counting->forwarder->widener.fitting, value, index);
    return stmt_store(ctx, counting->loop->pos, induction->place, OP_NONE, value);
}

static void replace_loop(Counting *counting, Induction *counter) {
    Context *ctx = counting->ctx;
    Forwarder *forwarder = counting->forwarder;
    const Pos pos = counting->loop->pos;
    const Tensor *tensor = counter->place->tensor;
    const Expr *var = function_fresh_var(forwarder->fn, tensor->name, TYPE_INDEX, 1),
               *zero = expr_index(ctx, 0);
    const bool as_written = expr_equals(counter->step, 1) && facts_show(&forwarder->facts, counter->first);
    const Expr *begin = as_written ? counter->first : zero;
    Block made = {0}, body = {0};
    if (counting->ends) {
        const char *message =
            format(ctx, "the loop over '%s' never reaches its end in steps of {}", tensor->name);
        PUSH(ctx, made, stmt_check(ctx, pos, (Check){counting->ends, counter->step, message}));
    }
    counter->step = counting->step;
    EACH (each, counting->inductions)
        PUSH(ctx, body, assignment(counting, each, expr_sub(ctx, var, begin), each == counter));
    block_append(ctx, &body, counting->loop->body);
    PUSH(ctx, made, stmt_loop(ctx, pos, var, begin, expr_add(ctx, begin, counting->turns), 1, body));
    EACH (each, counting->inductions)
        PUSH(ctx, made, assignment(counting, each, expr_binary(ctx, OP_MAX, counting->turns, zero), false));
    EACH (stmt, made) forward_stmt(forwarder, *stmt, counting->out);
}

static bool count_loop(Forwarder *forwarder, Stmt *loop, const Effects *effects, Block *out) {
    if (forwarder->set_variables.count) return false;
    Counting counting = {forwarder, forwarder->ctx, loop, effects, .out = out};
    find_inductions(&counting);
    EACH (counter, counting.inductions) {
        if (!count_by(&counting, counter)) continue;
        replace_loop(&counting, counter);
        return true;
    }
    return false;
}

static void find_while(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_WHILE;
}

static void count_loops(Function *fn) {
    bool found = false;
    if (fn->module->unguarded) block_visit(fn->body, find_while, &found);
    if (found) forward_function(fn, count_loop);
}

const Pass pass_count_loops = {.name = "count-loops",
                               .summary = "turn loops that count into loops with bounds",
                               .level = LEVEL_PLAN,
                               .spoils = ALL_ANALYSES,
                               .on_function = count_loops};
