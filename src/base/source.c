/* Reads source files and brings their text to one form: UTF-8, no byte-order mark, \n line ends. */
#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/gzip.h"

enum { READ_BYTES = 16 * 1024 };

static Source *source_new(Context *ctx, const char *path) {
    Source *source = NEW(ctx, Source);
    source->path = format(ctx, "%s", path);
    return source;
}

/* Of a file that is longer than READ_BYTES. Blanks and a byte-order mark may come before the first tag. */
static bool starts_with_tag(const char *bytes) {
    for (int at = 0; at < READ_BYTES; at++)
        if (!strchr(" \t\r\n\xEF\xBB\xBF", bytes[at])) return bytes[at] == '<';
    return false;
}

static void check_length(Context *ctx, const Source *source, const char *bytes, size_t length) {
    const int limit = length > MAX_SOURCE_BYTES && starts_with_tag(bytes) ? MAX_XML_BYTES : MAX_SOURCE_BYTES;
    if (length > (size_t)limit)
        fail(ctx, STATUS_INPUT, (Pos){.source = source}, "the file is larger than the limit of %d MiB",
             limit >> 20);
}

static void append_utf8(Text *text, uint32_t code) {
    static const unsigned char first_marks[] = {0x00, 0xC0, 0xE0, 0xF0};
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4] = {(char)(first_marks[more] | code >> 6 * more)};
    for (int at = 1; at <= more; at++) bytes[at] = (char)(0x80 | (code >> 6 * (more - at) & 0x3F));
    text_append(text, bytes, (size_t)more + 1);
}

static uint32_t utf16_unit(const unsigned char *bytes, size_t at) {
    const int high = bytes[0] == 0xFF; /* the mark says which byte of a pair comes first */
    return (uint32_t)bytes[at + high] << 8 | bytes[at + !high];
}

static Text utf16_to_utf8(Context *ctx, const Source *source, const unsigned char *bytes, size_t length) {
    Text text = {.ctx = ctx};
    if (length % 2) fail(ctx, STATUS_INPUT, (Pos){.source = source}, "the UTF-16 text is truncated");
    for (size_t at = 2; at < length; at += 2) {
        uint32_t code = utf16_unit(bytes, at);
        if ((code & 0xF800) == 0xD800) {
            at += 2;
            const uint32_t low = at < length ? utf16_unit(bytes, at) : 0;
            if (code >= 0xDC00 || (low & 0xFC00) != 0xDC00)
                fail(ctx, STATUS_INPUT, (Pos){.source = source}, "the file is not valid UTF-16 text");
            code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
        }
        append_utf8(&text, code);
    }
    return text;
}

static bool starts_with(const char *bytes, size_t length, const char *mark) {
    return length >= strlen(mark) && !memcmp(bytes, mark, strlen(mark));
}

static void set_text(Context *ctx, Source *source, const char *bytes, size_t length) {
    char *text = allocate(ctx, length + 1, 1);
    const bool is_plain = !memchr(bytes, 0, length) && !memchr(bytes, '\r', length);
    size_t kept = is_plain ? length : 0;
    memcpy(text, bytes, kept);
    for (size_t at = kept; at < length; at++) {
        if (!bytes[at])
            fail(ctx, STATUS_INPUT, (Pos){.source = source},
                 "this is a binary file, not text: it holds a NUL byte");
        if (bytes[at] != '\r')
            text[kept++] = bytes[at];
        else if (at + 1 == length || bytes[at + 1] != '\n')
            text[kept++] = '\n';
    }
    source->text = text;
    source->length = kept;
}

const Source *source_from_text(Context *ctx, const char *path, const char *bytes, size_t length) {
    Source *source = source_new(ctx, path);
    check_length(ctx, source, bytes, length);
    Context *temporary = is_gzip(bytes, length) ? context_child(ctx) : NULL;
    if (temporary) {
        const Text text = gzip_inflate(temporary, (Pos){.source = source}, bytes, length, MAX_SOURCE_BYTES);
        bytes = text.bytes;
        length = text.length;
    }
    if (starts_with(bytes, length, "\xFF\xFE") || starts_with(bytes, length, "\xFE\xFF")) {
        const Text text = utf16_to_utf8(ctx, source, (const unsigned char *)bytes, length);
        set_text(ctx, source, text_string(&text), text.length);
    } else if (starts_with(bytes, length, "\xEF\xBB\xBF")) {
        set_text(ctx, source, bytes + 3, length - 3);
    } else {
        set_text(ctx, source, bytes, length);
    }
    context_free(temporary);
    return source;
}

static void close_stream(void *stream) {
    fclose(stream);
}

/* Reads to the end without asking for the size, which a pipe does not have. */
const Source *source_read(Context *ctx, const char *path) {
    const Pos whole = {.source = source_new(ctx, path)};
    FILE *stream = fopen(path, "rbe");
    if (!stream) fail(ctx, STATUS_INPUT, whole, "cannot open the file: %s", strerror(errno));
    defer(ctx, close_stream, stream);
    Text text = {.ctx = context_child(ctx)};
    while (!feof(stream)) {
        char piece[READ_BYTES];
        const size_t length = fread(piece, 1, sizeof piece, stream);
        if (ferror(stream) && errno == EISDIR) fail(ctx, STATUS_INPUT, whole, "this is a folder, not a file");
        if (ferror(stream)) fail(ctx, STATUS_INPUT, whole, "cannot read the file: %s", strerror(errno));
        text_append(&text, piece, length);
        check_length(ctx, whole.source, text_string(&text), text.length);
    }
    undefer(ctx, stream);
    fclose(stream);
    const Source *source = source_from_text(ctx, path, text_string(&text), text.length);
    context_free(text.ctx);
    return source;
}
