/* The entry points that generated code exports when it is built for loading into this process. They wrap
 * the module's own init, run and exit functions in signatures that are the same for every module. */
#ifndef PLAIT_TARGET_LOADABLE_H
#define PLAIT_TARGET_LOADABLE_H

#include <stdbool.h>
#include <stdint.h>

/* What a run returns. A positive status k means that the function's k-th check failed, counting from 1
 * in the order of block_visit(). */
enum {
    RUN_OK = 0,
    RUN_TOO_LARGE = -1,   /* a size is negative, or too large for a workspace that does not grow */
    RUN_COMM_FAILED = -2, /* a function of the peers gave NULL or false */
    RUN_NO_MEMORY = -3,   /* memory that grows could not; the state may be used again */
    RUN_THREW = -4        /* foreign code threw an exception */
};

/* How code that communicates reaches its communicator, so that it need not link to one. Transfers are
 * numbered in the order of block_visit() over the module's functions. Generated code spells the fields from
 * this macro. */
#define LOADABLE_PEERS_FIELDS \
    void *self; \
    int64_t rank; \
    char *(*workspace)(void *self, int64_t bytes); \
    bool (*transfer)(void *self, int number, void *output, const void *input, int64_t count, \
                     int64_t stride); \
    void (*record)(void *self, int64_t event); \
    bool (*wait)(void *self, int64_t event);
typedef struct {
    LOADABLE_PEERS_FIELDS
} LoadablePeers;

/* Sizes come in the order of the module's. Threads 0 asks for OpenMP's default. NULL without memory, or if
 * the foreign init code throws. The workspace of a module with an interface grows when a run needs more. */
typedef void *LoadableInit(const int64_t *sizes, int threads);
#define LOADABLE_INIT "plait_loadable_init"

/* Runs the module's function of that number. A failed check leaves its offending value in *detail. */
typedef int LoadableRun(void *state, const void *peers, int function, void *const *arguments,
                        const int64_t *sizes, int64_t *detail);
#define LOADABLE_RUN "plait_loadable_run"

/* Only in instrumented code: the seconds that each kernel has taken since init, in the order of
 * block_visit() over the module's functions. */
typedef const double *LoadableTimes(const void *state);
#define LOADABLE_TIMES "plait_loadable_times"

/* The text of the status that the last run gave, with its place. It lasts until the next run. */
typedef const char *LoadableError(const void *state, int status);
#define LOADABLE_ERROR "plait_loadable_error"

/* The name of the user's timer of that number, from 0; NULL past the last. Its seconds and the times that it
 * has stopped are totals since init, over all threads. */
typedef const char *LoadableTimer(const void *state, int number, double *seconds, int64_t *count);
#define LOADABLE_TIMER "plait_loadable_timer"

typedef void LoadableExit(void *state);
#define LOADABLE_EXIT "plait_loadable_exit"

#endif
