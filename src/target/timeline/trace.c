/* A timeline in Chrome's trace format: a process for each rank, a thread for each threadblock, a slice for
 * each step, and an arrow for each message. */
#include <inttypes.h>
#include <math.h>

#include "base/quote.h"
#include "target/timeline/lines.h"
#include "target/timeline/timeline.h"

enum { FORMAT_VERSION = 1 };

typedef struct {
    Text text;
    const Timeline *timeline;
    SourceLines lines;
    const char **places; /* by line: "file:line", quoted */
    bool *is_critical;
} Writer;

static int64_t nanoseconds(double seconds) {
    return llround(seconds * 1e9);
}

static void put_microseconds(Writer *writer, const char *key, int64_t time) {
    text_printf(&writer->text, ",\"%s\":%" PRId64 ".%03d", key, time / 1000, (int)(time % 1000));
}

/* Viewers take 0 for the idle task, and want threads numbered through all processes. */
static void open_event(Writer *writer, const char *phase, const char *name, int block) {
    text_printf(&writer->text, ",\n{\"ph\":\"%s\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d", phase, name,
                writer->timeline->schedule->blocks[block].rank + 1, MAX_RANKS + 1 + block);
}

static void put_block_name(Writer *writer, int number) {
    const Schedule *schedule = writer->timeline->schedule;
    const Threadblock *block = &schedule->blocks[number];
    open_event(writer, "M", "thread_name", number);
    text_printf(&writer->text, ",\"args\":{\"name\":\"threadblock %d",
                number - schedule->ranks[block->rank].first_block);
    if (block->recv_peer >= 0) text_printf(&writer->text, ", from %d", block->recv_peer);
    if (block->send_peer >= 0) text_printf(&writer->text, ", to %d", block->send_peer);
    text_printf(&writer->text, ", channel %d\"}}", block->channel);
}

static void put_place(Writer *writer, const char *key, Site site) {
    const int line = writer->lines.of_site[site];
    if (line != NO_LINE) text_printf(&writer->text, ",\"%s\":%s", key, writer->places[line]);
}

/* An arrow's end belongs to the slice that is open at its time. So each follows its slice in the file, and
 * has the time at which that starts. */
static void put_arrow_end(Writer *writer, int step, int send) {
    open_event(writer, step == send ? "s" : "f", "message", writer->timeline->links->block_of[step]);
    put_microseconds(writer, "ts", nanoseconds(writer->timeline->start[step]));
    text_printf(&writer->text, ",\"cat\":\"message\",\"id\":%d%s}", send + 1,
                step == send ? "" : ",\"bp\":\"e\"");
}

static void put_step(Writer *writer, int at) {
    const Timeline *timeline = writer->timeline;
    const Step *step = &timeline->schedule->steps[at];
    const StepTraits *traits = &step_traits[step->kind];
    const int block = timeline->links->block_of[at];
    const int64_t start = nanoseconds(timeline->start[at]);
    open_event(writer, "X", traits->name, block);
    put_microseconds(writer, "ts", start);
    put_microseconds(writer, "dur", nanoseconds(timeline->end[at]) - start);
    text_printf(&writer->text, ",\"cat\":\"%s\",\"args\":{\"step\":%d",
                writer->is_critical[at] ? "critical" : "step",
                at - timeline->schedule->blocks[block].first_step);
    if (step->kind != STEP_NOP)
        text_printf(&writer->text, ",\"bytes\":%.0f", step->count * timeline->chunk_bytes);
    put_place(writer, "source", step->site);
    if (step->send_site != step->site) put_place(writer, "send_source", step->send_site);
    text_put(&writer->text, "}}");
    if (traits->receives) put_arrow_end(writer, at, timeline->links->sender[at]);
    if (traits->sends) put_arrow_end(writer, at, at);
}

static void put_heading(Writer *writer) {
    const Timeline *timeline = writer->timeline;
    Context *ctx = writer->text.ctx;
    text_printf(
        &writer->text,
        "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"plait_trace\":%d,\"schedule\":%s,\"topology\":%s,"
        "\"bytes\":%" PRId64 ",\"seconds\":%s},\n\"traceEvents\":[",
        FORMAT_VERSION, json_quoted(ctx, timeline->schedule->name),
        json_quoted(ctx, topology_name(timeline->topology)), timeline->bytes,
        format_real(ctx, timeline->seconds, false));
    for (int rank = 0; rank < timeline->schedule->collective.ranks; rank++)
        text_printf(
            &writer->text,
            "%s\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"rank %d\"}},"
            "\n{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":%d,\"args\":{\"sort_index\":%d}}",
            rank ? "," : "", rank + 1, rank, rank + 1, rank);
}

Text timeline_trace(Context *ctx, const Timeline *timeline) {
    const Schedule *schedule = timeline->schedule;
    require_steps(ctx, schedule, MAX_TRACE_STEPS, "a trace");
    Context *work = context_child(ctx);
    Writer writer = {{.ctx = ctx},
                     timeline,
                     source_lines(work, schedule),
                     .is_critical = NEW_ARRAY(work, bool, schedule->step_count)};
    writer.places = NEW_ARRAY(work, const char *, writer.lines.lines.count);
    EACH (line, writer.lines.lines)
        writer.places[line - writer.lines.lines.at] =
            json_quoted(work, format(work, "%s:%d", writer.lines.files.at[line->file], line->line));
    for (int step = timeline->last; step != NO_LINK; step = timeline->cause[step])
        writer.is_critical[step] = true;

    put_heading(&writer);
    for (int block = 0; block < schedule->block_count; block++) put_block_name(&writer, block);
    for (int step = 0; step < schedule->step_count; step++) put_step(&writer, step);
    text_put(&writer.text, "\n]}\n");
    context_free(work);
    return writer.text;
}
