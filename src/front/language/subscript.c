/* Keeping every subscript in range, as the graph requires. In order of preference, a subscript is proved
 * in range, refused, checked against the sizes before a run, or clamped and checked as the run goes. */
#include "front/language/elaborator.h"
#include "ir/ir_text.h"

enum { RISES = 1, FALLS = 2 };

/* One subscript of one access. */
typedef struct {
    const Ast *ast;
    Value index;
    const Expr *extent;
    const char *axis_text;
} Subscript;

static bool is_always(Elaborator *el, const Expr *condition, bool truth) {
    return expr_equals(expr_simplify_within(el->ctx, condition, (Axes){0}), truth);
}

void require_of_sizes(Elaborator *el, Pos pos, Check check) {
    if (!is_always(el, check.condition, true) && table_add(el->ctx, &el->checked, check.condition))
        PUSH(el->ctx, el->size_checks, node_check(el->ctx, pos, check));
}

void require_extent(Elaborator *el, const Expr *extent, Pos pos, const char *what) {
    Context *ctx = el->ctx;
    if (extent->op == OP_VAR || expr_integer_or(extent, -1) >= 0) return;
    const Expr *condition = expr_binary(ctx, OP_LE, expr_index(ctx, 0), extent);
    if (is_always(el, condition, false)) reject(el, pos, "%s is negative: %s", what, expr_text(ctx, extent));
    require_of_sizes(
        el, pos,
        (Check){condition, extent, format(ctx, "%s is negative: %s is {}", what, expr_text(ctx, extent))});
}

static const Expr *implies(Context *ctx, const Expr *premise, const Expr *conclusion) {
    return expr_binary(ctx, OP_OR, expr_unary(ctx, OP_NOT, premise), conclusion);
}

static const char *range_message(Elaborator *el, const Subscript *subscript) {
    return format(el->ctx, "subscript {} is out of range for %s", subscript->axis_text);
}

/* How an index moves as a variable grows. Factors and divisors are taken not to be negative, as they are
 * wherever index_bound() gives a bound. */
static int directions(const Expr *index, const Expr *var) {
    if (!expr_contains(index, var)) return 0;
    if (index == var) return RISES;
    const Op op = index->op;
    if (op != OP_ADD && op != OP_SUB && op != OP_NEG && op != OP_MUL && op != OP_FLOORDIV && op != OP_MIN &&
        op != OP_MAX)
        return RISES | FALLS;
    const int first = op == OP_NEG ? 0 : directions(index->args[0], var);
    const int last = directions(index->args[index->count - 1], var);
    if (op == OP_MUL && first && last) return RISES | FALLS; /* the bound of a power could overflow */
    return first | (op == OP_SUB || op == OP_NEG ? (last & RISES) << 1 | (last & FALLS) >> 1 : last);
}

static bool attains_its_bounds(const Expr *index, Axes axes) {
    EACH (axis, axes)
        if (directions(index, axis->var) == (RISES | FALLS)) return false;
    return !index->loads;
}

/* False if the sizes alone do not tell whether the subscript is in range. */
static bool check_by_sizes(Elaborator *el, const Subscript *subscript, Domain *domain) {
    Context *ctx = el->ctx;
    const Expr *index = expr_rewrite(&domain->shift, subscript->index.expr), *zero = expr_index(ctx, 0);
    if (!domain->exact || !attains_its_bounds(index, domain->axes)) return false;
    const Expr *low = index_bound(ctx, index, domain->axes, BOUND_LOWER);
    const Expr *high = index_bound(ctx, index, domain->axes, BOUND_UPPER);
    if (!low || !high) return false;
    const Expr *from_start = expr_binary(ctx, OP_LE, zero, low),
               *to_end = expr_binary(ctx, OP_LT, high, subscript->extent);
    const bool unconditional = domain->inhabited == none_empty(el, domain->axes);
    if (unconditional && (is_always(el, from_start, false) || is_always(el, to_end, false))) {
        const char *values =
            low == high ? format(ctx, "is %s", expr_text(ctx, low))
                        : format(ctx, "runs from %s to %s", expr_text(ctx, low), expr_text(ctx, high));
        reject(el, subscript->ast->pos, "this subscript %s: out of range for %s", values,
               subscript->axis_text);
    }
    const char *message = range_message(el, subscript);
    require_of_sizes(el, subscript->ast->pos,
                     (Check){implies(ctx, domain->inhabited, from_start), low, message});
    require_of_sizes(el, subscript->ast->pos,
                     (Check){implies(ctx, domain->inhabited, to_end), high, message});
    return true;
}

