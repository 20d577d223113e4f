/* Who depends on whom in a schedule: the two ends of each connection and of each message, and the step that
 * ends each wait. Steps and blocks are numbered through the whole schedule. */
#ifndef PLAIT_COLLECTIVE_LINKS_H
#define PLAIT_COLLECTIVE_LINKS_H

#include "ir/schedule.h"

enum { NO_LINK = -1 };

typedef struct {
    /* By block: the blocks at the other ends of its connections. A connection can go by its sending block. */
    int *upstream, *downstream;

    /* By step. The k-th send of a connection meets its k-th receive. */
    int *block_of;
    int *sender, *receiver;
    int *signaller; /* the first step to publish at or after the awaited one */
} Links;

/* Peers and awaited steps must exist, and no two blocks may share the end of a connection. In a schedule that
 * the prover accepts, NO_LINK is left only where a step does not receive, send or wait. */
Links schedule_links(Context *ctx, const Schedule *schedule);

/* How many messages a step that sends or receives is cut into. */
static inline int step_messages(const Step *step, int chunks_per_message) {
    return step->count <= chunks_per_message ? 1 : (step->count - 1) / chunks_per_message + 1;
}

#endif
