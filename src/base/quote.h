/* Users' text, made safe for a terminal or for JSON. */
#ifndef PLAIT_BASE_QUOTE_H
#define PLAIT_BASE_QUOTE_H

#include "base/context.h"

/* Control characters, and bytes that are not UTF-8, become '?'. */
const char *printable(Context *ctx, const char *text);

/* The printable text as a JSON string. It holds no '<', so it may also stand in a page's script element. */
const char *json_quoted(Context *ctx, const char *text);

#endif
