/* A schedule as one list of actions for each rank, which a single thread runs with MPI's own calls. */
#ifndef PLAIT_TARGET_MPI_ACTIONS_H
#define PLAIT_TARGET_MPI_ACTIONS_H

#include "collective/links.h"

/* An order of all steps that respects every threadblock, wait and message, and a number for every chunk. */
typedef struct {
    const Schedule *schedule;
    Links links;
    int *steps;    /* in that order */
    int *position; /* by step */
    int *first_scratch_cell, cell_count;
} Sequence;

Sequence sequence_new(Context *ctx, const Schedule *schedule);
int sequence_rank(const Sequence *sequence, int step);
int sequence_cell(const Sequence *sequence, int rank, int area, int index);

/* The first three are those of Area. In place, the one buffer is the output. */
typedef enum { ZONE_INPUT, ZONE_OUTPUT, ZONE_SCRATCH, ZONE_INCOMING, ZONE_OUTGOING, ZONE_COUNT } Zone;

typedef struct {
    Zone zone;
    int index;
} Spot;

/* A receive blocks. A send does not, and its chunks are in use until the wait for its request. */
typedef enum { ACTION_SEND, ACTION_WAIT, ACTION_RECEIVE, ACTION_COPY, ACTION_REDUCE } ActionKind;

typedef struct {
    ActionKind kind;
    int count;
    Spot to, from;
    int peer, tag, request;
} Action;

typedef struct {
    VEC(Action) actions;
    int chunks[ZONE_COUNT];
    int requests;
} RankActions;

RankActions *actions_of(Context *ctx, const Sequence *sequence);

/* The sample fills each input chunk with multiples of its weight. These are the weights that the output
 * chunks of a custom collective then get, rank by rank; 0 for one that gets nothing. */
uint64_t *output_weights(Context *ctx, const Sequence *sequence);

#endif
