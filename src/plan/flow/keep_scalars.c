/* keep-scalars: not written yet. */
#include "plan/passes.h"

const Pass pass_keep_scalars = {
    .name = "keep-scalars", .summary = "hold rank-0 temporaries in variables", .level = LEVEL_PLAN};
