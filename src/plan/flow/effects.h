/* What the passes on control flow ask about a block as a whole. */
#ifndef PLAIT_PLAN_FLOW_EFFECTS_H
#define PLAIT_PLAN_FLOW_EFFECTS_H

#include "ir/plan.h"

typedef struct {
    Tensors written; /* or created */
    Tensors scalars_read;
    Table writes;   /* tensor to the number of statements that write it */
    Table declared; /* variables, axes, counters and the names of labels */
    Block exits;    /* the jumps to labels outside */
    bool may_spin;  /* it has a while, a loop whose end is in memory, or a jump backwards */
} Effects;

Effects effects_of(Context *ctx, Block block);
Effects effects_of_stmt(Context *ctx, Stmt *stmt);

int effects_writes(const Effects *effects, const Tensor *tensor);

/* Whether the expression uses nothing that the block declares or writes. Sets are not looked at. */
bool effects_spare(const Effects *effects, const Expr *expr);

/* The variables that some set changes. */
Table set_variables(Context *ctx, Block block);

/* Whether it has one value wherever its variables are in scope: it loads nothing, and none of them is set. */
bool is_steady(const Table *set_variables, const Expr *expr);

/* Whether it loads from a tensor with axes, and so may be out of range. */
bool has_subscripts(const Expr *expr);

static inline bool ends_in_jump(Block block) {
    return block.count && LAST(block)->kind == STMT_JUMP;
}

/* Drops the stores to rank-0 temporaries whose value is never read, and the lets, creates and blocks that
 * were only there for them. In an unguarded module, whatever may be out of range stays (sweep.c). */
void sweep_scalars(Function *fn);

/* Moves the block's lets, creates and checks as far forward as they can go, so that they do not stand between
 * maps (gather.c). */
void gather_preludes(Context *ctx, const Table *set_variables, Block *block);

#endif
