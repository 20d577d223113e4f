/* A collective that `run` or `bench` is to call: one of a file, or the communicator's own choice. */
#ifndef PLAIT_CLI_OPERATION_H
#define PLAIT_CLI_OPERATION_H

#include "cli/ranks.h"

typedef struct {
    PlaitCall call; /* without buffers or a count */
    int ranks;
    int input_parts, output_parts; /* the length of each buffer, in counts */
    bool only_in_place;            /* of a custom collective, which has one placement */
} Operation;

static inline bool reduces(PlaitCollective collective) {
    return collective == PLAIT_ALLREDUCE || collective == PLAIT_REDUCESCATTER || collective == PLAIT_REDUCE ||
           collective == PLAIT_CUSTOM;
}

/* ---- operation.c ---- */

/* Opens the file if there is one, and says which half of Plait is to run. */
bool open_entry(Job *job, bool *is_collective);

bool open_operation(Job *job, FlagSet refused, Operation *operation); /* compiles and proves it */
bool start_operation(Job *job, Operation *operation);                 /* as start_ranks() */
int larger_parts(const Operation *operation);

/* For --collective, with --type, --op and --root. */
bool parse_collective_kind(Job *job, PlaitCollective *collective);
bool standard_operation(Job *job, PlaitCollective collective, Operation *operation);

/* The sizes to time double from `least`, and each gives every part an element. */
typedef struct {
    int64_t least, most;
} SizeRange;
bool settle_size_range(Job *job, const Operation *operation, SizeRange defaults, SizeRange *range);
size_t count_for(const Operation *operation, int64_t bytes);

/* Fails at once if this host cannot hold so much for each of its ranks. */
bool expect_memory(Job *job, double bytes_of_rank);

/* ---- patterns.c: data whose right result is known ---- */
void fill_randomly(const PlaitTensor *tensor, uint64_t seed);

/* The salt makes the data of one call useless for the next. The input is written last, as it may lie in the
 * output. */
void prepare_buffers(const Operation *operation, const PlaitCall *call, int rank, uint64_t salt);
int64_t count_wrong(const Operation *operation, const PlaitCall *call, int rank, uint64_t salt);

bool run_collective(Job *job);
bool bench_collective(Job *job);

#endif
