/* How one nest runs: the axis of its vectors, its register block, its panels and the order of its loops.
 * This is data; nest_loops.c turns it into statements. */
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
    int reuse_from;      /* the loops from here on stay within one panel */
    int accumulate_from; /* the loops from here on run with the sums in registers */
    AxisPlan *vector;    /* NULL for scalar code */
    int lanes;           /* elements of that axis in one vector */
    bool pairs;          /* a bf16 dot product: two elements for each lane of the sum */
    bool whole_lines;    /* each store runs for all the block before the next, to finish its cache lines */
    bool padded;         /* its buffers have room for a whole last vector, so that needs no mask */
    bool packed;         /* its operands are panels already, so its sums need none */
} Blocking;

Blocking choose_blocking(const Module *module, Stmt *nest);

/* Its two steps. A contraction's rows are cut into panels of about that many bytes. */
Blocking choose_loops(const Module *module, Stmt *nest, int panel_bytes);
void choose_register_block(const Module *module, Stmt *nest, Blocking *blocking);

/* Such an axis gets one loop, masked, and no unrolling: more versions would not repay their code. */
bool is_a_few_vectors(const Expr *extent, int lanes);

/* The length of the axis's panel that starts there. */
const Expr *panel_extent(Context *ctx, const AxisPlan *plan, const Expr *start);

/* Whether one run of the innermost loops gives the store's elements their final values. */
bool completes_at_once(Context *ctx, const Stmt *nest, const Blocking *blocking, const Stmt *store);

/* Whether the store's sums stay in registers during the innermost loops. */
bool store_in_registers(const Blocking *blocking, const Stmt *store);

/* Appends the loops. No extent may be negative, and each store that is still fresh must complete at once. */
void write_nest_loops(Function *fn, Stmt *nest, Blocking blocking, Block *out);

const char *blocking_text(Context *ctx, const Blocking *blocking);

#endif
