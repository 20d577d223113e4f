/* The border of the public API: here failures become error values, and notes reach the listener. */
#ifndef PLAIT_DRIVER_ERROR_H
#define PLAIT_DRIVER_ERROR_H

#include <plait/plait.h>

#include "base/context.h"

enum { MAX_RENDERED = 8 * MAX_MESSAGE }; /* a diagnostic with its place and its source line */

typedef struct {
    PlaitListener *function; /* NULL if nobody listens */
    void *data;
} Listener;

const PlaitError *error_without_memory(void);
const PlaitError *error_of_status(PlaitStatus status, const char *format, ...) PRINTF_LIKE(2, 3);
#define error_of_usage(...) error_of_status(PLAIT_BAD_USAGE, __VA_ARGS__)

/* Runs body, and gives its failure as an error. */
const PlaitError *attempt(Context *ctx, void (*body)(Context *, void *), void *argument);

/* The same, in a context that lasts only for the call. */
const PlaitError *attempt_alone(void (*body)(Context *, void *), void *argument);

/* The same, in a new context that replaces the last one, for an answer that lasts until the next is asked
 * for. */
const PlaitError *attempt_anew(Context **memory, void (*body)(Context *, void *), void *argument);

void listener_send(Listener listener, PlaitMessageKind kind, const char *text);
void listener_send_notes(Listener listener, const Context *ctx);
void listener_send_times(Listener listener, Context *ctx, const PlaitStep *steps, int count);

/* A function of the API starts with this for each pointer that it cannot do without. */
#define REQUIRE(pointer) \
    do { \
        if (!(pointer)) return error_of_usage("%s() was given NULL for '%s'", __func__, #pointer); \
    } while (0)

/* The names that `name_at` gives before its first NULL, with commas between; a long list is cut short. */
const char *name_list(Context *ctx, const char *(*name_at)(const void *list, int number), const void *list);

#endif
