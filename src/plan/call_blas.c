/* call-blas: not written yet. */
#include "plan/passes.h"

const Pass pass_call_blas = {
    .name = "call-blas", .summary = "hand large matrix products to the BLAS", .level = LEVEL_PLAN};
