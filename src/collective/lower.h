/* Lowers a chunk program to a schedule that does the same, and that deadlocks at no size that it declares. */
#ifndef PLAIT_COLLECTIVE_LOWER_H
#define PLAIT_COLLECTIVE_LOWER_H

#include "ir/chunks.h"

/* What lowering did, for `plait explain`. Counts are of one instance. */
typedef struct {
    int split_transfers; /* cut in pieces, for the runtime's largest count or for instances */
    int folded_copies;   /* local copies that a following remote reduce absorbed */
    int fused, unfused;  /* receives joined to a send; those kept apart because they could deadlock */
    int waits, waits_dropped;
    int scratch_before, scratch_after; /* chunks of all ranks, before and after reuse */
    int interleave;                    /* the run of chunks that one instance keeps together */
} LowerReport;

typedef struct {
    Schedule *schedule;
    LowerReport report;
} Lowered;

/* The program is not changed, and need not be right. The result lives in `ctx` and refers to nothing in the
 * program but the sources of its positions. Fails on hints that contradict each other. The runtime's limits
 * are kept where a choice can keep them; whoever writes the schedule out checks them. */
Lowered lower_chunks(Context *ctx, const ChunkProgram *program, LowerSettings settings);

#endif
