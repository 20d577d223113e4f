/* The prover's verdict, put into words for the API's callers. */
#ifndef PLAIT_DRIVER_VERDICT_H
#define PLAIT_DRIVER_VERDICT_H

#include <plait/collective.h>

#include "collective/prove.h"

PlaitVerdict verdict_shown(Context *ctx, const Verdict *verdict);

/* Whether a schedule that is otherwise sound deadlocks at some size that it declares. */
bool deadlocks_in_range(const Schedule *schedule, const Verdict *verdict);

/* Warns of what is sound as it was judged, yet may harm a caller. */
void verdict_warn(Context *ctx, const Schedule *schedule, const Verdict *verdict);

const char *limit_text(Context *ctx, int64_t bytes);   /* "8 MiB (8388608 bytes)" */
const char *range_text(Context *ctx, ByteRange range); /* "any size", "sizes up to 8 MiB" */

#endif
