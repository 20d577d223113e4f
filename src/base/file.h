/* Reading whole files, and replacing files so that a failure leaves the old ones whole. */
#ifndef PLAIT_BASE_FILE_H
#define PLAIT_BASE_FILE_H

#include "base/context.h"

enum { MAX_SOURCE_BYTES = 64 << 20, MAX_XML_BYTES = 1 << 30 };

/* The text is a copy that ends in a NUL, without a byte-order mark and with \n for every line end. UTF-16
 * with a mark is converted. Gzip is inflated first. Other binary data, and a length over the limit, are input
 * errors. */
const Source *source_read(Context *ctx, const char *path);
const Source *source_from_text(Context *ctx, const char *path, const char *bytes, size_t length);

/* "file:line:column: error: message", then the source line and a caret; or "note:" or "warning:". Ends in a
 * newline. It allocates nothing, so that it can report a lack of memory, and truncates to fit. */
void diagnostic_render(const Diagnostic *diagnostic, char *out, size_t capacity);

/* Bytes go to a temporary file beside the path, which a failure removes and commit renames. */
typedef struct NewFile NewFile;
NewFile *new_file_open(Context *ctx, const char *path);
void new_file_write(NewFile *file, const void *bytes, size_t length);
void new_file_commit(NewFile *file);

void make_folders(Context *ctx, const char *path, unsigned mode);

#endif
