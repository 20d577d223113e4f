/* raise-control-flow: not written yet. */
#include "plan/passes.h"

const Pass pass_raise_control_flow = {.name = "raise-control-flow",
                                      .summary = "turn labels and jumps into loops and branches",
                                      .level = LEVEL_PLAN};
