/* Writes a schedule as MSCCL XML (docs/msccl-xml.md). */
#ifndef PLAIT_TARGET_MSCCL_MSCCL_H
#define PLAIT_TARGET_MSCCL_MSCCL_H

#include "base/text.h"
#include "ir/schedule.h"

/* Fails, with the limit's name and the source line, if the runtime could not load the schedule or would read
 * something else from it. The text ends in a newline. */
Text msccl_write(Context *ctx, const Schedule *schedule, const Runtime *runtime);

/* Fails and warns of limits and collectives as msccl_write() does, without making the text. */
void msccl_check_limits(Context *ctx, const Schedule *schedule, const Runtime *runtime);

#endif
