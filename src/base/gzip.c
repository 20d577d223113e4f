/* Inflates gzip data in memory, up to a limit. */
#include "base/gzip.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW = 16 + MAX_WBITS, MOST_RATIO = 1032, LEAST_CAPACITY = 4096 };

bool is_gzip(const char *bytes, size_t length) {
    return length >= 2 && !memcmp(bytes, "\x1F\x8B", 2);
}

/* The last four bytes state the length of the last member, which is only a hint. */
static size_t likely_length(const unsigned char *bytes, size_t length) {
    size_t stated = 0;
    for (size_t at = 1; at <= 4 && at <= length; at++) stated = stated << 8 | bytes[length - at];
    return stated / MOST_RATIO <= length ? stated : 0;
}

/* A text keeps one byte for its NUL. */
static void make_room(Text *text, size_t capacity) {
    char *bytes = allocate(text->ctx, capacity + 1, 1);
    if (text->bytes) memcpy(bytes, text->bytes, text->length);
    text->bytes = bytes;
    text->capacity = capacity + 1;
}

static void end_stream(void *stream) {
    inflateEnd(stream);
}

/* As gzip does, this passes over the zeros that pad a file to whole blocks. */
static bool is_at_end(const z_stream *stream) {
    for (uInt at = 0; at < stream->avail_in; at++)
        if (stream->next_in[at]) return false;
    return true;
}

Text gzip_inflate(Context *ctx, Pos pos, const char *bytes, size_t length, size_t limit) {
    z_stream *stream = NEW(ctx, z_stream);
    stream->next_in = (const Bytef *)bytes;
    stream->avail_in = (uInt)length;
    if (inflateInit2(stream, GZIP_WINDOW) != Z_OK) fail(ctx, STATUS_MACHINE, pos, "out of memory");
    defer(ctx, end_stream, stream);
    Text text = {.ctx = ctx};
    size_t wanted = likely_length(stream->next_in, length) + LEAST_CAPACITY;
    for (int status = Z_OK; status != Z_STREAM_END || !is_at_end(stream);) {
        if (status == Z_STREAM_END) inflateReset(stream);
        if (!stream->avail_out) {
            make_room(&text, wanted <= limit ? wanted : limit + 1);
            stream->next_out = (Bytef *)text.bytes + text.length;
            stream->avail_out = (uInt)(text.capacity - 1 - text.length);
            wanted *= 4;
        }
        status = inflate(stream, Z_NO_FLUSH);
        text.length = (size_t)((char *)stream->next_out - text.bytes);
        if (text.length > limit)
            fail(ctx, STATUS_INPUT, pos, "the file inflates to more than the limit of %zu MiB", limit >> 20);
        if (status == Z_MEM_ERROR) fail(ctx, STATUS_MACHINE, pos, "out of memory");
        if (status != Z_OK && status != Z_STREAM_END)
            fail(ctx, STATUS_INPUT, pos, "the gzip data is damaged: %s",
                 stream->msg ? stream->msg : "it ends too early");
    }
    undefer(ctx, stream);
    inflateEnd(stream);
    return text;
}
