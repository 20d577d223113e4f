/* States the question as inequalities: the two places are equal, and each variable is in its range. Whatever
 * is not linear is an unknown of its own, and what depends on memory is left out. */
#include "plan/normal/dependence.h"

#include "plan/normal/inequalities.h"

enum { MAX_PAIRS = 4096 };

typedef enum { FIRST, SECOND, BOTH } Side;

/* An index as one of the two accesses sees it. */
typedef struct {
    const Expr *index;
    Side side;
} Seen;

typedef struct {
    Context *ctx;
    const Range *ranges[2], *shared;
    int count;
    Seen unknowns[MAX_UNKNOWNS];
    System system;
} Problem;

static const Range *range_new(Context *ctx, Range range) {
    Range *made = NEW(ctx, Range);
    *made = range;
    return made;
}

const Range *ranges_inside(Context *ctx, const Stmt *stmt, const Range *around) {
    if (stmt->kind == STMT_LOOP)
        return range_new(ctx,
                         (Range){around, stmt->loop.var, stmt->loop.begin, stmt->loop.end, stmt->loop.step});
    for (int at = 0; stmt->kind == STMT_MAP && at < stmt->map.axes.count; at++) {
        const Axis axis = stmt->map.axes.at[at];
        around = range_new(ctx, (Range){around, axis.var, expr_index(ctx, 0), axis.extent, 1});
    }
    return around;
}

static void problem_start(Problem *problem, Context *ctx, const Range *first, const Range *second,
                          const Range *shared) {
    problem->ctx = ctx;
    problem->ranges[FIRST] = first, problem->ranges[SECOND] = second, problem->shared = shared;
    problem->count = problem->system.count = 0;
    problem->system.contradicts = false;
}

static bool is_own(const Problem *problem, Seen seen) {
    for (const Range *range = problem->ranges[seen.side]; range != problem->shared; range = range->outer)
        if (expr_contains(seen.index, range->var)) return true;
    return false;
}

static void require_order(Problem *problem, Seen low, Seen high, int64_t gap);

static void require_at_most(Problem *problem, Side side, const Expr *low, const Expr *high, int64_t gap) {
    require_order(problem, (Seen){low, side}, (Seen){high, side}, gap);
}

static void describe_variable(Problem *problem, const Expr *var, Side side) {
    Context *ctx = problem->ctx;
    const Range *range = problem->ranges[side];
    while (range && range->var != var) range = range->outer;
    if (!range || !range->begin) return;
    require_at_most(problem, side, range->begin, var, 0);
    require_at_most(problem, side, var, range->end, 1);
    if (range->step == 1 || range->step > MAX_FACTOR) return;
    const Expr *past = expr_sub(ctx, var, range->begin);
    const Expr *steps = expr_binary(ctx, OP_FLOORDIV, past, expr_index(ctx, range->step));
    require_at_most(problem, side, past, expr_times(ctx, steps, range->step), 0);
}

static void describe(Problem *problem, const Expr *atom, Side side) {
    Context *ctx = problem->ctx;
    if (atom->op == OP_VAR) describe_variable(problem, atom, side);
    for (int at = 0; at < 2 && atom->op == OP_MIN; at++)
        require_at_most(problem, side, atom, atom->args[at], 0);
    for (int at = 0; at < 2 && atom->op == OP_MAX; at++)
        require_at_most(problem, side, atom->args[at], atom, 0);
    if (atom->op != OP_FLOORDIV && atom->op != OP_MOD) return;
    const int64_t divisor = expr_integer_or(atom->args[1], 0);
    if (divisor < 1 || divisor > MAX_FACTOR) return;
    const Expr *rest =
        atom->op == OP_MOD ? atom : expr_sub(ctx, atom->args[0], expr_times(ctx, atom, divisor));
    require_at_most(problem, side, expr_index(ctx, 0), rest, 0);
    require_at_most(problem, side, rest, atom->args[1], 1);
}

