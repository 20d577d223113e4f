/* Verdicts as text, and the warnings that come with a sound one. */
#include "driver/verdict.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/quote.h"
#include "base/text.h"
#include "base/units.h"
#include "driver/error.h"

static const char *bytes_text(Context *ctx, int64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    int unit = 0;
    for (; bytes && bytes % 1024 == 0 && unit + 1 < COUNT_OF(units); unit++) bytes /= 1024;
    return format(ctx, "%" PRId64 " %s", bytes, bytes == 1 && !unit ? "byte" : units[unit]);
}

const char *range_text(Context *ctx, ByteRange range) {
    if (!range.least && !range.most) return "any size";
    if (!range.most) return format(ctx, "sizes from %s", bytes_text(ctx, range.least));
    if (!range.least) return format(ctx, "sizes up to %s", bytes_text(ctx, range.most));
    return format(ctx, "sizes from %s to %s", bytes_text(ctx, range.least), bytes_text(ctx, range.most));
}

const char *limit_text(Context *ctx, int64_t bytes) {
    if (bytes < 1024) return bytes_text(ctx, bytes);
    return format(ctx, "%s (%" PRId64 " bytes)", format_size(ctx, bytes), bytes);
}

static void put_diagnostic(Text *text, Status status, Pos pos, const char *message) {
    Diagnostic diagnostic = {.status = status, .pos = pos};
    snprintf(diagnostic.message, sizeof diagnostic.message, "%s", message);
    char rendered[MAX_RENDERED];
    diagnostic_render(&diagnostic, rendered, sizeof rendered);
    text_put(text, rendered);
}

PlaitVerdict verdict_shown(Context *ctx, const Verdict *verdict) {
    const char *word = verdict_word(verdict->kind);
    const char *summary = printable(ctx, verdict->summary ? verdict->summary : "");
    Text text = {.ctx = ctx};
    if (verdict->kind != VERDICT_OK)
        put_diagnostic(&text, STATUS_INPUT, verdict->pos, format(ctx, "%s: %s", word, summary));
    PlaitStoryLine *story = NEW_ARRAY(ctx, PlaitStoryLine, verdict->story.count);
    for (int at = 0; at < verdict->story.count; at++) {
        const Pos pos = verdict->story.at[at].pos;
        const char *line = printable(ctx, verdict->story.at[at].text);
        story[at] = (PlaitStoryLine){pos.source ? pos.source->path : NULL, pos.line, pos.column, line};
        put_diagnostic(&text, STATUS_OK, pos, line);
    }
    return (PlaitVerdict){.kind = (PlaitVerdictKind)verdict->kind,
                          .word = word,
                          .summary = summary,
                          .text = text_string(&text),
                          .story = story,
                          .story_length = verdict->story.count,
                          .deadlocks_above = verdict->deadlocks_above,
                          .result_checked = verdict->result_checked,
                          .same_order = verdict->same_order,
                          .overwrites_input = verdict->overwrites_input,
                          .path = verdict->pos.source ? verdict->pos.source->path : NULL,
                          .line = verdict->pos.line,
                          .column = verdict->pos.column};
}

bool deadlocks_in_range(const Schedule *schedule, const Verdict *verdict) {
    const int64_t most = schedule->bytes.most;
    return verdict->deadlocks_above && (!most || verdict->deadlocks_above < most);
}

void verdict_warn(Context *ctx, const Schedule *schedule, const Verdict *verdict) {
    if (verdict->kind != VERDICT_OK) return;
    if (verdict->overwrites_input)
        warn(ctx, verdict->overwrite_pos,
             "this overwrites the caller's input, although the call is not in place");
    if (verdict->deadlocks_above)
        warn(ctx, schedule->pos, "calls above %s would deadlock, which is %s what it declares (%s)",
             limit_text(ctx, verdict->deadlocks_above),
             deadlocks_in_range(schedule, verdict) ? "inside" : "outside", range_text(ctx, schedule->bytes));
    if (!verdict->result_checked)
        warn(ctx, schedule->pos,
             "this custom collective has no postcondition, so its result was not checked");
}
