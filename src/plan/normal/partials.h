/* Reductions in which the parts of a spread map meet. Each part gets a result of its own, and a nest merges
 * those in order, so that results repeat bit for bit. */
#ifndef PLAIT_PLAN_NORMAL_PARTIALS_H
#define PLAIT_PLAN_NORMAL_PARTIALS_H

#include "plan/normal/dependence.h"

typedef struct {
    Traffic traffic;
    const Expr *element; /* the one place that all its stores have, or NULL if all of the tensor is copied */
} Meeting;
typedef VEC(Meeting) Meetings;

/* Finds those of the iterations from `spread` out to `around`. Gives NULL, or why partial results will not
 * do. A map that is `repeated` may do too little each time to pay for copies of a large tensor. */
const char *find_partials(const Module *module, const Stmt *map, const Range *spread, const Range *around,
                          bool repeated, Meetings *found);

/* Where the statements for a partial result go. */
typedef struct {
    Axis part;
    Block before, part_start, part_end, after;
} Frame;

void use_partial(Function *fn, Meeting partial, Frame *frame);

#endif
