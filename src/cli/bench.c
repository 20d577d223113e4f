/* `plait bench`: times the compile, and then calls on memory that was prepared once. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"

#define TIMED_SECONDS 0.5
enum { LEAST_RUNS = 3 };

typedef struct {
    Job *job;
    PlaitArrays *arguments;
    double *seconds; /* of each timed run */
    long forward_calls, other_calls;
} Bench;

static bool call_functions(Bench *bench, int count) {
    Job *job = bench->job;
    for (int function = 0; function < count; function++)
        if (!succeeded(job, plait_call(job->module, function, plait_arrays_tensors(bench->arguments),
                                       plait_arrays_count(bench->arguments), job->threads)))
            return false;
    bench->forward_calls++;
    bench->other_calls += count > 1;
    return true;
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

static bool time_functions(Bench *bench, int count) {
    Job *job = bench->job;
    const double first = seconds_now();
    int runs = 0;
    for (double start = first;
         job->repeat ? runs < job->repeat
                     : runs < LEAST_RUNS || (runs < MAX_TIMED_RUNS && start - first < TIMED_SECONDS);) {
        if (!call_functions(bench, count)) return false;
        const double end = seconds_now();
        bench->seconds[runs++] = end - start;
        start = end;
    }
    report_times(job, count > 1, bench->seconds, runs);
    return true;
}

static void print_heading(const Bench *bench) {
    const Job *job = bench->job;
    const PlaitInfo *info = plait_info(job->module);
    printf("%s on target %s", info->entry, info->target);
    if (info->machine) printf(" (%s)", info->machine);
    if (job->threads) printf(", %d %s", job->threads, job->threads == 1 ? "thread" : "threads");
    printf(", with %s\n", job->inputs ? "the given inputs" : "random inputs");
    const Columns columns = columns_for(bench->arguments);
    for (int number = 0; number < info->argument_count; number++) {
        const PlaitArgument *argument = plait_argument(job->module, number);
        if (argument->role != PLAIT_INPUT) continue;
        fputs("  ", stdout);
        print_array_heading((Columns){.name = columns.name}, argument->name,
                            &plait_arrays_tensors(bench->arguments)[number]);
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
    return true;
}

bool command_bench(Job *job) {
    plait_set_default_sizes(job->options, true);
    if (!open_files(job)) return false;
    const double start = seconds_now();
    if (!succeeded(job, plait_compile(job->source, job->options, &job->module))) return false;
    const double compile_seconds = seconds_now() - start;
    Bench bench = {.job = job, .seconds = calloc(MAX_TIMED_RUNS, sizeof(double))};
    const bool done = (bench.seconds || refuse(job, PLAIT_UNAVAILABLE, "out of memory")) &&
                      succeeded(job, plait_prepare(job->module, job->inputs, job->seed, &bench.arguments)) &&
                      measure(&bench, compile_seconds);
    plait_arrays_free(bench.arguments);
    free(bench.seconds);
    return done;
}
