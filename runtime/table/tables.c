/* Decides what goes into each kind of table. */
#include "runtime/table/dataflow.h"

enum { NOBODY = 0, SEVERAL = -1 };

static Results results_of_rank(Context *ctx, const Dataflow *flow) {
    Results own = {0};
    EACH (result, flow->results)
        if (result->rank == flow->rank) PUSH(ctx, own, *result);
    return own;
}

static Event event_for(Context *ctx, Content value, bool adds) {
    Piece *piece = NEW(ctx, Piece);
    piece->result = value;
    return (Event){{.peer = NO_PEER}, {.peer = NO_PEER}, adds, piece, 1};
}

/* Inputs that are results as they stand. */
static void add_plain_copies(Context *ctx, TableJob *job) {
    const Dataflow *flow = job->flow;
    EACH (result, job->results)
        if (!content_is_sum(&flow->values, result->value) &&
            (job->sees_all_ranks || content_origin(&flow->values, result->value).rank == flow->rank))
            PUSH(ctx, job->events, event_for(ctx, result->value, false));
}

/* The copies go where the rank would first wait. */
ActionTable table_with_messages(Context *ctx, const Dataflow *flow, bool in_place) {
    Context *temporary = context_child(ctx);
    TableJob job = {.flow = flow, .results = results_of_rank(temporary, flow), .in_place = in_place};
    int at = 0;
    for (; at < flow->events.count && flow->events.at[at].in.peer == NO_PEER; at++)
        PUSH(temporary, job.events, flow->events.at[at]);
    add_plain_copies(temporary, &job);
    for (; at < flow->events.count; at++) PUSH(temporary, job.events, flow->events.at[at]);
    const ActionTable table = build_table(ctx, &job);
    context_free(temporary);
    return table;
}

static void add_user(int *user, int other) {
    if (other != NOBODY) *user = *user == NOBODY || *user == other ? other : SEVERAL;
}

/* For each value, one more than the rank whose results need it. */
static int *find_users(Context *ctx, const Dataflow *flow) {
    int *users = NEW_ARRAY(ctx, int, flow->value_count);
    EACH (result, flow->results) add_user(&users[result->value], result->rank + 1);
    for (Content sum = flow->value_count - 1; content_is_sum(&flow->values, sum); sum--) {
        add_user(&users[operands_of(flow, sum).left], users[sum]);
        add_user(&users[operands_of(flow, sum).right], users[sum]);
    }
    return users;
}

/* Each rank can make its own results if that repeats no sum, and overwrites nothing that another rank reads.
 */
static bool ranks_are_independent(const Dataflow *flow, const int *users, bool in_place) {
    for (Content sum = contents_first_sum(&flow->values); sum < flow->value_count; sum++)
        if (users[sum] == SEVERAL) return false;
    EACH (result, flow->results) {
        const Content under = in_place ? input_under(flow, result) : UNWRITTEN;
        if (under != result->value && users[under] != NOBODY && users[under] != result->rank + 1)
            return false;
    }
    return true;
}

/* Depth first, so that few partial sums are alive at once. A value's sign on the stack says that its operands
 * are made. */
static void add_sums(Context *ctx, TableJob *job) {
    const Dataflow *flow = job->flow;
    bool *seen = NEW_ARRAY(ctx, bool, flow->value_count);
    VEC(Content) stack = {0};
    EACH (result, job->results) {
        PUSH(ctx, stack, result->value);
        while (stack.count) {
            const Content value = stack.at[--stack.count];
            if (value < 0) PUSH(ctx, job->events, event_for(ctx, -value, true));
            if (!content_is_sum(&flow->values, value) || seen[value]) continue;
            seen[value] = true;
            PUSH(ctx, stack, -value);
            PUSH(ctx, stack, operands_of(flow, value).left);
            PUSH(ctx, stack, operands_of(flow, value).right);
        }
    }
}

/* A schedule treats every element of a chunk alike. So where ranks depend on each other, each does the work
 * of all of them, on its own part of the elements, and nobody waits. */
ActionTable table_without_messages(Context *ctx, const Dataflow *flow, bool in_place) {
    Context *temporary = context_child(ctx);
    const bool independent = ranks_are_independent(flow, find_users(temporary, flow), in_place);
    TableJob job = {
        .flow = flow,
        .results = independent ? results_of_rank(temporary, flow) : flow->results,
        .in_place = in_place,
        .sees_all_ranks = true,
    };
    add_plain_copies(temporary, &job);
    add_sums(temporary, &job);
    ActionTable table = build_table(ctx, &job);
    table.shares_elements = !independent;
    context_free(temporary);
    return table;
}
