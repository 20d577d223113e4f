/* What the stages that compile a table share. */
#ifndef PLAIT_RUNTIME_TABLE_DATAFLOW_H
#define PLAIT_RUNTIME_TABLE_DATAFLOW_H

#include "collective/links.h"
#include "runtime/table/table.h"

enum { NO_PEER = -1, DEAD = -1 };

/* One chunk of a step: what arrives, if anything, and what the step makes of it. */
typedef struct {
    Content received, result;
} Piece;

typedef struct {
    Endpoint in, out; /* NO_PEER if it does not receive, or does not send */
    bool adds;
    const Piece *pieces;
    int count;
} Event;
typedef VEC(Event) Events;

typedef struct {
    int rank, index;
    Content value;
} Result;
typedef VEC(Result) Results;

struct Dataflow {
    Collective collective;
    int rank;
    int columns; /* the chunks of a share; 1 in a custom collective */

    /* Equal sums are one value, with the earlier operand on the left. So ranks that add in the same order get
     * the same bits, even of NaNs. */
    Contents values;
    int value_count;
    int *column; /* of each value; DEAD if no result holds it */

    Events events;   /* of this rank */
    Results results; /* of all */
    int widest;
};

static inline ContentSum operands_of(const Dataflow *flow, Content sum) {
    return flow->values.sums.at[sum - contents_first_sum(&flow->values)];
}

/* The input that a result overwrites in a call in place, or UNWRITTEN. */
Content input_under(const Dataflow *flow, const Result *result);

/* All steps of all ranks, in an order in which they can run one at a time. */
int *order_steps(Context *ctx, const Schedule *schedule, const Links *links);

typedef struct {
    const Dataflow *flow;
    Events events;
    Results results;
    bool in_place, sees_all_ranks;
} TableJob;
ActionTable build_table(Context *ctx, const TableJob *job);

#endif
