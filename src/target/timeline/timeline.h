/* Writes a timeline for people to look at (docs/simulation.md). Both fail on more steps than their limit. */
#ifndef PLAIT_TARGET_TIMELINE_TIMELINE_H
#define PLAIT_TARGET_TIMELINE_TIMELINE_H

#include "base/text.h"
#include "collective/simulate.h"

enum { MAX_TRACE_STEPS = 600000, MAX_PAGE_STEPS = 300000 };

Text timeline_trace(Context *ctx, const Timeline *timeline); /* Chrome's JSON, which Perfetto opens */
Text timeline_page(Context *ctx, const Timeline *timeline);  /* HTML that needs no other file */

#endif
