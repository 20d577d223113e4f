/* Loops that may not run at all, yet repeat costly work on loaded values. */
#ifndef PLAIT_PLAN_INVARIANTS_H
#define PLAIT_PLAN_INVARIANTS_H

#include "ir/plan.h"

/* Whether the statement is an innermost loop of unknown length with a division or a costlier operation on
 * loads that are the same in all its iterations. These may go ahead of it only inside a test that it runs. */
bool loop_repays_a_test(Context *ctx, const Stmt *loop);

#endif