/* Its number, or -1 if there is no room. */
static int unknown_for(Problem *problem, Seen atom) {
    const Side owner = is_own(problem, atom) ? atom.side : BOTH;
    for (int at = 0; at < problem->count; at++)
        if (problem->unknowns[at].index == atom.index && problem->unknowns[at].side == owner) return at;
    if (problem->count == MAX_UNKNOWNS) return -1;
    const int number = problem->count++;
    problem->unknowns[number] = (Seen){atom.index, owner};
    describe(problem, atom.index, atom.side);
    return number;
}

static bool is_small(int64_t number) {
    return number >= -MAX_FACTOR && number <= MAX_FACTOR;
}

static bool add_terms(Problem *problem, Inequality *row, Seen seen, int sign) {
    if (seen.index->loads || seen.index->lanes > 1) return false;
    const Linear linear = linear_of(problem->ctx, seen.index);
    if (!is_small(linear.constant)) return false;
    row->constant += sign * linear.constant;
    EACH (term, linear.terms) {
        const int unknown = unknown_for(problem, (Seen){term->atom, seen.side});
        if (unknown < 0 || !is_small(term->factor)) return false;
        row->factors[unknown] += sign * term->factor;
    }
    return true;
}

/* low + gap <= high */
static void require_order(Problem *problem, Seen low, Seen high, int64_t gap) {
    Inequality row = {.constant = -gap};
    if (add_terms(problem, &row, low, -1) && add_terms(problem, &row, high, 1))
        system_add(&problem->system, row);
}

static bool is_ordered(Context *ctx, const Expr *low, const Expr *high, int64_t gap, const Range *ranges) {
    Problem problem;
    problem_start(&problem, ctx, ranges, ranges, ranges);
    require_at_most(&problem, FIRST, high, low, 1 - gap);
    for (const Range *range = ranges; range; range = range->outer) /* none of them is empty */
        if (range->begin) require_at_most(&problem, FIRST, range->begin, range->end, 1);
    return system_is_unsolvable(&problem.system);
}

bool index_is_in_range(Context *ctx, const Expr *index, const Expr *extent, const Range *ranges) {
    return is_ordered(ctx, expr_index(ctx, 0), index, 0, ranges) && is_ordered(ctx, index, extent, 1, ranges);
}

bool place_is_in_range(Context *ctx, const Expr *place, const Range *ranges) {
    const Tensor *tensor = place->tensor;
    for (int at = 0; at < place->count; at++) {
        const Expr *extent = place->count == tensor->rank ? tensor->shape[at] : tensor_elements(ctx, tensor);
        if (!index_is_in_range(ctx, place->args[at], extent, ranges)) return false;
    }
    return true;
}

static void require_equal(Problem *problem, const Expr *first, const Expr *second);

/* Offsets of the form high * radix + low, with low below the radix, are equal only if both parts are. */
static bool require_equal_digits(Problem *problem, const Expr *const offsets[2], const Expr *radix) {
    Context *ctx = problem->ctx;
    const Expr *high[2], *low[2];
    for (Side side = FIRST; side <= SECOND; side++) {
        high[side] = index_stride(ctx, offsets[side], radix);
        if (!high[side] || is_own(problem, (Seen){radix, side})) return false;
        low[side] = expr_sub(ctx, offsets[side], expr_mul(ctx, high[side], radix));
        if (!index_is_in_range(ctx, low[side], radix, problem->ranges[side])) return false;
    }
    require_equal(problem, high[FIRST], high[SECOND]);
    require_equal(problem, low[FIRST], low[SECOND]);
    return true;
}

static void require_equal(Problem *problem, const Expr *first, const Expr *second) {
    if (first->loads || second->loads) return;
    const Expr *const offsets[] = {first, second};
    const Linear linear = linear_of(problem->ctx, first);
    EACH (term, linear.terms)
        for (const Expr *product = term->atom; product->op == OP_MUL; product = product->args[0])
            for (int at = 0; at < 2; at++)
                if (product->args[at]->op != OP_MUL &&
                    require_equal_digits(problem, offsets, product->args[at]))
                    return;
    require_order(problem, (Seen){first, FIRST}, (Seen){second, SECOND}, 0);
    require_order(problem, (Seen){second, SECOND}, (Seen){first, FIRST}, 0);
}

