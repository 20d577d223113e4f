/* Which results are too large to be worth keeping in the caches. */
#ifndef PLAIT_PLAN_STREAMING_H
#define PLAIT_PLAN_STREAMING_H

#include "ir/plan.h"

/* A bool of the sizes: whether the kernel should write the tensor past the caches. NULL if it never should.
 */
const Expr *when_to_stream(const Module *module, const Stmt *kernel, const Tensor *tensor);

#endif
