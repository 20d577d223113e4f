/* form-nests: not written yet. */
#include "plan/passes.h"

const Pass pass_form_nests = {.name = "form-nests",
                              .summary = "bring maps and independent loops into the form that fuses",
                              .level = LEVEL_PLAN};