/* With `earlier`, that variable is smaller for the first than for the second. */
static bool may_meet(Context *ctx, const Touch *a, const Touch *b, const Range *shared, const Expr *earlier) {
    const Expr *first = a->access.place, *second = b->access.place;
    if (!first || !second) return true;
    for (int at = 0; at < first->count && first->count == second->count; at++)
        if (first->args[at] == earlier && second->args[at] == earlier) return false;
    Problem problem;
    problem_start(&problem, ctx, a->ranges, b->ranges, shared);
    if (earlier) require_order(&problem, (Seen){earlier, FIRST}, (Seen){earlier, SECOND}, 1);
    if (first->count != second->count)
        require_equal(&problem, place_offset(ctx, first), place_offset(ctx, second));
    for (int at = 0; at < first->count && first->count == second->count; at++)
        require_equal(&problem, first->args[at], second->args[at]);
    return !system_is_unsolvable(&problem.system);
}

bool touches_meet(Context *ctx, const Touch *a, const Touch *b, const Range *shared) {
    return may_meet(ctx, a, b, shared, NULL);
}

bool touches_meet_across(Context *ctx, const Touch *a, const Touch *b, const Range *inside,
                         const Range *around) {
    for (const Range *range = inside; range != around; range = range->outer)
        if (may_meet(ctx, a, b, range->outer, range->var) ||
            (a != b && may_meet(ctx, b, a, range->outer, range->var)))
            return true;
    return false;
}

Op touch_reducer(const Touch *touch) {
    const bool combines =
        touch->access.writes && touch->stmt->kind == STMT_STORE && !touch->stmt->store.fresh;
    return combines ? touch->stmt->store.reducer : OP_NONE;
}

static bool may_conflict(const Touch *write, const Touch *other) {
    return touch_reducer(write) == OP_NONE || touch_reducer(write) != touch_reducer(other);
}

bool iterations_conflict(Context *ctx, Touches touches, const Range *inside, const Range *around) {
    int pairs = 0;
    EACH (write, touches)
        for (int at = 0; at < touches.count && write->access.writes; at++) {
            const Touch *other = &touches.at[at];
            if ((other->access.writes && other < write) || !may_conflict(write, other)) continue;
            if (++pairs > MAX_PAIRS || touches_meet_across(ctx, write, other, inside, around)) return true;
        }
    return false;
}

/* ---- Collecting ---- */

typedef struct {
    Context *ctx;
    Traffics found;
    Table numbers; /* from 1; -1 for a tensor that is created inside */
} Collector;

static void collect(Collector *collector, Block block, const Range *ranges) {
    Context *ctx = collector->ctx;
    EACH (each, block) {
        Stmt *stmt = *each;
        const Accesses accesses = own_accesses(ctx, stmt);
        EACH (access, accesses) {
            int *number = RECORD(ctx, &collector->numbers, access->tensor, int);
            if (*number < 0) continue;
            if (!*number) {
                PUSH(ctx, collector->found, (Traffic){.tensor = access->tensor});
                *number = collector->found.count;
            }
            Traffic *traffic = &collector->found.at[*number - 1];
            traffic->written |= access->writes;
            PUSH(ctx, traffic->touches, (Touch){*access, stmt, ranges});
        }
        if (stmt->kind == STMT_CREATE) *RECORD(ctx, &collector->numbers, stmt->created, int) = -1;
        if (stmt->kind == STMT_LET) ranges = range_new(ctx, (Range){ranges, .var = stmt->assign.var});
        collect(collector, stmt->body, ranges_inside(ctx, stmt, ranges));
        if (stmt->kind == STMT_IF) collect(collector, stmt->branch.otherwise, ranges);
    }
}

Traffics traffic_in(Context *ctx, Block block, const Range *around) {
    Collector collector = {.ctx = ctx};
    collect(&collector, block, around);
    return collector.found;
}

Touches touches_of(Context *ctx, Stmt *stmt, const Tensor *tensor, const Range *around) {
    const Traffics all = traffic_in(ctx, block_of(ctx, stmt), around);
    EACH (traffic, all)
        if (traffic->tensor == tensor) return traffic->touches;
    return (Touches){0};
}
