/* A proved schedule, as the files of the driver share it. */
#ifndef PLAIT_DRIVER_SCHEDULE_H
#define PLAIT_DRIVER_SCHEDULE_H

#include <plait/collective.h>

#include "collective/prove.h"
#include "driver/error.h"

struct PlaitSchedule {
    Context *ctx; /* holds all that follows, and copies of the sources that a program's positions point to */
    PlaitSource *source; /* of XML; else NULL */
    const Schedule *schedule;
    Verdict verdict;
    const Runtime *runtime; /* that its XML is for */
    Listener listener;

    PlaitScheduleInfo info;
    PlaitVerdict shown_verdict;
    const PlaitLowering *lowering; /* NULL if it was read from XML */
    int64_t proof_bytes;

    const char *file_name;
    const char *xml; /* NULL until it is asked for */
    Context *xml_memory, *explanation_memory, *names_memory;
};

/* Fills in what the API shows, once the schedule and its verdict are there. */
void schedule_describe(PlaitSchedule *handle);

#endif
