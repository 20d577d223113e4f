/* `plait tune`: measures the library's algorithms on this job's ranks, and keeps the fastest at each size. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "cli/operation.h"

static const SizeRange default_sizes = {4, 16 << 20};

typedef struct {
    Job *job;
    PlaitTuning *tuning;
    SizeRange sizes[PLAIT_CUSTOM]; /* empty for a collective that is not to be tuned */
    int measured, changed;
    double log_gain; /* summed over the sizes that changed */
} Tune;

static json_t *json_measurement(PlaitCollective collective, const PlaitMeasurement *found) {
    json_t *seconds = json_object();
    for (int at = 0; at < found->count; at++)
        json_object_set_new(seconds, found->names[at], json_number(found->seconds[at]));
    return json_pack("{ss sI ss ss so}", "collective", plait_collective_name(collective), "bytes",
                     (json_int_t)found->bytes, "simulated", found->names[found->simulated], "chosen",
                     found->names[found->chosen], "seconds", seconds);
}

static void report_measurement(Tune *tune, PlaitCollective collective, const PlaitMeasurement *found) {
    const double before = found->seconds[found->simulated], after = found->seconds[found->chosen];
    const bool changed = found->chosen != found->simulated;
    tune->measured++;
    tune->changed += changed;
    tune->log_gain += log(before / after);
    if (tune->job->result) {
        json_array_append_new(result_list(tune->job, "sizes"), json_measurement(collective, found));
        return;
    }
    char time[TIME_TEXT_BYTES];
    printf("%12" PRId64 "  %10s  ", found->bytes, time_text(after, time, sizeof time));
    if (changed)
        printf("%-30s%.2f times as fast as %s\n", found->names[found->chosen], before / after,
               found->names[found->simulated]);
    else
        puts(found->names[found->chosen]);
    fflush(stdout);
}

static bool tune_collective(Tune *tune, PlaitCollective collective) {
    Job *job = tune->job;
    const SizeRange sizes = tune->sizes[collective];
    if (!sizes.most) return true;
    if (!plait_comm_algorithm_name(job->comm, collective, 1)) {
        if (job->values[FLAG_COLLECTIVE])
            give_note(job, "the library has one algorithm for %s, so there is nothing to choose",
                      plait_collective_name(collective));
        return true;
    }
    if (!expect_memory(job, 2.0 * (double)sizes.most)) return false;
    if (!job->result)
        printf("\n%s\n%12s  %10s  %-30s%s\n", plait_collective_name(collective), "bytes", "time", "chosen",
               "against the simulator's choice");
    for (int64_t bytes = sizes.least; bytes <= sizes.most; bytes *= 2) {
        const PlaitMeasurement *found = NULL;
        if (!succeeded(job, plait_tuning_measure(tune->tuning, collective, bytes, &found))) return false;
        report_measurement(tune, collective, found);
    }
    return true;
}

static bool save(const Tune *tune) {
    Job *job = tune->job;
    const char *path = NULL;
    if (tune->measured && !succeeded(job, plait_tuning_save(tune->tuning, &path))) return false;
    if (job->result) {
        json_object_set_new(job->result, "changed", json_integer(tune->changed));
        json_object_set_new(job->result, "path", json_text(path));
    } else if (path) {
        printf("\nThe choice differs from the simulator's at %d of %d sizes", tune->changed, tune->measured);
        if (tune->changed)
            printf(", and is %.2f times as fast there in the mean", exp(tune->log_gain / tune->changed));
        char shown[4096];
        snprintf(shown, sizeof shown, "%s", path);
        printf(".\nWrote %s\n", make_printable(shown));
    }
    return true;
}

static bool tune_all(Tune *tune) {
    Job *job = tune->job;
    if (!job->result) {
        fputs("Tuning for ", stdout);
        print_layout(job);
        puts(".");
    }
    for (PlaitCollective collective = 0; collective < PLAIT_CUSTOM; collective++)
        if (!tune_collective(tune, collective)) return false;
    return save(tune);
}

static bool settle_sizes(Tune *tune, int *ranks) {
    Job *job = tune->job;
    PlaitCollective wanted;
    if (!parse_collective_kind(job, &wanted)) return false;
    for (PlaitCollective collective = 0; collective < PLAIT_CUSTOM; collective++) {
        Operation operation;
        if (job->values[FLAG_COLLECTIVE] && collective != wanted) continue;
        if (!standard_operation(job, collective, &operation) ||
            !settle_size_range(job, &operation, default_sizes, &tune->sizes[collective]))
            return false;
        *ranks = operation.ranks;
    }
    return true;
}

bool refuse_to_tune_entry(Job *job) {
    return refuse(job, PLAIT_BAD_USAGE,
                  "this version cannot tune a function or another entry of a file; `plait tune -n RANKS` "
                  "tunes the library's collectives, and `plait bench` times an entry");
}

bool command_tune(Job *job) {
    Tune tune = {.job = job};
    int ranks = 0;
    const bool done = settle_ranks(job) && settle_sizes(&tune, &ranks) && start_ranks(job, ranks) &&
                      succeeded(job, plait_tuning_new(job->comm, &tune.tuning)) && tune_all(&tune);
    plait_tuning_free(tune.tuning);
    return done;
}
