/* hoist-allocations: not written yet. */
#include "plan/passes.h"

const Pass pass_hoist_allocations = {.name = "hoist-allocations",
                                     .summary =
                                         "give created temporaries a place that serves every iteration",
                                     .level = LEVEL_PLAN};
