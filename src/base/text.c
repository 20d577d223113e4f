/* String building and interning. */
#include "base/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"

void text_append(Text *text, const char *bytes, size_t length) {
    if (text->length + length >= text->capacity) {
        size_t capacity = 2 * (text->length + length) + 32;
        char *larger = allocate(text->ctx, capacity, 1);
        if (text->bytes) memcpy(larger, text->bytes, text->length);
        text->bytes = larger;
        text->capacity = capacity;
    }
    if (length) memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_put(Text *text, const char *string) {
    while (*string) {
        bool starts_line = !text->length || text->bytes[text->length - 1] == '\n';
        if (starts_line && *string != '\n')
            for (int level = 0; level < text->indent; level++) text_append(text, "    ", 4);
        size_t length = strcspn(string, "\n");
        if (string[length]) length++;
        text_append(text, string, length);
        string += length;
    }
}

void text_printf(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *string = format_list(text->ctx, format, arguments);
    va_end(arguments);
    text_put(text, string);
}

const char *text_string(const Text *text) {
    return text->bytes ? text->bytes : "";
}

static bool only_joins_strings(const char *format) {
    for (const char *at = strchr(format, '%'); at; at = strchr(at + 2, '%'))
        if (at[1] != 's') return false;
    return true;
}

/* Gives the length, and writes the bytes unless `out` is NULL. */
static size_t join_strings(char *out, const char *format, va_list arguments) {
    size_t length = 0;
    for (const char *at = format; *at;) {
        const bool converts = *at == '%';
        const char *part = converts ? va_arg(arguments, const char *) : at;
        if (!part) part = "(null)";
        const size_t bytes = converts ? strlen(part) : strcspn(at, "%");
        /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): the memory is zeroed */
        if (out) memcpy(out + length, part, bytes);
        length += bytes;
        at += converts ? 2 : bytes;
    }
    return length;
}

/* Most formats of the printers are of this kind, and vsnprintf takes several times as long over them. */
static const char *joined(Context *ctx, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    const size_t length = join_strings(NULL, format, again);
    va_end(again);
    char *string = allocate(ctx, length + 1, 1);
    join_strings(string, format, arguments);
    return string;
}

const char *format_list(Context *ctx, const char *format, va_list arguments) {
    if (only_joins_strings(format)) return joined(ctx, format, arguments);
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof small, format, again);
    va_end(again);
    if (length < 0) fail_bug(ctx, "cannot format \"%s\"", format);
    char *string = allocate(ctx, (size_t)length + 1, 1);
    if ((size_t)length < sizeof small)
        memcpy(string, small, (size_t)length);
    else
        vsnprintf(string, (size_t)length + 1, format, arguments);
    return string;
}

const char *format(Context *ctx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *string = format_list(ctx, format, arguments);
    va_end(arguments);
    return string;
}

typedef struct {
    const char *bytes;
    size_t length;
} Slice;

static bool string_equals(const void *string, const void *key) {
    const Slice *slice = key;
    return strlen(string) == slice->length && !memcmp(string, slice->bytes, slice->length);
}

static const void *copy_string(Context *ctx, const void *key) {
    const Slice *slice = key;
    return memcpy(allocate(ctx, slice->length + 1, 1), slice->bytes, slice->length);
}

const char *intern_bytes(Context *ctx, const char *bytes, size_t length) {
    static const InternKind strings = {string_equals, copy_string};
    return context_intern(ctx, &strings, hash_bytes(bytes, length), &(Slice){bytes, length});
}

const char *intern(Context *ctx, const char *string) {
    return intern_bytes(ctx, string, strlen(string));
}

/* The host program may have chosen a locale with a decimal comma. */
static locale_t enter_c_locale(Context *ctx) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
    return uselocale(plain);
}

static void leave_c_locale(locale_t previous) {
    freelocale(uselocale(previous));
}

const char *format_real(Context *ctx, double value, bool single) {
    char digits[40];
    locale_t previous = enter_c_locale(ctx);
    for (int precision = single ? 6 : 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (single ? strtof(digits, NULL) == (float)value && (float)strtod(digits, NULL) == (float)value
                   : strtod(digits, NULL) == value)
            break;
    }
    leave_c_locale(previous);
    return format(ctx, strpbrk(digits, ".e") ? "%s" : "%s.0", digits);
}

double parse_real(Context *ctx, const char *string, const char **end) {
    char *stop = NULL;
    locale_t previous = enter_c_locale(ctx);
    double value = strtod(string, &stop);
    leave_c_locale(previous);
    if (end) *end = stop;
    return value;
}
