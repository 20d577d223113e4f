/* The walk of forward-scalars, which count-loops takes too: an inner loop's bounds come from outer counters.
 */
#ifndef PLAIT_PLAN_FLOW_FORWARD_H
#define PLAIT_PLAN_FLOW_FORWARD_H

#include "plan/flow/effects.h"
#include "plan/flow/facts.h"
#include "plan/flow/known.h"
#include "plan/flow/widen.h"

typedef struct Forwarder Forwarder;

/* Is offered each while before the walk enters it. True if it has forwarded something in its place. */
typedef bool WhileReplacer(Forwarder *forwarder, Stmt *loop, const Effects *effects, Block *out);

struct Forwarder {
    Function *fn;
    Context *ctx;
    WhileReplacer *replace_while; /* may be NULL */
    KnownValues known;
    Widener widener;
    Facts facts;
    Table set_variables;
    Table stand_ins; /* variable to the expression that takes its place */
    Table lets;      /* name to the number of its declarations */
    Table labels;    /* name to its Label */
    int kernels;     /* and maps, around the statement at hand */
    Pos pos;
};

/* Only an unguarded module is touched: what widen.h assumes is DaCe's rule, and not that of tensor programs.
 */
void forward_function(Function *fn, WhileReplacer *replace_while);

/* Both append to `out`: the first the statement, and both any lets that they need. */
void forward_stmt(Forwarder *forwarder, Stmt *stmt, Block *out);
const Expr *forward_expr(Forwarder *forwarder, const Expr *expr, Block *out);

/* The expression with a new variable for each integer that it takes from memory. */
const Expr *with_loads_named(Forwarder *forwarder, const Expr *index, Block *out);

#endif
