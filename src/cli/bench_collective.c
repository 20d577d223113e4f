/* `plait bench` on a collective: checks and times it at each size, in the table of NCCL's tests. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/operation.h"

enum { OUT_OF_PLACE, IN_PLACE, PLACEMENTS, NOT_CHECKED = -1 };
static const SizeRange default_sizes = {8, 64 << 20};

typedef struct {
    Job *job;
    Operation operation;
    void *buffers[2]; /* each can hold the larger of input and output */
    uint64_t checks;
    int64_t wrong;
    double bus_bandwidth_total;
    int timings;
} Bench;

typedef struct {
    double seconds; /* NaN where the placement does not apply */
    int64_t wrong;
} Timing;

/* Makes bandwidths comparable with that of one link, whatever the collective and the number of ranks. */
static double bus_factor(const Operation *operation) {
    const double others = (operation->ranks - 1.0) / operation->ranks;
    switch (operation->call.collective) {
    case PLAIT_ALLREDUCE: return 2 * others;
    case PLAIT_BROADCAST:
    case PLAIT_REDUCE:
    case PLAIT_CUSTOM: return 1;
    default: return others;
    }
}

static bool make_buffers(Bench *bench, int64_t bytes) {
    Job *job = bench->job;
    if (!expect_memory(job, (double)bytes * COUNT_OF(bench->buffers))) return false;
    for (int at = 0; at < COUNT_OF(bench->buffers); at++) {
        void **buffer = &bench->buffers[at];
        if (!job->values[FLAG_OWN_BUFFERS])
            *buffer = new_buffer(job, (size_t)bytes, PLAIT_U8);
        else
            succeeded(job, plait_comm_allocate(job->comm, (size_t)bytes, buffer));
        if (job->status) return false;
    }
    return true;
}

/* ---- Measuring ---- */

static PlaitCall call_at(const Bench *bench, size_t count, int placement) {
    const Operation *operation = &bench->operation;
    PlaitCall call = operation->call;
    char *whole = bench->buffers[0];
    char *part = whole + (size_t)bench->job->rank * count * (size_t)plait_type_bytes(call.type);
    call.count = count;
    call.input = placement == IN_PLACE && operation->input_parts < operation->output_parts ? part : whole;
    call.output = placement == OUT_OF_PLACE                          ? bench->buffers[1]
                  : operation->output_parts < operation->input_parts ? part
                                                                     : whole;
    return call;
}

/* The check comes last, so that it sees the communicator as the timed calls left it. */
static bool measure(Bench *bench, size_t count, int placement, Timing *timing) {
    Job *job = bench->job;
    const Operation *operation = &bench->operation;
    const PlaitCall call = call_at(bench, count, placement);
    const bool is_custom = call.collective == PLAIT_CUSTOM;
    *timing = (Timing){NAN, NOT_CHECKED};
    if (is_custom && operation->only_in_place != (placement == IN_PLACE)) return true;
    prepare_buffers(operation, &call, job->rank, bench->checks++);
    if (!succeeded(job, plait_comm_time(job->comm, &call, job->repeat, &timing->seconds))) return false;
    if (is_custom) return true;
    const uint64_t salt = bench->checks++;
    prepare_buffers(operation, &call, job->rank, salt);
    if (!succeeded(job, plait_comm_run(job->comm, &call))) return false;
    timing->wrong = count_wrong(operation, &call, job->rank, salt);
    return succeeded(
        job, plait_comm_all_reduce(job->comm, &timing->wrong, &timing->wrong, 1, PLAIT_I64, PLAIT_SUM));
}

/* ---- The table ---- */

static const char *reduction_shown(const PlaitCall *call) {
    return reduces(call->collective) ? plait_reduction_name(call->reduction) : "none";
}

static void report_heading(const Bench *bench) {
    Job *job = bench->job;
    const PlaitCall *call = &bench->operation.call;
    const bool own_buffers = job->values[FLAG_OWN_BUFFERS];
    if (job->result) {
        json_object_update_new(
            job->result,
            json_pack("{ss so so sb si}", "type", plait_type_name(call->type), "op",
                      reduces(call->collective) ? json_text(reduction_shown(call)) : json_null(), "root",
                      has_root(call->collective) ? json_integer(call->root) : json_null(), "own_buffers",
                      own_buffers, "hosts", plait_comm_info(job->comm)->hosts));
        return;
    }
    printf("# %s on ", plait_collective_name(call->collective));
    print_layout(job);
    printf(", with %s buffers\n#\n", own_buffers ? "the communicator's own" : "private");
    printf("#%74s%31s\n", "out-of-place", "in-place");
    printf("#%11s  %12s  %8s  %7s  %6s", "size", "count", "type", "redop", "root");
    for (int at = 0; at < PLACEMENTS; at++)
        printf("  %9s  %6s  %6s  %6s", "time", "algbw", "busbw", "#wrong");
    printf("  algorithm\n#%11s  %12s%27s", "(B)", "(elements)", "");
    printf("  %9s  %6s  %6s%8s  %9s  %6s  %6s\n", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)", "(GB/s)");
}

