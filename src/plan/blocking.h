/* How one nest runs: the axis of its vectors, its register block, its panels and the order of its loops.
 * This is data; vectorise.c turns it into statements. */
#ifndef PLAIT_PLAN_BLOCKING_H
#define PLAIT_PLAN_BLOCKING_H

#include "plan/nest.h"

typedef struct {
    Axis axis;
    bool reduces;  /* some store combines its iterations */
    bool reuses;   /* some vector operand is the same for all of them */
    int unroll;    /* iterations, or vectors, in the register block */
    int64_t panel; /* if not 0, an outer loop cuts the axis into pieces of this length */
} AxisPlan;

typedef struct {
    AxisPlan *plan;
    bool over_panels;
} LoopPlan;

typedef struct {
    VEC(AxisPlan) axes;
    VEC(LoopPlan) loops; /* outermost first */
    int accumulate_from; /* the loops from here on run with the sums in registers */
    AxisPlan *vector;    /* NULL for scalar code */
    int lanes;           /* elements of that axis in one vector */
    bool pairs;          /* a bf16 dot product: two elements for each lane of the sum */
    bool padded;         /* its buffers have room for a whole last vector, so that needs no mask */
} Blocking;

Blocking choose_blocking(const Module *module, Stmt *nest);
void choose_register_block(const Module *module, Stmt *nest, Blocking *blocking);

/* Such an axis gets one loop, masked, and no unrolling: more versions would not repay their code. */
bool is_a_few_vectors(const Expr *extent, int lanes);

/* Whether the store's sums stay in registers during the innermost loops. */
bool store_in_registers(const Blocking *blocking, const Stmt *store);

const char *blocking_text(Context *ctx, const Blocking *blocking);

#endif
