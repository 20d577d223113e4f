/* Strings: building them, interning them, and writing and reading real numbers whatever the locale. */
#ifndef PLAIT_BASE_TEXT_H
#define PLAIT_BASE_TEXT_H

#include <stdarg.h>

#include "base/context.h"

/* Start one as `Text text = {.ctx = ctx}`. Each new line is indented by four spaces per level. */
typedef struct {
    Context *ctx;
    char *bytes;
    size_t length, capacity;
    int indent;
} Text;

void text_append(Text *text, const char *bytes, size_t length); /* verbatim, never indented */
void text_put(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
const char *text_string(const Text *text);

const char *format(Context *ctx, const char *format, ...) PRINTF_LIKE(2, 3);
const char *format_list(Context *ctx, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Equal interned strings are the same pointer. */
const char *intern(Context *ctx, const char *string);
const char *intern_bytes(Context *ctx, const char *bytes, size_t length);

/* The shortest decimal that reads back to a finite value, with a point or an exponent. With `single`,
 * reads back as a float. */
const char *format_real(Context *ctx, double value, bool single);

/* strtod in the C locale. */
double parse_real(Context *ctx, const char *string, const char **end);

#endif