/* Finds the greatest subscript that is out of range where the guards hold. The lowest integer means none. */
static void check_by_data(Elaborator *el, const Subscript *subscript, const Expr *inhabited) {
    Context *ctx = el->ctx;
    const Ast *site = subscript->ast;
    Value index = subscript->index;
    if (index.expr->op == OP_CAST) index.expr = index.expr->args[0]; /* one conversion, not two */
    index = value_convert(el, index, TYPE_I64);
    const Value none = {.expr = expr_const(ctx, TYPE_I64, (Scalar){.integer = INT64_MIN})};
    Value wrong = apply_binary(el, site, OP_OR, apply_binary(el, site, OP_LT, index, weak_integer(el, 0)),
                               apply_binary(el, site, OP_LE, weak_value(subscript->extent), index));
    EACH (guard, el->guards) wrong = apply_binary(el, site, OP_AND, wrong, *guard);
    const Value shown = apply_binary(el, site, OP_MAX, index, weak_integer(el, INT64_MIN + 1));
    const Value offender = apply_select(el, site, wrong, shown, none);
    Tensor *worst = new_temporary(el, part_name(el, "stray"), TYPE_I64, 0, (Shape){0});
    const Expr *place = expr_load(ctx, worst, NULL, 0);
    emit_node(el, node_compute(ctx, site->pos, axes_in(el, offender.uses), place, OP_MAX, offender.expr));
    const Expr *condition = implies(ctx, inhabited, expr_binary(ctx, OP_EQ, place, none.expr));
    PUSH(ctx, el->region->late_checks,
         node_check(ctx, site->pos, (Check){condition, place, range_message(el, subscript)}));
}

/* Clamping needs an element to land on. */
static void clamp(Elaborator *el, Subscript *subscript, Axes axes) {
    Context *ctx = el->ctx;
    const Expr *zero = expr_index(ctx, 0), *last = expr_plus(ctx, subscript->extent, -1),
               *index = subscript->index.expr;
    if (!index_not_negative(ctx, expr_sub(ctx, last, index), axes))
        subscript->index.expr = expr_binary(ctx, OP_MIN, subscript->index.expr, last);
    if (!index_not_negative(ctx, index, axes))
        subscript->index.expr = expr_binary(ctx, OP_MAX, subscript->index.expr, zero);
    if (expr_is_const(last) || index_not_negative(ctx, last, axes)) return;
    const Expr *condition =
        implies(ctx, none_empty(el, axes), expr_binary(ctx, OP_LT, zero, subscript->extent));
    require_of_sizes(el, subscript->ast->pos,
                     (Check){condition, subscript->extent,
                             format(ctx, "this subscript needs an element, but there are {} along %s",
                                    subscript->axis_text)});
}

static AxisSet axes_that_may_be_empty(const Elaborator *el) {
    AxisSet set = 0;
    for (int at = 0; at < el->open.count; at++)
        if (expr_integer_or(el->open.at[at].extent, 0) <= 0) set |= 1u << at;
    return set;
}

static void make_safe(Elaborator *el, Subscript *subscript) {
    Context *ctx = el->ctx;
    const Axes axes = axes_with_counters(el, axes_from(el, 0));
    const Expr *index = subscript->index.expr;
    if (!expr_equals(none_empty(el, axes), 0) && !index_within(ctx, index, subscript->extent, axes)) {
        Domain domain = guarded_domain(el);
        const Expr *room = expr_plus(ctx, expr_sub(ctx, subscript->extent, index), -1);
        const bool shown =
            domain_shows_not_negative(el, &domain, index) && domain_shows_not_negative(el, &domain, room);
        const bool by_data = !shown && !check_by_sizes(el, subscript, &domain);
        if (by_data) check_by_data(el, subscript, domain.inhabited);
        if (by_data || el->guards.count) clamp(el, subscript, axes);
    }
    /* All of this holds only if no open axis is empty, so a node with the load must have those that may be.
     */
    if (!index_within(ctx, subscript->index.expr, subscript->extent,
                      axes_with_counters(el, subscript->index.uses)))
        subscript->index.uses |= axes_that_may_be_empty(el);
}

static const char *tensor_text(Elaborator *el, const Ast *access, Value tensor) {
    if (access->parts.at[0]->kind != AST_NAME) return value_text(el, tensor);
    return format(el->ctx, "'%s', which is %s", target_name(access), value_text(el, tensor));
}

void check_subscript_count(Elaborator *el, const Ast *access, Value tensor) {
    if (access->parts.count - 1 > tensor.shape.rank)
        reject(el, access->pos, "too many subscripts (%d) for %s", access->parts.count - 1,
               tensor_text(el, access, tensor));
}

static bool is_plain_axis(const Elaborator *el, const Expr *index, const Expr *extent) {
    const int at = axes_find(el->open, index);
    return at >= 0 && el->open.at[at].extent == extent;
}

bool evaluate_subscripts(Elaborator *el, const Ast *access, Value tensor, Value *subscripts) {
    bool has_elements = true;
    check_subscript_count(el, access, tensor);
    for (int at = 0; at < access->parts.count - 1; at++) {
        Subscript subscript = {.ast = access->parts.at[at + 1], .extent = tensor.shape.extents[at]};
        subscript.index = evaluate_index(el, subscript.ast, "a subscript");
        if (!is_plain_axis(el, subscript.index.expr, subscript.extent)) {
            subscript.axis_text = format(el->ctx, "axis %d of %s", at, tensor_text(el, access, tensor));
            make_safe(el, &subscript);
            has_elements &= !expr_equals(subscript.extent, 0);
        }
        subscripts[at] = subscript.index;
    }
    return has_elements;
}
