/* Puts the steps of all ranks in one order. The prover has found no race, so any order that respects the
 * threadblocks, waits and messages gives the proved result. */
#include <limits.h>

#include "collective/prove/run.h"
#include "target/mpi/actions.h"

static int deeper(int depth, int other) {
    return other > depth ? other : depth;
}

/* The longest chain of messages that ends in each step. */
static int *depths_of(Context *ctx, const Schedule *schedule, const Links *links, const int *order) {
    int *depths = NEW_ARRAY(ctx, int, schedule->step_count);
    for (int at = 0; at < schedule->step_count; at++) {
        const int step = order[at];
        int depth = step > schedule->blocks[links->block_of[step]].first_step ? depths[step - 1] : 0;
        if (links->signaller[step] != NO_LINK) depth = deeper(depth, depths[links->signaller[step]]);
        if (links->sender[step] != NO_LINK) depth = deeper(depth, depths[links->sender[step]] + 1);
        depths[step] = depth;
    }
    return depths;
}

/* By depth, so that a rank sends all that it can before it blocks in a receive. Within a depth the steps stay
 * in the order of a run, which respects their waits. */
static void sort_steps(Context *ctx, Sequence *sequence) {
    const Schedule *schedule = sequence->schedule;
    Context *scratch = context_child(ctx);
    Run run = run_new(scratch, schedule, &sequence->links, INT_MAX);
    if (!run_through(&run, INT_MAX)) fail_bug(ctx, "a sound schedule does not finish");
    const int *depths = depths_of(scratch, schedule, &sequence->links, run.order);
    int *starts = NEW_ARRAY(scratch, int, schedule->step_count + 1);
    for (int step = 0; step < schedule->step_count; step++) starts[depths[step] + 1]++;
    for (int depth = 0; depth < schedule->step_count; depth++) starts[depth + 1] += starts[depth];
    for (int at = 0; at < schedule->step_count; at++) {
        const int step = run.order[at];
        sequence->position[step] = starts[depths[step]]++;
        sequence->steps[sequence->position[step]] = step;
    }
    context_free(scratch);
}

Sequence sequence_new(Context *ctx, const Schedule *schedule) {
    Sequence sequence = {.schedule = schedule,
                         .links = schedule_links(ctx, schedule),
                         .steps = NEW_ARRAY(ctx, int, schedule->step_count),
                         .position = NEW_ARRAY(ctx, int, schedule->step_count),
                         .first_scratch_cell = NEW_ARRAY(ctx, int, schedule->collective.ranks),
                         .cell_count = collective_cell_count(&schedule->collective)};
    sort_steps(ctx, &sequence);
    for (int rank = 0; rank < schedule->collective.ranks; rank++) {
        sequence.first_scratch_cell[rank] = sequence.cell_count;
        sequence.cell_count += schedule->ranks[rank].scratch_chunks;
    }
    return sequence;
}

int sequence_rank(const Sequence *sequence, int step) {
    return sequence->schedule->blocks[sequence->links.block_of[step]].rank;
}

int sequence_cell(const Sequence *sequence, int rank, int area, int index) {
    if (area == AREA_SCRATCH) return sequence->first_scratch_cell[rank] + index;
    return collective_cell(&sequence->schedule->collective, rank, (Address){(Area)area, index});
}
