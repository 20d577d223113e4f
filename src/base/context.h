/* A context owns everything that one job allocates, and carries its first error out.
 *
 * Code below the public API neither frees memory nor returns error codes: it allocates from the context
 * and calls fail(), which unwinds to the nearest context_try(). Resources that are not memory are
 * registered with defer() so that unwinding releases them. One thread uses a context at a time. */
#ifndef PLAIT_BASE_CONTEXT_H
#define PLAIT_BASE_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The first four are the command's exit statuses. A bug is the compiler's own mistake. */
typedef enum { STATUS_OK, STATUS_INPUT, STATUS_USAGE, STATUS_MACHINE, STATUS_BUG } Status;

/* A file that positions point into. The text is NULL where only the path is known. */
typedef struct {
    const char *path;
    const char *text;
    size_t length;
    const char *part; /* NULL, or the place in a file that has no lines to speak of: "state 'a', node 3" */
} Source;

/* Lines and columns count from 1, columns in characters. Line 0 means the file as a whole. */
typedef struct {
    const Source *source;
    int line, column;
} Pos;

#define NOWHERE ((Pos){0})

enum { MAX_MESSAGE = 1024 };

typedef struct {
    Status status; /* STATUS_OK in a note or a warning */
    bool is_warning;
    Pos pos;
    char message[MAX_MESSAGE];
} Diagnostic;

typedef struct Context Context;

Context *context_new(void); /* NULL without memory */
void context_free(Context *ctx);

/* A context for the temporary arrays of a large job. Its failures, notes and progress go to the parent, and
 * a failure frees it. context_free() ends it early. */
Context *context_child(Context *parent);

/* Runs body. False if it failed; context_error() then says why. Calls may nest. */
bool context_try(Context *ctx, void (*body)(Context *, void *), void *argument);
const Diagnostic *context_error(const Context *ctx);

_Noreturn void fail(Context *ctx, Status status, Pos pos, const char *format, ...) PRINTF_LIKE(4, 5);
_Noreturn void fail_with(Context *ctx, const Diagnostic *diagnostic);
#define fail_bug(ctx, ...) fail(ctx, STATUS_BUG, NOWHERE, __VA_ARGS__)

/* Notes tell the user of something that was done for them, such as a conversion. */
void note(Context *ctx, Pos pos, const char *format, ...) PRINTF_LIKE(3, 4);
/* A warning is a note of something that may be a mistake. */
void warn(Context *ctx, Pos pos, const char *format, ...) PRINTF_LIKE(3, 4);
int context_note_count(const Context *ctx);
const Diagnostic *context_note(const Context *ctx, int number);

/* Long loops call PROGRESS() on every turn; now and then it tells the watcher, if there is one. A total
 * of 0 is unknown. */
typedef void ProgressWatcher(void *data, const char *stage, int64_t done, int64_t total);
void context_watch(Context *ctx, ProgressWatcher *watcher, void *data);
void report_progress(Context *ctx, const char *stage, int64_t done, int64_t total);
#define PROGRESS(ctx, stage, done, total) ((done)&0xFFFF ? (void)0 : report_progress(ctx, stage, done, total))

/* Calls release(resource) when the enclosing context_try() fails, or else when the context is freed,
 * unless undefer() comes first. If the record cannot be allocated, releases at once and fails. */
void defer(Context *ctx, void (*release)(void *), void *resource);
void undefer(Context *ctx, const void *resource);

/* Zeroed memory, aligned for any scalar, that lives as long as the context. */
void *allocate(Context *ctx, size_t count, size_t size);
#define NEW(ctx, Type) ((Type *)allocate(ctx, 1, sizeof(Type)))
#define NEW_ARRAY(ctx, Type, count) ((Type *)allocate(ctx, (size_t)(count), sizeof(Type)))

/* The one object in the context that equals the key. Expressions and names are interned through this,
 * so that equality is pointer equality. `make` is called when there is none yet. */
typedef struct {
    bool (*equal)(const void *object, const void *key);
    const void *(*make)(Context *ctx, const void *key);
} InternKind;
const void *context_intern(Context *ctx, const InternKind *kind, uint64_t hash, const void *key);

#endif
