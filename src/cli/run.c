/* `plait run`: compiles, runs once, and writes or sums up the results. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/operation.h"

enum { SHOWN_WHOLE = 8 }; /* a result of at most so many elements is printed as it is */

typedef struct {
    int64_t finite, others;
    double least, most, mean; /* of the finite elements */
} Summary;

static Summary summarise(const PlaitTensor *tensor) {
    Summary summary = {.least = NAN, .most = NAN};
    long double total = 0;
    for (int64_t at = 0, count = plait_tensor_elements(tensor); at < count; at++) {
        const double value = plait_tensor_get(tensor, at);
        if (!isfinite(value)) {
            summary.others++;
            continue;
        }
        if (!summary.finite || value < summary.least) summary.least = value;
        if (!summary.finite || value > summary.most) summary.most = value;
        summary.finite++;
        total += value;
    }
    summary.mean = summary.finite ? (double)(total / summary.finite) : NAN;
    return summary;
}

/* Integers of 64 bits would lose digits on their way through a double. */
static void print_element(const PlaitTensor *tensor, int64_t at) {
    if (tensor->type == PLAIT_I64)
        printf(" %lld", (long long)((const int64_t *)tensor->data)[at]);
    else if (tensor->type == PLAIT_U64)
        printf(" %llu", (unsigned long long)((const uint64_t *)tensor->data)[at]);
    else
        printf(" %.*g", is_float(tensor->type) ? 6 : 10, plait_tensor_get(tensor, at));
}

static void print_summary(const PlaitTensor *tensor) {
    const int64_t count = plait_tensor_elements(tensor);
    if (count <= SHOWN_WHOLE) {
        fputs(count ? " " : "  empty", stdout);
        for (int64_t at = 0; at < count; at++) print_element(tensor, at);
    } else {
        const Summary summary = summarise(tensor);
        if (summary.finite)
            printf("  min %.6g  mean %.6g  max %.6g", summary.least, summary.mean, summary.most);
        if (summary.others) printf("  %lld not finite", (long long)summary.others);
    }
    putchar('\n');
}

static json_t *json_summary(const char *name, const PlaitTensor *tensor) {
    const Summary summary = summarise(tensor);
    return json_pack("{so ss so so so so sI}", "name", json_text(name), "type", plait_type_name(tensor->type),
                     "shape", json_shape(tensor), "min", json_number(summary.least), "mean",
                     json_number(summary.mean), "max", json_number(summary.most), "not_finite",
                     (json_int_t)summary.others);
}

static void report_outputs(Job *job, const PlaitArrays *outputs) {
    json_t *list = result_list(job, "outputs");
    const Columns columns = columns_for(outputs);
    for (int number = 0; number < plait_arrays_count(outputs); number++) {
        const char *name = plait_arrays_name(outputs, number);
        const PlaitTensor *tensor = &plait_arrays_tensors(outputs)[number];
        if (job->result) {
            json_array_append_new(list, json_summary(name, tensor));
        } else if (!job->values[FLAG_OUTPUT]) {
            print_array_heading(columns, name, tensor);
            print_summary(tensor);
        }
    }
}

bool deliver_outputs(Job *job, const PlaitArrays *outputs) {
    const char *path = job->values[FLAG_OUTPUT];
    if (job->rank) return true;
    if (path && !succeeded(job, plait_arrays_save(outputs, path))) return false;
    report_outputs(job, outputs);
    return true;
}

/* Local ranks start after the compile, and so share it. */
bool compile_and_start(Job *job, double *seconds) {
    plait_set_default_sizes(job->options, true);
    if (!take_inputs_of_rank(job, job->rank)) return false;
    const double start = seconds_now();
    if (!succeeded(job, plait_compile(job->source, job->options, &job->module))) return false;
    *seconds = seconds_now() - start;
    return !job->ranks || (start_ranks(job, job->ranks) && take_inputs_of_rank(job, job->rank));
}

const PlaitError *run_module(const Job *job, PlaitModule *module, PlaitArrays **outputs) {
    return job->comm ? plait_run_on(module, job->comm, job->inputs, job->seed, job->threads, outputs)
                     : plait_run(module, job->inputs, job->seed, job->threads, outputs);
}

static bool is_replicated(const PlaitModule *module, const char *name) {
    const PlaitArgument *argument = NULL;
    for (int number = 0; (argument = plait_argument(module, number)); number++)
        if (argument->written_by && !strcmp(argument->name, name)) return argument->replicated;
    return false;
}

static bool deliver_from_ranks(Job *job, const PlaitArrays *outputs) {
    Gathered all = {0};
    bool done = gathered_new(job, plait_arrays_count(outputs), &all);
    for (int number = 0; done && number < plait_arrays_count(outputs); number++) {
        const char *name = plait_arrays_name(outputs, number);
        const PlaitTensor *own = &plait_arrays_tensors(outputs)[number];
        done = is_replicated(job->module, name) ? succeeded(job, plait_arrays_add(all.arrays, name, own))
                                                : gather_output(job, &all, name, own);
    }
    /* Nothing is written unless every rank got this far. */
    done = done && succeeded(job, plait_comm_barrier(job->comm)) && deliver_outputs(job, all.arrays);
    gathered_free(&all);
    return done;
}

bool command_run(Job *job) {
    bool is_collective = false;
    if (!open_entry(job, &is_collective)) return false;
    if (is_collective) return run_collective(job);
    double seconds = 0;
    if (!compile_and_start(job, &seconds)) return false;
    report_module(job);
    PlaitArrays *outputs = NULL;
    const bool done = succeeded(job, run_module(job, job->module, &outputs)) &&
                      (job->comm ? deliver_from_ranks(job, outputs) : deliver_outputs(job, outputs));
    if (done) report_kernels(job, 1, 1);
    if (done) report_timers(job, 1);
    plait_arrays_free(outputs);
    return done;
}
