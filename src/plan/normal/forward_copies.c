/* forward-copies: not written yet. */
#include "plan/passes.h"

const Pass pass_forward_copies = {
    .name = "forward-copies", .summary = "remove temporaries that only carry a copy", .level = LEVEL_PLAN};
