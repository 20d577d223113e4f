/* What guard-subscripts knows of the blocks around a statement, and the guarding of one subscript there. */
#ifndef PLAIT_PLAN_FLOW_GUARD_H
#define PLAIT_PLAN_FLOW_GUARD_H

#include "plan/flow/effects.h"
#include "plan/flow/fault.h"

typedef struct {
    const Expr *var, *begin, *end;
    int64_t step;
} Range;

/* A block that is being walked. */
typedef struct Frame {
    struct Frame *outer;
    Block out;      /* the statements before the one at hand, with their checks */
    Table checked;  /* the conditions that have been checked on every path to here */
    Table noted;    /* those whose subscripts have only been clamped */
    Table declared; /* its variables */
    int first_fact; /* from here on the facts are the block's own: first those of its head, */
    int body_fact;  /* then those that its statements have brought */
    VEC(Range) ranges;
    bool in_loop; /* it or a frame around it has ranges */
    Exprs flags;  /* the parts of a branch's condition that are no facts */
    /* Whether the statement at hand may be skipped in ways that the above do not tell. */
    bool opaque;
    int open_jumps; /* the labels that an earlier statement may jump to, and that are not passed yet */
    bool deferred;  /* no check can end the run here */
    bool spins;     /* so a wrong value must not be used, since a loop might never end on it */
} Frame;

typedef struct {
    Function *fn;
    Context *ctx;
    Table set_variables;
    Facts facts;
    Frame *frame;
    Table clamped; /* the checks that only note a fault, to the extents of their subscripts */
    Pos pos;
    int checks;
} Guard;

typedef struct {
    const Tensor *tensor;
    int axis; /* -1 for an offset */
    const Expr *extent;
} Dimension;

/* Adds the checks that the subscript needs, and returns what is to stand for it (guard_index.c). */
const Expr *guarded_index(Guard *guard, const Expr *index, Dimension dimension);

#endif
