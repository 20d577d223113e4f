/* Sets of ranks, as runs: a switch of thousands of ranks is one run. A zeroed set is empty. */
#ifndef PLAIT_IR_RANK_SET_H
#define PLAIT_IR_RANK_SET_H

#include "base/vec.h"

typedef struct {
    int first, end; /* the end is excluded */
} RankRun;
typedef VEC(RankRun) RankSet; /* in order; no two runs touch */

RankSet rank_set_run(Context *ctx, int first, int end);
RankSet rank_set_of_runs(Context *ctx, RankRun *runs, int count); /* in any order; it sorts them */

RankSet rank_set_common(Context *ctx, RankSet one, RankSet other);
RankSet rank_set_without(Context *ctx, RankSet set, RankSet removed);

int rank_set_size(RankSet set);
bool rank_set_has(RankSet set, int rank);
bool rank_set_covers(RankSet set, RankSet part);
bool rank_set_equal(RankSet one, RankSet other);

const char *rank_set_text(Context *ctx, RankSet set); /* "0-3,6" */

#endif
