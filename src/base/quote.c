/* Replaces what could steer a terminal, end a string or open an element. */
#include "base/quote.h"

#include <string.h>

#include "base/text.h"

/* The bytes of the character here; 0 if it is a control character or is not UTF-8. */
static int printable_length(const unsigned char *at) {
    if (*at < 0x80) return *at >= ' ' && *at != 0x7F;
    if (*at < 0xC2 || *at > 0xF4) return 0;
    const int length = *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
    uint32_t code = *at & (0x7FU >> length);
    for (int next = 1; next < length; next++) {
        if ((at[next] & 0xC0) != 0x80) return 0;
        code = code << 6 | (at[next] & 0x3FU);
    }
    static const uint32_t least[] = {[2] = 0xA0, [3] = 0x800, [4] = 0x10000};
    const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

const char *printable(Context *ctx, const char *text) {
    char *copy = memcpy(allocate(ctx, strlen(text) + 1, 1), text, strlen(text) + 1);
    for (char *at = copy; *at;) {
        const int length = printable_length((const unsigned char *)at);
        if (!length) *at = *at == '\t' ? ' ' : '?';
        at += length ? length : 1;
    }
    return copy;
}

const char *json_quoted(Context *ctx, const char *text) {
    Text quoted = {.ctx = ctx};
    text_put(&quoted, "\"");
    for (const char *at = printable(ctx, text); *at; at++) {
        if (*at == '"' || *at == '\\') text_put(&quoted, "\\");
        if (*at == '<')
            text_put(&quoted, "\\u003c");
        else
            text_append(&quoted, at, 1);
    }
    text_put(&quoted, "\"");
    return text_string(&quoted);
}
