/* A block with labels as a graph of states, which raise-control-flow writes out again as loops and branches.
 */
#ifndef PLAIT_PLAN_FLOW_STATES_H
#define PLAIT_PLAN_FLOW_STATES_H

#include "plan/flow/effects.h"

typedef struct State State;
typedef VEC(State *) States;

/* Statements that run in order, and where to go then. */
struct State {
    Block body; /* a loop in it may still jump to other states */
    Pos pos;
    const Expr *condition;   /* NULL, or whether to go to `next` rather than to `otherwise` */
    State *next, *otherwise; /* without `next`, it is the end of the block or ends in a jump out of that */
    Block jumps;             /* those of the loops in the body */
    States successors;       /* of all three kinds, in this order */
    States predecessors;
    const char *label;   /* NULL until it needs one */
    const char *again;   /* while the loop that it heads is being written: the label at the end of that */
    struct Unit *unit;   /* in the region that was last divided */
    int region, visited; /* marks of units.c */
};

typedef struct {
    State *entry, *end;
    States all; /* that can be reached, but for the end */
    Table by_label;
} StateGraph;

/* The statements are shared with the block, and neither is changed (states.c). */
StateGraph states_of(Context *ctx, Block block);

/* A state on no cycle, or all the states that can reach one another. */
typedef struct Unit Unit;
typedef VEC(Unit *) Units;
struct Unit {
    States states;
    States entries; /* those that are entered from outside; a cycle with several is irreducible */
    bool cycles;
    int number;   /* in an order in which all edges go forward */
    int arrivals; /* edges from other units */
    Unit *dominator;
    Units followers; /* the units that it is the last to dominate, in order */
    bool placed;
};

/* Divides the states into units. If they are a cycle's, the edges to its entries are left out. Returns the
 * units that no other dominates, in order. `region` is a positive number that no earlier call had (units.c).
 */
Units units_of(Context *ctx, States states, States entries, bool is_cycle, int region);

/* The states of a cycle, and those that can be reached only through it and not through `exit`. The units of
 * the latter are marked as placed. */
States with_ways_out(Context *ctx, Unit *cycle, const State *exit);

/* Whether each variable and created temporary that the block declares is in scope where it is used, and is
 * not declared where it is in scope already (scopes.c). */
bool declarations_reach_uses(Context *ctx, Block block);

#endif
