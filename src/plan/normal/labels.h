/* For the passes that take the positions in a block to be the order in which its statements run. */
#ifndef PLAIT_PLAN_NORMAL_LABELS_H
#define PLAIT_PLAN_NORMAL_LABELS_H

#include "ir/plan.h"

static inline bool block_has_label(Block block) {
    EACH (stmt, block)
        if ((*stmt)->kind == STMT_LABEL) return true;
    return false;
}

#endif
