/* `plait bench`: times the compile, and then calls on memory that was prepared once. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/operation.h"

#define TIMED_SECONDS 0.5
enum { LEAST_RUNS = 3 };

typedef struct {
    Job *job;
    PlaitArrays *arguments;
    char *fresh;     /* what an SDFG's inout arguments held at first, one after the other; or NULL */
    double *seconds; /* of each timed run */
    long forward_calls, other_calls;
} Bench;

static bool call_functions(Bench *bench, int count) {
    Job *job = bench->job;
    const PlaitTensor *tensors = plait_arrays_tensors(bench->arguments);
    const int arguments = plait_arrays_count(bench->arguments);
    for (int function = 0; function < count; function++)
        if (!succeeded(job, job->comm ? plait_call_on(job->module, job->comm, function, tensors, arguments,
                                                      job->threads)
                                      : plait_call(job->module, function, tensors, arguments, job->threads)))
            return false;
    bench->forward_calls++;
    bench->other_calls += count > 1;
    return true;
}

static size_t bytes_to_restore(const Bench *bench, int number) {
    const PlaitTensor *tensor = &plait_arrays_tensors(bench->arguments)[number];
    if (plait_argument(bench->job->module, number)->role != PLAIT_INOUT) return 0;
    return (size_t)plait_tensor_elements(tensor) * (size_t)plait_type_bytes(tensor->type);
}

static void move_fresh(const Bench *bench, bool restores) {
    char *fresh = bench->fresh;
    for (int number = 0; fresh && number < plait_arrays_count(bench->arguments); number++) {
        void *data = plait_arrays_tensors(bench->arguments)[number].data;
        const size_t bytes = bytes_to_restore(bench, number);
        if (bytes) memcpy(restores ? data : fresh, restores ? fresh : data, bytes);
        fresh += bytes;
    }
}

/* An SDFG works in place, and on its own results it might meet only NaNs, or take other branches. */
static bool keep_fresh(Bench *bench) {
    if (!plait_info(bench->job->module)->is_sdfg) return true;
    size_t bytes = 0;
    for (int number = 0; number < plait_arrays_count(bench->arguments); number++)
        bytes += bytes_to_restore(bench, number);
    bench->fresh = new_buffer(bench->job, bytes, PLAIT_U8);
    move_fresh(bench, false);
    return bench->fresh != NULL;
}

