/* Times calls, and measures the library's algorithms against each other. Every time is the slowest rank's,
 * and known to all, so that all ranks make the same calls and come to the same choice. */
#include <math.h>
#include <plait/tuning.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "driver/error.h"
#include "runtime/communicator.h"
#include "runtime/tuning_file.h"

#define ROUND_SECONDS 2e-3
#define CLEARLY_FASTER 1.05
#define HOPELESS 2.0 /* times the best, after the first rounds */

enum { ROUNDS = 7, FIRST_ROUNDS = 3, TIMED_ROUNDS = 5, MOST_CALLS = 1 << 20, MAX_ALGORITHMS = UINT8_MAX };

/* Returns from the calling function with the error, if there is one. */
#define TRY(expression) \
    do { \
        const PlaitError *error_ = (expression); \
        if (error_) return error_; \
    } while (0)

struct PlaitTuning {
    Context *ctx;
    PlaitComm *comm;
    Chooser *chooser; /* without preferences, so that it gives the simulator's choice */
    const char *path; /* on rank 0 */
    Preferences measured;

    PlaitCall call;
    PlaitMeasurement last;
    const char *names[MAX_ALGORITHMS];
    double seconds[MAX_ALGORITHMS];
};

static const PlaitError *aborting(PlaitComm *comm, const PlaitError *error) {
    if (error) plait_comm_abort(comm, error->message);
    return error;
}

/* ---- Timing ---- */

static const PlaitError *time_round(PlaitComm *comm, const PlaitCall *call, int calls, double *seconds) {
    TRY(plait_comm_barrier(comm));
    const double start = clock_seconds();
    for (int done = 0; done < calls; done++) TRY(plait_comm_run(comm, call));
    *seconds = (clock_seconds() - start) / calls;
    return plait_comm_all_reduce(comm, seconds, seconds, 1, PLAIT_F64, PLAIT_MAX);
}

static int calls_to_fill_round(double seconds) {
    return (int)fmin(ceil(ROUND_SECONDS / seconds), MOST_CALLS);
}

/* The first call builds the algorithm, so it says nothing of the time. */
static const PlaitError *calls_in_round(PlaitComm *comm, const PlaitCall *call, int *calls) {
    double seconds = 0;
    TRY(plait_comm_run(comm, call));
    for (*calls = 1;; *calls *= 8) {
        TRY(time_round(comm, call, *calls, &seconds));
        if (seconds * *calls * 8 >= ROUND_SECONDS || *calls >= MOST_CALLS) break;
    }
    *calls = calls_to_fill_round(seconds);
    return NULL;
}

static const PlaitError *time_call(PlaitComm *comm, const PlaitCall *call, int repeat, double *seconds) {
    int calls = repeat;
    TRY(repeat ? plait_comm_run(comm, call) : calls_in_round(comm, call, &calls));
    *seconds = INFINITY;
    for (int round = 0; round < (repeat ? 1 : TIMED_ROUNDS); round++) {
        double mean = 0;
        TRY(time_round(comm, call, calls, &mean));
        *seconds = fmin(*seconds, mean);
        calls = calls_to_fill_round(mean);
    }
    return NULL;
}

const PlaitError *plait_comm_time(PlaitComm *comm, const PlaitCall *call, int repeat, double *seconds) {
    REQUIRE(comm);
    REQUIRE(call);
    REQUIRE(seconds);
    if (repeat < 0) return aborting(comm, error_of_usage("a call cannot be timed %d times", repeat));
    return time_call(comm, call, repeat, seconds);
}

/* ---- A tuning ---- */

static void set_up(Context *ctx, void *data) {
    PlaitTuning *tuning = data;
    tuning->chooser = chooser_new(ctx, tuning->comm->layout);
    if (!plait_comm_info(tuning->comm)->rank) tuning->path = tuning_file_prepare(ctx);
}

const PlaitError *plait_tuning_new(PlaitComm *comm, PlaitTuning **tuning) {
    REQUIRE(tuning);
    *tuning = NULL;
    REQUIRE(comm);
    PlaitTuning *made = calloc(1, sizeof *made);
    if (made) *made = (PlaitTuning){context_new(), .comm = comm};
    const PlaitError *error = made && made->ctx ? attempt(made->ctx, set_up, made) : error_without_memory();
    if (error)
        plait_tuning_free(made);
    else
        *tuning = made;
    return aborting(comm, error);
}

void plait_tuning_free(PlaitTuning *tuning) {
    if (tuning) context_free(tuning->ctx);
    free(tuning);
}

/* ---- Measuring ---- */

static void list_algorithms(Context *ctx, void *data) {
    (void)ctx;
    PlaitTuning *tuning = data;
    Chooser *chooser = tuning->chooser;
    PlaitMeasurement *found = &tuning->last;
    const CollectiveKind kind = (CollectiveKind)tuning->call.collective;
    const int simulated = chooser_pick(chooser, kind, size_class_of((uint64_t)found->bytes));
    for (int number = 0; chooser_name(chooser, number); number++) {
        if (chooser_kind(chooser, number) != kind || !chooser_is_same_order(chooser, number)) continue;
        if (number == simulated) found->simulated = found->count;
        tuning->seconds[found->count] = INFINITY;
        tuning->names[found->count++] = chooser_name(chooser, number);
    }
}

