/* Error values, which outlive the context and the source that they came from. */
#include "driver/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

enum { MAX_LISTED_NAMES = 24 };

static const PlaitError no_memory = {
    PLAIT_UNAVAILABLE, "out of memory", "error: out of memory\n", NULL, 0, 0};

const PlaitError *error_without_memory(void) {
    return &no_memory;
}

static const char *put_string(char **at, const char *string) {
    const char *start = *at;
    *at = stpcpy(*at, string) + 1;
    return start;
}

static void render_bug(const Diagnostic *diagnostic, char *out, size_t capacity) {
    static const char heading[] = "internal error: what follows is a bug in Plait, not in your program\n";
    diagnostic_render(diagnostic, stpcpy(out, heading), capacity - strlen(heading));
}

/* The error and its strings are one allocation. */
static const PlaitError *error_from(const Diagnostic *diagnostic) {
    char text[MAX_RENDERED];
    if (diagnostic->status == STATUS_BUG)
        render_bug(diagnostic, text, sizeof text);
    else
        diagnostic_render(diagnostic, text, sizeof text);
    const Pos pos = diagnostic->pos;
    const char *path = pos.source ? pos.source->path : "";
    char message[2 * MAX_MESSAGE];
    const char *part = pos.source ? pos.source->part : NULL;
    snprintf(message, sizeof message, "%s%s%s", part ? part : "", part ? ": " : "", diagnostic->message);
    PlaitError *error = malloc(sizeof *error + strlen(message) + strlen(text) + strlen(path) + 3);
    if (!error) return &no_memory;
    char *strings = (char *)(error + 1);
    error->status = diagnostic->status == STATUS_BUG ? PLAIT_INTERNAL : (PlaitStatus)diagnostic->status;
    error->message = put_string(&strings, message);
    error->text = put_string(&strings, text);
    error->path = pos.source ? put_string(&strings, path) : NULL;
    error->line = pos.line;
    error->column = pos.column;
    return error;
}

const PlaitError *error_of_status(PlaitStatus status, const char *format, ...) {
    Diagnostic diagnostic = {.status = STATUS_USAGE};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnostic.message, sizeof diagnostic.message, format, arguments);
    va_end(arguments);
    const PlaitError *error = error_from(&diagnostic);
    if (error != &no_memory) ((PlaitError *)error)->status = status;
    return error;
}

void plait_error_free(const PlaitError *error) {
    if (error != &no_memory) free((void *)error);
}

const PlaitError *attempt(Context *ctx, void (*body)(Context *, void *), void *argument) {
    return context_try(ctx, body, argument) ? NULL : error_from(context_error(ctx));
}

const PlaitError *attempt_alone(void (*body)(Context *, void *), void *argument) {
    Context *ctx = context_new();
    if (!ctx) return &no_memory;
    const PlaitError *error = attempt(ctx, body, argument);
    context_free(ctx);
    return error;
}

const PlaitError *attempt_anew(Context **memory, void (*body)(Context *, void *), void *argument) {
    context_free(*memory);
    *memory = context_new();
    return *memory ? attempt(*memory, body, argument) : &no_memory;
}

void listener_send(Listener listener, PlaitMessageKind kind, const char *text) {
    if (listener.function) listener.function(listener.data, kind, text);
}

void listener_send_notes(Listener listener, const Context *ctx) {
    for (int number = 0; number < context_note_count(ctx); number++) {
        char text[MAX_RENDERED];
        diagnostic_render(context_note(ctx, number), text, sizeof text);
        listener_send(listener, context_note(ctx, number)->is_warning ? PLAIT_WARNING : PLAIT_NOTE, text);
    }
}

void listener_send_times(Listener listener, Context *ctx, const PlaitStep *steps, int count) {
    Text text = {.ctx = ctx};
    double total = 0;
    for (int at = 0; at < count; at++) {
        text_printf(&text, "%10.3f ms  %-9s  %s\n", 1e3 * steps[at].seconds, steps[at].kind, steps[at].name);
        total += steps[at].seconds;
    }
    text_printf(&text, "%10.3f ms  total\n", 1e3 * total);
    listener_send(listener, PLAIT_TIMES, text_string(&text));
}

const char *name_list(Context *ctx, const char *(*name_at)(const void *list, int number), const void *list) {
    Text text = {.ctx = ctx};
    int number = 0;
    for (; number < MAX_LISTED_NAMES && name_at(list, number); number++)
        text_printf(&text, "%s%s", number ? ", " : "", name_at(list, number));
    if (name_at(list, number)) text_put(&text, ", ...");
    return text_string(&text);
}
