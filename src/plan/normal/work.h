/* An estimate of the simple instructions that a statement takes, as an expression for run time. */
#ifndef PLAIT_PLAN_NORMAL_WORK_H
#define PLAIT_PLAN_NORMAL_WORK_H

#include "ir/plan.h"

typedef struct {
    const Expr *instructions; /* an f64 of the variables around the statement */
    bool uneven;              /* the iterations of its outermost map or loop may differ in their work */
} Work;

Work work_of(Context *ctx, const Stmt *stmt);

#endif
