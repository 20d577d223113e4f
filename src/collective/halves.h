/* Cuts an all-reduce into the reduce-scatter and the all-gather that it consists of. */
#ifndef PLAIT_COLLECTIVE_HALVES_H
#define PLAIT_COLLECTIVE_HALVES_H

#include "ir/chunks.h"

typedef struct {
    ChunkProgram *scatter, *gather;
} Halves;

/* The all-reduce must be right. It has halves if it completes the sum of each chunk once, and each rank
 * completes equally many; else both are NULL. They move the same chunks between the same ranks and add in the
 * same order, but the chunks are renumbered so that each rank completes its own share. Like any program, they
 * are to be proved before use. */
Halves allreduce_halves(Context *ctx, const ChunkProgram *whole);

#endif
