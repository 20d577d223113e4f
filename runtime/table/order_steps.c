/* One thread runs all of a rank's threadblocks, in an order that is fixed beforehand. It is taken from one
 * run of the whole schedule, so it cannot deadlock. In that run, whatever needs no message goes first, and
 * messages are received in the order in which they were sent: a rank then waits only when it has nothing else
 * to do. */
#include "runtime/table/dataflow.h"

typedef struct {
    int *blocks;
    int head, tail; /* count on for ever; each block is in at most once */
} Queue;

typedef struct {
    int done;    /* steps */
    int unread;  /* messages that it has sent */
    bool listed; /* it is in a queue, or in a list of waiters */
    int next_waiter;
} BlockState;

typedef struct {
    const Schedule *schedule;
    const Links *links;
    BlockState *blocks;
    int *first_waiter; /* of each step: one more than a block */
    Queue local, receiving;
} Run;

static bool is_done(const Run *run, int step) {
    const int block = run->links->block_of[step];
    return step < run->schedule->blocks[block].first_step + run->blocks[block].done;
}

static void consider(Run *run, int block) {
    BlockState *state = &run->blocks[block];
    if (state->listed || state->done == run->schedule->blocks[block].step_count) return;
    const int step = run->schedule->blocks[block].first_step + state->done,
              signaller = run->links->signaller[step];
    const StepTraits *traits = &step_traits[run->schedule->steps[step].kind];
    if (signaller != NO_LINK && !is_done(run, signaller)) {
        state->listed = true;
        state->next_waiter = run->first_waiter[signaller];
        run->first_waiter[signaller] = block + 1;
        return;
    }
    if (traits->sends && state->unread == CONNECTION_SLOTS) return;
    if (traits->receives && !is_done(run, run->links->sender[step])) return;
    Queue *queue = traits->receives ? &run->receiving : &run->local;
    queue->blocks[queue->tail++ % run->schedule->block_count] = block;
    state->listed = true;
}

static int run_step(Run *run, int block) {
    const int step = run->schedule->blocks[block].first_step + run->blocks[block].done++;
    const StepTraits *traits = &step_traits[run->schedule->steps[step].kind];
    run->blocks[block].listed = false;
    if (traits->sends) {
        run->blocks[block].unread++;
        consider(run, run->links->downstream[block]);
    }
    if (traits->receives) {
        run->blocks[run->links->upstream[block]].unread--;
        consider(run, run->links->upstream[block]);
    }
    for (int waiter = run->first_waiter[step] - 1; waiter >= 0;) {
        const int next = run->blocks[waiter].next_waiter - 1;
        run->blocks[waiter].listed = false;
        consider(run, waiter);
        waiter = next;
    }
    consider(run, block);
    return step;
}

int *order_steps(Context *ctx, const Schedule *schedule, const Links *links) {
    Run run = {
        .schedule = schedule,
        .links = links,
        .blocks = NEW_ARRAY(ctx, BlockState, schedule->block_count),
        .first_waiter = NEW_ARRAY(ctx, int, schedule->step_count),
        .local.blocks = NEW_ARRAY(ctx, int, schedule->block_count),
        .receiving.blocks = NEW_ARRAY(ctx, int, schedule->block_count),
    };
    int *order = NEW_ARRAY(ctx, int, schedule->step_count);
    for (int block = 0; block < schedule->block_count; block++) consider(&run, block);
    for (int at = 0; at < schedule->step_count; at++) {
        Queue *queue = run.local.head < run.local.tail ? &run.local : &run.receiving;
        if (queue->head == queue->tail || !schedule->block_count)
            fail_bug(ctx, "a schedule that was proved cannot be run to its end");
        order[at] = run_step(&run, queue->blocks[queue->head++ % schedule->block_count]);
    }
    return order;
}
