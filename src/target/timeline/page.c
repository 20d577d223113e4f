/* A timeline as one HTML page: the embedded files, and the data that page/model.js reads. Users' text is only
 * ever in that data. */
#include <inttypes.h>
#include <math.h>

#include "base/quote.h"
#include "target/timeline/lines.h"
#include "target/timeline/page_files.h"
#include "target/timeline/timeline.h"

/* Times are whole numbers, of which this many make the timeline. */
#define TICKS 1e10

static int64_t ticks(const Timeline *timeline, double seconds) {
    return seconds > 0 ? llround(seconds / timeline->seconds * TICKS) : 0;
}

static void put_facts(Text *text, const Timeline *timeline) {
    Context *ctx = text->ctx;
    const Schedule *schedule = timeline->schedule;
    const LowerBound bound = lower_bound(ctx, &schedule->collective, timeline->topology);
    text_printf(
        text, "\"name\":%s,\"collective\":\"%s\",\"protocol\":\"%s\",\"ranks\":%d,\"nodeRanks\":%d,\n",
        json_quoted(ctx, schedule->name), collective_kind_name(schedule->collective.kind),
        protocol_traits[schedule->protocol].name, schedule->collective.ranks, timeline->topology->node_ranks);
    text_printf(text, "\"topology\":%s,\"figures\":%s,\n",
                json_quoted(ctx, topology_name(timeline->topology)),
                json_quoted(ctx, topology_summary(ctx, timeline->topology)));
    text_printf(
        text,
        "\"bytes\":%" PRId64 ",\"chunkBytes\":%s,\"seconds\":%s,\"tick\":%s,\"bound\":%s,\"last\":%d,\n",
        timeline->bytes, format_real(ctx, timeline->chunk_bytes, false),
        format_real(ctx, timeline->seconds, false), format_real(ctx, timeline->seconds / TICKS, false),
        bound.exists ? format_real(ctx, lower_bound_at(&bound, timeline->bytes), false) : "null",
        timeline->last);
}

static void put_lines(Text *text, const SourceLines *lines, Context *work) {
    text_put(text, "\"files\":[");
    EACH (file, lines->files)
        text_printf(text, "%s%s", file == lines->files.at ? "" : ",", json_quoted(work, *file));
    text_put(text, "],\n\"lines\":[");
    EACH (line, lines->lines)
        text_printf(text, "%s\n[%d,%d,%s]", line == lines->lines.at ? "" : ",", line->file, line->line,
                    json_quoted(work, line->text));
    text_put(text, "],\n");
}

static void put_blocks(Text *text, const Timeline *timeline) {
    text_put(text, "\"blocks\":[");
    for (int at = 0; at < timeline->schedule->block_count; at++) {
        const Threadblock *block = &timeline->schedule->blocks[at];
        text_printf(text, "%s\n[%d,%d,%d,%" PRId64 "]", at ? "," : "", block->rank, block->channel,
                    block->step_count, ticks(timeline, timeline->latency[at]));
    }
    text_put(text, "],\n");
}

static void put_steps(Text *text, const Timeline *timeline, const SourceLines *lines) {
    text_put(text, "\"steps\":[");
    for (int at = 0; at < timeline->schedule->step_count; at++) {
        const Step *step = &timeline->schedule->steps[at];
        text_printf(text, "%s\n[\"%s\",%d,%" PRId64 ",%" PRId64 ",%d,%d,%d,%d]", at ? "," : "",
                    step_traits[step->kind].name, step->count, ticks(timeline, timeline->start[at]),
                    ticks(timeline, timeline->end[at]), timeline->links->receiver[at], timeline->cause[at],
                    lines->of_site[step->site], lines->of_site[step->send_site]);
    }
    text_put(text, "]");
}

Text timeline_page(Context *ctx, const Timeline *timeline) {
    require_steps(ctx, timeline->schedule, MAX_PAGE_STEPS, "a page");
    Context *work = context_child(ctx);
    const SourceLines lines = source_lines(work, timeline->schedule);
    Text text = {.ctx = ctx};
    text_printf(&text, "%s<style>\n%s</style>\n<script id=\"data\" type=\"application/json\">{",
                page_body_html, page_style_css);
    put_facts(&text, timeline);
    put_lines(&text, &lines, work);
    put_blocks(&text, timeline);
    put_steps(&text, timeline, &lines);
    text_printf(&text, "}</script>\n<script>\n\"use strict\";\n%s\n%s\n%s</script>\n</body>\n</html>\n",
                page_model_js, page_draw_js, page_controls_js);
    context_free(work);
    return text;
}
