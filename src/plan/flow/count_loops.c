/* count-loops: not written yet. */
#include "plan/passes.h"

const Pass pass_count_loops = {
    .name = "count-loops", .summary = "turn loops that count into loops with bounds", .level = LEVEL_PLAN};
