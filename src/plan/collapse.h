/* Joining axes that every access walks as one, such as the rows and columns of elementwise work. */
#ifndef PLAIT_PLAN_COLLAPSE_H
#define PLAIT_PLAN_COLLAPSE_H

#include "plan/nest.h"

/* Joins a short last axis, or any axis of unknown length, with the axes before it, so that vectors and sums
 * can run on from row to row. No extent may be negative. The places that change become flat offsets. */
void collapse_short_axes(Context *ctx, Stmt *nest);

#endif
