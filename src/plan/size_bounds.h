/* The most that an index can be at some statement, in terms of the sizes and the number of threads. */
#ifndef PLAIT_PLAN_SIZE_BOUNDS_H
#define PLAIT_PLAN_SIZE_BOUNDS_H

#include "ir/plan.h"

/* What stands around a statement. */
typedef struct {
    const Function *fn;
    Stmt *kernel, *cores; /* the kernel and the map over the cores; each may be NULL */
    Table variables;
    int declared, unknowns;
} Surroundings;

/* As block_visit() over the function. */
typedef void SurroundedVisitor(Surroundings *around, Stmt *stmt, void *data);
void visit_surrounded(const Function *fn, SurroundedVisitor *visit, void *data);

/* Never negative; NULL if the extent depends on data, or if the bound might be far more than a run needs. */
const Expr *most_in_sizes(Surroundings *around, const Expr *extent);
const Expr *most_iterations(Surroundings *around, Axes axes);

const Expr *at_least_zero(Context *ctx, const Expr *extent);

#endif