static json_t *json_timing(const Bench *bench, int64_t bytes, Timing timing) {
    if (isnan(timing.seconds)) return json_null();
    const double bandwidth = (double)bytes / timing.seconds;
    return json_pack("{sf so so so}", "seconds", timing.seconds, "algbw", json_number(bandwidth), "busbw",
                     json_number(bandwidth * bus_factor(&bench->operation)), "wrong",
                     timing.wrong == NOT_CHECKED ? json_null() : json_integer(timing.wrong));
}

static void print_timing(const Bench *bench, int64_t bytes, Timing timing) {
    const double bandwidth = (double)bytes / timing.seconds / 1e9;
    if (isnan(timing.seconds))
        printf("  %9s  %6s  %6s", "N/A", "N/A", "N/A");
    else
        printf("  %9.2f  %6.2f  %6.2f", timing.seconds * 1e6, bandwidth,
               bandwidth * bus_factor(&bench->operation));
    if (timing.wrong == NOT_CHECKED)
        printf("  %6s", "N/A");
    else
        printf("  %6" PRId64, timing.wrong);
}

static void report_row(const Bench *bench, const PlaitCall *call, int64_t bytes, const Timing *timings,
                       const char *algorithm) {
    Job *job = bench->job;
    if (job->result) {
        json_array_append_new(result_list(job, "sizes"),
                              json_pack("{sI sI so so so}", "bytes", (json_int_t)bytes, "count",
                                        (json_int_t)call->count, "algorithm", json_text(algorithm),
                                        "out_of_place", json_timing(bench, bytes, timings[OUT_OF_PLACE]),
                                        "in_place", json_timing(bench, bytes, timings[IN_PLACE])));
        return;
    }
    printf("%12" PRId64 "  %12zu  %8s  %7s  %6d", bytes, call->count, plait_type_name(call->type),
           reduction_shown(call), has_root(call->collective) ? call->root : -1);
    for (int at = 0; at < PLACEMENTS; at++) print_timing(bench, bytes, timings[at]);
    char name[128];
    snprintf(name, sizeof name, "%s", algorithm);
    printf("  %s\n", make_printable(name));
    fflush(stdout);
}

static bool report_totals(const Bench *bench) {
    Job *job = bench->job;
    const double average = bench->bus_bandwidth_total / bench->timings;
    const bool is_checked = bench->operation.call.collective != PLAIT_CUSTOM;
    if (job->result) {
        json_object_set_new(job->result, "wrong", is_checked ? json_integer(bench->wrong) : json_null());
        json_object_set_new(job->result, "average_busbw", json_number(average));
    } else {
        if (is_checked)
            printf("# Out of bounds values : %" PRId64 " %s\n", bench->wrong, bench->wrong ? "FAILED" : "OK");
        printf("# Avg bus bandwidth    : %.2f\n", average / 1e9);
    }
    return !bench->wrong || job->rank ||
           refuse(job, PLAIT_INTERNAL, "%" PRId64 " elements of the results are wrong", bench->wrong);
}

static bool bench_size(Bench *bench, size_t count) {
    const PlaitCall call = call_at(bench, count, bench->operation.only_in_place ? IN_PLACE : OUT_OF_PLACE);
    const int64_t bytes = (int64_t)count * larger_parts(&bench->operation) * plait_type_bytes(call.type);
    Timing timings[PLACEMENTS];
    for (int at = 0; at < PLACEMENTS; at++) {
        if (!measure(bench, count, at, &timings[at])) return false;
        if (isnan(timings[at].seconds)) continue;
        if (timings[at].wrong != NOT_CHECKED) bench->wrong += timings[at].wrong;
        bench->bus_bandwidth_total += (double)bytes / timings[at].seconds * bus_factor(&bench->operation);
        bench->timings++;
    }
    const char *algorithm = NULL;
    if (!succeeded(bench->job, plait_comm_choice(bench->job->comm, &call, &algorithm))) return false;
    report_row(bench, &call, bytes, timings, algorithm);
    return true;
}

static bool bench_sizes(Bench *bench, SizeRange sizes) {
    report_heading(bench);
    for (int64_t bytes = sizes.least; bytes <= sizes.most; bytes *= 2)
        if (!bench_size(bench, count_for(&bench->operation, bytes))) return false;
    return report_totals(bench);
}

bool bench_collective(Job *job) {
    Bench bench = {.job = job};
    SizeRange sizes;
    const bool done = open_operation(job, FLAG_BIT(FLAG_INPUT) | FLAG_BIT(FLAG_SEED), &bench.operation) &&
                      settle_size_range(job, &bench.operation, default_sizes, &sizes) &&
                      start_operation(job, &bench.operation) && make_buffers(&bench, sizes.most) &&
                      bench_sizes(&bench, sizes);
    for (int at = 0; at < COUNT_OF(bench.buffers) && !job->values[FLAG_OWN_BUFFERS]; at++)
        free(bench.buffers[at]);
    return done;
}
