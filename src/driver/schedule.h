/* A proved schedule, as the files of the driver share it. */
#ifndef PLAIT_DRIVER_SCHEDULE_H
#define PLAIT_DRIVER_SCHEDULE_H

#include <plait/collective.h>

#include "collective/lower.h"
#include "collective/prove.h"
#include "driver/error.h"

struct PlaitSchedule {
    Context *ctx; /* holds all that follows, and the sources that its positions point to */
    const Schedule *schedule;
    Verdict verdict;
    const Runtime *runtime; /* that its XML is for */
    Listener listener;

    PlaitScheduleInfo info;
    PlaitVerdict shown_verdict;
    bool was_lowered; /* rather than read from XML */
    LowerReport report;
};

#endif
