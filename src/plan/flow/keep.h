/* What the two halves of keep-scalars share (keep_elements.c). */
#ifndef PLAIT_PLAN_FLOW_KEEP_H
#define PLAIT_PLAN_FLOW_KEEP_H

#include "plan/flow/effects.h"

/* Whether a variable may hold one of its elements. */
bool fits_variable(const Tensor *tensor);

/* Whether its body cannot set the variables of the blocks around it. */
static inline bool is_wall_of_variables(const Stmt *stmt) {
    return stmt->kind == STMT_MAP || stmt->kind == STMT_KERNEL;
}

/* The let or set that does to the variable what the store does to its place. */
Stmt *store_as_assignment(Context *ctx, StmtKind kind, const Stmt *store, const Expr *var);

void keep_elements(Function *fn);

#endif
