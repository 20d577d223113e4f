/* Verdicts and their words. */
#include "collective/prove/story.h"

#include <inttypes.h>

#include "base/text.h"

const char *verdict_word(VerdictKind kind) {
    static const char *const words[] = {"ok", "malformed", "deadlock", "race", "wrong-result"};
    return words[kind];
}

Case case_open(Context *ctx) {
    return (Case){ctx, context_child(ctx), {.summary = "", .result_checked = true, .same_order = true}};
}

Verdict case_close(Case *open) {
    context_free(open->work);
    const Verdict *verdict = &open->verdict;
    if (verdict->kind == VERDICT_OK) return *verdict;
    return (Verdict){
        .kind = verdict->kind, .summary = verdict->summary, .pos = verdict->pos, .story = verdict->story};
}

bool convict(Case *open, VerdictKind kind, Pos pos, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    open->verdict.summary = format_list(open->ctx, format, arguments);
    va_end(arguments);
    open->verdict.kind = kind;
    open->verdict.pos = pos;
    return false;
}

void tell(Case *open, Pos pos, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(open->ctx, format, arguments);
    va_end(arguments);
    PUSH(open->ctx, open->verdict.story, (StoryLine){pos, text});
}

const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

const char *area_name(Area area) {
    static const char *const names[] = {"input", "output", "scratch"};
    return names[area];
}

const char *chunks_name(Context *ctx, Address first, int count) {
    if (count == 1) return format(ctx, "%s[%d]", area_name(first.area), first.index);
    return format(ctx, "%s[%d..%" PRId64 "]", area_name(first.area), first.index,
                  (int64_t)first.index + count);
}
