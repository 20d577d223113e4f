/* Guarding one subscript: by a proof, else by an exact check outside the loops, else where it stands. */
#include "base/text.h"
#include "ir/ir_text.h"
#include "plan/flow/guard.h"

/* What became of a fault on its way out. */
typedef struct {
    bool possible;
    bool left_loop;
    Frame *frame; /* the outermost in which it can be checked */
    int facts;    /* how many hold there */
    Fault fault;
} Hoisted;

static bool uses_variable_of(const Frame *frame, const Expr *expr) {
    for (int at = 0; at < expr->count; at++)
        if (uses_variable_of(frame, expr->args[at])) return true;
    return expr->op == OP_VAR && table_get(&frame->declared, expr);
}

static bool can_leave(const Frame *frame, Fault fault) {
    EACH (sum, fault.sums)
        if (uses_variable_of(frame, *sum)) return false;
    EACH (flag, fault.flags)
        if (uses_variable_of(frame, *flag)) return false;
    return !frame->opaque && !frame->open_jumps && !uses_variable_of(frame, fault.offender);
}

static Exprs copied(Context *ctx, Exprs exprs) {
    Exprs copy = {0};
    EACH (expr, exprs) PUSH(ctx, copy, *expr);
    return copy;
}

/* The facts are cut back to those outside the frame. */
static Fault outside_frame(Facts *facts, const Frame *frame, Fault fault) {
    Context *ctx = facts->ctx;
    fault = (Fault){copied(ctx, fault.sums), copied(ctx, fault.flags), fault.offender,
                    fault.exact && can_leave(frame, fault) && facts->known.count == frame->body_fact};
    const int first_condition = frame->ranges.count ? frame->body_fact : frame->first_fact;
    EACH (fact, facts->known)
        if (fact - facts->known.at >= first_condition) PUSH(ctx, fault.sums, fact->sum);
    EACH (flag, frame->flags) PUSH(ctx, fault.flags, *flag);
    facts->known.count = frame->body_fact;
    for (int at = frame->ranges.count - 1; at >= 0; at--) {
        const Range range = frame->ranges.at[at];
        fault = fault_outside_loop(facts, fault, range.var, range.begin, range.end, range.step);
    }
    facts->known.count = frame->first_fact;
    return fault;
}

static Facts first_facts(const Guard *guard, int count) {
    Facts facts = {.ctx = guard->ctx};
    for (int at = 0; at < count; at++) PUSH(guard->ctx, facts.known, guard->facts.known.at[at]);
    return facts;
}

/* The proofs of ir/linear.h know more of products and quotients than the facts do: k // M is below N for
 * every k below M * N. A counter is never negative, so each range lies within an axis. */
static bool axes_show(const Guard *guard, const Expr *room) {
    Axes axes = {0};
    for (const Frame *frame = guard->frame; frame->in_loop; frame = frame->outer)
        EACH (range, frame->ranges) PUSH(guard->ctx, axes, (Axis){range->var, range->end});
    return index_not_negative(guard->ctx, room, axes);
}

/* The fault is that `room` is negative. */
static Hoisted hoisted(Guard *guard, const Expr *room, const Expr *offender) {
    Context *ctx = guard->ctx;
    if (facts_show(&guard->facts, room)) return (Hoisted){0};
    if (!guard->frame->in_loop) return (Hoisted){.possible = true};
    if (axes_show(guard, room)) return (Hoisted){0};
    Facts facts = first_facts(guard, guard->facts.known.count);
    Fault fault = {.offender = offender, .exact = is_steady(&guard->set_variables, room)};
    PUSH(ctx, fault.sums, expr_sub(ctx, expr_index(ctx, -1), room));
    Hoisted best = {true, false, guard->frame, facts.known.count, fault};
    for (Frame *frame = guard->frame; frame->in_loop; frame = frame->outer) {
        fault = outside_frame(&facts, frame, fault);
        if (!fault_simplify(&facts, &fault)) return (Hoisted){0};
        if (fault.exact)
            best = (Hoisted){true, best.left_loop || frame->ranges.count, frame->outer, facts.known.count,
                             fault};
        else if (!fault.sums.count)
            break;
    }
    return best;
}

