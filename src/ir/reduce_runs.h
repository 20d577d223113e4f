/* The runtimes merge a run of local reduces into one operation, which does not always mean the same. */
#ifndef PLAIT_IR_REDUCE_RUNS_H
#define PLAIT_IR_REDUCE_RUNS_H

#include "ir/schedule.h"

enum { MAX_MERGED_REDUCES = 16 };

/* Whether a runtime merges this step into the one before it in its block. */
static inline bool reduces_merge(const Step *before, const Step *step) {
    return before->kind == STEP_REDUCE && step->kind == STEP_REDUCE && !before->publishes &&
           step->wait_block < 0 && before->dst_area == step->dst_area && before->dst == step->dst &&
           before->src_area == step->src_area;
}

typedef struct {
    int block, step; /* both numbered through the whole schedule */
    const char
        *reason; /* NULL if every run merges soundly; else it goes on from "a runtime would merge ..., " */
} BadMerge;

/* The first step that would be merged wrongly. The schedule need not be well formed. */
BadMerge find_bad_merge(const Schedule *schedule);

#endif
