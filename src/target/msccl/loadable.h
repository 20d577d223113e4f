/* What a runtime cannot load, or would misread. */
#ifndef PLAIT_TARGET_MSCCL_LOADABLE_H
#define PLAIT_TARGET_MSCCL_LOADABLE_H

#include "ir/schedule.h"

/* Fails at the first limit that the schedule passes. */
void require_loadable(Context *ctx, const Schedule *schedule, const Runtime *runtime);

#endif
