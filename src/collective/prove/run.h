/* Runs a schedule's blocks, without their data, as far as they can go. No step ever disables another, so one
 * run decides whether every timing finishes. */
#ifndef PLAIT_COLLECTIVE_PROVE_RUN_H
#define PLAIT_COLLECTIVE_PROVE_RUN_H

#include "collective/links.h"

typedef struct {
    int step, end;   /* the step that it is at, and the one after its last */
    int messages;    /* of that step, those that are through */
    int in_flight;   /* on the connection that it sends on; in a rendezvous, 1 while it offers a message */
    int next_waiter; /* for the same signal */
    bool listed, awaits_signal;
} Runner;

typedef struct {
    Context *ctx;
    const Schedule *schedule;
    const Links *links;
    int slots, chunks_per_message;
    Runner *runners;   /* by block */
    int *first_waiter; /* by step: a block, counted from 1 */
    int *list;         /* a ring of the blocks that may be able to move */
    int list_first, list_count;
    int *order, finished; /* the steps that are done */
} Run;

Run run_new(Context *ctx, const Schedule *schedule, const Links *links, int slots);

/* Starts afresh. True if all steps finish. */
bool run_through(Run *run, int chunks_per_message);

typedef enum { HELD_BY_NOTHING, HELD_BY_SIGNAL, HELD_BY_MESSAGE, HELD_BY_ROOM } Hold;

/* What keeps a block from going on with its step. */
Hold run_hold(const Run *run, int block);

#endif
