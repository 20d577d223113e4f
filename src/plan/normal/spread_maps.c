/* spread-maps: not written yet. */
#include "plan/passes.h"

const Pass pass_spread_maps = {.name = "spread-maps",
                               .summary = "spread the maps that are no nests over the cores",
                               .level = LEVEL_PLAN};