static int compare_seconds(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report_times(Job *job, bool with_backward, double *seconds, int runs) {
    qsort(seconds, (size_t)runs, sizeof *seconds, compare_seconds);
    const double best = seconds[0], median = (seconds[(runs - 1) / 2] + seconds[runs / 2]) / 2;
    char best_text[TIME_TEXT_BYTES], median_text[TIME_TEXT_BYTES];
    if (job->result)
        json_object_set_new(
            job->result, with_backward ? "forward_backward" : "forward",
            json_pack("{sf sf si}", "best_seconds", best, "median_seconds", median, "runs", runs));
    else
        printf("%-18s  best %9s   median %9s   of %d %s\n", with_backward ? "forward + backward" : "forward",
               time_text(best, best_text, sizeof best_text),
               time_text(median, median_text, sizeof median_text), runs, runs == 1 ? "run" : "runs");
}

/* Ranks take the slowest one's times, so that they start each run together and stop after the same one. */
static bool time_functions(Bench *bench, int count) {
    Job *job = bench->job;
    const double first = seconds_now();
    int runs = 0;
    double elapsed = 0;
    if (!take_largest(job, &elapsed, 1)) return false;
    while (job->repeat ? runs < job->repeat
                       : runs < LEAST_RUNS || (runs < MAX_TIMED_RUNS && elapsed < TIMED_SECONDS)) {
        move_fresh(bench, true);
        const double start = seconds_now();
        if (!call_functions(bench, count)) return false;
        const double end = seconds_now();
        double times[] = {end - start, end - first};
        if (!take_largest(job, times, COUNT_OF(times))) return false;
        bench->seconds[runs++] = times[0];
        elapsed = times[1];
    }
    report_times(job, count > 1, bench->seconds, runs);
    return true;
}

static void print_heading(const Bench *bench) {
    const Job *job = bench->job;
    const PlaitInfo *info = plait_info(job->module);
    printf("%s on target %s", info->entry, info->target);
    if (info->machine) printf(" (%s)", info->machine);
    if (job->comm) {
        fputs(", ", stdout);
        print_layout(job);
    }
    if (job->threads)
        printf(", %d %s%s", job->threads, job->threads == 1 ? "thread" : "threads", job->comm ? " each" : "");
    printf(", with %s\n", job->inputs ? "the given inputs" : "random inputs");
    const Columns columns = columns_for(bench->arguments);
    for (int number = 0; number < info->argument_count; number++) {
        const PlaitArgument *argument = plait_argument(job->module, number);
        if (argument->role != PLAIT_INPUT && argument->role != PLAIT_INOUT) continue;
        const PlaitTensor *tensor = &plait_arrays_tensors(bench->arguments)[number];
        fputs("  ", stdout);
        print_array_heading((Columns){.name = columns.name}, argument->name, tensor);
        if (argument->passing != PLAIT_AS_ARRAY) printf(" = %.15g", plait_tensor_get(tensor, 0));
        putchar('\n');
    }
    putchar('\n');
    fflush(stdout); /* what follows takes a while */
}

/* The build step, if there is one, is the last. */
static void report_compile(Job *job, double seconds) {
    const PlaitInfo *info = plait_info(job->module);
    double build = 0;
    for (int number = 0; info->machine && plait_step(job->module, number); number++)
        build = plait_step(job->module, number)->seconds;
    if (job->result) {
        json_object_set_new(job->result, "compile",
                            json_pack("{sf sf}", "seconds", seconds, "build_seconds", build));
        return;
    }
    char whole[TIME_TEXT_BYTES], own[TIME_TEXT_BYTES], rest[TIME_TEXT_BYTES];
    printf("%-18s  %14s", "compile", time_text(seconds, whole, sizeof whole));
    if (info->machine)
        printf("   (Plait %s, %s %s)", time_text(seconds - build, own, sizeof own),
               info->from_cache ? "loading from the cache" : "the C compiler",
               time_text(build, rest, sizeof rest));
    putchar('\n');
}

static bool measure(Bench *bench, double compile_seconds) {
    Job *job = bench->job;
    const int functions = plait_info(job->module)->function_count;
    report_module(job);
    if (!job->result) print_heading(bench);
    if (!call_functions(bench, functions)) return false; /* also warms the caches and makes the workspace */
    if (job->values[FLAG_CHECK] && !check_against_interpreter(job, bench->arguments)) return false;
    report_compile(job, compile_seconds);
    if (!time_functions(bench, 1) || (functions > 1 && !time_functions(bench, functions))) return false;
    report_kernels(job, bench->forward_calls, bench->other_calls);
    report_timers(job, bench->forward_calls);
    return true;
}

static const PlaitError *prepare(const Job *job, PlaitArrays **arguments) {
    return job->comm ? plait_prepare_on(job->module, job->comm, job->inputs, job->seed, arguments)
                     : plait_prepare(job->module, job->inputs, job->seed, arguments);
}

bool command_bench(Job *job) {
    bool is_collective = false;
    if (!open_entry(job, &is_collective)) return false;
    if (is_collective) return bench_collective(job);
    double compile_seconds = 0;
    if (!compile_and_start(job, &compile_seconds)) return false;
    Bench bench = {.job = job, .seconds = calloc(MAX_TIMED_RUNS, sizeof(double))};
    const bool done = (bench.seconds || refuse(job, PLAIT_UNAVAILABLE, "out of memory")) &&
                      succeeded(job, prepare(job, &bench.arguments)) && keep_fresh(&bench) &&
                      measure(&bench, compile_seconds);
    plait_arrays_free(bench.arguments);
    free(bench.fresh);
    free(bench.seconds);
    return done;
}
