/* A table is what one rank does in a collective: a straight list of actions, run once for each slice of the
 * data.
 *
 * It is compiled from the values that a schedule moves, not from its addresses. So a sum goes straight from a
 * peer's slot to where it is needed, no input is written, and one schedule serves calls in place and out of
 * place. */
#ifndef PLAIT_RUNTIME_TABLE_TABLE_H
#define PLAIT_RUNTIME_TABLE_TABLE_H

#include "ir/schedule.h"

/* The messages that a connection holds: as many as under any protocol, so every proof carries over. */
enum { CONNECTION_SLOTS = 8 };

typedef enum {
    ACT_COPY,    /* to, also = left */
    ACT_REDUCE,  /* to, also = left op right */
    ACT_RESERVE, /* waits for a free slot of the route, which becomes the base `to` */
    ACT_POST,    /* sends it */
    ACT_AWAIT,   /* waits for the route's next message, which becomes the base `to` */
    ACT_RELEASE, /* gives back the route's oldest message */
    ACT_AVERAGE  /* divides `to` by the number of ranks */
} ActionKind;

/* The first bases are the callers' buffers, an input and an output for each rank that the table sees, and
 * their index counts shares. The rest hold slices side by side: the temporaries, the message being sent, and
 * those received. */
typedef struct {
    int32_t base, index;
} Operand;
enum { NO_BASE = -1 };

typedef struct {
    ActionKind kind;
    union {
        int32_t column; /* of an action on data: which chunk of a share it is */
        int32_t route;  /* of an action on a connection, whose `to.index` is the pieces in the message */
    };
    Operand to, also, left, right;
} Action;

/* One end of a connection. Lanes number the connections between two ranks. */
typedef struct {
    int peer, lane;
    bool sends;
} Endpoint;

typedef struct {
    VEC(Action) actions;
    int plain_count; /* the actions after these run only for an average */
    VEC(Endpoint) routes;
    VEC(int) messages; /* on each route, in one slice */
    int buffer_count, base_count, temporaries;
    bool shares_elements; /* every rank runs all of it, on its own part of each chunk */
} ActionTable;

static inline int temporary_base(const ActionTable *table) {
    return table->buffer_count;
}

/* The values of a schedule, and the order in which one rank makes its part of them. */
typedef struct Dataflow Dataflow;
const Dataflow *dataflow_of(Context *ctx, const Schedule *schedule, int rank);
int dataflow_widest_message(const Dataflow *flow); /* in chunks, on any rank; at least 1 */

/* A table for buffers that may be in place also serves those that are not. */
ActionTable table_with_messages(Context *ctx, const Dataflow *flow, bool in_place);

/* For ranks that can reach each other's buffers, between two barriers. It adds in the schedule's order. */
ActionTable table_without_messages(Context *ctx, const Dataflow *flow, bool in_place);

#endif
