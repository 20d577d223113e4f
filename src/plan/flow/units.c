/* The strongly connected parts of a region of states, by Kosaraju's two searches, and their dominators.
 * Nothing here is recursive, since a chain may have thousands of states. */
#include "plan/flow/states.h"

typedef struct {
    Context *ctx;
    int number;
    Table cut; /* the states whose incoming edges do not count */
} Region;

static bool has_edge(const Region *region, const State *from, const State *to) {
    return from->region == region->number && to->region == region->number && !table_get(&region->cut, to);
}

/* The last successor is searched first, so that the reverse of this order is that of the source. */
static void add_in_postorder(const Region *region, State *start, States *order) {
    typedef struct {
        State *state;
        int left;
    } Visit;
    VEC(Visit) path = {0};
    if (start->visited == region->number) return;
    start->visited = region->number;
    PUSH(region->ctx, path, (Visit){start, start->successors.count});
    while (path.count) {
        Visit *visit = &LAST(path);
        if (!visit->left) {
            PUSH(region->ctx, *order, visit->state);
            path.count--;
            continue;
        }
        State *next = visit->state->successors.at[--visit->left];
        if (!has_edge(region, visit->state, next) || next->visited == region->number) continue;
        next->visited = region->number;
        PUSH(region->ctx, path, (Visit){next, next->successors.count});
    }
}

/* NULL stands above all units. */
static Unit *common_dominator(Unit *a, Unit *b) {
    while (a && b && a != b)
        if (a->number > b->number)
            a = a->dominator;
        else
            b = b->dominator;
    return a == b ? a : NULL;
}

static Unit *unit_around(const Region *region, State *first, int number) {
    Unit *unit = NEW(region->ctx, Unit);
    unit->number = number;
    first->unit = unit;
    PUSH(region->ctx, unit->states, first);
    for (int at = 0; at < unit->states.count; at++) {
        const State *state = unit->states.at[at];
        EACH (from, state->predecessors) {
            if (!has_edge(region, *from, state) || (*from)->unit) continue;
            (*from)->unit = unit;
            PUSH(region->ctx, unit->states, *from);
        }
    }
    return unit;
}

static void find_arrivals(const Region *region, Unit *unit, const Table *entries) {
    EACH (each, unit->states) {
        State *state = *each;
        const int before = unit->arrivals;
        if (table_get(entries, state)) unit->arrivals++, unit->dominator = NULL;
        EACH (from, state->predecessors) {
            if (!has_edge(region, *from, state)) continue;
            Unit *source = (*from)->unit;
            if (source == unit)
                unit->cycles = true;
            else
                unit->dominator = unit->arrivals++ ? common_dominator(unit->dominator, source) : source;
        }
        if (unit->arrivals > before) PUSH(region->ctx, unit->entries, state);
    }
}

Units units_of(Context *ctx, States states, States entries, bool is_cycle, int number) {
    Region region = {.ctx = ctx, .number = number};
    Table entered = {0};
    States order = {0};
    Units roots = {0};
    EACH (state, states) (*state)->region = number, (*state)->unit = NULL;
    EACH (entry, entries) table_add(ctx, &entered, *entry);
    if (is_cycle) region.cut = entered;
    for (int at = entries.count - 1; at >= 0; at--) add_in_postorder(&region, entries.at[at], &order);
    for (int at = order.count - 1; at >= 0; at--) {
        if (order.at[at]->unit) continue;
        Unit *unit = unit_around(&region, order.at[at], order.count - at);
        find_arrivals(&region, unit, &entered);
        Units *siblings = unit->dominator ? &unit->dominator->followers : &roots;
        PUSH(ctx, *siblings, unit);
    }
    return roots;
}

static bool is_entered_from(const Table *inside, const Unit *unit) {
    EACH (entry, unit->entries)
        EACH (from, (*entry)->predecessors)
            if ((*from)->unit != unit && !table_get(inside, *from)) return false;
    return true;
}

static void take_dominated(Context *ctx, Unit *top, States *states, Table *inside) {
    Units units = {0};
    PUSH(ctx, units, top);
    for (int at = 0; at < units.count; at++) {
        Unit *unit = units.at[at];
        unit->placed = true;
        EACH (state, unit->states) {
            PUSH(ctx, *states, *state);
            table_add(ctx, inside, *state);
        }
        EACH (follower, unit->followers) PUSH(ctx, units, *follower);
    }
}

States with_ways_out(Context *ctx, Unit *cycle, const State *exit) {
    States states = {0};
    Table inside = {0};
    take_dominated(ctx, &(Unit){.states = cycle->states}, &states, &inside);
    EACH (follower, cycle->followers)
        if ((!exit || exit->unit != *follower) && is_entered_from(&inside, *follower))
            take_dominated(ctx, *follower, &states, &inside);
    return states;
}
