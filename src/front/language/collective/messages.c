/* Values as text, for `print` and for the messages of requirements and assertions. */
#include <inttypes.h>
#include <string.h>

#include "front/language/collective/tracer.h"

enum { SHOWN_CHUNKS = 4, SHOWN_DEPTH = 4 };

/* Before there is a program, there are no slices. */
static const char *buffer_text(const Tracer *tracer, int buffer) {
    if (tracer->program) return chunks_buffer_name(tracer->program, buffer);
    return buffer == AREA_INPUT ? "input" : buffer == AREA_OUTPUT ? "output" : "scratch";
}

static void put_reference(Tracer *tracer, Text *text, ChunkRef ref) {
    ChunkProgram *program = tracer->program;
    text_printf(text, "%s[%d", chunks_buffer_name(program, ref.at.buffer), ref.at.index);
    if (ref.count > 1) text_printf(text, "..%d", ref.at.index + ref.count);
    text_printf(text, "] of rank %d (", ref.at.rank);
    Contributions terms = {0};
    for (int offset = 0; offset < ref.count && offset < SHOWN_CHUNKS; offset++) {
        content_expand(tracer->ctx, &program->contents, chunks_content(program, ref, offset), &terms);
        text_printf(text, "%s%s", offset ? "; " : "", contributions_describe(tracer->ctx, &terms));
    }
    text_put(text, ref.count > SHOWN_CHUNKS ? "; ...)" : ")");
}

static void put_datum(Tracer *tracer, Text *text, Datum datum, int depth);

/* A list may be long, or hold itself. */
static void put_list(Tracer *tracer, Text *text, const List *list, int depth) {
    text_put(text, "[");
    for (int at = 0; at < list->count; at++) {
        if (at) text_put(text, ", ");
        if (depth == SHOWN_DEPTH || text->length > MAX_MESSAGE / 2) {
            text_put(text, "...");
            break;
        }
        put_datum(tracer, text, list->at[at], depth + 1);
    }
    text_put(text, "]");
}

static void put_datum(Tracer *tracer, Text *text, Datum datum, int depth) {
    switch (datum.kind) {
    case DATUM_INTEGER: text_printf(text, "%" PRId64, datum.number); break;
    case DATUM_BOOL: text_put(text, datum.number ? "true" : "false"); break;
    case DATUM_STRING: text_append(text, datum.text, strnlen(datum.text, MAX_MESSAGE)); break;
    case DATUM_BUFFER: text_put(text, buffer_text(tracer, datum.buffer)); break;
    case DATUM_REFERENCE: put_reference(tracer, text, datum_reference(datum)); break;
    default: put_list(tracer, text, datum.list, depth);
    }
}

const char *message_of(Tracer *tracer, const Code *code, int first) {
    Text text = {.ctx = tracer->ctx};
    for (int at = first; at < code->count; at++) {
        const Datum datum = datum_of(tracer, code->parts[at]);
        if (text.length >= MAX_MESSAGE) continue;
        if (at > first) text_put(&text, " ");
        put_datum(tracer, &text, datum, 0);
    }
    return text_string(&text);
}

Datum builtin_print(Tracer *tracer, const Code *call) {
    if (tracer->prints < MAX_PRINTS) {
        tracer->prints++;
        note(tracer->ctx, call->pos, "%s", message_of(tracer, call, 0));
        return NO_DATUM;
    }
    if (tracer->prints == MAX_PRINTS)
        note(tracer->ctx, call->pos, "only the first %d prints are shown", tracer->prints++);
    for (int at = 0; at < call->count; at++) datum_of(tracer, call->parts[at]); /* they may copy or reduce */
    return NO_DATUM;
}
