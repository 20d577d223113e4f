/* The <algo> tag, which is where the runtimes' dialects differ. */
#ifndef PLAIT_TARGET_MSCCL_HEADER_H
#define PLAIT_TARGET_MSCCL_HEADER_H

#include "ir/schedule.h"

const char *algo_tag(Context *ctx, const Schedule *schedule, const Runtime *runtime); /* ends in a newline */

#endif
