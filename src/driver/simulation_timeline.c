/* Timelines in the public API. */
#include "base/file.h"
#include "driver/options.h"
#include "driver/progress.h"
#include "driver/schedule.h"
#include "driver/topology.h"
#include "target/timeline/timeline.h"

struct PlaitTimeline {
    Context *ctx;
    Timeline timeline;
    Context *text_ctx; /* holds the text that plait_timeline_text() last gave */
};

typedef struct {
    const PlaitSchedule *schedule;
    const Topology *topology;
    int64_t bytes;
    PlaitTimeline *made;
} RunJob;

static void record(Context *ctx, void *data) {
    RunJob *job = data;
    const Simulator *simulator =
        simulator_new(ctx, job->schedule->schedule, &job->schedule->verdict, job->topology);
    const Timeline timeline = simulate_timeline(ctx, simulator, job->bytes);
    job->made = NEW(ctx, PlaitTimeline);
    *job->made = (PlaitTimeline){.ctx = ctx, .timeline = timeline};
}

const PlaitError *plait_timeline(const PlaitSchedule *schedule, const PlaitTopology *topology, int64_t bytes,
                                 const PlaitOptions *options, PlaitTimeline **timeline) {
    REQUIRE(timeline);
    *timeline = NULL;
    REQUIRE(schedule);
    REQUIRE(topology);
    Context *ctx = context_new();
    if (!ctx) return error_without_memory();
    RunJob job = {schedule, topology->topology, .bytes = bytes};
    Progress progress = progress_start(options_or_defaults(options)->listener);
    progress_watch(&progress, ctx);
    const PlaitError *error = attempt(ctx, record, &job);
    progress_watch(NULL, ctx);
    progress_end(&progress);
    if (error) context_free(ctx);
    *timeline = job.made;
    return error;
}

void plait_timeline_free(PlaitTimeline *timeline) {
    if (!timeline) return;
    context_free(timeline->text_ctx);
    context_free(timeline->ctx);
}

double plait_timeline_seconds(const PlaitTimeline *timeline) {
    return timeline ? timeline->timeline.seconds : 0;
}

typedef struct {
    const Timeline *timeline;
    PlaitTimelineFormat format;
    const char *path; /* NULL to make only the text */
    const char *text;
} WriteJob;

static void write_timeline(Context *ctx, void *data) {
    WriteJob *job = data;
    if (job->format != PLAIT_TIMELINE_TRACE && job->format != PLAIT_TIMELINE_HTML)
        fail(ctx, STATUS_USAGE, NOWHERE, "there is no format of timeline with the number %d",
             (int)job->format);
    const Text text = job->format == PLAIT_TIMELINE_TRACE ? timeline_trace(ctx, job->timeline)
                                                          : timeline_page(ctx, job->timeline);
    job->text = text_string(&text);
    if (!job->path) return;
    NewFile *file = new_file_open(ctx, job->path);
    new_file_write(file, text.bytes, text.length);
    new_file_commit(file);
}

const PlaitError *plait_timeline_text(PlaitTimeline *timeline, PlaitTimelineFormat format,
                                      const char **text) {
    REQUIRE(text);
    *text = NULL;
    REQUIRE(timeline);
    context_free(timeline->text_ctx);
    timeline->text_ctx = context_new();
    if (!timeline->text_ctx) return error_without_memory();
    WriteJob job = {&timeline->timeline, .format = format};
    const PlaitError *error = attempt(timeline->text_ctx, write_timeline, &job);
    *text = job.text;
    return error;
}

const PlaitError *plait_timeline_save(PlaitTimeline *timeline, PlaitTimelineFormat format, const char *path) {
    REQUIRE(timeline);
    REQUIRE(path);
    WriteJob job = {&timeline->timeline, format, .path = path};
    return attempt_alone(write_timeline, &job);
}
