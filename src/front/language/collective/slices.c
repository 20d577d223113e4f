/* Named slices of scratch. A name, with the numbers that follow it, always means the same buffer. */
#include <inttypes.h>
#include <string.h>

#include "front/language/collective/tracer.h"

enum { MAX_SLICE_NUMBERS = 8 };

static int add_slice(Tracer *tracer, const Code *code, const char *name) {
    ChunkProgram *program = program_at(tracer, code);
    if (program->slice_names.count == MAX_SLICES)
        TRACE_ERROR(tracer, code, "the program passes the limit of %d slices", MAX_SLICES);
    spend_steps(tracer, code, (int64_t)strlen(name));
    return chunks_add_slice(program, name);
}

/* Keys count from 1, so that a new record has none. */
static int filled_key(Tracer *tracer, int *key) {
    if (!*key) {
        PUSH(tracer->ctx, tracer->buffer_of_key, 0);
        *key = tracer->buffer_of_key.count;
    }
    return *key;
}

static int buffer_of(Tracer *tracer, const Code *code, const char *name, const int *numbers, int count) {
    int key = filled_key(tracer, RECORD(tracer->ctx, &tracer->key_of_name, name, int));
    for (int at = 0; at < count; at++)
        key = filled_key(tracer,
                         number_map_at(tracer->ctx, &tracer->key_after, key_of_two(key, numbers[at]), 0));
    int *buffer = &tracer->buffer_of_key.at[key - 1];
    if (*buffer) return *buffer;
    for (int at = 0; at < count; at++) name = format(tracer->ctx, "%s_%d", name, numbers[at]);
    return *buffer = add_slice(tracer, code, name);
}

int buffer_named(Tracer *tracer, const Code *code, const char *name) {
    return buffer_of(tracer, code, name, NULL, 0);
}

Datum builtin_slice(Tracer *tracer, const Code *call) {
    const char *name = datum_of_kind(tracer, call->parts[0], DATUM_STRING).text;
    int numbers[MAX_SLICE_NUMBERS];
    const int count = call->count - 1;
    if (count > MAX_SLICE_NUMBERS)
        TRACE_ERROR(tracer, call, "a slice has at most %d numbers", MAX_SLICE_NUMBERS);
    for (int at = 0; at < count; at++) {
        const int64_t number = integer_of(tracer, call->parts[1 + at]);
        if (number < INT32_MIN || number > INT32_MAX)
            TRACE_ERROR(tracer, call->parts[1 + at],
                        "the numbers of a slice have 32 bits, and %" PRId64 " has more", number);
        numbers[at] = (int)number;
    }
    return (Datum){DATUM_BUFFER, .buffer = buffer_of(tracer, call, name, numbers, count)};
}

Datum builtin_new_slice(Tracer *tracer, const Code *call) {
    const char *name = datum_of_kind(tracer, call->parts[0], DATUM_STRING).text;
    return (Datum){DATUM_BUFFER, .buffer = add_slice(tracer, call, name)};
}
