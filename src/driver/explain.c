/* The passes' remarks, arranged for reading: by function, then gradients, kernels, fusion and buffers. */
#include "base/text.h"
#include "driver/module.h"

typedef VEC(const Remark *) Remarks;

typedef struct {
    const char *name;
    Remarks fused, schedule;
} KernelStory;

typedef struct {
    VEC(KernelStory *) kernels;
    Table by_name;
    Remarks others[TOPIC_COUNT];
} Story;

static bool belongs_under_a_kernel(const Remark *each) {
    return each->topic == TOPIC_FUSED || each->topic == TOPIC_SCHEDULE;
}

static void file_remark(Context *ctx, Story *story, const Remark *each) {
    const char *name = belongs_under_a_kernel(each) && each->kernel ? intern(ctx, each->kernel) : NULL;
    if (!name) {
        PUSH(ctx, story->others[each->topic], each);
        return;
    }
    KernelStory *kernel = RECORD(ctx, &story->by_name, name, KernelStory);
    if (!kernel->name) PUSH(ctx, story->kernels, kernel);
    kernel->name = name;
    Remarks *list = each->topic == TOPIC_FUSED ? &kernel->fused : &kernel->schedule;
    PUSH(ctx, *list, each);
}

static void put_remark(Text *text, const Remark *each, bool name_kernel) {
    if (each->subject) text_printf(text, "%s%s", each->subject, *each->text ? ": " : "");
    text_put(text, each->text);
    if (name_kernel && each->kernel) text_printf(text, "  [%s]", each->kernel);
    if (each->pos.source && each->pos.line)
        text_printf(text, "  (%s:%d)", each->pos.source->path, each->pos.line);
    text_put(text, "\n");
}

static void put_section(Text *text, const char *heading, Remarks remarks, bool name_kernel) {
    if (!remarks.count) return;
    text_printf(text, "%s:\n", heading);
    text->indent++;
    EACH (each, remarks) put_remark(text, *each, name_kernel);
    text->indent--;
}

static void put_story(Text *text, const Story *story) {
    put_section(text, "for the gradients", story->others[TOPIC_GRADIENT], true);
    put_section(text, "between the ranks", story->others[TOPIC_COLLECTIVE], true);
    EACH (kernel, story->kernels) {
        text_printf(text, "kernel %s:\n", (*kernel)->name);
        text->indent++;
        put_section(text, "fused", (*kernel)->fused, false);
        put_section(text, "schedule", (*kernel)->schedule, false);
        text->indent--;
    }
    put_section(text, "outside the kernels", story->others[TOPIC_SCHEDULE], true);
    put_section(text, "inlined into their readers", story->others[TOPIC_FUSED], true);
    put_section(text, "not fused", story->others[TOPIC_NOT_FUSED], true);
    put_section(text, "buffers", story->others[TOPIC_BUFFER], true);
}

const char *explanation_text(const Module *ir) {
    Context *ctx = ir->ctx;
    Text text = {.ctx = ctx};
    EACH (fn, ir->functions) {
        Story story = {0};
        EACH (each, ir->remarks)
            if (intern(ctx, each->function) == (*fn)->name) file_remark(ctx, &story, each);
        text_printf(&text, "%s%s of %s\n", text.length ? "\n" : "", (*fn)->name, ir->name);
        const size_t before = text.length;
        text.indent++;
        put_story(&text, &story);
        if (text.length == before) text_put(&text, "no pass had anything to decide\n");
        text.indent--;
    }
    return text_string(&text);
}
