/* Writing out the iterations of a nest's short axes. */
#ifndef PLAIT_PLAN_UNROLL_H
#define PLAIT_PLAN_UNROLL_H

#include "plan/nest.h"

/* Removes an axis of constant, positive extent. A store that reduces it gets the terms in its value; any
 * other store is repeated for each iteration. */
void unroll_axis(const Module *module, Stmt *nest, int at);

/* The nodes in the values of all its stores. */
int64_t nest_size(const Stmt *nest);

#endif
