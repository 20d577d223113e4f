/* validate: holds a plan against the checker before anything relies on its form, whoever made it. */
#include "ir/verify.h"
#include "plan/passes.h"

static void validate(Function *fn) {
    function_verify(fn);
}

const Pass pass_validate = {.name = "validate",
                            .summary = "check the plan's structure",
                            .level = LEVEL_PLAN,
                            .on_function = validate};