static int fastest_of(const PlaitMeasurement *found) {
    int fastest = 0;
    for (int at = 1; at < found->count; at++)
        if (found->seconds[at] < found->seconds[fastest]) fastest = at;
    return fastest;
}

/* Adds a time to those in order. The best would favour an algorithm that was lucky once, and the median
 * suffers from other programs. */
static double lower_quartile_with(double *sorted, int *count, double seconds) {
    int at = (*count)++;
    for (; at && sorted[at - 1] > seconds; at--) sorted[at] = sorted[at - 1];
    sorted[at] = seconds;
    return sorted[(*count - 1) / 4];
}

/* The algorithms take turns, so that a change in the machine's load falls on all of them. */
static const PlaitError *race(PlaitTuning *tuning) {
    const PlaitMeasurement *found = &tuning->last;
    int calls[MAX_ALGORITHMS] = {0}, counts[MAX_ALGORITHMS] = {0};
    double rounds[MAX_ALGORITHMS][ROUNDS] = {0};
    for (int round = 0; round < ROUNDS; round++)
        for (int at = 0; at < found->count; at++) {
            const bool is_hopeless = found->seconds[at] > HOPELESS * found->seconds[fastest_of(found)];
            if (round >= FIRST_ROUNDS && is_hopeless && at != found->simulated) continue;
            double seconds = 0;
            TRY(plait_comm_find_algorithm(tuning->comm, found->names[at], &tuning->call.algorithm));
            if (!round) TRY(calls_in_round(tuning->comm, &tuning->call, &calls[at]));
            TRY(time_round(tuning->comm, &tuning->call, calls[at], &seconds));
            calls[at] = calls_to_fill_round(seconds);
            tuning->seconds[at] = lower_quartile_with(rounds[at], &counts[at], seconds);
        }
    return NULL;
}

/* The smallest call there can be stands for the sizes below it too, which narrower types reach. */
static void choose(PlaitTuning *tuning) {
    PlaitMeasurement *found = &tuning->last;
    const int fastest = fastest_of(found), size = size_class_of((uint64_t)found->bytes);
    const bool is_clear = found->seconds[fastest] * CLEARLY_FASTER < found->seconds[found->simulated];
    found->chosen = is_clear ? fastest : found->simulated;
    for (int at = tuning->call.count == 1 ? 0 : size; at <= size; at++)
        tuning->measured.algorithm[tuning->call.collective][at] =
            (uint8_t)(1 + chooser_find(tuning->chooser, found->names[found->chosen]));
}

/* Written, since pages that were never touched would all be one. */
static void *new_buffer(int64_t bytes) {
    void *memory = NULL;
    return posix_memalign(&memory, 4096, (size_t)bytes) == 0 ? memset(memory, 0, (size_t)bytes) : NULL;
}

static const PlaitError *measure(PlaitTuning *tuning, PlaitCollective collective, int64_t bytes) {
    if ((unsigned)collective >= PLAIT_CUSTOM)
        return error_of_usage("only a standard collective can be tuned");
    const bool is_whole =
        collective == PLAIT_ALLREDUCE || collective == PLAIT_BROADCAST || collective == PLAIT_REDUCE;
    const int64_t least = (int64_t)sizeof(float) * (is_whole ? 1 : plait_comm_info(tuning->comm)->ranks);
    if (bytes < least) return error_of_usage("this collective takes at least %d bytes", (int)least);
    tuning->last =
        (PlaitMeasurement){bytes - bytes % least, .names = tuning->names, .seconds = tuning->seconds};
    void *input = new_buffer(bytes), *output = new_buffer(bytes);
    tuning->call = (PlaitCall){collective, input, output, (size_t)(bytes / least), .type = PLAIT_F32};
    const PlaitError *error =
        input && output ? attempt(tuning->ctx, list_algorithms, tuning) : error_without_memory();
    if (!error) error = race(tuning);
    if (!error) choose(tuning);
    free(input);
    free(output);
    return error;
}

const PlaitError *plait_tuning_measure(PlaitTuning *tuning, PlaitCollective collective, int64_t bytes,
                                       const PlaitMeasurement **measurement) {
    REQUIRE(measurement);
    *measurement = NULL;
    REQUIRE(tuning);
    TRY(aborting(tuning->comm, measure(tuning, collective, bytes)));
    *measurement = &tuning->last;
    return NULL;
}

static void write_file(Context *ctx, void *data) {
    (void)ctx;
    const PlaitTuning *tuning = data;
    if (tuning->path) tuning_file_merge(tuning->chooser, tuning->path, &tuning->measured);
}

const PlaitError *plait_tuning_save(PlaitTuning *tuning, const char **path) {
    REQUIRE(tuning);
    if (path) *path = tuning->path;
    TRY(aborting(tuning->comm, attempt(tuning->ctx, write_file, tuning)));
    return plait_comm_barrier(tuning->comm);
}
