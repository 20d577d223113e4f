/* guard-subscripts: not written yet. */
#include "plan/passes.h"

const Pass pass_guard_subscripts = {
    .name = "guard-subscripts", .summary = "prove each subscript in range, or check it", .level = LEVEL_PLAN};
