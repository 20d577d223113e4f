/* Passes a context's progress on to a listener, by the clock: a short job sends nothing. */
#ifndef PLAIT_DRIVER_PROGRESS_H
#define PLAIT_DRIVER_PROGRESS_H

#include "driver/error.h"

typedef struct {
    Listener listener;
    double due; /* the time of the next message */
    bool shown;
} Progress;

Progress progress_start(Listener listener);
void progress_watch(Progress *progress, Context *ctx); /* NULL stops watching */

/* Sends the empty line that ends a job's progress, if any was sent. */
void progress_end(Progress *progress);

#endif