static void add_check(Guard *guard, Frame *frame, Check check, const Expr *clamped_to) {
    if (!table_add(guard->ctx, clamped_to ? &frame->noted : &frame->checked, check.condition)) return;
    PUSH(guard->ctx, frame->out, stmt_check(guard->ctx, guard->pos, check));
    if (clamped_to) table_put(guard->ctx, &guard->clamped, LAST(frame->out), clamped_to);
    guard->checks++;
}

static void check_hoisted(Guard *guard, Hoisted found, const char *message) {
    Facts facts = first_facts(guard, found.facts);
    add_check(guard, found.frame, fault_check(&facts, found.fault, message), NULL);
}

static const char *range_message(Context *ctx, Dimension dimension) {
    const Tensor *tensor = dimension.tensor;
    if (dimension.axis < 0) return format(ctx, "offset {} is out of range for '%s'", tensor->name);
    const char *message =
        format(ctx, "subscript {} is out of range along axis %d of '%s'", dimension.axis, tensor->name);
    return tensor->created ? message
                           : format(ctx, "%s, whose size is %s", message, expr_text(ctx, dimension.extent));
}

/* Sees to it that the axis is not empty, unless that would take a check in the innermost loop. */
static bool has_element(Guard *guard, Dimension dimension) {
    Context *ctx = guard->ctx;
    const Hoisted empty = hoisted(guard, expr_plus(ctx, dimension.extent, -1), dimension.extent);
    if (empty.left_loop)
        check_hoisted(
            guard, empty,
            format(ctx, "every subscript of '%s' is out of range: its size is {}", dimension.tensor->name));
    return !empty.possible || empty.left_loop;
}

/* As a remainder by the extent is. */
static bool fits_unless_empty(Facts *facts, const Expr *index, const Expr *last) {
    facts_add(facts, last);
    const bool fits = facts_show(facts, index) && facts_show(facts, expr_sub(facts->ctx, last, index));
    facts->known.count--;
    return fits;
}

/* One unsigned minimum clamps at both ends, and in narrow lanes. */
static const Expr *clamped_narrow(Context *ctx, const Expr *index, const Expr *last) {
    const Expr *limit = expr_cast(ctx, TYPE_U32, expr_binary(ctx, OP_MIN, last, expr_index(ctx, UINT32_MAX)));
    return expr_cast(ctx, TYPE_INDEX,
                     expr_binary(ctx, OP_MIN, expr_cast(ctx, TYPE_U32, narrow_subscript(index)), limit));
}

const Expr *guarded_index(Guard *guard, const Expr *index, Dimension dimension) {
    Context *ctx = guard->ctx;
    if (index->lanes > 1 || index->type != TYPE_INDEX)
        fail(ctx, STATUS_INPUT, guard->pos,
             "in an unguarded plan, a subscript of '%s' must be a scalar index", dimension.tensor->name);
    const Expr *zero = expr_index(ctx, 0), *last = expr_plus(ctx, dimension.extent, -1);
    const Hoisted below = hoisted(guard, index, index),
                  above = hoisted(guard, expr_sub(ctx, last, index), index);
    if (!below.possible && !above.possible) return index;
    const bool stays = (below.possible && !below.left_loop) || (above.possible && !above.left_loop);
    if (stays && fits_unless_empty(&guard->facts, index, last) && has_element(guard, dimension)) return index;
    const char *message = range_message(ctx, dimension);
    const Expr *fine = expr_number(ctx, TYPE_BOOL, 1), *clamped = index;
    if (above.left_loop) {
        check_hoisted(guard, above, message);
    } else if (above.possible) {
        fine = expr_binary(ctx, OP_LT, index, dimension.extent);
        clamped = expr_binary(ctx, OP_MIN, clamped, last);
    }
    if (below.left_loop) {
        check_hoisted(guard, below, message);
    } else if (below.possible) {
        fine = expr_binary(ctx, OP_AND, expr_binary(ctx, OP_LE, zero, index), fine);
        clamped = expr_binary(ctx, OP_MAX, clamped, zero);
    }
    if (expr_equals(fine, 1)) return index;
    Frame *frame = guard->frame;
    const bool clamps = frame->deferred && !frame->spins && has_element(guard, dimension);
    add_check(guard, frame, (Check){fine, index, message}, clamps ? dimension.extent : NULL);
    return !clamps ? index : narrow_subscript(index) ? clamped_narrow(ctx, index, last) : clamped;
}
