/* forward-scalars: not written yet. */
#include "plan/passes.h"

const Pass pass_forward_scalars = {.name = "forward-scalars",
                                   .summary =
                                       "pass the values of rank-0 temporaries on to where they are read",
                                   .level = LEVEL_PLAN};
