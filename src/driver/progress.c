/* Progress as lines of text, at most a few a second. */
#include "driver/progress.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

static const double first_after_seconds = 0.5, then_every_seconds = 0.1;

Progress progress_start(Listener listener) {
    return (Progress){listener, .due = clock_seconds() + first_after_seconds};
}

static void tell(void *data, const char *stage, int64_t done, int64_t total) {
    Progress *progress = data;
    const double now = clock_seconds();
    if (now < progress->due) return;
    progress->due = now + then_every_seconds;
    progress->shown = true;
    char line[128];
    if (total > 0)
        snprintf(line, sizeof line, "%.80s: %d%%\n", stage, (int)(100.0 * (double)done / (double)total));
    else
        snprintf(line, sizeof line, "%.80s: %" PRId64 "\n", stage, done);
    listener_send(progress->listener, PLAIT_PROGRESS, line);
}

void progress_watch(Progress *progress, Context *ctx) {
    context_watch(ctx, progress && progress->listener.function ? tell : NULL, progress);
}

void progress_end(Progress *progress) {
    if (progress->shown) listener_send(progress->listener, PLAIT_PROGRESS, "\n");
    progress->shown = false;
}
