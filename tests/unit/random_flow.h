/* Seeded random plans in the form that the importer of SDFGs gives: symbols in rank-0 temporaries, whiles,
 * state machines, and subscripts that may be out of range. They always end, and compute in u32, so that the
 * order of a sum does not matter. */
#ifndef PLAIT_TESTS_RANDOM_FLOW_H
#define PLAIT_TESTS_RANDOM_FLOW_H

#include "ir_support.h"

/* The sizes are N and M. `p` must be above -3. */
#define FLOW_ARGUMENTS \
    "input p: i32[]\ninput at: i32[N]\ninput x: u32[N]\ninput w: u32[N, M]\ninout y: u32[M]\ninout total: " \
    "u32[]\n"

typedef struct {
    bool tangles; /* whether cycles of states may have several entries */
    int risk;     /* the percentage of subscripts that nothing keeps in range */
} FlowStyle;

const char *random_flow(Context *ctx, uint64_t seed, FlowStyle style);

#endif
