/* Renders a diagnostic for people: its place, its message, and the source line with a caret. */
#include "base/file.h"

#include <stdio.h>
#include <string.h>

/* Of a long line, this many characters are shown, and at most SHOWN_BEFORE of them before the caret. */
enum { SHOWN = 160, SHOWN_BEFORE = 100 };

typedef struct {
    char *bytes;
    size_t length, limit;
} Output;

/* Control characters in a file or its name must not steer the user's terminal. */
static void put_byte(Output *out, char byte) {
    const bool is_control = ((unsigned char)byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7F;
    const bool ends_wide_control =
        out->length && out->bytes[out->length - 1] == '\xC2' && (byte & 0xE0) == 0x80;
    if (ends_wide_control)
        out->bytes[out->length - 1] = '?';
    else if (out->length < out->limit)
        out->bytes[out->length++] = (char)(is_control ? '?' : byte);
}

static void put(Output *out, const char *string) {
    while (*string) put_byte(out, *string++);
}

static bool continues_character(char byte) {
    return (byte & 0xC0) == 0x80;
}

static const char *skip_characters(const char *at, const char *end, int count) {
    for (; count > 0 && at < end; count--) do
            at++;
        while (at < end && continues_character(*at));
    return at;
}

static const char *find_line(const char *text, int line) {
    for (; text && line > 1; line--) {
        text = strchr(text, '\n');
        if (text) text++;
    }
    return text;
}

static void put_excerpt(Output *out, const char *line, int column) {
    const char *end = line + strcspn(line, "\n");
    const char *caret = skip_characters(line, end, column - 1);
    const bool is_long = skip_characters(line, end, SHOWN) < end;
    const char *first = is_long ? skip_characters(line, end, column - 1 - SHOWN_BEFORE) : line;
    const char *last = skip_characters(first, end, SHOWN);

    put(out, first > line ? "\n..." : "\n");
    for (const char *at = first; at < last; at++) put_byte(out, *at);
    if (last < end) put(out, "...");
    if (column < 1) return;
    put(out, first > line ? "\n   " : "\n");
    for (const char *at = first; at < caret; at = skip_characters(at, end, 1))
        put_byte(out, *at == '\t' ? '\t' : ' ');
    put_byte(out, '^');
}

static void put_place(Output *out, Pos pos) {
    char numbers[32] = "";
    if (pos.line > 0 && pos.column > 0)
        snprintf(numbers, sizeof numbers, ":%d:%d", pos.line, pos.column);
    else if (pos.line > 0)
        snprintf(numbers, sizeof numbers, ":%d", pos.line);
    put(out, pos.source->path);
    put(out, numbers);
    put(out, ": ");
}

void diagnostic_render(const Diagnostic *diagnostic, char *out, size_t capacity) {
    if (capacity < 2) {
        if (capacity) out[0] = '\0';
        return;
    }
    Output output = {.bytes = out, .limit = capacity - 2};
    const Pos pos = diagnostic->pos;
    if (pos.source && pos.source->path) put_place(&output, pos);
    put(&output, diagnostic->status != STATUS_OK ? "error: "
                 : diagnostic->is_warning        ? "warning: "
                                                 : "note: ");
    if (pos.source && pos.source->part) {
        put(&output, pos.source->part);
        put(&output, ": ");
    }
    put(&output, diagnostic->message);
    const char *line = pos.source && pos.line > 0 ? find_line(pos.source->text, pos.line) : NULL;
    if (line) put_excerpt(&output, line, pos.column);
    out[output.length] = '\n';
    out[output.length + 1] = '\0';
}
