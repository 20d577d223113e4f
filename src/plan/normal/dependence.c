/* States the question as facts, and looks for a clash: the two places are equal, and each variable is in its
 * range. What depends on memory is left out. */
#include "plan/normal/dependence.h"

#include "base/text.h"
#include "plan/flow/facts.h"

enum { MAX_PAIRS = 4096, MAX_STEP = 1 << 20 };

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

static void add_fact(Facts *facts, const Expr *low, const Expr *high, int64_t gap) {
    Context *ctx = facts->ctx;
    if (!low->loads && !high->loads) facts_add(facts, expr_plus(ctx, expr_sub(ctx, high, low), -gap));
}

static const Expr *marked(Context *ctx, const Expr *var, const char *mark) {
    return expr_var(ctx, format(ctx, "%s%s", var->name, mark), var->type, var->lanes);
}

/* Adds the ranges from `range` out to `around`. With a mark, their variables get names of their own. */
static void add_ranges(Facts *facts, const Range *range, const Range *around, Rewrite *names,
                       const char *mark) {
    Context *ctx = facts->ctx;
    if (range == around) return;
    add_ranges(facts, range->outer, around, names, mark);
    const Expr *var = mark ? marked(ctx, range->var, mark) : range->var;
    if (mark) table_put(ctx, &names->done, range->var, var);
    if (!range->begin) return;
    const Expr *begin = expr_rewrite(names, range->begin);
    if (!expr_equals(begin, 0)) add_fact(facts, begin, var, 0);
    add_fact(facts, var, expr_rewrite(names, range->end), 1);
    if (range->step == 1 || range->step > MAX_STEP) return;
    const Expr *stepped = expr_add(ctx, begin, expr_times(ctx, marked(ctx, var, " steps"), range->step));
    add_fact(facts, stepped, var, 0);
    add_fact(facts, var, stepped, 0);
}

static Facts facts_within(Context *ctx, const Range *ranges) {
    Facts facts = {.ctx = ctx};
    add_ranges(&facts, ranges, NULL, &(Rewrite){.ctx = ctx}, NULL);
    return facts;
}

static bool is_in_range(Facts *facts, const Expr *index, const Expr *extent) {
    Context *ctx = facts->ctx;
    return facts_show(facts, index) && facts_show(facts, expr_plus(ctx, expr_sub(ctx, extent, index), -1));
}

bool place_is_in_range(Context *ctx, const Expr *place, const Range *ranges) {
    const Tensor *tensor = place->tensor;
    Facts facts = facts_within(ctx, ranges);
    for (int at = 0; at < place->count; at++) {
        const Expr *extent = place->count == tensor->rank ? tensor->shape[at] : tensor_elements(ctx, tensor);
        if (!is_in_range(&facts, place->args[at], extent)) return false;
    }
    return true;
}

static void add_equal(Facts *facts, const Expr *first, const Expr *second);

/* Offsets of the form high * radix + low, with low below the radix, are equal only if both parts are. */
static bool add_equal_digits(Facts *facts, const Expr *first, const Expr *second, const Expr *radix) {
    Context *ctx = facts->ctx;
    const Expr *offsets[] = {first, second}, *high[2], *low[2];
    for (int side = 0; side < 2; side++) {
        high[side] = index_stride(ctx, offsets[side], radix);
        if (!high[side]) return false;
        low[side] = expr_sub(ctx, offsets[side], expr_mul(ctx, high[side], radix));
        if (!is_in_range(facts, low[side], radix)) return false;
    }
    add_equal(facts, high[0], high[1]);
    add_equal(facts, low[0], low[1]);
    return true;
}

static void add_equal(Facts *facts, const Expr *first, const Expr *second) {
    if (first->loads || second->loads) return;
    const Linear linear = linear_of(facts->ctx, first);
    EACH (term, linear.terms)
        for (const Expr *product = term->atom; product->op == OP_MUL; product = product->args[0])
            for (int at = 0; at < 2; at++)
                if (product->args[at]->op != OP_MUL &&
                    add_equal_digits(facts, first, second, product->args[at]))
                    return;
    add_fact(facts, first, second, 0);
    add_fact(facts, second, first, 0);
}

/* With `earlier`, that variable is smaller for the first than for the second. */
static bool may_meet(Context *ctx, const Touch *a, const Touch *b, const Range *shared, const Expr *earlier) {
    const Expr *first = a->access.place, *second = b->access.place;
    if (!first || !second || first->lanes > 1 || second->lanes > 1) return true;

    for (int at = 0; at < first->count && first->count == second->count; at++)
        if (first->args[at] == earlier && second->args[at] == earlier) return false;
    Facts facts = facts_within(ctx, shared);
    Rewrite names[] = {{.ctx = ctx}, {.ctx = ctx}};
    add_ranges(&facts, a->ranges, shared, &names[0], " of one");
    add_ranges(&facts, b->ranges, shared, &names[1], " of the other");
    const int known = facts.known.count;
    first = expr_rewrite(&names[0], first), second = expr_rewrite(&names[1], second);
    if (first->count != second->count) add_equal(&facts, place_offset(ctx, first), place_offset(ctx, second));
    for (int at = 0; at < first->count && first->count == second->count; at++)
        add_equal(&facts, first->args[at], second->args[at]);
    if (earlier) add_fact(&facts, expr_rewrite(&names[0], earlier), expr_rewrite(&names[1], earlier), 1);
    return !facts_clash(&facts, known);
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
