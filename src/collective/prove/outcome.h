/* Judges what the buffers hold at the end, of a schedule or of a chunk program. */
#ifndef PLAIT_COLLECTIVE_PROVE_OUTCOME_H
#define PLAIT_COLLECTIVE_PROVE_OUTCOME_H

#include "collective/prove/story.h"

/* A step or a transfer, for a story. */
typedef struct {
    Pos pos;
    const char *name; /* NULL if there is none */
} Culprit;

/* The two questions are asked only of a wrong result, so they may take a pass over all steps. */
typedef struct {
    const Collective *collective;
    const Contents *contents;
    const Content *cells; /* by collective_cell() */
    Pos pos;
    const void *history;
    Culprit (*last_writer)(const void *history, int cell);
    Culprit (*adder)(const void *history, int sum_number); /* counted from 0 */
} Outcome;

/* The start: each given input chunk holds itself. */
void place_given_inputs(const Collective *collective, const Contents *contents, Content *cells);

/* Also clears `result_checked` and `same_order` where they do not hold. */
bool check_outcome(Case *open, const Outcome *outcome);

bool convict_chunk(Case *open, const Outcome *outcome, int rank, Address address,
                   const Contributions *wanted);

#endif
