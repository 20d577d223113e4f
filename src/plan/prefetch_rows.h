/* The part of prefetch that serves rows of unknown length. */
#ifndef PLAIT_PLAN_PREFETCH_ROWS_H
#define PLAIT_PLAN_PREFETCH_ROWS_H

#include "ir/plan.h"

/* Does nothing unless the statement is a loop over the rows of a tile, with sweeps along each. */
void prefetch_next_row(Function *fn, const Stmt *kernel, Stmt *rows);

#endif
