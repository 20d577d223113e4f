/* A pipeline is row-wise work between transfers, which can all be done a tile of rows at a time. */
#ifndef PLAIT_PLAN_PIPELINE_H
#define PLAIT_PLAN_PIPELINE_H

#include "plan/transfers.h"

/* Row-wise means that each tensor which the pipeline writes has `rows` rows, and that a nest reaches those
 * only with its own row for the first subscript. There is at least one transfer. */
typedef struct {
    Stmt *inbound;  /* an all-reduce or a reduce-scatter, or NULL */
    Block work;     /* made of nests */
    Block outbound; /* all-reduces or all-gathers of what the work writes */
    const Expr *rows;
    const Expr *share; /* those rows, without the remainder of uneven transfers */
} Pipeline;

/* The variable of the rows, in a nest of a pipeline's work. */
static inline const Expr *row_of(const Stmt *nest) {
    return nest->body.at[0]->store.place->args[0];
}

/* Appends the loop over the tiles, and the wait for its last transfers (pipeline_loop.c). */
void pipeline_emit(Function *fn, const Pipeline *pipeline, int64_t tile_rows, const Uses *everywhere,
                   Block *out);

#endif
