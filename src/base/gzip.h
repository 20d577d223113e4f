/* Files in gzip's format, which zlib inflates. */
#ifndef PLAIT_BASE_GZIP_H
#define PLAIT_BASE_GZIP_H

#include "base/text.h"

bool is_gzip(const char *bytes, size_t length);

/* All members, one after the other. Damage, or more than `limit` bytes of content, is an error at `pos`. */
Text gzip_inflate(Context *ctx, Pos pos, const char *bytes, size_t length, size_t limit);

#endif
